package worker

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"sheaf/internal/cache"
	"sheaf/internal/files"
	"sheaf/internal/spec"
)

// sandbox is an attempt's private directory.
type sandbox struct {
	dir  string
	root *os.Root
	// claim keeps the files that are linked into it in the cache.
	claim *cache.Claim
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
		return box, plainError{rootCause(err), err}
	}
	if a.HasInputs() {
		if err := w.furnish(a, box); err != nil {
			return box, err
		}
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

// plainError is an error without the paths that would keep like failures from grouping together.
type plainError struct {
	text  string
	cause error
}

func (e plainError) Error() string { return e.text }
func (e plainError) Unwrap() error { return e.cause }

func inputError(file spec.File, err error) error {
	return plainError{fmt.Sprintf("input %s: %s", file.Path, rootCause(err)), err}
}

// furnish fetches an attempt's inputs, and puts them into its sandbox.
func (w *Worker) furnish(a *attempt, box *sandbox) error {
	begun := time.Now()
	defer func() { a.waited = time.Since(begun) }()
	in, err := w.stage(a.ctx, a, false)
	if a.endEarly(); err != nil {
		return err
	}
	box.claim = in.claim
	w.update(func(now time.Duration) { w.state.Staged(now, a.id(), in.notable()) })
	var linked []*cache.Entry
	placed := map[string]bool{}
	for i, list := range [][]spec.File{in.copied, in.bundled} {
		for _, file := range list {
			if a.ctx.Err() != nil || placed[file.Path] {
				continue
			}
			e, bundled := in.entries[file.Content.Blob], i == 1
			if placed[file.Path] = true; bundled && file.Linkable() && box.link(file, e) == nil {
				linked = append(linked, e)
			} else if err := box.place(file, e, bundled); err != nil {
				return inputError(file, err)
			}
		}
	}
	in.claim.Keep(linked)
	return nil
}

// link saves copying a bundle's large file. No task has run in the sandbox, so no link can lead out of it.
func (box *sandbox) link(file spec.File, e *cache.Entry) error {
	name, err := filepath.Localize(path.Clean(file.Path))
	if err == nil {
		err = box.root.MkdirAll(path.Dir(file.Path), 0o777)
	}
	if err != nil {
		return err
	}
	return e.Link(filepath.Join(box.dir, name), fs.FileMode(file.Mode))
}

// place copies an input, so that the task cannot spoil the cache. Where the file system can, the copy
// shares its blocks.
func (box *sandbox) place(file spec.File, e *cache.Entry, readOnly bool) error {
	mode := fs.FileMode(file.Mode).Perm()
	if file.IsDir() {
		return files.Create(box.root, file.Path, mode|fs.ModeDir, nil)
	}
	content, err := e.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := content.Seek(file.Offset, io.SeekStart); err != nil {
		return err
	}
	if readOnly {
		mode &^= 0o222
	}
	return files.Create(box.root, file.Path, mode, io.LimitReader(content, file.Size))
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
	if box.claim != nil {
		defer box.claim.Release()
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
