package mapping

import "math"

// annealer is simulated annealing. It cannot know how long it has, so it cools in rounds
// of growing length, each from the best mapping so far.
type annealer struct {
	climber
	cooling
	scale float64 // makes the round's first makespan 1
}

// NewSA starts simulated annealing from the min-min mapping.
func NewSA(p *Problem, seed uint64) Search {
	a := &annealer{climber: newClimber(p, seed)}
	a.work = a.anneal
	return a
}

func (a *annealer) anneal() int {
	const hot, cold, trialSteps = 3, 0.02, 14
	steps := 0
	if a.frozen() {
		a.reheat(hot, cold, 100*a.Tasks)
		a.scale = 1 / (a.span - a.origin)
		steps += a.plan.reset(a.best)
	}
	// The more tasks share a machine, the less one of them changes its strain.
	temperature := a.heat * min(1, float64(a.Machines)/float64(a.Tasks))
	n := a.plan
	for steps < batchSteps && !a.over() {
		steps += trialSteps
		c, ok := a.propose()
		if !ok {
			continue
		}
		source, target := n.after(c)
		rise := a.strain(source) + a.strain(target) - a.strain(n.free[n.machine[c.task]]) - a.strain(n.free[c.to])
		if rise <= 0 || rise < 20*temperature && rise < temperature*a.random.ExpFloat64() {
			steps += a.commit(c)
		}
	}
	a.cool(steps)
	return steps
}

// propose draws a move or a swap, often off a machine that stands in the way.
func (a *annealer) propose() (change, bool) {
	n, t := a.plan, a.below(a.Tasks)
	if list := n.tasks[a.late]; len(list) > 0 && a.below(4) == 0 {
		t = list[a.below(len(list))]
	}
	c := change{t, a.likelyMachine(t), none}
	if list := n.tasks[c.to]; len(list) > 0 && a.below(4) > 0 {
		c.other = list[a.below(len(list))]
	}
	return c, c.to != n.machine[t] && a.fits(t, c.to)
}

// strain is a machine's part of the energy: the 64th power of when it is done. The sum
// ranks mappings much as the makespan does, but also rewards relief of the next in line.
func (a *annealer) strain(free float64) float64 {
	x := (free - a.origin) * a.scale
	x *= x * x * x
	x *= x * x * x
	return x * x * x * x
}

// cooling is a temperature that falls geometrically through rounds of growing length.
type cooling struct {
	heat         float64
	rate         float64 // of the fall of log heat, for each step
	length, left int64   // steps
}

func (c *cooling) frozen() bool { return c.left <= 0 }

// reheat begins a round, half as long again as the last.
func (c *cooling) reheat(hot, cold float64, firstSteps int) {
	const longest = 1 << 32
	c.length = min(max(c.length*3/2, int64(firstSteps), 4*batchSteps), longest)
	c.heat, c.left, c.rate = hot, c.length, math.Log(cold/hot)/float64(c.length)
}

func (c *cooling) cool(steps int) {
	c.heat *= math.Exp(c.rate * float64(steps))
	c.left -= int64(steps)
}
