// Package contents reads and stores what jobs keep in blobs: lists of items and inputs, the files that
// those name, logs and outputs.
package contents

import (
	"sync"

	"sheaf/internal/blob"
)

// maxOpenLists bounds the files that are kept open.
const maxOpenLists = 128

// Store is safe for concurrent use.
type Store struct {
	blobs *blob.Store
	// Nothing is stored that would leave less than reserve free under dir.
	dir     string
	reserve int64
	listed  listedContents

	mu   sync.Mutex
	open map[string]*blob.List
}

// New returns a store that leaves so many bytes free on the disk of the blobs' directory.
func New(blobs *blob.Store, dir string, reserve int64) *Store {
	return &Store{blobs: blobs, dir: dir, reserve: reserve}
}

// Row reads a row of a list, which it then keeps open.
func (s *Store) Row(id string, row int64) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := s.open[id]
	if list == nil {
		var err error
		if list, err = s.blobs.OpenList(id); err != nil {
			return nil, err
		}
		if s.open == nil || len(s.open) >= maxOpenLists {
			s.closeAll()
		}
		s.open[id] = list
	}
	return list.Row(row)
}

func (s *Store) closeAll() {
	for _, list := range s.open {
		_ = list.Close() // it was only read
	}
	s.open = map[string]*blob.List{}
}

// CloseLists closes those that Row has left open. The store can still be used.
func (s *Store) CloseLists() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeAll()
}
