package store

import (
	"time"

	"sheaf/internal/server/audit"
	"sheaf/internal/trust"
)

// This file changes the state that is not the core's.

// Identify changes the registry.
func (s *Store) Identify(fact trust.Fact) error {
	s.pending.Trust = append(s.pending.Trust, fact)
	s.Registry.Prune(time.Now())
	return s.Registry.Apply(fact)
}

// Audit puts an administrative act on record. Call it inside the round that does the act, so that
// both are durable or neither is.
func (s *Store) Audit(by audit.Actor, action, target, detail string) {
	s.pending.Audit = append(s.pending.Audit, s.AuditLog.Add(by, action, target, detail))
}

// Bundle is what a name stands for.
type Bundle struct {
	List  string `cbor:"1,keyasint"`
	Size  int64  `cbor:"2,keyasint,omitempty"`
	Files int64  `cbor:"3,keyasint,omitempty"`
	// Updated is in Unix microseconds.
	Updated int64 `cbor:"4,keyasint"`
}

// bundleFact gives a user's name a bundle or, without one, removes it.
type bundleFact struct {
	Owner  string  `cbor:"1,keyasint"`
	Name   string  `cbor:"2,keyasint"`
	Bundle *Bundle `cbor:"3,keyasint,omitempty"`
}

// bundles is the sum of the facts, by owner and then by name.
type bundles map[string]map[string]Bundle

func (b bundles) apply(f bundleFact) {
	switch {
	case f.Bundle == nil:
		delete(b[f.Owner], f.Name)
	case b[f.Owner] == nil:
		b[f.Owner] = map[string]Bundle{f.Name: *f.Bundle}
	default:
		b[f.Owner][f.Name] = *f.Bundle
	}
}

// SetBundle gives a user's name a bundle or, with nil, removes it.
func (s *Store) SetBundle(owner, name string, b *Bundle) {
	fact := bundleFact{owner, name, b}
	s.Bundles.apply(fact)
	s.pending.Bundles = append(s.pending.Bundles, fact)
}

// Dispossess takes all of a user's bundles and holdings away.
func (s *Store) Dispossess(user string) {
	for name := range s.Bundles[user] {
		s.SetBundle(user, name, nil)
	}
	s.changeHoldings(holdingFact{Holder: user, Drop: true})
}
