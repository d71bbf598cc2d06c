package worker

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"sheaf/internal/cache"
	"sheaf/internal/files"
	"sheaf/internal/proc"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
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

func (w *Worker) sandboxes() string { return filepath.Join(w.config.Dir, "sandboxes") }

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
	for place := range max(len(a.Batch), 1) {
		for _, output := range a.Run.Outputs {
			if dir, literal := files.Literal(path.Dir(path.Clean(output.Path.Pattern(a.item(place))))); literal {
				_ = box.root.MkdirAll(dir, 0o777)
			}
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
	box.linked = map[*cache.Entry]string{}
	placed := map[string]bool{}
	if a.Run.UpstreamEach {
		if err := w.fetchUpstream(a, box, placed); err != nil {
			return err
		}
	}
	w.update(func(now time.Duration) { w.state.Staged(now, a.id(), in.notable()) })
	for i, list := range [][]spec.File{in.copied, in.bundled} {
		for _, file := range list {
			if a.ctx.Err() != nil || placed[file.Path] {
				continue
			}
			e, bundled := in.entries[file.Content.Blob], i == 1
			if placed[file.Path] = true; bundled && file.Linkable() && box.link(file, e) == nil {
				box.linked[e] = file.Path
			} else if err := box.place(a.ctx, file, e, bundled); err != nil {
				return inputError(file, err)
			}
		}
	}
	in.claim.Keep(slices.Collect(maps.Keys(box.linked)))
	return nil
}

// fetchUpstream unpacks the outputs of the single tasks that an attempt's have waited for, and marks their paths.
func (w *Worker) fetchUpstream(a *attempt, box *sandbox, placed map[string]bool) error {
	return w.download(a.ctx, rest.Request{Method: http.MethodGet, Path: attemptPath(a.id()) + "/upstream"}, func(body io.Reader) error {
		archive, delivered := tar.NewReader(body), map[string]bool{}
		err := files.Each(archive, func(h *tar.Header) error {
			name := path.Clean(h.Name)
			if h.Typeflag != tar.TypeDir && delivered[name] {
				return fmt.Errorf("two of the tasks before it deliver %s", name)
			} else if h.Typeflag != tar.TypeDir && placed[name] { // by a transfer that broke off
				_ = box.root.Remove(name)
			}
			placed[name], delivered[name] = true, true
			a.fetched.fromServer.Add(h.Size)
			if err := files.Unpack(box.root, name, h, archive); err != nil {
				return inputError(spec.File{Path: name}, err)
			}
			return nil
		})
		if err == nil {
			_, err = io.Copy(io.Discard, body) // an error comes at the very end
		}
		return err
	})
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
	return e.Link(filepath.Join(box.dir, name), box.linkMode(fs.FileMode(file.Mode)))
}

// place copies an input, so that the task cannot spoil the cache. Where the file system can, the copy
// shares its blocks.
func (box *sandbox) place(ctx context.Context, file spec.File, e *cache.Entry, readOnly bool) error {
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
	stretch := &stretch{ctx, io.LimitedReader{R: content, N: file.Size}}
	if !readOnly {
		return files.Create(box.root, file.Path, mode, stretch)
	}
	// With the same time as the files that are linked.
	return cmp.Or(files.Create(box.root, file.Path, mode&^0o222, stretch), box.root.Chtimes(file.Path, cache.Sealed, cache.Sealed))
}

// stretch is a part of a file whose copying can be stopped.
type stretch struct {
	ctx context.Context
	io.LimitedReader
}

// WriteTo copies in steps, each of which the kernel can still do by itself.
func (s *stretch) WriteTo(w io.Writer) (written int64, err error) {
	const step = 64 << 20
	for written < s.N && err == nil {
		var n int64
		n, err = io.CopyN(w, s.R, min(s.N-written, step))
		written, err = written+n, cmp.Or(err, s.ctx.Err())
	}
	return written, err
}

// spoiled is an error if one of the files that are linked into the sandbox has been written to.
func (box *sandbox) spoiled() error {
	if box.claim != nil {
		if e := box.claim.Spoiled(); e != nil {
			return fmt.Errorf("%s is read-only, and was changed by this task or by one beside it", box.linked[e])
		}
	}
	return nil
}

// packOutputs archives the files that each task delivers, under the names that they are delivered
// as. In a batch, one whose files are missing fails alone.
func (box *sandbox) packOutputs(a *attempt) (parts []wire.Part, err error) {
	buffer := bufio.NewWriterSize(&a.streams[2], 64<<10)
	for place := range max(len(a.Batch), 1) {
		index, values := a.item(place)
		own, apart, err := box.findOutputs(a.Run.Outputs, index, values)
		if err != nil && len(a.Batch) > 1 {
			parts = append(parts, wire.Part{Error: clip("bad output: " + err.Error())})
			continue
		}
		sum := &summer{}
		archive := tar.NewWriter(io.MultiWriter(buffer, sum))
		if err == nil {
			err = cmp.Or(files.Pack(archive, box, own, ""), files.Pack(archive, box, apart, strconv.FormatInt(index, 10)))
		}
		if err != nil {
			return nil, fmt.Errorf("bad output: %w", err)
		} else if err := archive.Close(); err != nil {
			return nil, err
		}
		parts = append(parts, sum.Part)
	}
	if len(parts) == 1 {
		parts = nil
	}
	return parts, buffer.Flush()
}

// summer measures a part.
type summer struct{ wire.Part }

func (s *summer) Write(p []byte) (int, error) {
	s.Size, s.Sum = s.Size+int64(len(p)), crc32.Update(s.Sum, crc32.IEEETable, p)
	return len(p), nil
}

// findOutputs lists a task's files that are delivered at their own paths, and those that go under its index.
func (box *sandbox) findOutputs(outputs []spec.Output, index int64, values []string) (own, apart []files.Entry, err error) {
	finders := map[bool]*files.Finder{false: {Root: box.root}, true: {Root: box.root}}
	for _, output := range outputs {
		if err := finders[output.Apart].Add(output.Path.Pattern(index, values)); err != nil {
			return nil, nil, err
		}
	}
	return finders[false].Entries, finders[true].Entries, nil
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
