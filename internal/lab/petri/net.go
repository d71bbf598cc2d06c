package petri

// A net is a generalised stochastic Petri net. Its places are numbered, and start empty.
//
// A marking is vanishing if it enables an immediate transition, and tangible otherwise.
// The solvers rely on two things: immediate transitions form no cycle, and every
// tangible marking but the empty one can step to one with fewer tokens.
type net struct {
	places      []string
	transitions []transition
	timed       []int
	// immediate lists transitions under their first input place, and triggers the places
	// that have any, so that a tangible marking is recognised without a search.
	immediate map[int][]int
	triggers  []int
}

// A marking is the number of tokens in each place.
type marking []int32

type transition struct {
	name string
	// Firing takes a token from each place of in, and puts one in each place of out.
	in, out    []int
	inhibitors []inhibitor

	// rate is that of the exponential delay, or 0 for an immediate transition.
	rate float64

	// Of the enabled immediate transitions, those of the highest priority compete. Their
	// guard passes those with the fewest tokens in their fewest places, and one of these
	// fires, with a chance in proportion to its weight.
	priority int
	fewest   []int
	weight   float64
}

// An inhibitor disables a transition while a place holds limit tokens or more.
type inhibitor struct{ place, limit int }

func (n *net) addPlace(name string) int {
	n.places = append(n.places, name)
	return len(n.places) - 1
}

// addTransition needs an immediate transition to have an input place.
func (n *net) addTransition(t transition) int {
	id := len(n.transitions)
	n.transitions = append(n.transitions, t)
	if t.rate > 0 {
		n.timed = append(n.timed, id)
		return id
	}
	if n.immediate == nil {
		n.immediate = map[int][]int{}
	}
	trigger := t.in[0]
	if n.immediate[trigger] == nil {
		n.triggers = append(n.triggers, trigger)
	}
	n.immediate[trigger] = append(n.immediate[trigger], id)
	return id
}

func (t *transition) enabled(m marking) bool {
	for _, p := range t.in {
		if m[p] == 0 {
			return false
		}
	}
	for _, i := range t.inhibitors {
		if int(m[i.place]) >= i.limit {
			return false
		}
	}
	return true
}

// fire changes the marking as firing that many times does; -1 takes a firing back.
func (t *transition) fire(m marking, times int32) {
	for _, p := range t.in {
		m[p] -= times
	}
	for _, p := range t.out {
		m[p] += times
	}
}

// conflict returns the immediate transitions that may fire next, in buffer's storage,
// and the sum of their weights. A tangible marking has none.
func (n *net) conflict(m marking, buffer []int) (set []int, weight float64) {
	set = buffer[:0]
	var priority int
	var least int32
	for _, trigger := range n.triggers {
		if m[trigger] == 0 {
			continue
		}
		for _, id := range n.immediate[trigger] {
			t := &n.transitions[id]
			if len(set) > 0 && t.priority < priority || !t.enabled(m) {
				continue
			}
			var tokens int32
			for _, p := range t.fewest {
				tokens += m[p]
			}
			if len(set) == 0 || t.priority > priority || tokens < least {
				set, weight, priority, least = set[:0], 0, t.priority, tokens
			}
			if tokens == least {
				set, weight = append(set, id), weight+t.weight
			}
		}
	}
	return set, weight
}

// A tally is what a net did over some time. Every result derives from one.
type tally struct {
	time float64
	// tokens is each place's tokens, integrated over the time.
	tokens  []float64
	firings []float64
}

func (n *net) newTally() *tally {
	return &tally{tokens: make([]float64, len(n.places)), firings: make([]float64, len(n.transitions))}
}

func (t *tally) add(other *tally) {
	t.time += other.time
	for p, tokens := range other.tokens {
		t.tokens[p] += tokens
	}
	for id, firings := range other.firings {
		t.firings[id] += firings
	}
}
