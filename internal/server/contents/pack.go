package contents

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/cut"
	"sheaf/internal/disk"
	"sheaf/internal/spec"
)

// ErrNoSpace means that storing more would eat into the reserve.
var ErrNoSpace = errors.New("the server's disk is full")

// storePiece stores a blob of at most a segment's size, unless it is there.
func (s *Store) storePiece(ctx context.Context, data []byte) (content spec.Content, err error) {
	content = spec.Content{Blob: blob.Name(data), Size: int64(len(data))}
	switch {
	case ctx.Err() != nil || s.blobs.Touch(content.Blob, time.Now()) == nil:
		return content, ctx.Err()
	case disk.Free(s.dir) < s.reserve+content.Size:
		return content, ErrNoSpace
	}
	_, err = s.blobs.PutBytes(data)
	return content, err
}

// storeSegments stores a large file's segments and their list.
func (s *Store) storeSegments(ctx context.Context, file io.Reader) (content spec.Content, err error) {
	var rows [][]string
	err = cut.Segments(file, func(segment blob.Segment, data []byte) error {
		rows, content.Size = append(rows, segment.Row()), content.Size+segment.Size
		_, err := s.storePiece(ctx, data)
		return err
	})
	if err != nil {
		return content, err
	}
	content.Segments = len(rows)
	content.Blob, err = s.blobs.PutList(func(yield func([]string, error) bool) {
		for i := 0; i < len(rows) && yield(rows[i], nil); {
			i++
		}
	})
	return content, err
}

// Packer stores the outputs of some jobs as an upload would store inputs.
type Packer struct {
	store *Store
	ctx   context.Context
	// job is the one whose outputs are being added, and from has the one that delivered each path.
	job   int64
	from  map[string]int64
	files []spec.File
	// pack is being filled, with the files at the places packed.
	pack   bytes.Buffer
	packed []int
}

// NewPacker has no files yet.
func (s *Store) NewPacker(ctx context.Context) *Packer {
	return &Packer{store: s, ctx: ctx, from: map[string]int64{}}
}

// AddJob adds the files that each visits, which a job has delivered.
func (p *Packer) AddJob(job int64, each func(visit Visitor) error) error {
	p.job = job
	return cmp.Or(each(p.add), p.closePack())
}

// Close stores the list of all the files, and returns its name with them.
func (p *Packer) Close() (list string, files []spec.File, err error) {
	list, err = p.store.blobs.PutList(func(yield func([]string, error) bool) { yield(spec.EncodeFiles(p.files), nil) })
	return list, p.files, err
}

func (p *Packer) add(h *tar.Header, content io.Reader) (err error) {
	file := spec.File{Path: path.Clean(h.Name), Mode: uint32(h.Mode & 0o777), Size: h.Size}
	switch other, twice := p.from[file.Path]; {
	case twice && h.Typeflag == tar.TypeDir:
		return nil
	case twice:
		return fmt.Errorf("%s is delivered twice, by job %d and job %d", file.Path, other, p.job)
	case len(p.files) == spec.MaxFiles:
		return fmt.Errorf("they are over %d files", spec.MaxFiles)
	case h.Typeflag == tar.TypeDir:
	case h.Size > spec.MaxSegment:
		file.Content, err = p.store.storeSegments(p.ctx, content)
	case h.Size >= spec.Notable:
		var data []byte
		if data, err = io.ReadAll(content); err == nil {
			file.Content, err = p.store.storePiece(p.ctx, data)
		}
	default:
		if int64(p.pack.Len())+h.Size > cut.Large.Most {
			err = p.closePack()
		}
		file.Offset, p.packed = int64(p.pack.Len()), append(p.packed, len(p.files))
		_, readErr := p.pack.ReadFrom(content)
		err = cmp.Or(err, readErr)
	}
	p.from[file.Path], p.files = p.job, append(p.files, file)
	if err == nil && file.Size < spec.Notable && cut.Large.Ends(int64(p.pack.Len()), file.Path, file.Size) {
		err = p.closePack()
	}
	return err
}

func (p *Packer) closePack() error {
	if len(p.packed) == 0 {
		return nil
	}
	content, err := p.store.storePiece(p.ctx, p.pack.Bytes())
	for _, place := range p.packed {
		p.files[place].Content = content
	}
	p.pack.Reset()
	p.packed = nil
	return err
}
