// Package blob stores content under its SHA-256 hash, a file for each blob.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"sheaf/internal/disk"
)

// Store is a directory of blobs. It is safe for concurrent use.
type Store struct {
	dir string
	// remote, if set, has all the blobs, and the directory only copies of some.
	remote  Remote
	fetches singleflight.Group
	// holds has those that have not been released, as its keys.
	holds sync.Map
}

// Open opens or creates a store, and removes what interrupted writes left.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir}
	if err := os.RemoveAll(s.incoming()); err != nil {
		return nil, err
	}
	return s, os.MkdirAll(s.incoming(), 0o700)
}

func (s *Store) incoming() string { return filepath.Join(s.dir, "incoming") }

var wellFormed = regexp.MustCompile(`^[0-9a-f]{64}$`)

// IsName reports whether some text could be the name of a blob.
func IsName(text string) bool { return wellFormed.MatchString(text) }

// Name is the name of a blob with some content.
func Name(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (s *Store) path(id string) (string, error) {
	if !wellFormed.MatchString(id) {
		return "", fmt.Errorf("%q is not the name of a blob: %w", id, fs.ErrNotExist)
	}
	return filepath.Join(s.dir, id), nil
}

// Put stores what write writes, and returns its name once it is durable.
func (s *Store) Put(write func(io.Writer) error) (string, error) { return s.put("", write, s.remote) }

// ErrMismatch means that content does not have the hash that it should.
var ErrMismatch = errors.New("the content does not match its hash")

// PutAs is Put for content whose name is known, and refuses any other.
func (s *Store) PutAs(id string, write func(io.Writer) error) error {
	if _, err := s.path(id); err != nil {
		return err
	}
	_, err := s.put(id, write, s.remote)
	return err
}

// put also stores the blob in a remote store, if it is given one.
func (s *Store) put(expected string, write func(io.Writer) error, also Remote) (string, error) {
	f, err := os.CreateTemp(s.incoming(), "")
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	if err := write(io.MultiWriter(f, hash)); err != nil {
		disk.Discard(f)
		return "", err
	}
	id := hex.EncodeToString(hash.Sum(nil))
	if expected != "" && id != expected {
		disk.Discard(f)
		return "", ErrMismatch
	}
	if also != nil {
		if err := Send(also, id, f); err != nil {
			disk.Discard(f)
			return "", err
		}
	}
	return id, disk.Commit(f, filepath.Join(s.dir, id))
}

// PutBytes stores data.
func (s *Store) PutBytes(data []byte) (string, error) {
	return s.Put(func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Open opens a blob for reading. Its content is not checked.
func (s *Store) Open(id string) (*os.File, error) {
	path, err := s.local(id)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Read returns a whole blob, checked against its name.
func (s *Store) Read(id string) ([]byte, error) {
	path, err := s.local(id)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err == nil && Name(data) != id {
		return nil, fmt.Errorf("%s is damaged: %w", path, ErrMismatch)
	}
	return data, err
}

// Info describes a blob.
type Info interface {
	Size() int64
	// ModTime is when it was last stored or touched.
	ModTime() time.Time
}

// Stat describes a blob.
func (s *Store) Stat(id string) (Info, error) {
	path, err := s.path(id)
	if err != nil {
		return nil, err
	} else if s.remote != nil {
		return s.remote.Stat(id)
	}
	return os.Stat(path)
}

// Touch sets a blob's modification time.
func (s *Store) Touch(id string, t time.Time) error {
	path, err := s.path(id)
	if err != nil {
		return err
	} else if s.remote != nil {
		return s.remote.Touch(id, t)
	}
	return os.Chtimes(path, t, t)
}

// Hash returns the name and the size of content.
func Hash(r io.Reader) (string, int64, error) {
	hash := sha256.New()
	n, err := io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), n, err
}

// Verify checks a blob against its name.
func (s *Store) Verify(id string) error {
	f, err := s.Open(id)
	if err != nil {
		return err
	}
	defer f.Close()
	found, _, err := Hash(f)
	if err == nil && found != id {
		return ErrMismatch
	}
	return err
}

// All yields the names of the blobs that can be listed.
func (s *Store) All() iter.Seq[string] {
	if s.remote != nil {
		return slices.Values(s.remote.Names())
	}
	return s.files()
}

func (s *Store) files() iter.Seq[string] {
	return func(yield func(string) bool) {
		entries, _ := os.ReadDir(s.dir)
		for _, entry := range entries {
			if wellFormed.MatchString(entry.Name()) && !yield(entry.Name()) {
				return
			}
		}
	}
}

// Remove deletes a blob, if it is there.
func (s *Store) Remove(id string) error {
	path, err := s.path(id)
	if err == nil {
		if s.rescue(id); s.remote != nil {
			s.remote.Remove(id)
		}
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
