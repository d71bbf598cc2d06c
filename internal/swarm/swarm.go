// Package swarm decides where each worker gets each piece of the content that it wants. It is pure.
//
// A worker takes a piece from the nearest that has it or is about to: one on its own machine, then
// one at its site, then any other, and only then the server. So a piece leaves the server, and
// enters a site, about once. Of what a source could give, the rarest pieces go first.
//
// Nothing here is stored or trusted. Workers check every piece against its hash, and a source that
// fails is passed over for a while.
package swarm

import (
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// Tracker knows who has what. Its zero value is ready for use. Workers are numbered from 0, and
// times are on any one clock that never goes back.
type Tracker struct {
	nodes  []*node
	swarms map[spec.Key]*swarm
	// grants are those under way, the oldest first.
	grants    []*Grant
	lastGrant uint64
	// hungry are the nodes that want something, in the order in which they are next served.
	hungry []*node
	// unseen is how many of them may have something new to take, and due when time alone may change that.
	unseen int
	due    time.Duration
	// serving counts the server's grants.
	serving int
	// pace is the seconds that a grant has lately taken for each byte, by distance.
	pace [distances]float64
	// bandwidth is that of the nodes that were last measured.
	bandwidth float64
	names     map[string]int
	// tiers is memory that every choice of a source uses again.
	tiers [atServer][]*member
}

// Place is where a worker is. Site is its label, if it has one.
type Place struct {
	Host, Site string
	Peer       wire.Peer
}

// node is a worker, for as long as its link lasts.
type node struct {
	index int
	// Its host, site and subnet are numbered, and 0 if it has none.
	host, site, subnet int
	listens, local     bool
	paused             bool

	whole   map[spec.Key]bool
	members map[spec.Key]*member
	wants   []*member // in the order asked for
	// version rises when what it has changes.
	version uint64

	// Its grants as a receiver, of which some are from the server, and as a source: on time, and late.
	taking, fromServer, giving, lagging int
	standing
	meter
}

// swarm is some content that is wanted, and the nodes that have or want it.
type swarm struct {
	content spec.Content
	members []*member
	// copies counts the members that have or await each piece.
	copies []int32
	// held has the pieces that any member has had.
	held *bitset.BitSet
	// wanted counts the members that want it, and serving the server's grants of it.
	wanted, serving int
}

type member struct {
	node  *node
	swarm *swarm
	// coming has the pieces that it has been granted, and promised those of them that others wait for.
	have, coming, promised *bitset.BitSet
	// attempts are those that want it.
	attempts []wire.AttemptID
	gone     bool
}

func (t *Tracker) node(worker int) *node {
	if worker < len(t.nodes) {
		return t.nodes[worker]
	}
	return nil
}

func (t *Tracker) number(name string) int {
	if _, known := t.names[name]; !known && name != "" {
		t.names[name] = len(t.names) + 1
	}
	return t.names[name]
}

// Join begins a worker's link. It has nothing until it says so, and keeps its measured bandwidth.
func (t *Tracker) Join(worker int, at Place) {
	if t.swarms == nil {
		t.swarms, t.names = map[spec.Key]*swarm{}, map[string]int{}
	}
	t.Leave(worker)
	t.nodes = append(t.nodes, make([]*node, max(worker+1-len(t.nodes), 0))...)
	n := &node{
		index: worker, host: t.number(at.Host), site: t.number(at.Site), subnet: t.number(at.Peer.Subnet),
		listens: at.Peer.Address != "", local: at.Peer.Local,
	}
	if old := t.nodes[worker]; old != nil {
		n.version, n.meter = old.version, old.meter
	}
	t.nodes[worker] = n
}

// Leave forgets what a worker has and wants.
func (t *Tracker) Leave(worker int) {
	n := t.node(worker)
	if n == nil {
		return
	}
	for _, g := range slices.Clone(t.grants) {
		if g.to.node == n {
			t.finish(g)
		}
	}
	for _, m := range slices.Clone(n.wants) {
		t.sate(m)
	}
	for _, m := range n.members {
		t.remove(m)
	}
	n.whole = nil
	n.version++
}

// Pause says whether a worker should be spared from serving others for now.
func (t *Tracker) Pause(worker int, paused bool) {
	if n := t.node(worker); n != nil && n.paused != paused {
		n.paused = paused
		t.stir()
	}
}

func (t *Tracker) stir() { t.unseen = len(t.hungry) }

// Hold says that a worker has some content whole.
func (t *Tracker) Hold(worker int, key spec.Key) {
	n := t.nodes[worker]
	if n.whole == nil {
		n.whole = map[spec.Key]bool{}
	}
	if !n.whole[key] {
		n.whole[key] = true
		n.version++
	}
	if s := t.swarms[key]; s != nil {
		m := s.member(n)
		m.set(bitset.New(uint(len(s.copies))).SetAll())
		t.sate(m)
		t.stir()
	}
}

// Drop says that a worker no longer has some content.
func (t *Tracker) Drop(worker int, key spec.Key) {
	n := t.nodes[worker]
	delete(n.whole, key)
	n.version++
	if m := n.members[key]; m != nil {
		m.set(bitset.New(m.have.Len()))
		t.stir()
	}
}

// Want says that an attempt on a worker needs some content, and which pieces are there.
func (t *Tracker) Want(now time.Duration, worker int, want wire.Want) {
	n, key, pieces := t.nodes[worker], want.Content.Key(), uint(want.Content.Pieces())
	if n.whole[key] {
		t.Drop(worker, key)
	}
	s := t.swarms[key]
	if s == nil || s.content != want.Content {
		s = t.open(want.Content)
	}
	m, have := s.member(n), bitset.New(pieces)
	for piece := range bitset.From(want.Have).EachSet() {
		if piece < pieces {
			have.Set(piece)
		}
	}
	if m.set(have); len(m.attempts) == 0 {
		if len(n.wants) == 0 {
			t.hungry, n.since = append(t.hungry, n), now
		}
		n.wants, s.wanted = append(n.wants, m), s.wanted+1
	}
	if !slices.Contains(m.attempts, want.Attempt) {
		m.attempts = append(m.attempts, want.Attempt)
	}
	if t.stir(); have.All() {
		t.complete(m)
	}
}

// open begins a swarm. Content that shares its key with other content gets one that nobody finds.
func (t *Tracker) open(content spec.Content) *swarm {
	s, key := &swarm{content: content, copies: make([]int32, content.Pieces()), held: bitset.New(uint(content.Pieces()))}, content.Key()
	if t.swarms[key] != nil {
		return s
	}
	t.swarms[key] = s
	for _, n := range t.nodes {
		if n != nil && n.whole[key] {
			s.member(n).set(bitset.New(uint(len(s.copies))).SetAll())
		}
	}
	return s
}

// member finds a node in a swarm, or adds it.
func (s *swarm) member(n *node) *member {
	key, pieces := s.content.Key(), uint(len(s.copies))
	if m := n.members[key]; m != nil && m.swarm == s {
		return m
	}
	m := &member{node: n, swarm: s, have: bitset.New(pieces), coming: bitset.New(pieces), promised: bitset.New(pieces)}
	if n.members == nil {
		n.members = map[spec.Key]*member{}
	}
	if s.members = append(s.members, m); n.members[key] == nil {
		n.members[key] = m
	}
	return m
}

// set replaces the pieces that a member has.
func (m *member) set(have *bitset.BitSet) {
	for piece := range m.have.EachSet() {
		m.swarm.copies[piece]--
	}
	for piece := range have.EachSet() {
		m.swarm.copies[piece]++
	}
	m.swarm.held.InPlaceUnion(have)
	m.have, m.node.version = have, m.node.version+1
}

func (t *Tracker) complete(m *member) {
	t.sate(m)
	t.Hold(m.node.index, m.swarm.content.Key())
}

// Release ends the wants of an attempt.
func (t *Tracker) Release(worker int, attempt wire.AttemptID) {
	for _, m := range slices.Clone(t.nodes[worker].wants) {
		if i := slices.Index(m.attempts, attempt); i >= 0 && len(m.attempts) == 1 {
			t.sate(m)
		} else if i >= 0 {
			m.attempts = slices.Delete(m.attempts, i, i+1)
		}
	}
}

// sate ends a member's wanting, and with the last the swarm.
func (t *Tracker) sate(m *member) {
	n, s := m.node, m.swarm
	if len(m.attempts) == 0 {
		return
	}
	m.attempts, s.wanted = nil, s.wanted-1
	if n.wants = without(n.wants, m); len(n.wants) == 0 {
		t.hungry = without(t.hungry, n)
	}
	if t.stir(); s.wanted > 0 {
		return
	}
	for _, other := range s.members {
		other.leave()
	}
	if t.swarms[s.content.Key()] == s {
		delete(t.swarms, s.content.Key())
	}
}

// remove takes a member that wants nothing out of its swarm.
func (t *Tracker) remove(m *member) {
	m.set(bitset.New(m.have.Len()))
	m.swarm.members = without(m.swarm.members, m)
	m.leave()
	t.stir()
}

func (m *member) leave() {
	if key := m.swarm.content.Key(); m.node.members[key] == m {
		delete(m.node.members, key)
	}
	m.gone = true
}

func without[T comparable](list []T, item T) []T {
	switch i := slices.Index(list, item); i {
	case -1:
		return list
	case 0: // the usual case, which need not move the rest
		clear(list[:1])
		return list[1:]
	default:
		return slices.Delete(list, i, i+1)
	}
}

// Share is the part of some content that a worker is known to have, from 0 to 1.
func (t *Tracker) Share(worker int, key spec.Key) float64 {
	switch n := t.node(worker); {
	case n == nil:
		return 0
	case n.whole[key]:
		return 1
	case n.members[key] != nil:
		return float64(n.members[key].have.Count()) / float64(n.members[key].have.Len())
	}
	return 0
}

// Whole is the content that a worker has whole. It must not be changed.
func (t *Tracker) Whole(worker int) map[spec.Key]bool {
	if n := t.node(worker); n != nil {
		return n.whole
	}
	return nil
}

// Version rises whenever a worker's shares change. It is never 0.
func (t *Tracker) Version(worker int) uint64 {
	if n := t.node(worker); n != nil {
		return n.version + 1
	}
	return 1
}
