package sim

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"time"

	"sheaf/internal/lab/model"
)

// mesh is a network in which every link is shared. Rates are max-min fair: the transfers of the
// tightest link share it evenly, and leave the rest of their other links to others.
type mesh struct {
	run    *run
	server link
	// transfers are in order of their starts. Their bytes are counted up to since.
	transfers []*transfer
	since     time.Duration
	// due is when the first ends. It and the rates are out of date while stale is set.
	due   time.Duration
	stale bool
	tight linkHeap
}

// link is the server's, or one direction of a machine's.
type link struct {
	// capacity is 0 if it is unlimited.
	capacity float64
	// While rates are worked out, open of its transfers have none yet, and room is left for them.
	// Share is what each would have got when that was last looked at, and can only have risen.
	transfers   []*transfer
	open        int
	room, share float64
}

// flow is a transfer's course through a mesh.
type flow struct {
	links      [2]*link
	left, rate float64
	ends       time.Duration
	over       bool
}

// connect gives a run the simplest network that its world allows.
func (r *run) connect() {
	hasInputs := func(j model.Job) bool { return j.Input.Bytes+j.TaskInput.Bytes > 0 }
	if slices.ContainsFunc(r.world.Jobs, hasInputs) || slices.ContainsFunc(r.world.Machines, func(m model.Machine) bool { return m.Link > 0 }) {
		r.mesh = &mesh{run: r, server: link{capacity: r.world.Network.Server}, due: never}
		r.network = r.mesh
	} else {
		r.network = &pipe{run: r}
	}
}

func (n *mesh) send(from, to *machine, bytes float64, done func()) *transfer {
	if bytes == 0 {
		done()
		return nil
	}
	t := &transfer{done: done, flow: flow{links: [2]*link{&n.server, &n.server}, left: bytes, ends: never}}
	if from != nil {
		t.links[0] = &from.out
	}
	if to != nil {
		t.links[1] = &to.in
	}
	n.transfers, n.stale = append(n.transfers, t), true
	return t
}

func (n *mesh) cancel(t *transfer) {
	if t != nil && !t.over {
		t.over, n.stale = true, true
	}
}

// next is when a transfer next ends. It is called before the clock moves, so that rates are worked
// out once for all the changes of a moment.
func (n *mesh) next() time.Duration {
	if !n.stale {
		return n.due
	}
	now := n.run.now
	n.transfers = slices.DeleteFunc(n.transfers, func(t *transfer) bool { return t.over })
	for _, t := range n.transfers {
		t.left = max(t.left-t.rate*(now-n.since).Seconds(), 0)
	}
	n.share()
	n.since, n.due, n.stale = now, never, false
	for _, t := range n.transfers {
		if t.ends = never; t.left/t.rate < horizon-now.Seconds() {
			t.ends = now + span(t.left/t.rate)
		}
		n.due = min(n.due, t.ends)
	}
	return n.due
}

// deliver ends the transfers that are due.
func (n *mesh) deliver() {
	if n.due > n.run.now {
		return
	}
	n.due = never
	for _, t := range n.transfers {
		if !t.over && t.ends <= n.run.now {
			n.cancel(t)
			t.done()
		}
	}
}

// share sets every rate, filling the tightest link first.
func (n *mesh) share() {
	for _, t := range n.transfers {
		t.rate = math.Inf(1)
		for _, l := range t.links {
			if l.capacity == 0 {
				continue
			}
			if l.open == 0 {
				n.tight, l.room, l.transfers = append(n.tight, l), l.capacity, l.transfers[:0]
			}
			l.transfers, l.open = append(l.transfers, t), l.open+1
			l.share = l.room / float64(l.open)
		}
	}
	for heap.Init(&n.tight); len(n.tight) > 0; {
		l := n.tight[0]
		if share := l.room / float64(max(l.open, 1)); l.open > 0 && share > l.share {
			l.share = share
			heap.Fix(&n.tight, 0)
			continue
		}
		heap.Pop(&n.tight)
		for _, t := range l.transfers {
			if math.IsInf(t.rate, 1) {
				t.fix(l.share)
			}
		}
	}
}

func (f *flow) fix(rate float64) {
	f.rate = rate
	for _, l := range f.links {
		if l.capacity > 0 {
			l.room, l.open = l.room-rate, l.open-1
		}
	}
}

// linkHeap has the link with the least share on top.
type linkHeap []*link

func (h linkHeap) Len() int           { return len(h) }
func (h linkHeap) Less(i, j int) bool { return cmp.Less(h[i].share, h[j].share) }
func (h linkHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *linkHeap) Push(l any)        { *h = append(*h, l.(*link)) }

func (h *linkHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
