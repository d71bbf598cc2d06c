package contents

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"sheaf/internal/files"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// openLog reads a log from an offset on.
func (s *Store) openLog(log wire.Log, from int64) (io.ReadCloser, error) {
	if from = min(from, log.Len()); log.Blob == "" {
		return io.NopCloser(bytes.NewReader(log.Data[from:])), nil
	}
	file, err := s.blobs.Open(log.Blob)
	if err != nil {
		return nil, fmt.Errorf("reading a task's output: %w", err)
	}
	if info, err := file.Stat(); err != nil || info.Size() < log.Offset+log.Size {
		return nil, errors.Join(fmt.Errorf("a task's output is damaged: %s is cut short", file.Name()), file.Close())
	}
	return &logReader{file: file, part: io.NewSectionReader(file, log.Offset+from, log.Size-from), log: log}, nil
}

// logReader reads part of a blob. If that is a whole log, it checks it at the end.
type logReader struct {
	file *os.File
	part *io.SectionReader
	log  wire.Log
	sum  uint32
}

func (r *logReader) Read(p []byte) (int, error) {
	n, err := r.part.Read(p)
	r.sum = crc32.Update(r.sum, crc32.IEEETable, p[:n])
	if errors.Is(err, io.EOF) && r.part.Size() == r.log.Size && r.sum != r.log.Sum {
		err = fmt.Errorf("a task's output is damaged: part of %s fails its checksum", r.file.Name())
	}
	return n, err
}

func (r *logReader) Close() error { return r.file.Close() }

// CopyLog writes a log from an offset on. A whole one is checked against its sum.
func (s *Store) CopyLog(w io.Writer, log wire.Log, from int64) error {
	content, err := s.openLog(log, from)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return err
}

// Visitor is given each file of an archive.
type Visitor = func(*tar.Header, io.Reader) error

// ReadArchive visits the files in a task's outputs.
func (s *Store) ReadArchive(log wire.Log, visit Visitor) error {
	content, err := s.openLog(log, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	archive := tar.NewReader(content)
	err = files.Each(archive, func(h *tar.Header) error {
		if err := spec.CheckPath(h.Name); err != nil {
			return err
		}
		return visit(h, archive)
	})
	if err == nil {
		_, err = io.Copy(io.Discard, content) // its checksum is checked at its very end
	}
	return err
}

// CopyEntry adds a file of a task's outputs to another archive.
func CopyEntry(to *tar.Writer, h *tar.Header, content io.Reader) error {
	h.Uname = ""
	err := to.WriteHeader(h)
	if err == nil {
		_, err = io.Copy(to, io.LimitReader(content, h.Size)) // so that a small file gets a small buffer
	}
	return err
}
