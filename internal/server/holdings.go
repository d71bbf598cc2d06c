package server

import (
	"slices"
	"sync"

	"sheaf/internal/server/contents"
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
	// facts are those of the current round.
	facts []holdingFact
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

// change applies a new fact, inside a round.
func (h *holdings) change(f holdingFact) {
	h.apply(f)
	h.facts = append(h.facts, f)
}

// has reports whether a holder may name a blob. The grid's owner may name any, having the disk
// that they are on, so a grid of one user keeps no account of its inputs.
func (h *holdings) has(holder, name string) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return holder == trust.Owner || slices.Contains(h.holders[name], holder)
}

// workerHolder is a worker as a holder. No user's name has a space.
func workerHolder(name string) string { return "worker " + name }

func (c *call) holder() string {
	if c.grant.Kind == trust.MachineToken {
		return workerHolder(c.grant.Name)
	}
	return c.grant.Name
}

// Holds implements [contents.Holder].
func (c *call) Holds(name string) bool { return c.holdings.has(c.holder(), name) }

// Hold lets the caller name blobs whose content they have sent, and returns once that is durable.
func (c *call) Hold(names ...string) error {
	names = slices.DeleteFunc(names, c.Holds)
	if len(names) == 0 {
		return c.read(func() error { return nil }) // a successor would not know of the blobs
	}
	return c.do(func() error { c.holdings.change(holdingFact{Holder: c.holder(), Blobs: names}); return nil })
}

// release forgets who held some blobs that have been removed.
func (g *grid) release(names []string) error {
	if len(names) == 0 {
		return nil
	}
	return g.do(func() error {
		names = slices.DeleteFunc(names, func(name string) bool { // one may have been uploaded again
			if g.holdings.holders[name] == nil {
				return true
			}
			_, err := g.blobs.Stat(name)
			return err == nil
		})
		if len(names) > 0 {
			g.holdings.change(holdingFact{Blobs: names, Drop: true})
		}
		return nil
	})
}

func (c *call) measurer() *contents.Measurer { return c.contents.NewMeasurer(c.ctx, c) }
