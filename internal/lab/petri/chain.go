package petri

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
)

// A chain is the continuous-time Markov chain on a net's tangible markings. Its states
// are in order of their tokens, so every state but the first has a step to an earlier
// one, and steps stay near the diagonal.
type chain struct {
	// markings are packed.
	markings []string
	// into has the steps that end in each state, and leaving the sum of the rates of
	// those that start there. No step leads from a state to itself.
	into    [][]step
	leaving []float64
}

type step struct {
	from int
	rate float64
}

func (m marking) pack(buffer []byte) []byte {
	buffer = buffer[:0]
	for _, tokens := range m {
		buffer = binary.AppendUvarint(buffer, uint64(tokens))
	}
	return buffer
}

func (m marking) unpack(packed string) {
	rest := []byte(packed)
	for p := range m {
		tokens, size := binary.Uvarint(rest)
		m[p], rest = int32(tokens), rest[size:]
	}
}

// A walk follows every way from a tangible marking to the next, which eliminates the
// vanishing markings between them.
type walk struct {
	net *net
	at  marking
	// fired is told of each firing on the way and reached of each end, with the rate of
	// getting that far. Either may be nil.
	fired   func(id int, rate float64)
	reached func(rate float64)
}

func (w *walk) from(packed string) {
	w.at.unpack(packed)
	for _, id := range w.net.timed {
		if t := &w.net.transitions[id]; t.enabled(w.at) {
			w.through(id, t.rate)
		}
	}
}

func (w *walk) through(id int, rate float64) {
	if w.fired != nil {
		w.fired(id, rate)
	}
	t := &w.net.transitions[id]
	t.fire(w.at, 1)
	var buffer [8]int
	set, weight := w.net.conflict(w.at, buffer[:])
	for _, next := range set {
		w.through(next, rate*w.net.transitions[next].weight/weight)
	}
	if len(set) == 0 && w.reached != nil {
		w.reached(rate)
	}
	t.fire(w.at, -1)
}

// explore builds the reachability graph from the empty marking. The caller makes sure
// that it is small enough.
func (n *net) explore(ctx context.Context) (*chain, error) {
	var (
		c      chain
		tokens []int
		buffer []byte
		from   int
	)
	w := walk{net: n, at: make(marking, len(n.places))}
	known := map[string]int{}
	current := func() int {
		buffer = w.at.pack(buffer)
		state, found := known[string(buffer)]
		if !found {
			packed, sum := string(buffer), 0
			for _, count := range w.at {
				sum += int(count)
			}
			state, known[packed] = len(c.markings), len(c.markings)
			c.markings, c.into, tokens = append(c.markings, packed), append(c.into, nil), append(tokens, sum)
		}
		return state
	}
	w.reached = func(rate float64) {
		if to := current(); to != from {
			c.into[to] = append(c.into[to], step{from, rate})
		}
	}
	for from = current(); from < len(c.markings); from++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		w.from(c.markings[from])
	}
	return c.sorted(tokens), nil
}

// sorted renumbers the states by their tokens, and sums the rates that leave them.
func (c *chain) sorted(tokens []int) *chain {
	size := len(c.markings)
	order, position := make([]int, size), make([]int, size)
	for state := range order {
		order[state] = state
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(tokens[a], tokens[b]), cmp.Compare(c.markings[a], c.markings[b]))
	})
	for state, old := range order {
		position[old] = state
	}
	sorted := &chain{markings: make([]string, size), into: make([][]step, size), leaving: make([]float64, size)}
	for state, old := range order {
		// A fresh copy lies in memory in the order in which the solvers read it.
		steps := slices.Clone(c.into[old])
		for i, s := range steps {
			steps[i].from = position[s.from]
			sorted.leaving[position[s.from]] += s.rate
		}
		sorted.markings[state], sorted.into[state], c.into[old] = c.markings[old], steps, nil
	}
	return sorted
}

// expect is what the net does in a unit of time, given each state's probability.
func (n *net) expect(c *chain, probability []float64) *tally {
	sum := n.newTally()
	sum.time = 1
	var share float64
	w := walk{net: n, at: make(marking, len(n.places))}
	w.fired = func(id int, rate float64) { sum.firings[id] += share * rate }
	for state, packed := range c.markings {
		if share = probability[state]; share < negligible {
			continue
		}
		w.from(packed)
		for p, tokens := range w.at {
			sum.tokens[p] += share * float64(tokens)
		}
	}
	return sum
}
