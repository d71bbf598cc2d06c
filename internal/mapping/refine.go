package mapping

import (
	"math"
	"math/bits"
)

// refiner anneals on what a mapping costs at the machines' prices, with a fine on each
// machine for running past a target below the best makespan. Near the optimum almost
// every task is where it is cheapest, which the makespan alone cannot tell a search. The
// fines start low, so that tasks can settle where they belong, and rise on the machines
// that stay late.
//
// A plain descent comes before each round. It is all that a short budget has time for.
type refiner struct {
	climber
	cooling
	tried int // tasks of the last machine in which the descent found nothing

	options []option
	listed  int // how many tasks have theirs in options
	// For each machine, the tasks that have it as an option and those that are on it. A swap
	// need only look where one machine's set meets the other's.
	welcome, present taskSets

	rate  float64   // the sum of the prices
	fines []float64 // for a unit of each machine's time past the target
	// grain is the share of a machine that a task takes. Prices suppose that tasks can be
	// split, so the larger it is, the less they are trusted: there are more options, more
	// heat, and higher fines from the start.
	grain  float64
	target float64
}

// option is a place that is cheap enough for a task to have it in a better mapping.
type option struct{ task, machine int32 }

const (
	// The temperature's range, in shares of one machine's slack.
	refineHot, refineCold = 0.3, 0.03
	// A fine's change after each batch, and its range in shares of the price.
	fineRise, fineFall  = 1.01, 0.997
	leastFine, mostFine = 0.01, 32
	// ambition is how far the target lies from the best makespan towards the lower bound.
	ambition = 0.3
	// swapWords is how much of a set of tasks is searched for one swap.
	swapWords = 8
)

// NewRefine starts the strongest search, from the min-min mapping.
func NewRefine(p *Problem, seed uint64) Search {
	r := &refiner{
		climber: newClimber(p, seed), welcome: newTaskSets(p), present: newTaskSets(p),
		fines: make([]float64, p.Machines), grain: min(1, float64(p.Machines)/float64(p.Tasks)),
	}
	r.work = r.descend
	return r
}

// descend tries to relieve the last machine of one task.
func (r *refiner) descend() int {
	last, steps := r.plan.last(), r.Tasks+2*r.Machines
	list := r.plan.tasks[last]
	if r.tried >= len(list) {
		r.tried, r.work = 0, r.prepare
		return r.Machines
	}
	c, _ := r.relief(list[r.tried], r.plan.free[last]*(1-rounding), func(int) bool { return false })
	if c.to == none {
		r.tried++
		return steps
	}
	r.tried = 0
	return steps + r.commit(c)
}

// prepare does a part of what a round of annealing needs, and after the last begins it.
func (r *refiner) prepare() int {
	if !r.pricing.settled() {
		return r.pricing.improve()
	}
	if r.listed == 0 {
		r.options, r.rate = r.options[:0], r.pricing.rateBefore(r.span)
		clear(r.welcome.words)
		clear(r.present.words)
	}
	if r.listed < r.Tasks {
		r.list(r.listed)
		r.listed++
		return r.Machines + 4
	}
	for m, price := range r.pricing.prices {
		r.fines[m] = price * max(32*r.grain*r.grain, leastFine)
	}
	r.listed, r.work = 0, r.anneal
	// Many rounds beat a few long ones, in which the fines grow until nothing moves.
	r.length = min(r.length, 8000*int64(r.Tasks))
	r.reheat(refineHot, refineCold, 200*r.Tasks)
	return r.Machines
}

// list adds a task's options.
func (r *refiner) list(t int) {
	row, prices, first := r.row(t), r.pricing.prices, len(r.options)
	m := cheapest(row, prices)
	// Among many tasks, one seldom uses up much of the slack.
	limit := prices[m]*row[m] + min(max(6*r.grain, 0.2), 1)*r.slack()
	for m, time := range row {
		if prices[m]*time <= limit && r.fits(t, m) {
			r.options = append(r.options, option{int32(t), int32(m)})
			r.welcome.flip(m, t)
		}
	}
	if len(r.options) == first+1 && int(r.options[first].machine) == r.plan.machine[t] {
		r.options = r.options[:first]
	}
	r.present.flip(r.plan.machine[t], t)
}

// slack is the most that a better mapping can cost above the cheapest.
func (r *refiner) slack() float64 { return (r.span - r.pricing.level) * r.rate }

// anneal tries a batch of options, and then adjusts the fines.
func (r *refiner) anneal() int {
	if r.frozen() || len(r.options) == 0 {
		r.work = r.descend
		return 1
	}
	r.target = r.span - ambition*(r.span-r.pricing.bound())
	temperature := r.heat * max(16*r.grain, 1) * min(r.slack()/float64(r.Machines), r.pricing.cost/float64(r.Tasks))
	steps := r.Machines
	for steps < batchSteps+4*r.Machines && !r.over() {
		steps += r.try(r.options[r.below(len(r.options))], temperature)
	}
	for m, price := range r.pricing.prices {
		if r.plan.end(m) > r.target {
			r.fines[m] = min(r.fines[m]*fineRise, price*mostFine)
		} else {
			r.fines[m] = max(r.fines[m]*fineFall, price*leastFine)
		}
	}
	r.cool(steps)
	return steps
}

// try takes an option, alone or with the best task in return, if the temperature allows.
// It returns the steps that it took.
func (r *refiner) try(o option, temperature float64) int {
	n, t, to := r.plan, int(o.task), int(o.machine)
	from := n.machine[t]
	if from == to {
		return 3
	}
	fromPrice, toPrice, fromFine, toFine := r.pricing.prices[from], r.pricing.prices[to], r.fines[from], r.fines[to]
	// How far each is past the target: now, and after the move.
	fromOver, toOver := n.free[from]-r.target, n.free[to]-r.target
	fromThen, toThen := fromOver-r.time(t, from), toOver+r.time(t, to)
	// The most that the fines afterwards and the task in return may cost.
	limit := temperature*r.random.ExpFloat64() + fromFine*positive(fromOver) + toFine*positive(toOver) +
		fromPrice*r.time(t, from) - toPrice*r.time(t, to)
	c, found := change{t, to, none}, false
	if cost := fromFine*positive(fromThen) + toFine*positive(toThen); cost < limit {
		limit, found = cost, true
	}
	welcome, present, w, steps := r.welcome.of(from), r.present.of(to), 0, 14
	if len(present) > swapWords {
		w = r.below(len(present))
	}
	for range min(len(present), swapWords) {
		for both := welcome[w] & present[w]; both != 0; both &= both - 1 {
			u := w*64 + bits.TrailingZeros64(both)
			here, there := r.time(u, from), r.time(u, to)
			cost := fromPrice*here - toPrice*there + fromFine*positive(fromThen+here) + toFine*positive(toThen-there)
			if steps += 2; cost < limit {
				c.other, limit, found = u, cost, true
			}
		}
		if w++; w == len(present) {
			w = 0
		}
	}
	if !found {
		return steps
	}
	if r.present.move(t, from, to); c.other != none {
		r.present.move(c.other, to, from)
	}
	return steps + r.commit(c)
}

// positive is max(x, 0), without a branch to mispredict.
func positive(x float64) float64 { return (x + math.Abs(x)) / 2 }

// taskSets is a set of tasks for each machine, as bits.
type taskSets struct {
	words []uint64
	width int // of one set
}

func newTaskSets(p *Problem) taskSets {
	width := (p.Tasks + 63) / 64
	return taskSets{make([]uint64, width*p.Machines), width}
}

func (s taskSets) of(m int) []uint64 { return s.words[m*s.width : (m+1)*s.width] }

func (s taskSets) flip(m, t int) { s.words[m*s.width+t/64] ^= 1 << (t % 64) }

func (s taskSets) move(t, from, to int) {
	s.flip(from, t)
	s.flip(to, t)
}
