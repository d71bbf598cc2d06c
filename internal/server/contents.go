package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/cut"
	"sheaf/internal/disk"
	"sheaf/internal/spec"
)

// This file finds out what is stored under the names that a submitter gives, and takes no size on
// trust. Workers and placement rely on the result.

// maxMeasured bounds what a measurer remembers.
const maxMeasured = 1 << 16

// measurer describes contents for one request, in which many files may name the same one.
type measurer struct {
	*call
	known map[contentName]spec.Content
}

// contentName is a blob, which holds either bytes or a list of segments.
type contentName struct {
	blob      string
	segmented bool
}

func (c *call) measurer() *measurer { return &measurer{c, map[contentName]spec.Content{}} }

// stored turns the error of reading a blob that a request names into a refusal.
func stored(id string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return refuse(client.CodeMissing, "the server has no blob %q: upload it", id)
	} else if _, failed := errors.AsType[*fs.PathError](err); failed {
		return err
	}
	return invalid(err)
}

// about says what a refusal concerns. Other errors stay as they are.
func about(what string, err error) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refuse(refusal.Code, "%s: %s", what, refusal.Message)
	}
	return err
}

// measure describes a content. A blob that is too large to travel whole is cut into segments.
func (m *measurer) measure(name contentName) (content spec.Content, err error) {
	if content, ok := m.known[name]; ok {
		return content, nil
	}
	if name.segmented {
		content, err = m.measureSegments(name.blob)
	} else if info, statErr := m.statNamed(name.blob); statErr != nil {
		err = stored(name.blob, statErr)
	} else if content = (spec.Content{Blob: name.blob, Size: info.Size()}); content.Size > spec.MaxSegment {
		content, err = m.split(content)
	}
	if len(m.known) == maxMeasured {
		clear(m.known)
	}
	if err == nil {
		m.known[name] = content
	}
	return content, err
}

func (m *measurer) measureSegments(id string) (spec.Content, error) {
	content := spec.Content{Blob: id}
	list, err := m.openNamed(id)
	if err != nil {
		return content, stored(id, err)
	}
	defer list.Close()
	for i := range max(list.Rows, 1) { // an empty list is refused
		s, err := list.Segment(i)
		if err != nil || s.Offset != content.Size {
			return content, refuse(client.CodeInvalid, "%s is not a list of segments", id)
		} else if err := m.checkSegment(s); err != nil {
			return content, err
		}
		content.Size, content.Segments = content.Size+s.Size, content.Segments+1
	}
	return content, nil
}

func (c *call) checkSegment(s blob.Segment) error {
	info, err := c.statNamed(s.Blob)
	switch {
	case err != nil:
		return stored(s.Blob, err)
	case info.Size() != s.Size:
		return refuse(client.CodeInvalid, "the blob %s has %d bytes, and not %d", s.Blob, info.Size(), s.Size)
	case s.Size == 0 || s.Size > spec.MaxSegment:
		return refuse(client.CodeInvalid, "a segment must have from 1 to %d bytes", spec.MaxSegment)
	}
	return nil
}

// split stores a blob's segments and their list. The blob itself goes as an orphan in time, and
// other lists may name it until then.
func (m *measurer) split(whole spec.Content) (spec.Content, error) {
	file, err := m.blobs.Open(whole.Blob)
	if err != nil {
		return whole, stored(whole.Blob, err)
	}
	defer file.Close()
	content, err := m.storeSegments(m.ctx, file)
	if errors.Is(err, errNoSpace) {
		err = refuse(client.CodeDiskFull, "%v", err)
	} else if err == nil {
		err = m.holdSegments(content.Blob)
	}
	return content, err
}

// describe completes a file as a submitter has listed it.
func (m *measurer) describe(f client.File) (file spec.File, err error) {
	file = spec.File{Path: string(f.Path), Mode: f.Mode, Size: f.Size}
	switch directory := f.Blob+f.List == ""; {
	case f.Mode > 0o777:
		return file, refuse(client.CodeInvalid, "its mode is %d, and must be from 0 to 511, which is 777 in octal", f.Mode)
	case f.Blob != "" && f.List != "":
		return file, refuse(client.CodeInvalid, "a file has a blob or a list, and not both")
	case directory && (f.Size != 0 || f.Offset != nil):
		return file, refuse(client.CodeInvalid, "a file needs a blob or a list")
	case directory:
		return file, nil
	}
	if file.Content, err = m.measure(contentName{f.Blob + f.List, f.List != ""}); err != nil {
		return file, err
	}
	switch size := file.Content.Size; {
	case f.Offset != nil:
		file.Offset = *f.Offset
	case f.Size != 0 && f.Size != size:
		return file, refuse(client.CodeInvalid, "its size is given as %d, and its content has %d bytes", f.Size, size)
	default:
		file.Size = size
	}
	return file, invalid(checkExtent(file))
}

func checkExtent(f spec.File) error {
	switch c := f.Content; {
	case f.Offset < 0 || f.Size < 0 || f.Offset > c.Size || f.Size > c.Size-f.Offset:
		return fmt.Errorf("%d bytes from offset %d are not within its blob, which has %d", f.Size, f.Offset, c.Size)
	case c.Segments > 0 && f.Size != c.Size:
		return fmt.Errorf("only a blob of up to %d bytes can hold several files", spec.MaxSegment)
	}
	return nil
}

// verify makes sure that files are stored as their list says. Blobs may have been removed since
// it was made, and a list can also be uploaded ready-made, as a blob.
func (m *measurer) verify(files []spec.File) error {
	for _, f := range files {
		var content spec.Content
		var err error
		if !f.IsDir() {
			content, err = m.measure(contentName{f.Content.Blob, f.Content.Segments > 0})
		}
		if err == nil && (content != f.Content || checkExtent(f) != nil) {
			err = refuse(client.CodeInvalid, "it is not stored as its list says")
		}
		if err != nil {
			return about("the input "+f.Path, err)
		}
	}
	return nil
}

// eachVerified visits the rows of a list of inputs, which must have so many. The caller holds
// collecting until whatever needs them is durable.
func (m *measurer) eachVerified(id string, rows int64, visit func([]spec.File) error) error {
	list, err := m.openNamed(id)
	if err != nil {
		return about("a list of inputs", stored(id, err))
	}
	defer list.Close()
	if list.Rows != rows {
		return refuse(client.CodeInvalid, "a list of inputs has %d lines, and needs %d", list.Rows, rows)
	}
	for i := range rows {
		row, err := list.Row(i)
		if err != nil {
			return stored(id, err)
		}
		files, err := spec.DecodeFiles(row)
		if err != nil {
			return invalid(err)
		}
		if err = m.verify(files); err == nil {
			err = visit(files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errNoSpace = errors.New("the server's disk is full")

// storePiece stores a blob of at most a segment's size, unless it is there.
func (g *grid) storePiece(ctx context.Context, data []byte) (content spec.Content, err error) {
	content = spec.Content{Blob: blob.Name(data), Size: int64(len(data))}
	switch {
	case ctx.Err() != nil || g.blobs.Touch(content.Blob, time.Now()) == nil:
		return content, ctx.Err()
	case disk.Free(g.dir) < lowSpace+content.Size:
		return content, errNoSpace
	}
	_, err = g.blobs.PutBytes(data)
	return content, err
}

// storeSegments stores a large file's segments and their list.
func (g *grid) storeSegments(ctx context.Context, file io.Reader) (content spec.Content, err error) {
	var rows [][]string
	err = cut.Segments(file, func(s blob.Segment, data []byte) error {
		rows, content.Size = append(rows, s.Row()), content.Size+s.Size
		_, err := g.storePiece(ctx, data)
		return err
	})
	if err != nil {
		return content, err
	}
	content.Segments = len(rows)
	content.Blob, err = g.blobs.PutList(func(yield func([]string, error) bool) {
		for i := 0; i < len(rows) && yield(rows[i], nil); {
			i++
		}
	})
	return content, err
}
