package mapping

import (
	"cmp"
	"math"
	"slices"
)

// LowerBound is a makespan that no mapping beats. It is close to that of the linear
// program in which tasks may be split, except on a matrix of millions of times, where
// it settles for less so as to stay within a second.
func (p *Problem) LowerBound() float64 {
	const most = 100_000_000 // steps
	prices := newPricing(p)
	for steps := 0; steps < most && !prices.settled(); {
		steps += prices.improve()
	}
	return prices.bound()
}

// pricing looks for a price for a unit of each machine's time, by subgradient ascent on
// the linear program's dual. Whatever the prices, a mapping costs at least what its tasks
// cost where they are cheapest, and the machines' time up to its makespan must be worth
// that much. So prices give a lower bound, and the best say where each task belongs.
type pricing struct {
	p       *Problem
	ready   []float64
	byReady []int   // the machines
	longest float64 // the latest of the tasks' earliest completions

	// The best prices so far, what all tasks cost at them, and the bound that follows.
	prices      []float64
	cost, level float64

	// The pass in progress: its prices, the work that they draw to each machine, and
	// the next task.
	trial, work  []float64
	next, passes int
}

const (
	pricingPasses = 400
	// The first pass changes a price by at most firstStride, and each later one by less.
	firstStride, strideDecay = 0.3, 0.982
)

// newPricing starts from prices in proportion to speed, which are the best ones if the
// machines differ in nothing else.
func newPricing(p *Problem) *pricing {
	g := &pricing{
		p: p, ready: p.readyTimes(), byReady: make([]int, p.Machines), level: -1,
		prices: make([]float64, p.Machines), trial: make([]float64, p.Machines), work: make([]float64, p.Machines),
	}
	for t := range p.Tasks {
		row := p.row(t)
		m := soonest(row, g.ready)
		g.longest = max(g.longest, g.ready[m]+row[m])
		for m, time := range row {
			g.trial[m] += time
		}
	}
	slowest := slices.Max(g.trial)
	for m, total := range g.trial {
		if g.byReady[m], g.trial[m] = m, 1; slowest > 0 {
			g.trial[m] = min(slowest/total, 1e100)
		}
	}
	slices.SortStableFunc(g.byReady, func(a, b int) int { return cmp.Compare(g.ready[a], g.ready[b]) })
	for g.passes == 0 {
		g.improve()
	}
	// At these prices the whole batch costs slowest on any one machine. If spreading it
	// saves nothing, no task has a preference.
	if g.cost == 0 || g.cost >= slowest*(1-1e-9) {
		g.passes = pricingPasses
	}
	return g
}

func (g *pricing) bound() float64 { return max(g.level, g.longest) }

func (g *pricing) settled() bool { return g.passes >= pricingPasses }

// rateBefore is the sum of the prices of the machines that are ready before a time.
func (g *pricing) rateBefore(time float64) float64 {
	rate := 0.0
	for m, price := range g.prices {
		if g.ready[m] < time {
			rate += price
		}
	}
	return rate
}

// improve does a part of a pass, and returns the steps that it took.
func (g *pricing) improve() int {
	steps := 0
	for ; g.next < g.p.Tasks && steps < batchSteps; g.next++ {
		row := g.p.row(g.next)
		m := cheapest(row, g.trial)
		g.work[m] += row[m]
		steps += len(row)/2 + 4
	}
	if g.next < g.p.Tasks {
		return steps
	}
	cost := 0.0
	for m, work := range g.work {
		cost += g.trial[m] * work
	}
	level := g.levelFor(cost)
	if level > g.level {
		g.cost, g.level = cost, level
		copy(g.prices, g.trial)
	}
	stride := firstStride * math.Pow(strideDecay, float64(g.passes))
	for m, work := range g.work {
		if room := level - g.ready[m]; room > 0 {
			g.trial[m] *= 1 + stride*min(work/room-1, 1)
		} else if work > 0 {
			g.trial[m] *= 1 + stride
		}
	}
	clear(g.work)
	g.next = 0
	g.passes++
	return steps + 3*g.p.Machines
}

// levelFor is the time by which the machines have supplied so much at the trial prices.
func (g *pricing) levelFor(cost float64) float64 {
	if cost == 0 {
		return 0
	}
	level, rate := 0.0, 0.0
	for _, m := range g.byReady {
		supplied := rate * (g.ready[m] - level)
		if supplied >= cost {
			break
		}
		level, rate, cost = g.ready[m], rate+g.trial[m], cost-supplied
	}
	return level + cost/rate
}

// cheapest is the machine on which a task with a row of times costs least.
func cheapest(row, prices []float64) int {
	best, cost := 0, prices[0]*row[0]
	for m, time := range row {
		if c := prices[m] * time; c < cost {
			best, cost = m, c
		}
	}
	return best
}
