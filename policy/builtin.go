package policy

import (
	"cmp"
	"container/heap"
)

// Default is the name of the placement that a job gets unless it names another.
const Default = "auto"

// Placements returns the built-in placements by name.
func Placements() map[string]Placement {
	return map[string]Placement{Default: auto{}, "fcfs": fcfs{}, "replica": fcfs{}}
}

// FIFO returns the order that serves higher priorities first, and equal ones
// as they were submitted.
func FIFO() Order { return fifo{} }

type fifo struct{}

func (fifo) Compare(a, b Job) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.ID, b.ID))
}

// fcfs is the plain work queue: tasks in order, each to the first free slot.
type fcfs struct{}

func (fcfs) Place(r Round) []Choice {
	choices := make([]Choice, 0, len(r.Tasks))
	for w, worker := range r.Workers {
		for range min(worker.Room, len(r.Tasks)-len(choices)) {
			choices = append(choices, Choice{Task: len(choices), Worker: w, Reason: "first free slot"})
		}
	}
	return choices
}

// auto gives each task to the worker where it should run fastest. A core counts
// as slower the busier its machine is, down to half its speed, because slots
// share caches, memory bandwidth and often physical cores. So tasks spread over
// equal machines, and fill a much faster one first. A task that needs no GPU
// goes to a machine with free GPUs last, to keep its CPUs for those that do.
type auto struct{}

func (auto) Place(r Round) []Choice {
	if len(r.Workers) == 1 { // the usual round on a busy grid
		return fcfs{}.Place(r)
	}
	offers := make(offerHeap, len(r.Workers))
	for i, w := range r.Workers {
		offers[i] = offer{index: i, Worker: w, spare: r.Job.Needs.GPUs == 0 && w.Free.GPUs > 0}
	}
	heap.Init(&offers)
	choices := make([]Choice, 0, len(r.Tasks))
	for task := range r.Tasks {
		best := &offers[0]
		if best.Room == 0 {
			break
		}
		choices = append(choices, Choice{Task: task, Worker: best.index, Reason: "fastest free slot"})
		best.Room--
		best.Free = best.Free.Minus(r.Job.Needs)
		heap.Fix(&offers, 0)
	}
	return choices
}

type offer struct {
	Worker
	index int
	spare bool // it has GPUs that this job does not need
}

func (o *offer) speed() float64 {
	return max(o.Benchmark, 1) * (1 + float64(o.Free.CPUs)/float64(o.Capacity.CPUs)) / 2
}

// offerHeap has the best offer on top, and full workers at the bottom.
type offerHeap []offer

func (h offerHeap) Less(i, j int) bool {
	a, b := &h[i], &h[j]
	switch {
	case (a.Room == 0) != (b.Room == 0):
		return b.Room == 0
	case a.spare != b.spare:
		return b.spare
	}
	return cmp.Or(cmp.Compare(b.speed(), a.speed()), cmp.Compare(a.index, b.index)) < 0
}

func (h offerHeap) Len() int      { return len(h) }
func (h offerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *offerHeap) Push(x any)   { *h = append(*h, x.(offer)) }

func (h *offerHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
