package request

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// Origin is who submits, and from where.
type Origin struct {
	User  string `json:"user,omitempty"`
	UID   string `json:"uid,omitempty"`
	Group string `json:"group,omitempty"`
	GID   string `json:"gid,omitempty"`
	Host  string `json:"host,omitempty"`
	Home  string `json:"home,omitempty"`
	Dir   string `json:"dir,omitempty"`
	Path  string `json:"path,omitempty"`
	Shell string `json:"shell,omitempty"`
	// Root is $SGE_ROOT.
	Root string   `json:"-"`
	Env  []string `json:"-"`
}

// Here describes this process, which has some environment.
func Here(env []string) (Origin, error) {
	o := Origin{Env: env, UID: strconv.Itoa(os.Getuid()), GID: strconv.Itoa(os.Getgid())}
	account, err := user.Current()
	if err != nil { // without cgo, only the accounts in /etc/passwd are known
		account = &user.User{Username: o.UID}
	}
	if o.Group = o.GID; err == nil {
		if group, err := user.LookupGroupId(o.GID); err == nil {
			o.Group = group.Name
		}
	}
	o.User, o.Home = cmp.Or(o.Getenv("USER"), o.Getenv("LOGNAME"), account.Username), cmp.Or(o.Getenv("HOME"), account.HomeDir)
	o.Path, o.Shell, o.Root = o.Getenv("PATH"), o.Getenv("SHELL"), o.Getenv("SGE_ROOT")
	o.Host, _ = os.Hostname() // it is only shown
	if o.Dir, err = os.Getwd(); err != nil {
		return o, fmt.Errorf("cannot find the working directory: %w", err)
	}
	return o, nil
}

// Getenv is empty for a variable that is not set.
func (o *Origin) Getenv(name string) string {
	for _, pair := range slices.Backward(o.Env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

func (o *Origin) cell() string {
	if cell := o.Getenv("SGE_CELL"); cell != "" {
		return cell
	}
	return "default"
}
