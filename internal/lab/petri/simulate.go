package petri

import (
	"context"
	"math/rand/v2"
)

const (
	// batches is how many equal parts of a run are measured apart, and studentT the 97.5%
	// point of Student's distribution for one degree of freedom less.
	batches  = 32
	studentT = 2.0395
	// warmUpBatches more are run first, and thrown away.
	warmUpBatches = 8
)

// A simulator plays a net's token game.
type simulator struct {
	net    *net
	random *rand.Rand
	at     marking
	// rates is a binary tree of sums, from index 1. Its leaves are the rates of net.timed,
	// or 0 while they are disabled.
	rates []float64
	// watchers has, for each place, the leaves whose enabling depends on it, and ceiling
	// the number of tokens above which a change makes no difference to any of them.
	watchers [][]int
	ceiling  []int32
	tally    *tally
	// since is the time up to which each place is in the tally.
	since []float64
	set   []int
}

func newSimulator(n *net, seed uint64) *simulator {
	places := len(n.places)
	s := &simulator{
		net: n, random: rand.New(rand.NewPCG(seed, 0)), at: make(marking, places), rates: make([]float64, 2*len(n.timed)),
		watchers: make([][]int, places), ceiling: make([]int32, places), since: make([]float64, places),
	}
	for leaf, id := range n.timed {
		watch := func(p, tokens int) {
			s.watchers[p], s.ceiling[p] = append(s.watchers[p], leaf), max(s.ceiling[p], int32(tokens))
		}
		for _, p := range n.transitions[id].in {
			watch(p, 1)
		}
		for _, i := range n.transitions[id].inhibitors {
			watch(i.place, i.limit)
		}
		s.refresh(leaf)
	}
	return s
}

// simulate returns a tally for each batch of perBatch timed firings after the warm-up.
func (n *net) simulate(ctx context.Context, seed uint64, perBatch int) ([]*tally, error) {
	s := newSimulator(n, seed)
	var tallies []*tally
	for range warmUpBatches + batches {
		s.tally = n.newTally()
		for event := range perBatch {
			if event%1024 == 0 && ctx.Err() != nil {
				return nil, ctx.Err()
			}
			s.step()
		}
		for p := range s.at {
			s.account(p)
		}
		clear(s.since)
		tallies = append(tallies, s.tally)
	}
	return tallies[warmUpBatches:], nil
}

// step goes from one tangible marking to the next. The clock moves by the mean stay and
// not by a drawn one, which gives the same averages with less variance.
func (s *simulator) step() {
	s.tally.time += 1 / s.rates[1]
	s.fire(s.drawTimed())
	for {
		var weight float64
		if s.set, weight = s.net.conflict(s.at, s.set); len(s.set) == 0 {
			return
		}
		chosen, draw := 0, s.random.Float64()*weight
		for ; chosen < len(s.set)-1; chosen++ {
			if draw -= s.net.transitions[s.set[chosen]].weight; draw < 0 {
				break
			}
		}
		s.fire(s.set[chosen])
	}
}

// drawTimed picks the winner of the race between the enabled timed transitions.
func (s *simulator) drawTimed() int {
	node, draw := 1, s.random.Float64()*s.rates[1]
	for node < len(s.net.timed) {
		node *= 2
		// Rounding must not lead into a subtree where nothing is enabled.
		if draw >= s.rates[node] && s.rates[node+1] > 0 {
			draw -= s.rates[node]
			node++
		}
	}
	return s.net.timed[node-len(s.net.timed)]
}

func (s *simulator) fire(id int) {
	t := &s.net.transitions[id]
	s.tally.firings[id]++
	for _, p := range t.in {
		s.move(p, -1)
	}
	for _, p := range t.out {
		s.move(p, 1)
	}
}

func (s *simulator) move(p int, tokens int32) {
	s.account(p)
	before := s.at[p]
	if s.at[p] += tokens; min(before, s.at[p]) < s.ceiling[p] {
		for _, leaf := range s.watchers[p] {
			s.refresh(leaf)
		}
	}
}

func (s *simulator) account(p int) {
	s.tally.tokens[p] += float64(s.at[p]) * (s.tally.time - s.since[p])
	s.since[p] = s.tally.time
}

func (s *simulator) refresh(leaf int) {
	node, rate := len(s.net.timed)+leaf, 0.0
	if t := &s.net.transitions[s.net.timed[leaf]]; t.enabled(s.at) {
		rate = t.rate
	}
	if s.rates[node] == rate {
		return
	}
	s.rates[node] = rate
	for node /= 2; node > 0; node /= 2 {
		s.rates[node] = s.rates[2*node] + s.rates[2*node+1]
	}
}
