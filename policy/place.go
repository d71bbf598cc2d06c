package policy

import (
	"cmp"
	"container/heap"
	"slices"
)

// fcfs is the plain work queue: tasks in order, each to the first free slot.
type fcfs struct{}

func (fcfs) Place(r Round) []Choice { return fill(r, "first free slot") }

func fill(r Round, reason string) []Choice {
	choices := make([]Choice, 0, len(r.Tasks))
	for w := range r.Workers {
		for range min(r.Workers[w].Room, len(r.Tasks)-len(choices)) {
			choices = append(choices, Choice{Task: len(choices), Worker: w, Reason: reason})
		}
	}
	return choices
}

// spread gives each task to the worker where it should run fastest. A core counts
// as slower the busier its machine is, down to half its speed, because slots
// share caches, memory bandwidth and often physical cores. So tasks spread over
// equal machines, and fill a much faster one first. A task that needs no GPU
// goes to a machine with free GPUs last, to keep its CPUs for those that do.
type spread struct{}

func (spread) Place(r Round) []Choice {
	reason, size := "fastest free slot", r.Tasks[0].Size
	if r.fetchesDiffer() {
		reason = "fastest free slot, counting the inputs that each lacks"
	}
	return bestFirst(r, reason, func(w *Worker) merit {
		m := merit{0, w.Speed * (1 + w.idle()) / 2}
		if w.Fetch > 0 {
			m[1] = size / (size/m[1] + w.Fetch)
		}
		if r.Job.Needs.GPUs == 0 && w.Free.GPUs > 0 {
			m[0] = -1
		}
		return m
	})
}

func (r *Round) fetchesDiffer() bool {
	return slices.ContainsFunc(r.Workers, func(w Worker) bool { return w.Fetch != r.Workers[0].Fetch })
}

// idle is the share of a worker's CPUs that are free.
func (w *Worker) idle() float64 { return float64(w.Free.CPUs) / float64(w.Capacity.CPUs) }

// fastest is the node choice of MidSFN and its baselines.
type fastest struct{}

func (fastest) Place(r Round) []Choice {
	return bestFirst(r, "fastest free worker", func(w *Worker) merit { return merit{w.Benchmark} })
}

// sequence is Grid Engine's choice. Each task that it places raises its worker's load.
type sequence struct{}

func (sequence) Place(r Round) []Choice {
	return bestFirst(r, "lowest sequence number, then least load", func(w *Worker) merit {
		return merit{-float64(w.Sequence), w.idle() - w.Load}
	})
}

// benchmark is Techila's choice.
type benchmark struct{}

func (benchmark) Place(r Round) []Choice {
	return bestFirst(r, "most free benchmark power", func(w *Worker) merit {
		return merit{w.Benchmark * (float64(w.Free.CPUs) - w.Load*float64(w.Capacity.CPUs))}
	})
}

// merit ranks a worker: more is better, and the second figure breaks ties.
type merit [2]float64

// bestFirst gives each task in turn to the worker of the most merit, which it judges
// again after each task that the worker gets.
func bestFirst(r Round, reason string, judge func(*Worker) merit) []Choice {
	if len(r.Workers) == 1 { // the usual round on a busy grid
		return fill(r, reason)
	}
	offers := make(offerHeap, len(r.Workers))
	for i := range r.Workers {
		offers[i] = offer{i, judge(&r.Workers[i])}
	}
	heap.Init(&offers)
	choices := make([]Choice, 0, len(r.Tasks))
	for task := 0; task < len(r.Tasks) && len(offers) > 0; task++ {
		w := &r.Workers[offers[0].worker]
		choices = append(choices, Choice{Task: task, Worker: offers[0].worker, Reason: reason})
		if w.Room, w.Free = w.Room-1, w.Free.Minus(r.Job.Needs); w.Room == 0 {
			heap.Pop(&offers)
		} else {
			offers[0].merit = judge(w)
			heap.Fix(&offers, 0)
		}
	}
	return choices
}

type offer struct {
	worker int
	merit  merit
}

// offerHeap has the best offer on top.
type offerHeap []offer

func (h offerHeap) Less(i, j int) bool {
	a, b := &h[i], &h[j]
	return cmp.Or(cmp.Compare(b.merit[0], a.merit[0]), cmp.Compare(b.merit[1], a.merit[1]), cmp.Compare(a.worker, b.worker)) < 0
}

func (h offerHeap) Len() int      { return len(h) }
func (h offerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *offerHeap) Push(x any)   { *h = append(*h, x.(offer)) }

func (h *offerHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
