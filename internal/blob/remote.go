package blob

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// Remote is where a cluster keeps its blobs. The errors for one that it lacks match [fs.ErrNotExist].
type Remote interface {
	// Put returns once the blob is durable. One that is there is only touched.
	Put(id string, content io.ReaderAt, size int64) error
	Get(id string, to io.Writer) error
	Stat(id string) (Info, error)
	Touch(id string, t time.Time) error
	Names() []string
	// Remove may take effect only for the caller, whose successor then finds an orphan.
	Remove(id string)
}

// OpenCache opens a store that keeps its blobs in a remote one, and copies of those that it has
// handled in a directory. It drops the copies of blobs that have gone meanwhile.
func OpenCache(dir string, remote Remote) (*Store, error) {
	s, err := Open(dir)
	if err != nil {
		return nil, err
	}
	s.remote = remote
	for id := range s.files() {
		if _, err := remote.Stat(id); errors.Is(err, fs.ErrNotExist) {
			path, _ := s.path(id)
			os.Remove(path)
		}
	}
	return s, nil
}

// Send stores a blob's file in a remote store.
func Send(remote Remote, id string, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return remote.Put(id, f, info.Size())
}

// local is the path of a blob, which it first fetches if it has to.
func (s *Store) local(id string) (string, error) {
	path, err := s.path(id)
	if err != nil || s.remote == nil {
		return path, err
	}
	_, err, _ = s.fetches.Do(id, func() (any, error) {
		if _, err := os.Stat(path); err == nil {
			return nil, nil
		}
		return s.put(id, func(w io.Writer) error { return s.remote.Get(id, w) }, nil)
	})
	return path, err
}
