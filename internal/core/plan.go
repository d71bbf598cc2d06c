package core

import (
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/policy"
)

// This file runs the jobs whose policy plans ahead. A plan is a queue of tasks for each worker.
// It is only an intention: a task is assigned when its turn comes, so a plan can be dropped at
// any time, and is never stored. It grows by a window whenever a worker runs dry.

const (
	// maxPlanned bounds a plan.
	maxPlanned = 1 << 14
	// planningPerRound bounds a round's planning, in a planner's steps: about ten milliseconds.
	// What is left waits for the next round, which follows at once.
	planningPerRound = 1 << 22
	// Events have departed from a plan when they are off by this share of a task's time, and
	// by leastSlack seconds.
	slackShare = 0.2
	leastSlack = 0.05
	// Such a plan is made anew once one part in replanParts of its tasks or its time has gone
	// by, so that the cost for each task stays level. For a new worker, replanPerTask for each
	// of its tasks is enough.
	replanParts   = 16
	replanPerTask = 0.001
)

// Times in plans are seconds on the core's clock.
func (c *Core) seconds() float64 { return c.now.Mono.Seconds() }

// landing is where and when a task ends.
type landing struct {
	worker *worker
	at     float64
}

// step is a task in a worker's queue, with the times that were expected for it.
type step struct {
	task       uint32
	reason     string
	start, end float64
}

func slack(length float64) float64 { return max(length*slackShare, leastSlack) }

// lane is a worker's part of a plan.
type lane struct {
	steps  []step
	loaded bool
	// dry is when the worker should not yet have a slot with nothing to do.
	dry float64
}

type plan struct {
	lanes   map[*worker]*lane
	loaded  []*worker // those whose lanes have had steps
	planned map[uint32]landing
	// made is when it was begun and ends when it should end. Of its size tasks, some have begun.
	made, ends  float64
	size, begun int
	// spent is set once the planner has no more to add.
	spent bool
	// whole is set while it is known to have every task that it could.
	whole bool
	// searched is set once its present tasks have been given to a search.
	searched bool
	// restocked is set once a worker has fetched for one task what others need too.
	restocked bool
}

func (c *Core) newPlan() *plan {
	return &plan{lanes: map[*worker]*lane{}, planned: map[uint32]landing{}, made: c.seconds()}
}

// wants reports whether a job's ready tasks might use room on a worker.
func (j *job) wants(w *worker) bool {
	switch p := j.plan; {
	case w.ends != 0 && !j.class.core.outlasts(j, w):
		return false
	case p == nil || p.lanes[w] == nil:
		return true
	case len(p.lanes[w].steps) == 0:
		return p.growing()
	default:
		return !j.Blocked.Contains(p.lanes[w].steps[0].task)
	}
}

func (p *plan) growing() bool { return !p.spent && len(p.planned) < maxPlanned }

// expect tells a plan, if there is one, that a task has become ready.
func (p *plan) expect(task uint32) {
	if p != nil {
		_, planned := p.planned[task]
		p.whole = p.whole && planned
	}
}

// follow starts the tasks whose turn has come, and plans more while workers run dry.
func (c *Core) follow(j *job, except *roaring.Bitmap, room roomRule) {
	c.offerPreferred(j, except, room)
	if c.outdated(j.plan) {
		j.plan = nil
	}
	idle := c.startPlanned(j, except, room)
	if len(idle) == 0 || !j.waits() {
		return
	}
	if j.plan == nil || c.departed(j, idle) {
		j.plan = c.newPlan()
	}
	p := j.plan
	hungry := func(w *worker) bool { return p.lanes[w] == nil || len(p.lanes[w].steps) < room(j, w) }
	for p.spent = false; p.growing() && j.allowance() > 0 && slices.ContainsFunc(idle, hungry); {
		if c.planning > planningPerRound {
			c.wake, c.unfinished = c.now.Mono, true
			return
		}
		p.spent = !c.extend(j, except, room)
		idle = c.startPlanned(j, except, room)
	}
	if len(p.planned) == 0 && len(j.live) == 0 { // no planner may stall its job
		c.offer(j, nil, except, room)
	}
	if len(idle) > 0 {
		c.watch(j, idle)
	}
	c.ask(j, room)
}

// offerPreferred fills the free slots of workers that have a better score than
// some do, before its planner has a say.
func (c *Core) offerPreferred(j *job, except *roaring.Bitmap, room roomRule) {
	if !j.class.tiered {
		return
	}
	least := math.MaxInt
	for _, w := range c.workers {
		if score := j.class.score(w); score != unfit && w.takesWork() {
			least = min(least, score)
		}
	}
	c.offer(j, nil, except, func(j *job, w *worker) int {
		if j.class.score(w) == least {
			return 0
		}
		return room(j, w)
	})
}

// startPlanned starts what it can on each worker with room, and returns those that still have some.
func (c *Core) startPlanned(j *job, except *roaring.Bitmap, room roomRule) []*worker {
	idle := c.scratch.idle[:0]
	for i := range c.idle.EachSet() {
		w := c.workers[i]
		if !c.suits(j, w) {
			continue
		}
		n := room(j, w)
		for ; n > 0 && j.allowance() > 0; n = room(j, w) {
			next, ok := j.nextPlanned(w, n, except)
			if !ok {
				break
			}
			c.assign(j, next.task, w, next.reason)
		}
		if n > 0 {
			idle = append(idle, w)
		}
	}
	c.scratch.idle = idle
	return idle
}

// nextPlanned takes a worker's next ready task out of the plan. Each task before it that waits
// for its parents keeps one of the free slots.
func (j *job) nextPlanned(w *worker, slots int, except *roaring.Bitmap) (step, bool) {
	if j.plan == nil || j.plan.lanes[w] == nil {
		return step{}, false
	}
	l := j.plan.lanes[w]
	for i := 0; i < min(slots, len(l.steps)); {
		next := l.steps[i]
		if j.Blocked.Contains(next.task) {
			i++
			continue
		}
		copy(l.steps[1:], l.steps[:i])
		l.steps = l.steps[1:]
		delete(j.plan.planned, next.task)
		if j.plan.begun++; !j.Ready.Contains(next.task) {
			continue
		}
		if except == nil || !except.Contains(next.task) {
			return next, true
		}
		j.plan.whole = false
	}
	return step{}, false
}

// departed reports whether a plan that leaves some workers idle should be made anew. It frees
// the tasks of workers that have gone.
func (c *Core) departed(j *job, idle []*worker) bool {
	p, now, off := j.plan, c.seconds(), false
	for _, w := range p.loaded {
		switch l := p.lanes[w]; {
		case len(l.steps) == 0:
		case w.takesWork() && c.suits(j, w):
			off = off || now >= l.late()
		case j.Spec.Parents != nil: // what follows them was planned around them
			return true
		default:
			for _, s := range l.steps {
				delete(p.planned, s.task)
			}
			l.steps, p.whole = nil, false
		}
	}
	for _, w := range idle {
		if l := p.lanes[w]; l == nil && now >= p.welcomeAt() {
			return true
		} else if l == nil || len(l.steps) == 0 && now < l.dry {
			off = true
		}
	}
	return len(p.planned) == 0 || off && (p.begun*replanParts >= p.size || now >= p.reviewAt())
}

// outdated reports whether a plan, if there is one, should be made anew because inputs have moved.
// Workers need not run dry for that: they may be busy fetching what others have.
func (c *Core) outdated(p *plan) bool {
	return p != nil && p.restocked && (p.begun*replanParts >= p.size || c.seconds() >= p.reviewAt())
}

func (l *lane) late() float64 { return l.steps[0].start + slack(l.steps[0].end-l.steps[0].start) }

func (p *plan) reviewAt() float64 { return p.made + max((p.ends-p.made)/replanParts, leastSlack) }

// welcomeAt is when a plan may be made anew for a worker that it does not know.
func (p *plan) welcomeAt() float64 { return p.made + float64(p.size)*replanPerTask }

// watch asks for a round when time alone could show that a plan has failed.
func (c *Core) watch(j *job, idle []*worker) {
	p, at := j.plan, math.Inf(1)
	for _, w := range p.loaded {
		if l := p.lanes[w]; len(l.steps) > 0 {
			at = min(at, l.late())
		}
	}
	if at = max(at, p.reviewAt()); p.reviewAt() > c.seconds() && len(p.planned) > 0 {
		at = p.reviewAt()
	}
	if p.welcomeAt() > c.seconds() && slices.ContainsFunc(idle, func(w *worker) bool { return p.lanes[w] == nil }) {
		at = min(at, p.welcomeAt())
	}
	if at < never.Seconds()/2 {
		c.wake = min(c.wake, max(time.Duration(at*float64(time.Second)), c.now.Mono)+time.Millisecond)
	}
}

// extend adds a window of tasks to a job's plan, and reports whether it added any.
func (c *Core) extend(j *job, except *roaring.Bitmap, room roomRule) bool {
	_, graphs := j.policy.Planner.(policy.GraphPlanner)
	graphs = graphs && j.Spec.Parents != nil && !j.Blocked.IsEmpty()
	if j.plan.whole || len(j.unplanned(1, except, graphs)) == 0 {
		j.plan.whole = j.plan.whole || except == nil
		return false
	}
	w := c.newWindow(j, room)
	w.queue(j.plan)
	size := min(max(windowCells/w.slotCount(maxWindow), leastWindow), maxWindow)
	if limit := j.Spec.MaxRunning; limit > 0 && limit < w.slotCount(maxPlanned) {
		// Not every slot can be used, so each task is planned as it may start, and gets the best.
		if size = min(size, j.leeway()-len(j.plan.planned)); size <= 0 {
			return false
		}
	}
	w.tasks = j.unplanned(size, except, graphs)
	before := len(j.plan.planned)
	w.adopt(j.plan, j.policy.Planner.Plan(w.round()))
	added := len(j.plan.planned) - before
	c.planning += w.slotCount(len(w.tasks)) * (len(w.tasks) + added*added/2)
	j.plan.size, j.plan.searched = j.plan.size+added, false
	return added > 0
}

// unseen reports whether a task is not in a plan, not under way, and has not succeeded.
func (j *job) unseen(p *plan, task uint32) bool {
	_, planned := p.planned[task]
	return !planned && j.live[task] == nil && !j.Succeeded.Contains(task)
}

// unplanned lists up to n tasks that a plan lacks, in the order of their ranks. With graphs,
// these include tasks whose parents have all been seen to.
func (j *job) unplanned(n int, except *roaring.Bitmap, graphs bool) (tasks []uint32) {
	candidates, taken := j.inLine(), map[uint32]bool{}
	if graphs {
		candidates = j.waitingInOrder()
	}
	for task := range candidates {
		if _, planned := j.plan.planned[task]; planned || except != nil && except.Contains(task) {
			continue
		}
		if graphs {
			if slices.ContainsFunc(j.Spec.Parents[task], func(parent uint32) bool { return !taken[parent] && j.unseen(j.plan, parent) }) {
				continue
			}
			taken[task] = true
		}
		if tasks = append(tasks, task); len(tasks) == n {
			break
		}
	}
	return tasks
}
