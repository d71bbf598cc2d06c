package mapping

import "slices"

// population is what the two genetic searches share. They breed one child at a time,
// and differ in whom it replaces.
type population struct {
	search
	members []member
	child   member
}

type member struct {
	genes []int // the machine of each task
	// cost is the makespan, and a little of the mean completion, without which most
	// mutations would make no difference.
	cost float64
	last int // the machine that sets the makespan
}

const (
	populationSize = 32
	crossoverShare = 0.6
)

// NewGA starts a genetic algorithm whose first generation is the min-min mapping and
// mutations of it. Parents are drawn by rank, and a child replaces the worst member.
func NewGA(p *Problem, seed uint64) Search {
	g := &population{search: newSearch(p, seed)}
	g.work = func() int {
		if len(g.members) < populationSize {
			return g.found()
		}
		steps := g.breed(g.byRank(), g.byRank())
		worst, twin := 0, false
		for i, m := range g.members {
			if twin = twin || m.cost == g.child.cost; m.cost > g.members[worst].cost {
				worst = i
			}
		}
		// Twins would soon be all that is left.
		if !twin && g.child.cost < g.members[worst].cost {
			g.admit(worst)
		}
		return steps + populationSize
	}
	return g
}

// found adds a member to the first generation, and returns the steps that it took.
func (g *population) found() int {
	steps := 0
	if len(g.members) == 0 {
		g.child.genes = slices.Clone(g.best)
		steps = g.judge()
	} else {
		steps = g.breed(0, 0)
	}
	g.members = append(g.members, g.child)
	g.child.genes = make([]int, g.Tasks)
	return steps
}

// byRank draws a member with a chance that falls linearly with its rank.
func (g *population) byRank() int {
	a, b := g.below(len(g.members)), g.below(len(g.members))
	if g.members[b].cost < g.members[a].cost {
		return b
	}
	return a
}

// breed makes the child by one-point crossover and a mutation, and returns the steps
// that it took.
func (g *population) breed(mother, father int) int {
	genes := g.child.genes
	copy(genes, g.members[mother].genes)
	if g.random.Float64() < crossoverShare {
		cut := g.below(g.Tasks)
		copy(genes[cut:], g.members[father].genes[cut:])
	}
	t := g.below(g.Tasks)
	if g.below(2) == 0 {
		t = g.taskOn(g.members[mother].last, t)
	}
	to := g.likelyMachine(t)
	if u := g.taskOn(to, g.below(g.Tasks)); genes[u] == to && g.below(2) == 0 {
		genes[u] = genes[t]
	}
	genes[t] = to
	return g.Tasks/8 + 30 + g.judge()
}

// taskOn is the child's first task on a machine from start on, or start if there is none.
func (g *population) taskOn(m, start int) int {
	if i := slices.Index(g.child.genes[start:], m); i >= 0 {
		return start + i
	}
	if t := slices.Index(g.child.genes[:start], m); t >= 0 {
		return t
	}
	return start
}

// judge sets the child's cost, and returns the steps that it took.
func (g *population) judge() int {
	span, total := g.makespan(g.child.genes, g.spare), 0.0
	for m, free := range g.spare {
		if total += free - g.ready[m]; free == span {
			g.child.last = m
		}
	}
	g.child.cost = span + total/float64(2*g.Machines)
	steps := (g.Tasks + g.Machines) / 2
	if span < g.span {
		steps += g.offer(g.child.genes)
	}
	return steps
}

// admit puts the child in a member's place.
func (g *population) admit(i int) { g.members[i], g.child = g.child, g.members[i] }
