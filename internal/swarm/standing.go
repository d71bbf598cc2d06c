package swarm

import (
	"cmp"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sheaf/internal/wire"
)

// This file keeps the record of transfers: who fails, and how fast the rest are.

const (
	// What has failed is left alone for firstRest, and twice as long each time, up to longestRest.
	firstRest   = 15 * time.Second
	longestRest = 30 * time.Minute
	// A source that has failed so many receivers in a row is at fault, and so is a receiver that
	// so many sources have failed. Fewer may be the fault of the path between the two.
	witnesses = 3
	// A source is also left alone once it takes crawlFactor times as long as the server, whose
	// seconds for each byte are assumedPace until it has sent something.
	crawlFactor = 8
	assumedPace = 1.0 / 4e6

	// Bandwidth follows about the latest meterSpan of fetching, and pace about so many grants.
	meterSpan  = 30.0
	paceWindow = 16
	// A worker is not measured by less than leastMetered bytes, which show only its latency.
	leastMetered = 2 << 20
	// assumedBandwidth is Dask's guess, for a grid that has fetched nothing yet.
	assumedBandwidth = 100e6
)

// rest is a time during which something is not tried.
type rest struct{ until, length time.Duration }

func (r *rest) begin(now time.Duration) {
	if now >= r.until { // or else it is the same failure, seen again
		r.length = min(max(2*r.length, firstRest), longestRest)
		r.until = now + r.length
	}
}

// suspicion rests a node in one of its roles once enough others have failed with it.
type suspicion struct {
	rest
	others bitset.BitSet
}

func (s *suspicion) add(now time.Duration, other *node) {
	if s.others.Set(uint(other.index)).Count() >= witnesses {
		s.begin(now)
		s.others.ClearAll()
	}
}

type standing struct {
	asSource, asReceiver suspicion
	// shuns has the sources that have failed it.
	shuns map[*node]rest
}

// usable reports whether a node may be sent to a source now.
func (t *Tracker) usable(now time.Duration, n, source *node, distance int) bool {
	if !source.listens || source.paused || source.local && distance != sameHost {
		return false
	}
	until := max(n.asReceiver.until, source.asSource.until, n.shuns[source].until)
	if now < until {
		t.due = min(t.due, until)
	}
	return now >= until
}

// judge takes in how a transfer between two workers went.
func (t *Tracker) judge(now time.Duration, g *Grant, fault wire.Fault, got int) {
	n, source := g.to.node, g.from.node
	switch fault {
	case 0:
		if t.crawled(now, g, got) {
			n.shun(now, source)
		} else if got == len(g.Pieces) {
			n.asReceiver, source.asSource = suspicion{}, suspicion{rest: rest{until: source.asSource.until}}
			if n.shuns[source].until <= now {
				delete(n.shuns, source)
			}
		}
		return
	case wire.Absent, wire.Corrupt:
		if t.nodes[source.index] == source && len(g.from.attempts) == 0 {
			t.Drop(source.index, g.Content.Key())
			if fault == wire.Absent { // it has evicted it, which is no fault
				return
			}
		}
	default:
		n.asReceiver.add(now, source)
	}
	n.shun(now, source)
	source.asSource.add(now, n)
}

func (n *node) shun(now time.Duration, source *node) {
	if n.shuns == nil {
		n.shuns = map[*node]rest{}
	}
	shun := n.shuns[source]
	shun.begin(now)
	n.shuns[source] = shun
}

// crawled reports whether a worker has sent so slowly that its receiver is better off with the server.
func (t *Tracker) crawled(now time.Duration, g *Grant, got int) bool {
	took, server := now-g.begun, cmp.Or(g.to.node.serverPace, t.pace[atServer], assumedPace)
	return got > 0 && took > leastLate && took.Seconds() > crawlFactor*server*g.bytes(got)
}

// meter is what a node has lately fetched, and how long it wanted something meanwhile. So it
// includes the waits for busy sources.
type meter struct {
	bytes, seconds float64
	since          time.Duration
	serverPace     float64
}

func (t *Tracker) measure(now time.Duration, g *Grant, got int) {
	bytes, m := g.bytes(got), &g.to.node.meter
	follow(&t.pace[g.distance], (now-g.begun).Seconds()/bytes)
	if g.from == nil {
		follow(&m.serverPace, (now-g.begun).Seconds()/bytes)
	}
	m.bytes, m.seconds, m.since = m.bytes+bytes, m.seconds+(now-m.since).Seconds(), now
	if m.seconds > meterSpan && m.bytes > 2*leastMetered {
		m.bytes, m.seconds = m.bytes/2, m.seconds/2
	}
	if rate := t.Measured(g.Worker); rate > 0 {
		follow(&t.bandwidth, rate)
	}
}

func follow(mean *float64, value float64) {
	if *mean == 0 {
		*mean = value
	}
	*mean += (value - *mean) / paceWindow
}

// Measured is the bytes a second at which a worker has got content, or 0 if there is no telling.
func (t *Tracker) Measured(worker int) float64 {
	if n := t.node(worker); n != nil && n.bytes >= leastMetered && n.seconds > 0 {
		return n.bytes / n.seconds
	}
	return 0
}

// Bandwidth is Measured, or else what other workers have shown.
func (t *Tracker) Bandwidth(worker int) float64 {
	switch rate := t.Measured(worker); {
	case rate > 0:
		return rate
	case t.bandwidth > 0:
		return t.bandwidth
	}
	return assumedBandwidth
}
