package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"sheaf/internal/blob"
	"sheaf/internal/cut"
	"sheaf/internal/spec"
)

// This file arranges local files as blobs, and reads them.

// local is a file or directory, as it was when it was found.
type local struct {
	// path is its place in a sandbox, and source what opens it here.
	path, source   string
	mode           fs.FileMode
	size, modified int64
	// A file has either a piece, in which it starts at offset, or segments.
	piece    *piece
	offset   int64
	segments *segments
}

func newLocal(path, source string, info fs.FileInfo) *local {
	f := &local{path: path, source: source, mode: info.Mode()}
	if !info.IsDir() {
		f.size, f.modified = info.Size(), info.ModTime().UnixNano()
	}
	return f
}

// listedFile is what a list of inputs has for a file, as [sheaf/internal/clientx.File] describes it.
type listedFile struct {
	Path   Text   `json:"path"`
	Mode   uint32 `json:"mode"`
	Blob   string `json:"blob,omitempty"`
	List   string `json:"list,omitempty"`
	Offset *int64 `json:"offset,omitempty"`
	Size   int64  `json:"size,omitempty"`
}

// listed describes a file whose blobs have been sent.
func (f *local) listed() listedFile {
	file := listedFile{Path: Text(f.path), Mode: uint32(f.mode.Perm()), Size: f.size}
	if f.segments != nil {
		file.List = f.segments.list
	} else if f.piece != nil {
		if file.Blob = f.piece.blob; f.size < f.piece.size {
			file.Offset = &f.offset
		}
	}
	return file
}

// piece is one blob: whole files one after another, or the part of a large one from start on.
type piece struct {
	files       []*local
	start, size int64
	blob        string
}

// segments are those of a large file, and list is their name at the server.
type segments struct {
	pieces []*piece
	list   string
}

// layout gives files their places. The pieces get their names, and large files their segments,
// when they are read.
type layout struct {
	open   func(source string) (*os.File, error)
	pieces []*piece
	large  []*local
	size   int64
	// shared is the pack that is open for the next task's few files.
	shared *piece
}

// add places files that are wanted together. Their packs hold nothing else, so they come out the
// same beside any other files. The lots that end packs are drawn on the paths after a prefix.
func (l *layout) add(files []*local, prefix string) {
	var pack *piece
	for _, f := range files {
		if l.place(f, &pack, cut.Large) && cut.Large.Ends(pack.size, f.path[len(prefix):], f.size) {
			pack = nil
		}
	}
}

// addTask places the files that a task is the first to name. If they are few they share a pack
// with those of its neighbours.
func (l *layout) addTask(files []*local) {
	var packed int64
	for _, f := range files {
		if f.size < spec.Notable {
			packed += f.size
		}
	}
	if packed >= cut.Small.Mean {
		l.add(files, "")
		return
	}
	if l.shared != nil && l.shared.size+packed > cut.Small.Most {
		l.shared = nil
	}
	var last *local
	for _, f := range files {
		if l.place(f, &l.shared, cut.Small) {
			last = f
		}
	}
	if last != nil && cut.Small.Ends(l.shared.size, last.path, packed) {
		l.shared = nil
	}
}

// place reports whether a file went into the pack, which it begins anew if need be.
func (l *layout) place(f *local, pack **piece, sizes cut.Packs) bool {
	switch l.size += f.size; {
	case f.mode.IsDir():
		return false
	case f.size > spec.MaxSegment:
		f.segments, l.large = &segments{}, append(l.large, f)
		return false
	case f.size >= spec.Notable:
		f.piece = &piece{files: []*local{f}, size: f.size}
		l.pieces = append(l.pieces, f.piece)
		return false
	case *pack == nil || (*pack).size+f.size > sizes.Most:
		*pack = &piece{}
		l.pieces = append(l.pieces, *pack)
	}
	p := *pack
	f.piece, f.offset = p, p.size
	p.files, p.size = append(p.files, f), p.size+f.size
	return true
}

// load reads a piece into a buffer.
func (l *layout) load(p *piece, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(p.size))[:p.size]
	for _, f := range p.files {
		err := l.use(f, func(file *os.File) error {
			_, err := file.ReadAt(buffer[f.offset:][:min(f.size, p.size)], p.start)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return buffer, nil
}

// split finds a large file's segments, and reports the size of each.
func (l *layout) split(ctx context.Context, f *local, report func(int64)) error {
	alone := []*local{f}
	return l.use(f, func(file *os.File) error {
		return cut.Segments(io.LimitReader(file, f.size), func(s blob.Segment, _ []byte) error {
			f.segments.pieces = append(f.segments.pieces, &piece{alone, s.Offset, s.Size, s.Blob})
			report(s.Size)
			return ctx.Err()
		})
	})
}

// use reads a file, and fails if afterwards it is not as it was found.
func (l *layout) use(f *local, read func(*os.File) error) error {
	file, err := l.open(f.source)
	if errors.Is(err, fs.ErrNotExist) {
		return changed(f.source)
	} else if err != nil {
		return badInput(err)
	}
	defer file.Close()
	err = read(file)
	info, statErr := file.Stat()
	if statErr == nil && (info.Size() != f.size || info.ModTime().UnixNano() != f.modified) {
		return changed(f.source)
	} else if errors.Is(err, io.EOF) {
		return badInput(fmt.Errorf("%s is shorter than its size says", f.source))
	}
	return badInput(cmp.Or(err, statErr))
}

func changed(what string) error {
	return &Error{Code: CodeInvalid, Message: what + " changed while it was being sent: try again once nothing is writing to it"}
}

// badInput marks an error, which may be nil, as that of the caller's files.
func badInput(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if failed, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one has been explained
		err = fmt.Errorf("%s: %w", failed.Path, failed.Err)
	}
	return &Error{Code: CodeInvalid, Message: "bad input: " + err.Error()}
}
