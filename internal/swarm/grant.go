package swarm

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// Limits of the grants that are under way at once. That of a worker as a source is TaskVine's.
const (
	perReceiver       = 6
	perSource         = 10
	serverPerReceiver = 3
	serverPerContent  = 8
	serverInAll       = 32
)

const (
	// Content is split into about leastGrants, each of at most mostPieces. A piece can be passed
	// on only when its grant has ended, so small grants spread sooner, and large ones cost less.
	leastGrants = 64
	mostPieces  = 4
	// The rarest pieces are sought among so many, and a worker's next grant among so many of its wants.
	piecesWeighed = 256
	wantsWeighed  = 128
	// stepBudget bounds the members that one step looks at: a few milliseconds. The rest wait for stepPause.
	stepBudget = 1 << 16
	stepPause  = 5 * time.Millisecond

	// A grant is late after lateFactor times what is usual, but not before leastLate. While nothing
	// is usual, it is late after firstLate.
	lateFactor = 4
	leastLate  = 2 * time.Second
	firstLate  = 30 * time.Second

	never time.Duration = math.MaxInt64
)

// Server stands for the server as a source.
const Server = -1

// Grant lets a worker fetch some pieces from a source.
type Grant struct {
	ID             uint64
	Worker, Source int
	Attempt        wire.AttemptID
	Content        spec.Content
	Pieces         []int

	to       *member
	from     *member // nil for the server
	distance int
	begun    time.Duration
	// A late grant goes on, but nobody waits for it and it counts against no source's limit. So a
	// slow receiver holds up no other.
	late bool
}

// How far a source is.
const (
	sameHost = iota
	sameSite
	elsewhere
	atServer
	distances
)

func (n *node) distance(source *node) int {
	switch {
	case n.host != 0 && n.host == source.host:
		return sameHost
	case n.site != 0 && source.site != 0:
		if n.site == source.site {
			return sameSite
		}
	case n.subnet != 0 && n.subnet == source.subnet:
		return sameSite
	}
	return elsewhere
}

// bytes is about the size of so many of a grant's pieces.
func (g *Grant) bytes(pieces int) float64 {
	return float64(g.Content.Size) * float64(pieces) / float64(g.Content.Pieces())
}

// Step returns the new grants, and when it must next be called even if nothing has happened.
func (t *Tracker) Step(now time.Duration) (grants []*Grant, due time.Duration) {
	if len(t.hungry) == 0 {
		return nil, never
	}
	if now >= t.due {
		t.due = never
		t.stir()
	}
	// One grant at a time, by turns, so that all begin together.
	for budget := stepBudget; t.unseen > 0 && budget > 0; t.unseen-- {
		n := t.hungry[0]
		t.hungry = append(t.hungry[1:], n)
		if g := t.serve(now, n, &budget); g != nil {
			grants, t.unseen = append(grants, g), len(t.hungry)+1
		}
	}
	if t.unseen > 0 {
		return grants, now + stepPause
	}
	if t.age(now); t.unseen > 0 {
		return grants, now
	}
	return grants, t.due
}

// age marks the grants that have become late.
func (t *Tracker) age(now time.Duration) {
	for _, g := range t.grants {
		at := g.begun + firstLate
		if pace := t.pace[g.distance]; pace > 0 {
			at = g.begun + max(time.Duration(min(lateFactor*pace*g.bytes(len(g.Pieces)), 1e6)*float64(time.Second)), leastLate)
		}
		if !g.late && now >= at {
			t.unburden(g)
		} else if !g.late {
			t.due = min(t.due, at)
		}
	}
}

// serve finds a node's next grant, if it has room for one.
func (t *Tracker) serve(now time.Duration, n *node, budget *int) *Grant {
	if *budget--; n.taking >= perReceiver {
		return nil
	}
	for _, m := range n.wants[:min(len(n.wants), wantsWeighed)] {
		needed := m.have.Union(m.coming).Complement()
		server := t.serving < serverInAll && m.swarm.serving < serverPerContent && n.fromServer < serverPerReceiver
		if needed.None() || !server && needed.IntersectionCardinality(m.swarm.held) == 0 {
			continue
		}
		*budget -= len(m.swarm.members)
		from, distance := t.nearest(now, m, needed)
		if needed.Any() && (from != nil || server) {
			return t.grant(now, m, from, distance, needed)
		}
	}
	return nil
}

// nearest finds the nearest and then the least busy member that can give some of the needed
// pieces now, or else nil for the server. It narrows needed to what should come from there.
func (t *Tracker) nearest(now time.Duration, m *member, needed *bitset.BitSet) (*member, int) {
	tiers := &t.tiers
	for i := range tiers {
		tiers[i] = tiers[i][:0]
	}
	members := m.swarm.members
	first := t.lastGrant % uint64(len(members)) // a different one each time, to spread the ties
	for _, part := range [][]*member{members[first:], members[:first]} {
		for _, other := range part {
			if distance := m.node.distance(other.node); other != m && t.usable(now, m.node, other.node, distance) {
				tiers[distance] = append(tiers[distance], other)
			}
		}
	}
	for distance, tier := range tiers {
		var best *member
		for least, i := math.MaxInt, 0; i < len(tier) && least > 0; i++ {
			n := tier[i].node
			if busy := n.giving + perSource*n.lagging; busy < least && n.giving < perSource && needed.IntersectionCardinality(tier[i].have) > 0 {
				best, least = tier[i], busy
			}
		}
		if best != nil {
			needed.InPlaceIntersection(best.have)
			return best, distance
		}
		for i := 0; i < len(tier) && needed.Any(); i++ {
			needed.InPlaceDifference(tier[i].have)
			needed.InPlaceDifference(tier[i].promised)
		}
	}
	return nil, atServer
}

// rarest chooses a grant's pieces. The server's go in order, which is kind to its disk.
func (t *Tracker) rarest(s *swarm, among *bitset.BitSet, inOrder bool) []int {
	start := uint(t.lastGrant * 0x9e3779b97f4a7c15 >> 33 % uint64(among.Len()))
	if inOrder {
		start = 0
	}
	_, found := among.NextSetMany(start, make([]uint, piecesWeighed))
	if len(found) < piecesWeighed {
		_, before := among.NextSetMany(0, make([]uint, piecesWeighed-len(found)))
		found = append(found, slices.DeleteFunc(before, func(piece uint) bool { return piece >= start })...)
	}
	slices.SortStableFunc(found, func(a, b uint) int { return cmp.Compare(s.copies[a], s.copies[b]) })
	pieces := make([]int, min(len(found), min(max(len(s.copies)/leastGrants, 1), mostPieces)))
	for i := range pieces {
		pieces[i] = int(found[i])
	}
	return pieces
}

func (t *Tracker) grant(now time.Duration, to, from *member, distance int, among *bitset.BitSet) *Grant {
	t.lastGrant++
	n, s := to.node, to.swarm
	g := &Grant{
		ID: t.lastGrant, Worker: n.index, Source: Server, Attempt: to.attempts[0], Content: s.content, Pieces: t.rarest(s, among, from == nil),
		to: to, from: from, distance: distance, begun: now,
	}
	for _, piece := range g.Pieces {
		to.coming.Set(uint(piece))
		to.promised.Set(uint(piece))
		s.copies[piece]++
	}
	if n.taking++; from != nil {
		g.Source, from.node.giving = from.node.index, from.node.giving+1
	} else {
		n.fromServer, s.serving, t.serving = n.fromServer+1, s.serving+1, t.serving+1
	}
	t.grants = append(t.grants, g)
	return g
}

// unburden frees a grant's source, and those that wait for its pieces.
func (t *Tracker) unburden(g *Grant) {
	for _, piece := range g.Pieces {
		g.to.promised.Clear(uint(piece))
	}
	if g.late = true; g.from != nil {
		g.from.node.giving, g.from.node.lagging = g.from.node.giving-1, g.from.node.lagging+1
	} else {
		g.to.swarm.serving, t.serving = g.to.swarm.serving-1, t.serving-1
	}
	t.stir()
}

func (t *Tracker) finish(g *Grant) {
	if !g.late {
		t.unburden(g)
	}
	for _, piece := range g.Pieces {
		g.to.coming.Clear(uint(piece))
		g.to.swarm.copies[piece]--
	}
	if g.to.node.taking--; g.from == nil {
		g.to.node.fromServer--
	} else {
		g.from.node.lagging--
	}
	t.grants = without(t.grants, g)
	t.stir()
}

// Fetched ends a worker's grant and returns it, or nil if it has none such.
func (t *Tracker) Fetched(now time.Duration, worker int, f wire.Fetched) *Grant {
	i, found := slices.BinarySearchFunc(t.grants, f.Grant, func(g *Grant, id uint64) int { return cmp.Compare(g.ID, id) })
	if !found || t.grants[i].Worker != worker {
		return nil
	}
	g := t.grants[i]
	t.finish(g)
	m, got := g.to, min(max(f.Pieces, 0), len(g.Pieces))
	if g.from != nil {
		t.judge(now, g, f.Fault, got)
	}
	if f.Bytes > 0 && got > 0 {
		t.measure(now, g, got)
	}
	if m.gone {
		return g
	}
	for _, piece := range g.Pieces[:got] {
		if !m.have.Test(uint(piece)) {
			m.have.Set(uint(piece))
			m.swarm.held.Set(uint(piece))
			m.swarm.copies[piece]++
		}
	}
	if m.node.version++; m.have.All() {
		t.complete(m)
	}
	return g
}
