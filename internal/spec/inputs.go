package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// Notable is the size from which content is worth tracking: workers pass it among themselves,
	// and placement minds where it is. Smaller files travel in packs.
	Notable = 256 << 10
	// MaxSegment bounds what travels as one piece.
	MaxSegment = 4 << 20
)

// Content is what a worker fetches and caches as a whole: a file, or a pack of small files.
type Content struct {
	// Blob holds the bytes or, if there are Segments, the list of the blobs that do.
	Blob     string `cbor:"1,keyasint,omitempty"`
	Size     int64  `cbor:"2,keyasint,omitempty"`
	Segments int    `cbor:"3,keyasint,omitempty"`
}

// Pieces is the number of parts that it travels in.
func (c Content) Pieces() int { return max(c.Segments, 1) }

// Key is short for a content's blob. It steers placement and the choice of sources, and is
// never trusted with more.
type Key uint64

// Key returns the start of the blob's hash.
func (c Content) Key() Key {
	n, _ := strconv.ParseUint(c.Blob[:min(len(c.Blob), 16)], 16, 64)
	return Key(n)
}

// File is a file or directory that is put into a sandbox.
type File struct {
	// Path is relative, with forward slashes.
	Path string `cbor:"1,keyasint"`
	// Mode holds the permission bits.
	Mode uint32 `cbor:"2,keyasint,omitempty"`
	// Content is zero for a directory. A file is Size bytes of it, from Offset on.
	Content Content `cbor:"3,keyasint,omitzero"`
	Size    int64   `cbor:"4,keyasint,omitempty"`
	Offset  int64   `cbor:"5,keyasint,omitempty"`
}

// IsDir reports whether it is a directory.
func (f *File) IsDir() bool { return f.Content.Blob == "" }

// Linkable reports whether, as part of a bundle, it is linked into a sandbox and not copied.
func (f *File) Linkable() bool { return f.Size >= Notable && f.Size == f.Content.Size }

// Contents lists what some files are made of, each once.
func Contents(files []File) (contents []Content) {
	seen := map[string]bool{"": true}
	for _, f := range files {
		if !seen[f.Content.Blob] {
			seen[f.Content.Blob], contents = true, append(contents, f.Content)
		}
	}
	return contents
}

// Bulk is the space that inputs take on a worker, or that it has for them, in bytes.
type Bulk struct {
	Cache int64 `cbor:"1,keyasint,omitempty"`
	// Disk is for the cache and the sandbox together.
	Disk int64 `cbor:"2,keyasint,omitempty"`
}

// CommonBulk is that of the files that all of a job's tasks get.
func CommonBulk(inputs, bundled []File) (b Bulk) {
	for _, c := range Contents(slices.Concat(inputs, bundled)) {
		b.Cache += c.Size
	}
	b.Disk = b.Cache
	for _, f := range inputs {
		b.Disk += f.Size
	}
	for _, f := range bundled {
		if !f.Linkable() {
			b.Disk += f.Size
		}
	}
	return b
}

// OwnSize is one figure for the files that only one task gets. It bounds both what they take in
// the cache and what they take in the sandbox.
func OwnSize(files []File) int64 {
	b := CommonBulk(files, nil)
	return max(b.Cache, b.Disk-b.Cache)
}

// With adds a task's [OwnSize].
func (b Bulk) With(own int64) Bulk { return Bulk{b.Cache + own, b.Disk + 2*own} }

// Spare is the largest [OwnSize] that fits a room beside some common inputs. It is negative if
// those do not.
func (b Bulk) Spare(common Bulk) int64 { return min(b.Cache-common.Cache, (b.Disk-common.Disk)>>1) }

const fileFields = 7

// EncodeFiles gives files as a row of a list: one cell, in which each field of each
// file ends in a NUL byte.
func EncodeFiles(files []File) []string {
	var row []byte
	for _, f := range files {
		c := f.Content
		row = fmt.Appendf(row, "%s\x00%o\x00%s\x00%d\x00%d\x00%d\x00%d\x00", f.Path, f.Mode, c.Blob, c.Size, c.Segments, f.Offset, f.Size)
	}
	return []string{string(row)}
}

// DecodeFiles reads a row that EncodeFiles wrote, and checks it.
func DecodeFiles(row []string) (files []File, err error) {
	fields := strings.Split(strings.Join(row, ""), "\x00")
	if len(fields)%fileFields != 1 || len(fields)/fileFields > MaxFiles {
		return nil, fmt.Errorf("a list of inputs is malformed, or has over %d files for a task", MaxFiles)
	}
	number := func(text string, base, bits int) int64 {
		n, numberErr := strconv.ParseUint(text, base, bits)
		err = errors.Join(err, numberErr)
		return int64(n)
	}
	for f := range slices.Chunk(fields[:len(fields)-1], fileFields) {
		file := File{
			Path: f[0], Mode: uint32(number(f[1], 8, 9)), Content: Content{f[2], number(f[3], 10, 50), int(number(f[4], 10, 31))},
			Offset: number(f[5], 10, 50), Size: number(f[6], 10, 50),
		}
		if err = errors.Join(err, CheckPath(file.Path)); err != nil {
			return nil, err
		} else if file.Offset+file.Size > file.Content.Size {
			return nil, fmt.Errorf("%s reaches beyond its blob", file.Path)
		}
		files = append(files, file)
	}
	return files, nil
}
