package worker

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"sheaf/internal/files"
	"sheaf/internal/spec"
)

// sandbox is an attempt's private directory.
type sandbox struct {
	dir  string
	root *os.Root
}

func (w *Worker) sandboxes() string { return filepath.Join(w.config.Dir, "sandboxes") }

// openSandbox makes a sandbox with the attempt's inputs in it. It must be removed
// also after an error.
func (w *Worker) openSandbox(a *attempt) (*sandbox, error) {
	box := &sandbox{dir: filepath.Join(w.sandboxes(), strconv.FormatUint(uint64(a.id()), 10))}
	err := os.MkdirAll(box.dir, 0o700)
	if err == nil {
		box.root, err = os.OpenRoot(box.dir)
	}
	if err != nil {
		return box, errors.New(rootCause(err))
	}
	common, err := w.commonInputs(a)
	if err != nil {
		return box, err
	}
	placed := map[string]bool{}
	for _, file := range slices.Concat(common, a.Inputs) {
		if !placed[file.Path] {
			if err := w.place(a, box, file); err != nil {
				return box, fmt.Errorf("input %s: %s", file.Path, rootCause(err))
			}
		}
		placed[file.Path] = true
	}
	// A task expects the directories that its outputs go to. Where one cannot be made,
	// the missing output says so.
	for _, output := range a.Run.Outputs {
		if dir, literal := files.Literal(path.Dir(path.Clean(output.Path.Pattern(a.Index, a.Values)))); literal {
			_ = box.root.MkdirAll(dir, 0o777)
		}
	}
	return box, nil
}

// place copies an input, and never links it, so that the task cannot spoil the cache.
// Where the file system can, the copy shares its blocks.
func (w *Worker) place(a *attempt, box *sandbox, file spec.File) error {
	if file.IsDir() {
		return files.Create(box.root, file.Path, fs.FileMode(file.Mode)|fs.ModeDir, nil)
	}
	content, err := w.cached(a, file.Content.Blob)
	if err != nil {
		return err
	}
	defer content.Close()
	return files.Create(box.root, file.Path, fs.FileMode(file.Mode).Perm(), content)
}

// packOutputs archives the files that a task delivers, under the names that they
// are delivered as.
func (box *sandbox) packOutputs(a *attempt) error {
	buffer := bufio.NewWriterSize(&a.streams[2], 64<<10)
	archive := tar.NewWriter(buffer)
	for _, apart := range []bool{false, true} {
		finder, prefix := files.Finder{Root: box.root}, ""
		if apart {
			prefix = strconv.FormatInt(a.Index, 10)
		}
		for _, output := range a.Run.Outputs {
			if output.Apart == apart {
				if err := finder.Add(output.Path.Pattern(a.Index, a.Values)); err != nil {
					return fmt.Errorf("bad output: %w", err)
				}
			}
		}
		if err := files.Pack(archive, box.root, finder.Entries, prefix); err != nil {
			return fmt.Errorf("bad output: %w", err)
		}
	}
	return errors.Join(archive.Close(), buffer.Flush())
}

func (box *sandbox) remove(log *slog.Logger) {
	if box.root != nil {
		_ = box.root.Close()
	}
	if err := removeTree(box.dir); err != nil {
		log.Warn("cannot remove a sandbox", "error", err)
	}
}

// removeTree removes a directory, also one whose parts a task made read-only.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what stays
		}
		return nil
	})
	return os.RemoveAll(dir)
}
