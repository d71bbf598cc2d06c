package core

import (
	"iter"
	"slices"

	"sheaf/policy"
)

// A planner is offered so many tasks that they make windowCells pairs with the slots, within
// these bounds.
const (
	windowCells = 1 << 18
	leastWindow = 16
	maxWindow   = 1024
)

// Booking a task of another job's plan takes as long as so many of a planner's steps.
const stepsPerBooking = 16

// window is the pool as a job's planner sees it, with some of the job's tasks.
type window struct {
	core    *Core
	job     *job
	room    roomRule
	tasks   []uint32
	workers []*worker
	// slots has, by worker, the seconds until each slot is free, the earliest first.
	slots  [][]float64
	places map[*worker]int
	// ahead counts, by worker, the tasks that earlier jobs have planned.
	ahead []int
}

// newWindow has the workers that could run a job, with what they have been assigned.
func (c *Core) newWindow(j *job, room roomRule) *window {
	c.guessCost(j)
	v := &window{core: c, job: j, room: room, places: map[*worker]int{}}
	for _, w := range c.workers {
		if w.takesWork() && c.suits(j, w) && (!j.doubts(w) || room(j, w) > 0) {
			v.places[w] = len(v.workers)
			v.workers, v.slots = append(v.workers, w), append(v.slots, c.slotsOf(j, w, room))
		}
	}
	v.ahead = make([]int, len(v.workers))
	for _, other := range c.choosy {
		if other != j && other.plan != nil {
			v.yieldTo(other)
			c.planning += stepsPerBooking * len(other.plan.planned)
		}
	}
	return v
}

// yieldTo books the ready tasks that a job ahead has planned, or every job would wait for the
// same best worker.
func (v *window) yieldTo(other *job) {
	width := float64(other.Spec.Run.Needs.CPUs) / float64(v.job.Spec.Run.Needs.CPUs)
	for _, w := range other.plan.loaded {
		for _, s := range other.plan.lanes[w].steps {
			if i, ok := v.places[w]; ok && other.Ready.Contains(s.task) {
				occupy(v.slots[i], 0, (s.end-s.start)*width)
				v.ahead[i]++
			}
		}
	}
}

func (c *Core) slotsOf(j *job, w *worker, room roomRule) []float64 {
	needs, free := j.Spec.Run.Needs, w.free
	slots := make([]float64, min(free.Holds(needs), maxPlanned))
	if other := w.reserved.job; other != nil && other != j {
		for i := room(j, w); i < len(slots); i++ {
			slots[i] = w.reserved.due + min(c.takesAtMost(other, w), w.reserved.due)
		}
	}
	for _, next := range c.releases(w, c.left) {
		for free = free.Plus(next.what); len(slots) < min(free.Holds(needs), maxPlanned); {
			// A slot that should be free and is not must lose a tie with one that is.
			slots = append(slots, max(next.after, leastSize))
		}
	}
	slices.Sort(slots)
	for _, a := range w.attempts {
		if !a.claimed {
			occupy(slots, 0, c.left(a))
		}
	}
	if len(slots) > 0 && j.mindsData() {
		there := c.fetchCommon(j, w)
		if !w.runs(j) { // they are fetched once the job has a slot
			there += slots[0]
		}
		for i := range slots {
			slots[i] = max(slots[i], there)
		}
	}
	return slots
}

// occupy books a length of time, not before a moment, in the slot that is free last by then or
// else first. It returns the start, and keeps the slots in order.
func occupy(slots []float64, from, length float64) float64 {
	i, _ := slices.BinarySearch(slots, from+leastSize/2)
	i = max(i-1, 0)
	start := max(slots[i], from)
	to, _ := slices.BinarySearch(slots[i+1:], start+length)
	copy(slots[i:], slots[i+1:i+1+to])
	slots[i+to] = start + length
	return start
}

// slotCount is the number of slots that so many tasks could use.
func (v *window) slotCount(tasks int) (n int) {
	for _, slots := range v.slots {
		n += min(len(slots), tasks)
	}
	return max(n, 1)
}

// queue books the tasks that a plan already has, and returns the seconds until the last ends.
func (v *window) queue(p *plan) (last float64) {
	for i, w := range v.workers {
		if l := p.lanes[w]; l != nil {
			for _, s := range l.steps {
				_, end := v.book(p, s.task, i)
				last = max(last, end)
			}
		}
	}
	return last
}

// book gives a task a slot on a worker, and returns the seconds until it starts and ends.
func (v *window) book(p *plan, task uint32, worker int) (start, end float64) {
	from := 0.0
	for _, parent := range v.parents(p, task, nil) {
		if parent.Worker != worker {
			parent.Ends += parent.Transfer
		}
		from = max(from, parent.Ends)
	}
	length := v.core.takes(v.job, task, v.workers[worker])
	start = occupy(v.slots[worker], from, length)
	return start, start + length
}

// parents describes a task's parents. Shown has the places of the window's tasks.
func (v *window) parents(p *plan, task uint32, shown map[uint32]int) (parents []policy.Parent) {
	j, now := v.job, v.core.seconds()
	if j.Spec.Parents == nil {
		return nil
	}
	for i, parent := range j.Spec.Parents[task] {
		view := policy.Parent{Task: -1, Worker: -1, Transfer: j.profile.transfer(task, i)}
		at, known := p.planned[parent]
		if r := j.live[parent]; r != nil {
			at, known = landing{r.attempts[0].worker, now + v.core.left(r.attempts[0])}, true
		} else if !known {
			at, known = j.graph().landed[parent]
		}
		if place, ok := shown[parent]; ok {
			view.Task = place
		} else if known {
			if view.Ends = at.at - now; v.has(at.worker) {
				view.Worker = v.places[at.worker]
			}
		}
		parents = append(parents, view)
	}
	return parents
}

func (v *window) has(w *worker) bool {
	_, ok := v.places[w]
	return ok
}

// round is a copy of the window that is the planner's own.
func (v *window) round() policy.Round {
	j := v.job
	r := policy.Round{Job: j.view(), Tasks: make([]policy.Task, len(v.tasks)), Workers: make([]policy.Worker, len(v.workers))}
	for i, w := range v.workers {
		r.Workers[i] = v.core.viewWorker(j, w, v.room(j, w))
		r.Workers[i].Queued += v.ahead[i]
		if l := j.plan.lanes[w]; l != nil {
			r.Workers[i].Queued += len(l.steps)
		}
		r.Workers[i].Slots = slices.Clone(v.slots[i][:min(len(v.slots[i]), len(v.tasks))])
	}
	_, graphs := j.policy.Planner.(policy.GraphPlanner)
	shown := map[uint32]int{}
	for i, task := range v.tasks {
		if r.Tasks[i] = j.viewTask(task); graphs && j.Spec.Parents != nil {
			r.Tasks[i].Parents, shown[task] = v.parents(j.plan, task, shown), i
		}
		if j.profile.Times != nil || j.mindsData() && len(j.profile.Inputs.own) > 0 {
			r.Times = append(r.Times, make([]float64, len(v.workers)))
			for k, w := range v.workers {
				r.Times[i][k] = v.core.takes(j, task, w)
			}
		}
	}
	return r
}

// adopt adds to a plan those of a planner's choices that make sense.
func (v *window) adopt(p *plan, choices []policy.Choice) {
	j, now := v.job, v.core.seconds()
	for _, w := range v.workers {
		if p.lanes[w] == nil {
			p.lanes[w] = &lane{}
		}
	}
	unseen := func(parent uint32) bool { return j.unseen(p, parent) }
	for _, choice := range choices {
		if !within(choice, len(v.tasks), len(v.workers)) {
			continue
		}
		task, w := v.tasks[choice.Task], v.workers[choice.Worker]
		if _, twice := p.planned[task]; twice || j.Spec.Parents != nil && slices.ContainsFunc(j.Spec.Parents[task], unseen) {
			continue
		}
		l := p.lanes[w]
		if !l.loaded {
			l.loaded, p.loaded = true, append(p.loaded, w)
		}
		start, end := v.book(p, task, choice.Worker)
		l.steps = append(l.steps, step{task, choice.Reason, now + start, now + end})
		p.planned[task], p.ends = landing{w, now + end}, max(p.ends, now+end)
	}
	for i, w := range v.workers {
		free := v.slots[i][0]
		p.lanes[w].dry = now + free - slack(min(free, v.core.expected(j, v.tasks[0], w)))
	}
}

// waitingInOrder yields the tasks that are ready or wait for their parents, in the order of their ranks.
func (j *job) waitingInOrder() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		g := j.graph()
		if g.ranked != j.profile {
			g.passed, g.ranked = 0, j.profile
		}
		for place := g.passed; int(place) < len(j.Spec.Parents); place++ {
			task := place
			if j.profile.order != nil {
				task = j.profile.order[place]
			}
			if waits := j.Ready.Contains(task) || j.Blocked.Contains(task); waits && !yield(task) {
				return
			} else if !waits && place == g.passed {
				g.passed++
			}
		}
	}
}
