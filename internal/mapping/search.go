package mapping

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

const (
	// batchSteps is about how much a search does between looks at its credit.
	batchSteps = 2000
	// rounding is the share by which two sums of the same times can differ.
	rounding = 1e-12
)

// search is what all searches share. Each supplies work, which does a small piece and
// returns the steps that it took. Pieces never see the credit, and an overdraft carries
// over, so it cannot matter how the steps were split.
type search struct {
	*Problem
	work   func() int
	credit int64

	source  *rand.PCG
	random  *rand.Rand
	pricing *pricing
	ready   []float64
	origin  float64 // the earliest ready time

	best   []int
	span   float64 // of best
	proved bool    // that nothing beats best
	spare  []float64
}

func newSearch(p *Problem, seed uint64) search {
	s := search{
		Problem: p, source: rand.NewPCG(seed, 0), pricing: newPricing(p), ready: p.readyTimes(),
		best: Assignment(MinMin(p)), proved: p.Machines == 1, spare: make([]float64, p.Machines),
	}
	s.random, s.origin, s.span = rand.New(s.source), slices.Min(s.ready), p.makespan(s.best, s.spare)
	return s
}

func (s *search) Advance(steps int64) bool {
	if s.over() {
		return true
	}
	for s.credit += max(steps, 0); s.credit > 0 && !s.over(); {
		s.credit -= int64(s.work())
	}
	return s.over()
}

func (s *search) Best() []int { return slices.Clone(s.best) }

func (s *search) over() bool { return s.proved || s.span <= s.pricing.bound()*(1+rounding) }

// offer keeps a mapping if it is the best so far, and returns the steps that it took.
// It adds the times up afresh, since running totals drift.
func (s *search) offer(machines []int) int {
	if span := s.makespan(machines, s.spare); span < s.span {
		s.span = span
		copy(s.best, machines)
	}
	return s.Tasks + s.Machines/4
}

// goal is the makespan to get below.
func (s *search) goal() float64 { return s.span * (1 - rounding) }

// fits reports whether a mapping that beats the best could have task t on machine m.
func (s *search) fits(t, m int) bool { return s.ready[m]+s.time(t, m) < s.span }

// below draws from 0 to n-1.
func (s *search) below(n int) int {
	high, _ := bits.Mul64(s.source.Uint64(), uint64(n))
	return int(high)
}

// likelyMachine draws a machine for a task, favouring those that run it fast.
func (s *search) likelyMachine(t int) int {
	a, b := s.below(s.Machines), s.below(s.Machines)
	if s.time(t, b) < s.time(t, a) {
		return b
	}
	return a
}
