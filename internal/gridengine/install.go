package gridengine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Install puts a link to this program in a directory for each command. Unless forced, it replaces only links to
// a sheaf, and changes nothing if another file is in the way.
func Install(dir string, force bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	suffix := ""
	if strings.HasSuffix(self, ".exe") {
		suffix = ".exe"
	}
	for _, name := range Names() {
		path := filepath.Join(dir, name+suffix)
		target, _ := os.Readlink(path)
		if _, err := os.Lstat(path); err == nil && !force && target != self && !strings.HasPrefix(filepath.Base(target), "sheaf") {
			return fmt.Errorf("%s is another program: choose another directory, or replace it with --force", path)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, name := range Names() {
		path := filepath.Join(dir, name+suffix)
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err := os.Symlink(self, path); err != nil {
			return err
		}
	}
	return nil
}
