package worker

import (
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"sheaf/internal/cache"
	"sheaf/internal/files"
	"sheaf/internal/proc"
)

// sandbox is an attempt's private directory.
type sandbox struct {
	dir  string
	root *os.Root
	// account is the one that it is lent to, or nil.
	account *proc.Account
	// claim keeps the files that are linked into it in the cache.
	claim  *cache.Claim
	linked map[*cache.Entry]string
}

func (w *Worker) sandboxes() string { return filepath.Join(w.config.Dir, sandboxesDir) }

// openSandbox makes a sandbox with the attempt's inputs in it. It must be lent before it is used, and
// removed also after an error.
func (w *Worker) openSandbox(a *attempt) (*sandbox, error) {
	box := &sandbox{account: a.account}
	parent, err := w.sandboxesFor(a.account)
	if err == nil {
		box.dir = filepath.Join(parent, strconv.FormatUint(uint64(a.id()), 10))
		err = os.MkdirAll(parent, 0o700)
	}
	if err == nil {
		err = os.Mkdir(box.dir, 0o700) // one that is there already may be another account's
	}
	if err == nil {
		box.root, err = os.OpenRoot(box.dir)
	}
	if err != nil {
		return box, plainError{rootCause(err), err}
	}
	if a.HasInputs() {
		if err := w.furnish(a, box); err != nil {
			return box, err
		}
	}
	// A task expects the directories that its outputs go to. Where one cannot be made,
	// the missing output says so.
	for place := range a.count() {
		for _, output := range a.Run.Outputs {
			if dir, literal := files.Literal(path.Dir(path.Clean(output.Path.Pattern(a.item(place))))); literal {
				_ = box.root.MkdirAll(dir, 0o777)
			}
		}
	}
	return box, nil
}

func (box *sandbox) remove(log *slog.Logger) {
	if box.root != nil {
		_ = box.root.Close()
	}
	if box.claim != nil {
		defer box.claim.Release()
	}
	if err := removeTree(box.dir); err != nil {
		log.Warn("cannot remove a sandbox", "error", err)
	}
}

// removeTree removes a directory, also one whose parts a task made read-only.
func removeTree(dir string) error {
	// No mode stops root, who must also not change one by a name that a task may have swapped.
	if err := os.RemoveAll(dir); err == nil || os.Geteuid() == 0 {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what stays
		}
		return nil
	})
	return os.RemoveAll(dir)
}
