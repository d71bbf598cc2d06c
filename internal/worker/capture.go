package worker

import (
	"archive/tar"
	"errors"
	"hash/crc32"
	"os"
	"sync"

	"sheaf/internal/disk"
	"sheaf/internal/files"
	"sheaf/internal/wire"
)

// capture holds one of an attempt's streams: in memory while it is short
// enough to travel inside the result, and otherwise in a file.
type capture struct {
	path string

	mu   sync.Mutex
	data []byte
	file *os.File
	size int64
	sum  uint32 // of the file
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil && len(c.data)+len(p) <= wire.MaxInline {
		c.data = append(c.data, p...)
	} else if err := c.spill(p); err != nil {
		return 0, errors.New("the worker cannot store the task's output: " + rootCause(err))
	}
	c.size += int64(len(p))
	return len(p), nil
}

func (c *capture) spill(p []byte) error {
	file := c.file
	if file == nil {
		var err error
		if file, err = os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
		p = append(c.data, p...)
	}
	if _, err := file.Write(p); err != nil {
		if c.file == nil {
			_, _ = file.Close(), os.Remove(c.path)
		}
		return err
	}
	c.file, c.data, c.sum = file, nil, crc32.Update(c.sum, crc32.IEEETable, p)
	return nil
}

// finish returns the log, whose blob is still to be named if it is in a file.
func (c *capture) finish() wire.Log {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		return wire.Log{Data: c.data}
	}
	_ = c.file.Close() // what did not reach the disk fails its checksum
	return wire.Log{Size: c.size, Sum: c.sum}
}

// discard empties the stream.
func (c *capture) discard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file != nil {
		disk.Discard(c.file)
	}
	c.file, c.data, c.size = nil, nil, 0
}

// archive adds what the stream holds so far to an archive.
func (c *capture) archive(archive *tar.Writer, name string) error {
	_, size := c.peek(0, 0)
	err := archive.WriteHeader(files.Header(name, 0o600, size))
	for offset := int64(0); err == nil && offset < size; {
		data, _ := c.peek(offset, int(min(size-offset, maxPeek)))
		if len(data) == 0 {
			return errSpoiled
		}
		_, err = archive.Write(data)
		offset += int64(len(data))
	}
	return err
}

// peek returns up to limit bytes from an offset on, and the size so far.
func (c *capture) peek(offset int64, limit int) ([]byte, int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(c.size-offset, int64(limit))
	if n <= 0 {
		return nil, c.size
	}
	if c.file == nil {
		return c.data[offset : offset+n], c.size
	}
	file, err := os.Open(c.path)
	if err != nil {
		return nil, c.size
	}
	defer file.Close()
	data := make([]byte, n)
	read, _ := file.ReadAt(data, offset)
	return data[:read], c.size
}

// prefix is a view of a stream's first bytes, for reading.
func (c *capture) prefix(size int64) *capture {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &capture{path: c.path, data: c.data, file: c.file, size: size}
}
