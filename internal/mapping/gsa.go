package mapping

// NewGSA starts a genetic algorithm with annealing selection: a child replaces its
// mother unless it is worse by more than the temperature allows.
func NewGSA(p *Problem, seed uint64) Search {
	const hot, cold = 0.2, 0.005 // shares of the makespan, over the number of tasks
	g := &population{search: newSearch(p, seed)}
	var c cooling
	g.work = func() int {
		if len(g.members) < populationSize {
			return g.found()
		}
		if c.frozen() {
			c.reheat(hot, cold, 10*populationSize*g.Tasks)
		}
		mother := g.below(populationSize)
		steps := g.breed(mother, g.byRank())
		temperature := c.heat * (g.span - g.origin) / float64(g.Tasks)
		if g.child.cost < g.members[mother].cost+temperature*g.random.ExpFloat64() {
			g.admit(mother)
		}
		c.cool(steps)
		return steps
	}
	return g
}
