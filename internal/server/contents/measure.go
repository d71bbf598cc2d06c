package contents

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/clientx"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
)

// This file finds out what is stored under the names that a submitter gives, and takes no size on
// trust. Workers and placement rely on the result.

// maxMeasured bounds what a Measurer remembers.
const maxMeasured = 1 << 16

// Holder is whoever names blobs. To one who has not sent a blob's content, it does not exist.
type Holder interface {
	Holds(name string) bool
	// Hold returns once it is durable that the holder may name some more.
	Hold(names ...string) error
}

// Measurer describes contents for one request, in which many files may name the same one.
type Measurer struct {
	*Store
	ctx    context.Context
	holder Holder
	known  map[contentName]spec.Content
}

// NewMeasurer takes nil for the server itself, which may name any blob.
func (s *Store) NewMeasurer(ctx context.Context, holder Holder) *Measurer {
	return &Measurer{s, ctx, holder, map[contentName]spec.Content{}}
}

// mayName is the error of a blob that does not exist, for one that is not held.
func (m *Measurer) mayName(id string) error {
	if m.holder != nil && !m.holder.Holds(id) {
		return fmt.Errorf("there is no blob %q: %w", id, fs.ErrNotExist)
	}
	return nil
}

// statNamed describes a blob that a request names.
func (m *Measurer) statNamed(id string) (blob.Info, error) {
	if err := m.mayName(id); err != nil {
		return nil, err
	}
	return m.blobs.Stat(id)
}

// OpenList opens a list that a request names.
func (m *Measurer) OpenList(id string) (*blob.List, error) {
	if err := m.mayName(id); err != nil {
		return nil, err
	}
	return m.blobs.OpenList(id)
}

// holdSegments lets the holder name a list of segments that the server has made, and all in it.
func (m *Measurer) holdSegments(id string) error {
	list, err := m.blobs.OpenList(id)
	if err != nil {
		return err
	}
	defer list.Close()
	segments, err := list.Segments()
	if err != nil {
		return err
	}
	names := []string{id}
	for _, s := range segments {
		names = append(names, s.Blob)
	}
	return m.holder.Hold(names...)
}

// contentName is a blob, which holds either bytes or a list of segments.
type contentName struct {
	blob      string
	segmented bool
}

// stored turns the error of reading a blob that a request names into a refusal.
func stored(id string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return refusal.New(client.CodeMissing, "the server has no blob %q: upload it", id)
	} else if _, failed := errors.AsType[*fs.PathError](err); failed {
		return err
	}
	return refusal.Invalid(err)
}

// measure describes a content. A blob that is too large to travel whole is cut into segments.
func (m *Measurer) measure(name contentName) (content spec.Content, err error) {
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

func (m *Measurer) measureSegments(id string) (spec.Content, error) {
	content := spec.Content{Blob: id}
	list, err := m.OpenList(id)
	if err != nil {
		return content, stored(id, err)
	}
	defer list.Close()
	for i := range max(list.Rows, 1) { // an empty list is refused
		s, err := list.Segment(i)
		if err != nil || s.Offset != content.Size {
			return content, refusal.New(client.CodeInvalid, "%s is not a list of segments", id)
		} else if err := m.CheckSegment(s); err != nil {
			return content, err
		}
		content.Size, content.Segments = content.Size+s.Size, content.Segments+1
	}
	return content, nil
}

// CheckSegment refuses a segment that is not stored as it is listed.
func (m *Measurer) CheckSegment(s blob.Segment) error {
	info, err := m.statNamed(s.Blob)
	switch {
	case err != nil:
		return stored(s.Blob, err)
	case info.Size() != s.Size:
		return refusal.New(client.CodeInvalid, "the blob %s has %d bytes, and not %d", s.Blob, info.Size(), s.Size)
	case s.Size == 0 || s.Size > spec.MaxSegment:
		return refusal.New(client.CodeInvalid, "a segment must have from 1 to %d bytes", spec.MaxSegment)
	}
	return nil
}

// split stores a blob's segments and their list. The blob itself goes as an orphan in time, and
// other lists may name it until then.
func (m *Measurer) split(whole spec.Content) (spec.Content, error) {
	file, err := m.blobs.Open(whole.Blob)
	if err != nil {
		return whole, stored(whole.Blob, err)
	}
	defer file.Close()
	content, err := m.storeSegments(m.ctx, file)
	if errors.Is(err, ErrNoSpace) {
		err = refusal.New(client.CodeDiskFull, "%v", err)
	} else if err == nil && m.holder != nil {
		err = m.holdSegments(content.Blob)
	}
	return content, err
}

// describe completes a file as a submitter has listed it.
func (m *Measurer) describe(f clientx.File) (file spec.File, err error) {
	file = spec.File{Path: string(f.Path), Mode: f.Mode, Size: f.Size}
	switch directory := f.Blob+f.List == ""; {
	case f.Mode > 0o777:
		return file, refusal.New(client.CodeInvalid, "its mode is %d, and must be from 0 to 511, which is 777 in octal", f.Mode)
	case f.Blob != "" && f.List != "":
		return file, refusal.New(client.CodeInvalid, "a file has a blob or a list, and not both")
	case directory && (f.Size != 0 || f.Offset != nil):
		return file, refusal.New(client.CodeInvalid, "a file needs a blob or a list")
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
		return file, refusal.New(client.CodeInvalid, "its size is given as %d, and its content has %d bytes", f.Size, size)
	default:
		file.Size = size
	}
	return file, refusal.Invalid(checkExtent(file))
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

// Verify makes sure that files are stored as their list says. Blobs may have been removed since
// it was made, and a list can also be uploaded ready-made, as a blob.
func (m *Measurer) Verify(files []spec.File) error {
	for _, f := range files {
		var content spec.Content
		var err error
		if !f.IsDir() {
			content, err = m.measure(contentName{f.Content.Blob, f.Content.Segments > 0})
		}
		if err == nil && (content != f.Content || checkExtent(f) != nil) {
			err = refusal.New(client.CodeInvalid, "it is not stored as its list says")
		}
		if err != nil {
			return refusal.About("the input "+f.Path, err)
		}
	}
	return nil
}

// EachVerified visits the rows of a list of inputs, which must have so many. The caller keeps
// blobs from being removed until whatever needs them is durable.
func (m *Measurer) EachVerified(id string, rows int64, visit func([]spec.File) error) error {
	list, err := m.OpenList(id)
	if err != nil {
		return refusal.About("a list of inputs", stored(id, err))
	}
	defer list.Close()
	if list.Rows != rows {
		return refusal.New(client.CodeInvalid, "a list of inputs has %d lines, and needs %d", list.Rows, rows)
	}
	for i := range rows {
		row, err := list.Row(i)
		if err != nil {
			return stored(id, err)
		}
		files, err := spec.DecodeFiles(row)
		if err != nil {
			return refusal.Invalid(err)
		}
		if err = m.Verify(files); err == nil {
			err = visit(files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// InputRow makes a row of a list of inputs from a JSON array of files. It decodes a file at a time, since one
// line may take tens of megabytes.
func (m *Measurer) InputRow(line []byte) ([]string, error) {
	in := json.NewDecoder(bytes.NewReader(line))
	if first, _ := in.Token(); first != json.Delim('[') || !json.Valid(line) {
		return nil, refusal.New(client.CodeInvalid, "it is not a JSON array of files")
	}
	var row strings.Builder
	row.Grow(len(line))
	for n := 0; in.More(); n++ {
		var f clientx.File
		if n == spec.MaxFiles {
			return nil, refusal.New(client.CodeInvalid, "there are over %d files: put them in an archive", spec.MaxFiles)
		} else if err := in.Decode(&f); err != nil {
			return nil, refusal.Invalid(err)
		} else if err := spec.CheckPath(string(f.Path)); err != nil {
			return nil, refusal.Invalid(err)
		}
		file, err := m.describe(f)
		if err != nil {
			return nil, refusal.About(string(f.Path), err)
		}
		row.WriteString(spec.EncodeFiles([]spec.File{file})[0])
	}
	return []string{row.String()}, nil
}
