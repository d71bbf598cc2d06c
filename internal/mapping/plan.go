package mapping

// plan is a mapping that a local search changes in place.
type plan struct {
	p       *Problem
	machine []int     // of each task
	tasks   [][]int   // of each machine, in no order
	place   []int     // of each task in its machine's list
	free    []float64 // when each machine is done
}

// change moves a task to a machine, and in return moves other, unless that is none,
// from there to where the task was.
type change struct{ task, to, other int }

const none = -1

func newPlan(p *Problem, machines []int) *plan {
	n := &plan{
		p: p, machine: make([]int, p.Tasks), tasks: make([][]int, p.Machines),
		place: make([]int, p.Tasks), free: make([]float64, p.Machines),
	}
	n.reset(machines)
	return n
}

// reset takes on a mapping, and returns the steps that it took.
func (n *plan) reset(machines []int) int {
	copy(n.machine, machines)
	n.p.makespan(machines, n.free)
	for m := range n.tasks {
		n.tasks[m] = n.tasks[m][:0]
	}
	for t, m := range machines {
		n.place[t], n.tasks[m] = len(n.tasks[m]), append(n.tasks[m], t)
	}
	return 2*n.p.Tasks + n.p.Machines
}

// after is when a change would leave its task's old and new machines done.
func (n *plan) after(c change) (source, target float64) {
	from := n.machine[c.task]
	source, target = n.free[from]-n.p.time(c.task, from), n.free[c.to]+n.p.time(c.task, c.to)
	if c.other != none {
		source, target = source+n.p.time(c.other, from), target-n.p.time(c.other, c.to)
	}
	return source, target
}

func (n *plan) apply(c change) {
	from := n.machine[c.task]
	if n.move(c.task, c.to); c.other != none {
		n.move(c.other, from)
	}
}

func (n *plan) move(t, to int) {
	from := n.machine[t]
	list := n.tasks[from]
	tail := list[len(list)-1]
	list[n.place[t]], n.place[tail] = tail, n.place[t]
	n.tasks[from] = list[:len(list)-1]
	n.machine[t], n.place[t], n.tasks[to] = to, len(n.tasks[to]), append(n.tasks[to], t)
	n.free[from] -= n.p.time(t, from)
	n.free[to] += n.p.time(t, to)
}

// end is when a machine's last task ends, or 0 if it has none.
func (n *plan) end(m int) float64 {
	if len(n.tasks[m]) == 0 {
		return 0
	}
	return n.free[m]
}

// last is the machine that sets the makespan.
func (n *plan) last() int {
	last := n.machine[0]
	for m, free := range n.free {
		if free > n.free[last] && len(n.tasks[m]) > 0 {
			last = m
		}
	}
	return last
}

// climber watches a plan for new bests, without a pass over the machines for each change.
type climber struct {
	search
	plan *plan
	// late is a machine that was last seen to end too late for a new best.
	late int
}

func newClimber(p *Problem, seed uint64) climber {
	s := newSearch(p, seed)
	return climber{search: s, plan: newPlan(p, s.best)}
}

// commit applies a change, and returns the steps that it took.
func (c *climber) commit(change change) int {
	const steps = 12
	if c.plan.apply(change); c.plan.end(c.late) >= c.goal() {
		return steps
	}
	if c.late = c.plan.last(); c.plan.end(c.late) >= c.goal() {
		return steps + c.Machines/2
	}
	offered := c.offer(c.plan.machine)
	copy(c.plan.free, c.spare)
	return steps + c.Machines/2 + offered
}

// relief finds the change to task t, of the last machine, that leaves the later of its
// two machines done soonest, and when that is. It only swaps with tasks that are not held,
// and returns no machine if nothing ends before the limit.
func (c *climber) relief(t int, limit float64, held func(task int) bool) (change, float64) {
	n, row, best := c.plan, c.row(t), change{t, none, none}
	from := n.machine[t]
	rest := n.free[from] - row[from]
	for m, time := range row {
		if end := max(rest, n.free[m]+time); end < limit && m != from {
			best.to, limit = m, end
		}
	}
	for u, m := range n.machine {
		source, target := rest+c.time(u, from), n.free[m]+row[m]-c.time(u, m)
		if end := max(source, target); end < limit && m != from && !held(u) {
			best, limit = change{t, m, u}, end
		}
	}
	return best, limit
}
