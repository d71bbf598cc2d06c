package blob

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// ErrUnavailable is matched by the errors of a remote store that say nothing about the blob.
var ErrUnavailable = errors.New("the cluster's blobs cannot be reached for now")

func passing(err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrMismatch) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Remote is where a cluster keeps its blobs. The errors for one that it lacks match [fs.ErrNotExist],
// and for one that is damaged [ErrMismatch].
type Remote interface {
	// Put returns once the blob is durable. One that is there is only touched.
	Put(id string, content io.ReaderAt, size int64) error
	Get(id string, to io.Writer) error
	Stat(id string) (Info, error)
	Touch(id string, t time.Time) error
	// Names may lack some until Settle has returned, if a part of the store is damaged.
	Names() []string
	Settle() error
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

// Settle returns once All is sure to be complete.
func (s *Store) Settle() error {
	if s.remote == nil {
		return nil
	}
	return passing(s.remote.Settle())
}

// Send stores a blob's file in a remote store.
func Send(remote Remote, id string, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return passing(remote.Put(id, f, info.Size()))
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
	return path, passing(err)
}
