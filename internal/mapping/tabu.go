package mapping

import "math"

// tabu makes short hops, each a move or swap off the last machine: the first that helps,
// or else the least harmful. A task that has just moved is held for a few hops, so that a
// hop is not undone. When they stop paying, it takes a long hop from the best mapping.
type tabu struct {
	climber
	hops      int
	heldUntil []int // a hop, for each task
	patience  int   // hops left until a long one

	// The hop in progress: the last machine, where in its tasks the look began, how many
	// it has seen, and the best change among them.
	from, start, seen int
	choice            change
	end               float64
}

// NewTabu starts a tabu search from the min-min mapping.
func NewTabu(p *Problem, seed uint64) Search {
	s := &tabu{climber: newClimber(p, seed), heldUntil: make([]int, p.Tasks), patience: p.Tasks}
	s.work = s.look
	return s
}

func (s *tabu) held(t int) bool { return s.heldUntil[t] > s.hops }

// look considers one task, and hops if it has seen enough.
func (s *tabu) look() int {
	n, steps := s.plan, 10
	if s.seen == 0 {
		if s.patience <= 0 {
			return s.longHop()
		}
		s.from, s.choice.to, s.end = n.last(), none, math.Inf(1)
		s.start = s.below(len(n.tasks[s.from]))
		steps += s.Machines / 2
	}
	list := n.tasks[s.from]
	if t := list[(s.start+s.seen)%len(list)]; !s.held(t) {
		if c, end := s.relief(t, s.end, s.held); c.to != none {
			s.choice, s.end = c, end
		}
		steps += s.Tasks + s.Machines
	}
	if s.seen++; s.seen < len(list) && s.end >= n.free[s.from]*(1-rounding) {
		return steps
	}
	s.seen, s.hops, s.patience = 0, s.hops+1, s.patience-1
	if s.choice.to == none {
		return steps
	}
	before := s.span
	if steps += s.hop(s.choice); s.span < before {
		s.patience = s.Tasks
	}
	return steps
}

func (s *tabu) hop(c change) int {
	const shortest, spread = 2, 8
	if s.heldUntil[c.task] = s.hops + shortest + s.below(spread); c.other != none {
		s.heldUntil[c.other] = s.hops + shortest + s.below(spread)
	}
	return s.commit(c)
}

// longHop sends a few tasks of the best mapping elsewhere.
func (s *tabu) longHop() int {
	steps := s.plan.reset(s.best)
	for range 2 + s.below(6) {
		t := s.below(s.Tasks)
		if m := s.likelyMachine(t); m != s.plan.machine[t] && s.fits(t, m) {
			steps += s.hop(change{t, m, none})
		}
	}
	s.patience = s.Tasks
	return steps
}
