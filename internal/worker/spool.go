package worker

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/wire"
)

const (
	spoolVersion = 1
	spoolFile    = "results"
	// spoolSlack is how much of the file may be about delivered results. Sending
	// those again after a crash is harmless.
	spoolSlack = 256 << 10
)

// entry is a result as it waits on disk. A log with a size and no blob is in a
// file.
type entry struct {
	Result wire.Result `cbor:"1,keyasint"`
	Ended  int64       `cbor:"2,keyasint"`
	Job    int64       `cbor:"3,keyasint"`

	frame []byte
}

// filed is the size of the streams that are in files.
func (e *entry) filed() int64 {
	return e.Result.Stdout.Size + e.Result.Stderr.Size + e.Result.Outputs.Size
}

// frame is an entry in the file, which holds the version and then frames.
type frame struct {
	_     struct{} `cbor:",toarray"`
	Entry []byte
	Sum   uint32
}

// spool keeps results until the server has them, so that they outlive the
// worker's process. It is not synced: what a power cut takes is noticed by its
// checksum, and that task runs again.
type spool struct {
	dir string

	mu sync.Mutex
	// file is nil after a failed write, when it may lack results or end in half a frame.
	file       *os.File
	entries    map[wire.AttemptID]*entry
	size, live int
}

func openSpool(dir string) (*spool, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &spool{dir: dir, entries: map[wire.AttemptID]*entry{}}
	if err := s.read(); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		id, _ := strconv.ParseUint(file.Name()[:len(file.Name())-len(filepath.Ext(file.Name()))], 10, 64)
		if file.Name() != spoolFile && s.entries[wire.AttemptID(id)] == nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, file.Name())))
		}
	}
	if err != nil {
		return nil, err
	}
	// On a full disk the old file stays, and the results in it can still be delivered.
	if err := s.rewrite(); err != nil && !disk.Full(err) {
		return nil, err
	}
	return s, nil
}

func (s *spool) read() error {
	path := filepath.Join(s.dir, spoolFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	in, version := codec.NewDecoder(bytes.NewReader(data)), 0
	if in.Decode(&version) == nil {
		err = codec.CheckVersion(path, version, spoolVersion)
	}
	for f := new(frame); err == nil && in.Decode(f) == nil && crc32.ChecksumIEEE(f.Entry) == f.Sum; f = new(frame) {
		e := &entry{frame: codec.Marshal(f)}
		if codec.Unmarshal(f.Entry, e) == nil && s.entries[e.Result.Attempt] == nil && s.copyFiles(io.Discard, e) == nil {
			e.Result.Age = max(time.Since(time.UnixMicro(e.Ended)), 0)
			s.entries[e.Result.Attempt], s.live = e, s.live+len(e.frame)
		}
	}
	return err
}

// rewrite replaces the file with one that has only the undelivered results.
func (s *spool) rewrite() error {
	data, path := codec.Marshal(spoolVersion), filepath.Join(s.dir, spoolFile)
	for _, e := range s.entries {
		data = append(data, e.frame...)
	}
	if s.file != nil {
		s.file, _ = nil, s.file.Close() // Windows replaces no open file
	}
	err := disk.WriteFile(path, data)
	if err == nil {
		s.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		s.size = len(data)
	}
	return err
}

func (s *spool) logPath(id wire.AttemptID, stream int) string {
	return filepath.Join(s.dir, strconv.FormatUint(uint64(id), 10)+[streams]string{".out", ".err", ".tar"}[stream])
}

// errSpoiled means that a log's file is not what was written.
var errSpoiled = errors.New("the task's output was damaged on the worker's disk")

// copyFiles writes those of an entry's logs that are in files, and checks them.
func (s *spool) copyFiles(w io.Writer, e *entry) error {
	for stream, log := range e.Result.Streams() {
		if log.Size == 0 {
			continue
		}
		file, err := os.Open(s.logPath(e.Result.Attempt, stream))
		if err != nil {
			return fmt.Errorf("%w: %s", errSpoiled, rootCause(err))
		}
		sum := crc32.NewIEEE()
		n, err := io.Copy(io.MultiWriter(w, sum), io.LimitReader(file, log.Size))
		_ = file.Close()
		if _, reading := errors.AsType[*fs.PathError](err); reading || err == nil && (n != log.Size || sum.Sum32() != log.Sum) {
			return errSpoiled
		} else if err != nil {
			return err
		}
	}
	return nil
}

// recovered lists the entries that an earlier run left.
func (s *spool) recovered() []*entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.entries))
}

// add keeps an entry. After an error it is kept in memory only, until a later one can be written.
func (s *spool) add(e *entry) error {
	data := codec.Marshal(e)
	e.frame = codec.Marshal(frame{Entry: data, Sum: crc32.ChecksumIEEE(data)})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries[e.Result.Attempt], s.live, s.size = e, s.live+len(e.frame), s.size+len(e.frame)
	if s.file != nil && s.size <= 2*s.live+spoolSlack {
		if _, err := s.file.Write(e.frame); err == nil {
			return nil
		}
	}
	return s.rewrite() // which also removes half a frame
}

// forget drops a result that the server has.
func (s *spool) forget(id wire.AttemptID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[id]
	if e == nil {
		return
	}
	delete(s.entries, id)
	s.live -= len(e.frame)
	for stream, log := range e.Result.Streams() {
		if log.Size > 0 {
			_ = os.Remove(s.logPath(id, stream)) // or else the next start does
		}
	}
}

func (s *spool) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.rewrite()
	if err == nil {
		return s.file.Close()
	} else if len(s.entries) == 0 { // the old file has only what was delivered
		return nil
	}
	return fmt.Errorf("cannot keep the results that the server lacks, so their tasks may run again: %w", err)
}
