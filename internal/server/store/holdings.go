package store

import (
	"slices"
	"sync"

	"sheaf/internal/trust"
)

// This file remembers who has uploaded each blob. To anybody else it does not exist, until they
// upload it too: knowing a hash is not knowing the content.

// holdingFact gives a holder some blobs. With Drop it takes all of the holder's away or, without a
// holder, takes the blobs from all.
type holdingFact struct {
	Holder string   `cbor:"1,keyasint,omitempty"`
	Blobs  []string `cbor:"2,keyasint,omitempty"`
	Drop   bool     `cbor:"3,keyasint,omitempty"`
}

// holdings is the sum of the facts. It changes only inside rounds, and has a lock of its own so
// that a request that names many blobs need not wait for a round at each.
type holdings struct {
	mu      sync.RWMutex
	holders map[string][]string // by blob
}

func (h *holdings) apply(f holdingFact) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holders == nil {
		h.holders = map[string][]string{}
	}
	if f.Drop && f.Holder != "" {
		for name, holders := range h.holders {
			if h.holders[name] = slices.DeleteFunc(holders, func(other string) bool { return other == f.Holder }); len(h.holders[name]) == 0 {
				delete(h.holders, name)
			}
		}
	}
	for _, name := range f.Blobs {
		if f.Drop {
			delete(h.holders, name)
		} else if !slices.Contains(h.holders[name], f.Holder) {
			h.holders[name] = append(h.holders[name], f.Holder)
		}
	}
}

// HeldBy reports whether a holder may name a blob. The grid's owner may name any, having the disk
// that they are on, so a grid of one user keeps no account of its inputs.
func (s *Store) HeldBy(holder, name string) bool {
	h := &s.holdings
	h.mu.RLock()
	defer h.mu.RUnlock()
	return holder == trust.Owner || slices.Contains(h.holders[name], holder)
}

// WorkerHolder is a worker as a holder. No user's name has a space.
func WorkerHolder(name string) string { return "worker " + name }

func (s *Store) changeHoldings(f holdingFact) {
	s.holdings.apply(f)
	s.pending.Holdings = append(s.pending.Holdings, f)
}

// AddHoldings lets a holder name some blobs.
func (s *Store) AddHoldings(holder string, names []string) {
	s.changeHoldings(holdingFact{Holder: holder, Blobs: names})
}

// Release forgets who held some blobs that have been removed.
func (s *Store) Release(names []string) {
	names = slices.DeleteFunc(names, func(name string) bool { // one may have been uploaded again
		if s.holdings.holders[name] == nil {
			return true
		}
		_, err := s.Blobs.Stat(name)
		return err == nil
	})
	if len(names) > 0 {
		s.changeHoldings(holdingFact{Blobs: names, Drop: true})
	}
}
