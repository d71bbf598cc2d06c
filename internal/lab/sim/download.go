package sim

import (
	"slices"

	"sheaf/internal/wire"
)

// This file moves pieces of inputs, from where the core says.

// retryPause is the seconds after which a machine answers a grant that it has no use for.
const retryPause = 1

// download is some pieces on their way. If it breaks, none of them arrives.
type download struct {
	// from is nil for the server.
	from, to *machine
	entry    *entry
	pieces   []int
	attempt  wire.AttemptID
	// grant is 0 for content that is not notable, which needs none.
	grant    uint64
	transfer *transfer
}

// sendGrant takes a grant that the core gives between its rounds.
func (r *run) sendGrant(worker string, grant wire.Grant) {
	m := r.named[worker]
	m.later(r.world.Latency, func() { m.follow(grant) })
}

// later takes a step after some seconds, if the machine is there until then.
func (m *machine) later(seconds float64, step func()) {
	stay := m.stay
	m.run.after(seconds, func() {
		if m.up && m.stay == stay {
			step()
		}
	})
}

// follow carries out a grant.
func (m *machine) follow(grant wire.Grant) {
	e, from := m.cache.entries[grant.Content.Blob], m.run.named[grant.Source]
	refuse := func(seconds float64, fault wire.Fault) {
		m.later(seconds, func() { m.answer(wire.Fetched{Grant: grant.ID, Fault: fault}) })
	}
	switch {
	case e == nil:
		refuse(retryPause, 0)
	case grant.Source == "":
		m.download(&download{entry: e, pieces: grant.Pieces, attempt: grant.Attempt, grant: grant.ID})
	case !from.up:
		refuse(0, wire.Unreachable)
	case !from.has(grant):
		refuse(0, wire.Absent)
	default:
		m.download(&download{from: from, entry: e, pieces: grant.Pieces, attempt: grant.Attempt, grant: grant.ID})
	}
}

func (m *machine) has(grant wire.Grant) bool {
	e := m.cache.entries[grant.Content.Blob]
	return e != nil && !slices.ContainsFunc(grant.Pieces, func(piece int) bool { return !e.have.Test(uint(piece)) })
}

func (m *machine) answer(f wire.Fetched) {
	m.data().Fetched = append(m.data().Fetched, f)
	m.stage()
	m.report()
}

func (m *machine) download(d *download) {
	d.to, m.downloads = m, append(m.downloads, d)
	if d.entry.pins++; d.from != nil {
		d.from.downloads = append(d.from.downloads, d)
	}
	d.transfer = m.run.network.send(d.from, m, float64(d.entry.bytes(d.pieces)), d.arrive)
}

func (d *download) close() {
	d.to.run.network.cancel(d.transfer)
	d.entry.pins, d.entry.coming = d.entry.pins-1, false
	for _, m := range []*machine{d.from, d.to} {
		if m != nil {
			m.downloads = slices.DeleteFunc(m.downloads, func(other *download) bool { return other == d })
		}
	}
}

func (d *download) arrive() {
	m, e, bytes := d.to, d.entry, d.entry.bytes(d.pieces)
	d.close()
	for _, piece := range d.pieces {
		e.have.Set(uint(piece))
	}
	moved := wire.Moved(d.from != nil, bytes)
	m.run.meter.FromServer += float64(moved.FromServer)
	m.run.meter.FromPeers += float64(moved.FromPeers)
	for _, a := range slices.Concat(m.held, m.queue) {
		if a.id == d.attempt {
			a.inputs.moved = a.inputs.moved.Plus(moved)
		}
	}
	if d.grant == 0 {
		if m.stage(); m.news.Data != nil {
			m.report()
		}
		return
	}
	if e.whole() {
		m.data().Holds = append(m.data().Holds, e.Key())
	}
	m.answer(wire.Fetched{Grant: d.grant, Pieces: len(d.pieces), Bytes: bytes})
}

// breakDownloads is for a machine that has gone. Those that it was serving notice at once.
func (m *machine) breakDownloads() {
	for _, d := range slices.Clone(m.downloads) {
		if d.close(); d.to != m {
			d.to.answer(wire.Fetched{Grant: d.grant, Fault: wire.Unreachable})
		}
	}
}
