package mapping

import (
	"cmp"
	"math"
	"slices"
)

// This file has the heuristics that also choose which task to map next. Taken literally,
// each costs tasks x tasks x machines.

// MinMin repeatedly maps the task that can be completed first.
func MinMin(p *Problem) []Pair {
	// Only the shortest unmapped task of each machine can be next.
	queues, free := shortestFirst(p), p.readyTimes()
	pairs, mapped := make([]Pair, p.Tasks), make([]bool, p.Tasks)
	for i := range pairs {
		best, end := Pair{Task: p.Tasks}, math.Inf(1)
		for m, queue := range queues {
			for mapped[queue[0]] {
				queue = queue[1:]
				queues[m] = queue
			}
			t := int(queue[0])
			if e := free[m] + p.time(t, m); e < end || e == end && t < best.Task {
				best, end = Pair{t, m}, e
			}
		}
		pairs[i], mapped[best.Task], free[best.Machine] = best, true, end
	}
	return pairs
}

// shortestFirst sorts the tasks for each machine. Neighbours that agree share one list,
// so machines that differ only in speed cost one sort.
func shortestFirst(p *Problem) [][]int32 {
	queues, column, order := make([][]int32, p.Machines), make([]float64, p.Tasks), make([]int32, p.Tasks)
	for t := range order {
		order[t] = int32(t)
	}
	shorter := func(a, b int32) int {
		switch {
		case column[a] < column[b]:
			return -1
		case column[a] > column[b]:
			return 1
		}
		return int(a - b)
	}
	for m := range queues {
		for t := range column {
			column[t] = p.time(t, m)
		}
		if !slices.IsSortedFunc(order, shorter) {
			order = slices.Clone(order)
			slices.SortFunc(order, shorter)
		}
		queues[m] = order
	}
	return queues
}

// MaxMin repeatedly maps the task whose earliest completion is latest.
func MaxMin(p *Problem) []Pair {
	kinds, free := kindsOf(p), p.readyTimes()
	for i := range kinds {
		kinds[i].best = soonest(kinds[i].row, free)
	}
	// With the likely winners first, few others need a look.
	slices.SortStableFunc(kinds, func(a, b kind) int { return cmp.Compare(b.row[b.best], a.row[a.best]) })
	pairs := make([]Pair, p.Tasks)
	for i := range pairs {
		winner, latest, hint := 0, -1.0, 0
		for j := range kinds {
			k := &kinds[j]
			// A completion on any machine is a ceiling on the earliest.
			if free[k.best]+k.row[k.best] < latest || free[hint]+k.row[hint] < latest {
				continue
			}
			k.best = soonest(k.row, free)
			hint = k.best
			if end := free[k.best] + k.row[k.best]; end > latest || end == latest && k.tasks[0] < kinds[winner].tasks[0] {
				winner, latest = j, end
			}
		}
		pairs[i], kinds = take(kinds, winner, free)
	}
	return pairs
}

// Sufferage repeatedly maps the task that would lose most without its best machine.
func Sufferage(p *Problem) []Pair { return sufferage(p, nil) }

// XSufferage repeatedly maps the task that would lose most without its best site.
func XSufferage(p *Problem) []Pair { return sufferage(p, p.Sites) }

func sufferage(p *Problem, sites []int) []Pair {
	if sites == nil {
		sites = make([]int, p.Machines)
		for m := range sites {
			sites[m] = m
		}
	}
	kinds, free := kindsOf(p), p.readyTimes()
	pairs := make([]Pair, p.Tasks)
	for i := range pairs {
		winner := 0
		for j := range kinds {
			k := &kinds[j]
			if i == 0 || k.best == pairs[i-1].Machine || k.second == pairs[i-1].Machine {
				k.measureGap(free, sites)
			}
			if w := &kinds[winner]; k.gap > w.gap || k.gap == w.gap && k.tasks[0] < w.tasks[0] {
				winner = j
			}
		}
		pairs[i], kinds = take(kinds, winner, free)
	}
	return pairs
}

// kind is the unmapped tasks that have the same times, and so the same preferences.
type kind struct {
	row   []float64
	tasks []int // ascending
	// best is the machine that completes one first, and second that of another site, or -1.
	best, second int
	gap          float64
}

func kindsOf(p *Problem) []kind {
	kinds, known, tasks := make([]kind, 0, p.Tasks), map[uint64]int{}, make([]int, p.Tasks)
	for t := range tasks {
		row, hash := p.row(t), uint64(0)
		for _, time := range row {
			hash = (hash ^ hash>>32 ^ math.Float64bits(time)) * 0x9e3779b97f4a7c15
		}
		if i, ok := known[hash]; ok && slices.Equal(kinds[i].row, row) {
			kinds[i].tasks = append(kinds[i].tasks, t)
			continue
		}
		known[hash], tasks[t] = len(kinds), t
		kinds = append(kinds, kind{row: row, tasks: tasks[t : t+1 : t+1]})
	}
	return kinds
}

func (k *kind) measureGap(free []float64, sites []int) {
	best, second := 0, -1
	bestEnd, secondEnd := free[0]+k.row[0], math.Inf(1)
	for m, time := range k.row {
		switch end := free[m] + time; {
		case end >= secondEnd:
		case end < bestEnd:
			if sites[m] != sites[best] {
				second, secondEnd = best, bestEnd
			}
			best, bestEnd = m, end
		case sites[m] != sites[best]:
			second, secondEnd = m, end
		}
	}
	if k.best, k.second, k.gap = best, second, 0; second >= 0 {
		k.gap = secondEnd - bestEnd
	}
}

// take maps the first task of one kind to its best machine.
func take(kinds []kind, i int, free []float64) (Pair, []kind) {
	k := &kinds[i]
	pair := Pair{k.tasks[0], k.best}
	free[k.best] += k.row[k.best]
	if k.tasks = k.tasks[1:]; len(k.tasks) == 0 {
		kinds = slices.Delete(kinds, i, i+1)
	}
	return pair, kinds
}
