package blob

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Hold lets a slow reader open the blobs that a store had when the hold was made, although they may
// have been removed since.
type Hold struct {
	store *Store
	dir   string
}

// Hold makes a hold, which the caller releases.
func (s *Store) Hold() (*Hold, error) {
	dir, err := os.MkdirTemp(s.incoming(), "hold-")
	if err != nil {
		return nil, err
	}
	h := &Hold{s, dir}
	s.holds.Store(h, nil)
	return h, nil
}

// rescue gives each hold a link to a blob that is about to be removed. If that fails, so does the
// hold's Open, and the removal goes ahead.
func (s *Store) rescue(id string) {
	for h := range s.holds.Range {
		if path, err := s.local(id); err == nil {
			_ = os.Link(path, filepath.Join(h.(*Hold).dir, id))
		}
	}
}

// Held reports whether a removal may have to fetch its blob first.
func (s *Store) Held() bool {
	for range s.holds.Range {
		return s.remote != nil
	}
	return false
}

// Open opens a blob for reading. Its content is not checked.
func (h *Hold) Open(id string) (*os.File, error) {
	f, err := h.store.Open(id)
	if errors.Is(err, fs.ErrNotExist) && IsName(id) {
		return os.Open(filepath.Join(h.dir, id))
	}
	return f, err
}

// Release frees the space of the blobs that were removed meanwhile.
func (h *Hold) Release() {
	h.store.holds.Delete(h)
	_ = os.RemoveAll(h.dir) // or else the next Open of the store does it
}
