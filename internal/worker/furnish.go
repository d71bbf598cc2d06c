package worker

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"time"

	"sheaf/internal/cache"
	"sheaf/internal/files"
	"sheaf/internal/rest"
	"sheaf/internal/spec"
)

// This file puts an attempt's inputs into its sandbox.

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
