// Package market makes a broker's decisions, after Sathia Bhama et al.: it keeps the three tables,
// applies the cost policy, orders the queue and matches applications with providers.
//
// It is pure: it is told the time, does no I/O, and is for one goroutine at a time.
package market

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// How long things last without news.
const (
	// Lease is how long a provider or a waiting application may be silent.
	Lease = 10 * time.Second
	// holdFor is how long room is kept for an offer, while its user submits.
	holdFor = 30 * time.Second
	// patience is how long an application stays in the queue once no provider suits it, so that it
	// outlasts a provider's restart.
	patience = time.Minute
	// doubtFor is how long an application waits to hear whether a provider that seems full still is.
	doubtFor = 3 * time.Second
	// keepLost is how long a lost provider is listed.
	keepLost = 24 * time.Hour
)

// Limits.
const (
	maxProviders = 100
	maxTypes     = 1000
	maxQueue     = 1000
	maxPerUser   = 100
)

// Tables is what outlasts a restart.
type Tables struct {
	// Types is two of the tables: what each type needs, and the provider chosen for it before.
	Types []Type `json:"types"`
	// Providers is the third. It has the live ones, without their load.
	Providers []Provider `json:"providers"`
}

// Type is what is remembered of a type of application.
type Type struct {
	Name     string `json:"name"`
	Needs    Needs  `json:"needs"`
	Provider string `json:"provider"`
	// Matches counts the offers made for it, and Searches those of them that took a search.
	Matches  int64     `json:"matches"`
	Searches int64     `json:"searches"`
	Used     time.Time `json:"used"`
}

// Market is a broker's state.
type Market struct {
	maxCost   *float64
	types     map[string]*Type
	providers map[string]*provider
	// round has its order fixed. Those who have arrived since are in next, by arrival.
	round, next []*entry
	offered     []*entry
	entries     map[ticket]*entry
	// events counts arrivals, submissions and reports, and so tells which came first.
	events int64
	// edition counts the changes that can alter which providers suit an application, from 1.
	edition int64
	// stale is set if the queue must be looked at again, and unsaved if the tables have changed.
	stale, unsaved bool
}

// New returns a market with the tables of an earlier one. Their providers have a lease in which to
// report again, and no room until they do. It refuses applications that would cost more than
// maxCost, unless that is nil.
func New(now time.Time, tables Tables, maxCost *float64) *Market {
	m := &Market{maxCost: maxCost, edition: 1, types: map[string]*Type{}, providers: map[string]*provider{}, entries: map[ticket]*entry{}}
	for _, t := range tables.Types {
		m.types[t.Name] = &t
	}
	for _, p := range tables.Providers {
		m.providers[p.Name] = &provider{name: p.Name, report: p.Report, seen: now}
	}
	return m
}

// Unsaved returns the tables, if they have changed since it last did.
func (m *Market) Unsaved() (tables Tables, changed bool) {
	if !m.unsaved {
		return tables, false
	}
	m.unsaved, tables.Types = false, m.Types()
	for _, p := range m.sortedProviders() {
		if p.lost == "" {
			tables.Providers = append(tables.Providers, Provider{Name: p.name, Report: p.report.withoutLoad()})
		}
	}
	return tables, true
}

// Types lists the types by name.
func (m *Market) Types() (types []Type) {
	for _, name := range slices.Sorted(maps.Keys(m.types)) {
		types = append(types, *m.types[name])
	}
	return types
}

// Forget removes a type, so that its next application is searched for afresh.
func (m *Market) Forget(name string) (Type, error) {
	t := m.types[name]
	if t == nil {
		return Type{}, fmt.Errorf("the broker knows no type %q: `sheaf broker types` lists them", name)
	}
	delete(m.types, name)
	m.unsaved = true
	return *t, nil
}

// remember enters a match in the tables. A type keeps its provider for as long as that lives and
// fits, also if it was full this time, or did not suit this one user.
func (m *Market) remember(now time.Time, e *entry, chosen *provider, searched bool) {
	t := m.types[e.Type]
	if t == nil {
		if len(m.types) >= maxTypes {
			oldest := slices.MinFunc(m.Types(), func(a, b Type) int { return a.Used.Compare(b.Used) })
			delete(m.types, oldest.Name)
		}
		t = &Type{Name: e.Type}
		m.types[e.Type] = t
	}
	t.Needs = cmp.Or(e.Needs, t.Needs)
	if before := m.providers[t.Provider]; before == nil || before.lost != "" || !before.fits(e.needs) {
		t.Provider = chosen.name
	}
	if t.Matches++; searched {
		t.Searches++
	}
	t.Used, m.unsaved = now, true
}

// Advance ends what has run out and serves the queue. Call it after every change, and now and then.
// It reports whether an application was decided, or has begun to wait for a provider's report.
func (m *Market) Advance(now time.Time) (news bool) {
	for name, p := range m.providers {
		switch silent := now.Sub(p.seen); {
		case p.lost == "" && silent >= Lease:
			m.Drop(name, "it has fallen silent")
		case p.lost != "" && silent >= keepLost:
			delete(m.providers, name)
		}
	}
	for _, e := range m.entries {
		if !now.Before(e.expires) {
			m.remove(e)
		} else if e.waiting() && (e.despairs(now) || e.doubts && now.Sub(e.arrived) >= doubtFor) {
			m.stale = true
		}
	}
	if !m.stale {
		return false
	}
	m.stale = false
	return m.serve(now)
}
