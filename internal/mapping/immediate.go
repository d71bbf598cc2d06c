package mapping

import "slices"

// This file has the heuristics that take the tasks in order.

// UDA gives each task to the machine that can start it first.
func UDA(p *Problem) []Pair {
	return inOrder(p, func(_, free []float64) int { return least(free) })
}

// MET gives each task to the machine that runs it fastest, however busy that is.
func MET(p *Problem) []Pair {
	return inOrder(p, func(row, _ []float64) int { return least(row) })
}

// MCT gives each task to the machine that completes it first.
func MCT(p *Problem) []Pair { return inOrder(p, soonest) }

func inOrder(p *Problem, choose func(row, free []float64) int) []Pair {
	pairs, free := make([]Pair, p.Tasks), p.readyTimes()
	for t := range pairs {
		m := choose(p.row(t), free)
		pairs[t] = Pair{t, m}
		free[m] += p.time(t, m)
	}
	return pairs
}

func least(values []float64) int { return slices.Index(values, slices.Min(values)) }

// soonest is the machine that first completes a task with a row of times.
func soonest(row, free []float64) int {
	best, end := 0, free[0]+row[0]
	for m, time := range row {
		if e := free[m] + time; e < end {
			best, end = m, e
		}
	}
	return best
}
