package mapping

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// astar searches the tree of partial mappings, costliest task first. It takes the node
// with the least bound from the frontier and follows its best children down, so that it
// has whole mappings to show early. A visit adds only the node's next sibling to the
// frontier. Once that has had its fill, each node taken is searched depth first instead:
// memory is bounded and nothing is dropped, so the search is exact if it ends.
type astar struct {
	search
	order []int     // the task at each depth
	floor []float64 // each task's cost where it is cheapest
	rate  float64   // the sum of the prices

	frontier frontier
	stack    []*node
	visits   int

	// The node to visit next, and the mapping of its ancestors.
	next    *node
	machine []int
	free    []float64
}

// frontierVisits is how many visits may add to the frontier.
const frontierVisits = 1 << 18

// node maps one more task than its parent.
type node struct {
	parent         *node
	depth, machine int32
	// end is when the task ends, and waste what it and its ancestors cost above their floors.
	end, waste float64
	bound      float64 // on the makespan of any mapping below
}

// before orders siblings.
func (n *node) before(o *node) bool {
	if n.bound != o.bound {
		return n.bound < o.bound
	}
	return n.end < o.end || n.end == o.end && n.machine < o.machine
}

// NewAStar starts an A* search for a better mapping than min-min's. It is over when it
// has proved its best optimal, which takes a small problem.
func NewAStar(p *Problem, seed uint64) Search {
	a := &astar{search: newSearch(p, seed), machine: make([]int, p.Tasks), free: p.readyTimes()}
	a.work = func() int {
		switch {
		case !a.pricing.settled():
			return a.pricing.improve()
		case len(a.floor) < a.Tasks:
			return a.rank()
		case a.next == nil:
			return a.resume()
		}
		return a.visit()
	}
	return a
}

// rank finds one task's floor, and after the last starts the tree.
func (a *astar) rank() int {
	t, prices := len(a.floor), a.pricing.prices
	m := cheapest(a.row(t), prices)
	a.floor, a.order = append(a.floor, prices[m]*a.time(t, m)), append(a.order, t)
	if len(a.floor) < a.Tasks {
		return a.Machines/2 + 4
	}
	// The seed orders tasks of equal cost.
	a.random.Shuffle(a.Tasks, func(i, j int) { a.order[i], a.order[j] = a.order[j], a.order[i] })
	slices.SortFunc(a.order, func(t, u int) int { return cmp.Compare(a.floor[u], a.floor[t]) })
	a.rate = a.pricing.rateBefore(a.span)
	a.next = a.child(&node{depth: -1, bound: a.pricing.bound()}, &node{bound: math.Inf(-1)})
	return 40*a.Tasks + a.Machines
}

// child is a parent's first child after another, or nil if none is worth a visit.
func (a *astar) child(parent, after *node) *node {
	t := a.order[parent.depth+1]
	best, c := node{bound: a.goal(), end: -1}, node{parent: parent, depth: parent.depth + 1}
	for m, time := range a.row(t) {
		if c.machine, c.end = int32(m), a.free[m]+time; c.end > best.bound {
			continue
		}
		c.waste = parent.waste + a.pricing.prices[m]*time - a.floor[t]
		c.bound = max(parent.bound, c.end, a.pricing.level+c.waste/a.rate)
		if c.before(&best) && after.before(&c) {
			best = c
		}
	}
	if best.parent == nil {
		return nil
	}
	return new(best)
}

func (a *astar) visit() int {
	n, steps := a.next, 3*a.Machines+70
	if a.visits < frontierVisits {
		a.visits++
	}
	switch sibling := a.child(n.parent, n); {
	case sibling == nil:
	case a.visits < frontierVisits:
		heap.Push(&a.frontier, sibling)
	default:
		a.stack = append(a.stack, sibling)
	}
	a.machine[a.order[n.depth]], a.free[n.machine] = int(n.machine), n.end
	if int(n.depth) == a.Tasks-1 {
		a.next = nil
		return steps + a.offer(a.machine)
	}
	a.next = a.child(n, &node{bound: math.Inf(-1)})
	return steps
}

// resume takes a node that was put off, and restores the mapping of its ancestors.
func (a *astar) resume() int {
	const steps = 40
	var n *node
	switch top := len(a.stack) - 1; {
	case top >= 0:
		n, a.stack = a.stack[top], a.stack[:top]
	case len(a.frontier) > 0 && a.frontier[0].bound < a.goal():
		n = heap.Pop(&a.frontier).(*node)
	default:
		a.proved = true
		return steps
	}
	if n.bound >= a.goal() {
		return steps
	}
	copy(a.free, a.ready)
	for up := n.parent; up.depth >= 0; up = up.parent {
		a.machine[a.order[up.depth]], a.free[up.machine] = int(up.machine), max(a.free[up.machine], up.end)
	}
	a.next = n
	return steps + 2*int(n.depth) + a.Machines/4
}

// frontier is a heap of nodes, least bound first, and deepest among equals.
type frontier []*node

func (f frontier) Len() int      { return len(f) }
func (f frontier) Swap(i, j int) { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(n any)   { *f = append(*f, n.(*node)) }

func (f frontier) Less(i, j int) bool {
	return f[i].bound < f[j].bound || f[i].bound == f[j].bound && f[i].depth > f[j].depth
}

func (f *frontier) Pop() any {
	n := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return n
}
