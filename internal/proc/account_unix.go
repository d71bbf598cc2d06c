//go:build unix

package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// LookUp finds an account by its name or its number. Without cgo, Go reads only /etc/passwd and
// /etc/group, so the system's own tools are asked first: they also know LDAP and the like.
func LookUp(name string) (*Account, error) {
	u, err := lookUpUser(name)
	if err != nil {
		return nil, err
	}
	var groups []string
	if out, err := exec.Command("/usr/bin/id", "-G", "--", u.Username).Output(); err == nil {
		groups = strings.Fields(string(out))
	} else {
		groups, _ = u.GroupIds() // fewer groups are fewer rights
	}
	var ids []int
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("the account %s has %q for an id", name, text)
		}
		ids = append(ids, int(int32(id))) // macOS gives nobody's as -2, or as 2^32 - 2
	}
	return &Account{Name: u.Username, Home: u.HomeDir, UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

func lookUpUser(name string) (*user.User, error) {
	out, _ := exec.Command("/usr/bin/getent", "passwd", "--", name).Output()
	if f := strings.Split(strings.TrimSpace(string(out)), ":"); len(f) == 7 {
		return &user.User{Username: f[0], Uid: f[2], Gid: f[3], HomeDir: f[5]}, nil
	} else if _, err := strconv.Atoi(name); err == nil {
		return user.LookupId(name)
	}
	return user.Lookup(name)
}

// OwnerOf returns the account that a file belongs to, and how many names it has.
func OwnerOf(info os.FileInfo) (uid, links int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(int32(stat.Uid)), int(stat.Nlink)
}

// credential is nil for a nil account. It always sets the groups, so that none of root's stays.
func (a *Account) credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	c := &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.GID)}
	for _, group := range a.Groups {
		c.Groups = append(c.Groups, uint32(group))
	}
	return c
}

// own is the keeper's account.
var own = sync.OnceValue(func() *Account {
	groups, _ := os.Getgroups()
	return &Account{UID: os.Geteuid(), GID: os.Getegid(), Groups: groups}
})

// as works on files with the rights of an account, or with nil of the keeper. Root's would reach what the
// command cannot, and miss what a network file system hides from root.
func as(a *Account, work func() error) error {
	if a == nil {
		return work()
	}
	keepers := own()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func() { _ = actAs(keepers) }() // or else the start fails
	if actAs(a) != nil {
		return errors.New("the system does not let its worker become " + a.Name + "; in a container that has only root, start the worker with --allow-root")
	}
	return work()
}

// lend lets the account open the pipes of its output again, as /dev/stdout and /dev/stderr.
func (a *Account) lend(pipes ...*os.File) {
	for i := 0; i < len(pipes) && a != nil; i++ {
		_ = pipes[i].Chown(a.UID, a.GID) // where a pipe has no owner, it needs none
	}
}
