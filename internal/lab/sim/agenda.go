package sim

import "time"

// agenda is the events to come. Those of one moment happen in the order in which they were added.
// It is a heap of its own, since container/heap would allocate for each of millions of events.
type agenda struct {
	heap  []event
	added uint64
}

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// next is when the first event is due.
func (a *agenda) next() time.Duration {
	if len(a.heap) == 0 {
		return never
	}
	return a.heap[0].at
}

func (a *agenda) push(at time.Duration, do func()) {
	if at == never {
		return
	}
	a.added++
	a.heap = append(a.heap, event{at, a.added, do})
	for i := len(a.heap) - 1; i > 0 && a.heap[i].before(&a.heap[(i-1)/2]); i = (i - 1) / 2 {
		a.heap[i], a.heap[(i-1)/2] = a.heap[(i-1)/2], a.heap[i]
	}
}

func (a *agenda) pop() func() {
	h, last := a.heap, len(a.heap)-1
	do := h[0].do
	h[0], h[last], a.heap = h[last], event{}, h[:last]
	for i := 0; 2*i+1 < last; {
		child := 2*i + 1
		if child+1 < last && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&h[i]) {
			break
		}
		h[i], h[child], i = h[child], h[i], child
	}
	return do
}
