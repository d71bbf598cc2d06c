package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file brings attempts' inputs into a machine's cache, by a real worker's rules.

const (
	// So many queued attempts fetch ahead at once.
	aheadAtOnce = 2
	// A queued attempt is given back staleAfter past its patience.
	staleAfter = 5 * time.Second
)

// inputs is what an attempt needs in the cache.
type inputs struct {
	contents []spec.Content
	state    inputState
	// entries are pinned while it is filling, and evicted last once it has fetched ahead.
	entries []*entry
	moved   wire.Transfer
}

type inputState uint8

const (
	unclaimed inputState = iota
	filling
	fetchedAhead
	// staged inputs have been copied to the sandbox, so the cache need not keep them.
	staged
)

// equip gives a new machine its link and its cache.
func (m *machine) equip() {
	r := m.run
	m.in.capacity = cmp.Or(m.Link, r.world.Network.Link)
	m.out.capacity, m.cache.limit, m.cache.entries = m.in.capacity, m.InputCache, map[string]*entry{}
	for _, input := range m.Cached {
		for _, content := range r.catalogue.shards(input, 1).all() {
			if claimed, _ := m.cache.claim([]spec.Content{content}, false); claimed != nil {
				claimed[0].have.SetAll()
				claimed[0].pins--
			}
		}
	}
}

// announce adds to a greeting where the machine serves, and what it has.
func (m *machine) announce() {
	if !m.NoListen && !m.run.world.Network.NoPeers {
		m.news.Hello.Peer.Address = m.Name
	}
	if m.InputCache > 0 {
		m.news.Vitals.Room = &spec.Bulk{Cache: m.InputCache, Disk: math.MaxInt64}
	}
	for place := m.cache.recent.Front(); place != nil; place = place.Next() {
		if e := place.Value.(*entry); e.whole() && e.notable() {
			m.data().Holds = append(m.data().Holds, e.Key())
		}
	}
}

// data is the next report's news about the cache.
func (m *machine) data() *wire.Data {
	if m.news.Data == nil {
		m.news.Data = &wire.Data{}
	}
	return m.news.Data
}

// staging reports whether an attempt that has its slot still waits for the cache.
func (a *attempt) staging() bool { return a.inputs != nil && a.inputs.state != staged }

// stage moves every attempt on as far as the cache allows. Those that have a slot get space in
// turn, and queued ones only while none of those waits for any.
func (m *machine) stage() {
	for again := m.up; again; {
		again = m.stageOnce()
	}
}

// stageOnce reports whether it has let go of any entries, which others may be waiting for.
func (m *machine) stageOnce() (freed bool) {
	starved, ahead := false, 0
	for _, a := range m.held {
		if !a.staging() {
			continue
		}
		if a.inputs.state == unclaimed && !starved {
			starved = !a.claim(false)
		}
		if a.filled() {
			a.release()
			a.inputs.state, freed = staged, true
			a.fetch()
		}
	}
	for _, a := range m.queue {
		if a.inputs == nil || a.inputs.state == fetchedAhead {
			continue
		}
		if ahead++; a.inputs.state == unclaimed && !starved && ahead <= aheadAtOnce {
			a.claim(true)
		}
		if a.filled() {
			for _, e := range a.inputs.entries {
				e.pins, e.ahead = e.pins-1, e.ahead+1
			}
			a.inputs.state, freed = fetchedAhead, true
		}
	}
	return freed
}

// claim makes space for an attempt's inputs, if it can, and asks for those that are not there.
func (a *attempt) claim(ahead bool) bool {
	m := a.machine
	claimed, evicted := m.cache.claim(a.inputs.contents, ahead)
	if claimed == nil {
		return false
	}
	a.inputs.entries, a.inputs.state = claimed, filling
	for _, e := range evicted {
		if e.whole() && e.notable() {
			d := m.data()
			d.Drops, d.Holds = append(d.Drops, e.Key()), slices.DeleteFunc(d.Holds, func(key spec.Key) bool { return key == e.Key() })
		}
	}
	for _, e := range claimed {
		switch {
		case e.whole():
		case e.notable():
			m.data().Wants = append(m.data().Wants, wire.Want{Attempt: a.id, Content: e.Content, Have: slices.Clone(e.have.Words())})
		case !e.coming:
			e.coming = true
			m.download(&download{entry: e, attempt: a.id, pieces: []int{0}})
		}
	}
	return true
}

// filled reports whether an attempt's claim has just become whole, and tells the core if it has.
func (a *attempt) filled() bool {
	in := a.inputs
	if in.state != filling || slices.ContainsFunc(in.entries, func(e *entry) bool { return !e.whole() }) {
		return false
	}
	if slices.ContainsFunc(in.entries, (*entry).notable) {
		a.machine.data().Staged = append(a.machine.data().Staged, a.id)
	}
	return true
}

// release ends an attempt's claim, if it has one.
func (a *attempt) release() {
	in := a.inputs
	for _, e := range in.entries {
		if in.state == filling {
			e.pins--
		} else {
			e.ahead--
		}
	}
	in.entries, in.state = nil, unclaimed
}

// closeInputs is for an attempt that has ended. It returns what its inputs took, if it has any.
func (a *attempt) closeInputs() *wire.Transfer {
	if a.inputs == nil {
		return nil
	}
	if a.release(); a.over {
		a.inputs.moved.Wait = min(a.fetched, a.machine.run.now) - a.started
	}
	return &a.inputs.moved
}

// expire gives back an attempt that was sent ahead for its inputs, if it waits too long for a slot.
func (m *machine) expire(assignment wire.Assignment) {
	m.run.after((staleAfter + assignment.Patience).Seconds(), func() {
		if m.unqueue(assignment.Attempt) {
			m.stage()
			m.report()
		}
	})
}
