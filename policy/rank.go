package policy

import (
	"math"
	"slices"
)

type largest struct{}

func (largest) Rank(w Workload) []float64 { return w.Sizes }

type smallest struct{}

func (smallest) Rank(w Workload) []float64 {
	ranks := make([]float64, len(w.Sizes))
	for i, size := range w.Sizes {
		ranks[i] = -size
	}
	return ranks
}

// byThirds orders tasks by the level of their power, and then by that of their size. It
// lists the levels from the first to be served to the last.
type byThirds [3]Level

func (order byThirds) Rank(w Workload) []float64 {
	complexity := Thirds(slices.Min(w.Sizes), slices.Max(w.Sizes))
	ranks := make([]float64, len(w.Sizes))
	for i, size := range w.Sizes {
		power := Medium
		if w.Powers != nil {
			power = w.Powers[i]
		}
		ranks[i] = -float64(len(order)*slices.Index(order[:], power) + slices.Index(order[:], complexity(size)))
	}
	return ranks
}

// upward ranks a task by the longest path from its start to the end of its job, or of those
// that wait for it. For independent tasks that is their size.
type upward struct{}

func (upward) Rank(w Workload) []float64 {
	if w.Parents == nil {
		for task, size := range w.Following {
			w.Sizes[task] += size
		}
		return w.Sizes
	}
	children := make([]int, len(w.Sizes)) // that have yet to be ranked
	for _, parents := range w.Parents {
		for _, p := range parents {
			children[p.Task]++
		}
	}
	var due []int
	for task, n := range children {
		if n == 0 {
			due = append(due, task)
		}
	}
	paths, ranks := make([]float64, len(w.Sizes)), make([]float64, len(w.Sizes))
	for i := 0; i < len(due); i++ {
		task := due[i]
		paths[task] += w.Sizes[task]
		// Rounding makes ties of paths that are equal but for the order of their sums. A
		// parent still ranks above its children, however small it is.
		ranks[task] = max(float64(float32(paths[task])), math.Nextafter(ranks[task], math.Inf(1)))
		for _, p := range w.Parents[task] {
			paths[p.Task], ranks[p.Task] = max(paths[p.Task], p.Transfer+paths[task]), max(ranks[p.Task], ranks[task])
			if children[p.Task]--; children[p.Task] == 0 {
				due = append(due, p.Task)
			}
		}
	}
	return ranks
}
