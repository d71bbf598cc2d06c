package worker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"sheaf/internal/proc"
)

// This file lets a worker that is root lend sandboxes to other accounts. Root fills a sandbox
// while no other account can enter it, and trusts nothing in it afterwards.

// annexPrefix starts the name of an annex.
const annexPrefix = "sheaf-sandboxes-"

// annex holds the sandboxes that are lent, if other accounts cannot reach the worker's own
// directory, as they cannot under /root. A link in that directory names it for the next start.
type annex struct {
	mu  sync.Mutex
	dir string
}

func (w *Worker) annexLink() string { return filepath.Join(w.config.Dir, "annex") }

// reachable reports whether every account can get to the entries of a directory.
func reachable(dir string) bool {
	resolved, err := filepath.EvalSymlinks(dir)
	for _, dir := range []string{dir, resolved} {
		for last := ""; err == nil && dir != last; last, dir = dir, filepath.Dir(dir) {
			if info, err := os.Stat(dir); err != nil || info.Mode()&0o001 == 0 {
				return false
			}
		}
	}
	return err == nil
}

// openTemp makes a directory, as yet private, in the first of some places that other accounts can reach.
func openTemp(prefix string, places ...string) (string, error) {
	err := errors.New("other accounts can reach no temporary directory: give the worker a --dir or a TMPDIR that they can")
	for _, place := range places {
		if !filepath.IsAbs(place) || !reachable(place) {
			continue
		}
		var dir string
		if dir, err = os.MkdirTemp(place, prefix); err == nil {
			return dir, nil
		}
	}
	return "", err
}

// sandboxesFor is where an account's sandboxes go. The rest of the worker's directory stays closed
// to it, since all that is in there is private by its own mode.
func (w *Worker) sandboxesFor(account *proc.Account) (string, error) {
	if account == nil {
		return w.sandboxes(), nil
	}
	if info, err := os.Stat(w.config.Dir); err == nil && reachable(filepath.Dir(w.config.Dir)) {
		err = cmp.Or(os.Chmod(w.config.Dir, info.Mode()|0o011), os.MkdirAll(w.sandboxes(), 0o711), os.Chmod(w.sandboxes(), 0o711))
		if err != nil || reachable(w.sandboxes()) {
			return w.sandboxes(), err
		}
	}
	x := &w.annex
	x.mu.Lock()
	defer x.mu.Unlock()
	if isAnnex(x.dir) { // or else it has been cleared away, and anybody may have taken its name
		return x.dir, nil
	}
	dir, err := openTemp(annexPrefix, os.Getenv("TMPDIR"), "/var/tmp", "/tmp")
	if err != nil {
		return "", err
	}
	x.dir, _ = dir, os.Remove(w.annexLink())
	w.config.Log.Info("other accounts cannot reach this worker's --dir, so their sandboxes are elsewhere", "dir", dir)
	return dir, cmp.Or(os.Chmod(dir, 0o711), os.Symlink(dir, w.annexLink()))
}

func isAnnex(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && ownedBy(info, 0) && strings.HasPrefix(info.Name(), annexPrefix)
}

// removeAnnex removes that of this run, or of the last.
func (w *Worker) removeAnnex() error {
	dir, err := os.Readlink(w.annexLink())
	if err != nil {
		return nil
	} else if isAnnex(dir) {
		err = os.RemoveAll(dir)
	}
	return cmp.Or(err, os.Remove(w.annexLink()))
}

// lend gives a sandbox that has been filled to its account, if it has one. The directory itself
// goes last, so that no process of that account can change what is being walked. Files that
// are linked from the cache stay root's.
func (box *sandbox) lend() error {
	if box.account == nil {
		return nil
	}
	uid, gid := box.account.UID, box.account.GID
	err := filepath.WalkDir(box.dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == box.dir {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		} else if _, links := proc.OwnerOf(info); links > 1 && !d.IsDir() {
			return nil
		}
		return os.Lchown(path, uid, gid)
	})
	if err == nil {
		err = os.Lchown(box.dir, uid, gid)
	}
	if err != nil {
		return plainError{fmt.Sprintf("it cannot be given to %s (%s): give the worker a --dir on a local disk, or in a container "+
			"that has only root, --allow-root", box.account.Name, rootCause(err)), err}
	}
	return nil
}

// linkMode is the mode for a file that is linked from the cache, and so is not the account's own.
func (box *sandbox) linkMode(mode fs.FileMode) fs.FileMode {
	if box.account == nil {
		return mode
	}
	return mode | 0o444 | (mode&0o100>>6)*0o111
}

// OpenFile opens what a task has left. In a sandbox that was lent, that must be the account's own
// or open to all, or else a hard link would have root read what the task could not.
func (box *sandbox) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	file, err := box.root.OpenFile(name, flag, mode)
	if err != nil || box.account == nil {
		return file, err
	}
	info, err := file.Stat()
	if err == nil && !ownedBy(info, box.account.UID) && info.Mode()&0o044 != 0o044 {
		err = fmt.Errorf("%s belongs to another account than the task's: copy it, and do not link or move it", name)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// socketDir makes a directory for a resident program's socket. Its path must be short, which a
// sandbox's may not be.
func socketDir(account *proc.Account) (string, error) {
	if account == nil {
		return os.MkdirTemp("", "sheaf-")
	}
	return openTemp("sheaf-", os.TempDir(), "/tmp")
}
