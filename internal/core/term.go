package core

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"sheaf/internal/wire"
)

// This file keeps tasks off the workers whose time would run out first. A task needs its time limit
// or, without one, its expected length. One that takes snapshots needs no time, since it loses none.
//
// Policies are shown only the workers that outlast any task of a job. Those that have time for
// only some of its tasks are served by placeShort.

const (
	// timeMargin is what an estimate is multiplied by. A task that is cut short then needs that much
	// more each time, so one that is too long for every worker is tried only a few times.
	timeMargin = 1.1
	// maxScanned is how far down a job's line a task is looked for that is short enough.
	maxScanned = 1 << 14
)

// cutShort is the work for each unit of its size that an evicted task had done.
type cutShort struct {
	task uint32
	cost float64
}

// noteTerm takes in the time that a report says its worker has left. Reports may be late, so the earliest end holds.
func (c *Core) noteTerm(w *worker, r *wire.Report) {
	if r.Hello != nil {
		w.ends = 0
	}
	if r.TimeLeft > 0 {
		ends := c.now.Mono + min(r.TimeLeft, never/4)
		w.ends = min(cmp.Or(w.ends, ends), ends)
		c.lastEnd = max(c.lastEnd, w.ends)
	}
}

// timed reports whether any worker's time is running out. Jobs of one class may then differ in
// where they can run, so that what one of them finds says nothing of the rest.
func (c *Core) timed() bool { return c.now.Mono < c.lastEnd }

// timeLeft is for a worker that has an end.
func (c *Core) timeLeft(w *worker) time.Duration { return max(w.ends-c.now.Mono, 0) }

// noteCutShort keeps the tasks that got furthest before they were evicted.
func (p *pace) noteCutShort(task uint32, work, size float64) {
	p.furthest = max(p.furthest, work)
	i := slices.IndexFunc(p.cut[:], func(s cutShort) bool { return s.task == task && s.cost > 0 })
	if i < 0 {
		i = 0
	}
	if cost := work / size; size > leastSize && cost > p.cut[i].cost {
		p.cut[i] = cutShort{task, cost}
		slices.SortFunc(p.cut[:], func(a, b cutShort) int { return cmp.Compare(a.cost, b.cost) })
	}
}

// leastWork is the work behind a unit of a job's size, or 0 if nothing is known. While no task has
// succeeded, all are taken to be as long as several have proved to be.
func (c *Core) leastWork(j *job) (cost float64) {
	if j.estimated() {
		cost = c.cost(j)
	}
	if j.pace.cost == 0 {
		cost = max(cost, j.pace.cut[0].cost)
	}
	return cost
}

func (c *Core) workOf(j *job, task uint32) float64 {
	return max(j.profile.size(task)*c.leastWork(j), j.pace.reached[task])
}

// mostWork is at least the work of any one of a job's tasks.
func (c *Core) mostWork(j *job) float64 {
	work := cmp.Or(j.profile.largest, 1) * c.leastWork(j)
	if len(j.pace.reached) > 0 {
		work = max(work, j.pace.furthest)
	}
	return work
}

// timeFor is what a worker must have left for an attempt with so many tasks and so much work.
func (j *job) timeFor(w *worker, tasks int, work float64) time.Duration {
	switch run := &j.Spec.Run; {
	case run.Snapshot != nil:
		return 0
	case run.TimeLimit > 0:
		return run.LimitFor(tasks)
	}
	return duration(timeMargin * (work + j.batcher.startup) / (w.benchmark() * j.factor(w)))
}

// timeForAll is that for an attempt's tasks.
func (c *Core) timeForAll(j *job, f *Assigned, w *worker) time.Duration {
	work := 0.0
	for i := range f.count() {
		work += c.workOf(j, f.task(i))
	}
	return j.timeFor(w, f.count(), work)
}

// outlasts reports whether a worker has time for any one of a job's tasks.
func (c *Core) outlasts(j *job, w *worker) bool {
	return w.ends == 0 || j.timeFor(w, 1, c.mostWork(j)) < c.timeLeft(w)
}

// outlastsCopy reports whether it has time for all that a running task leads.
func (c *Core) outlastsCopy(j *job, task uint32, w *worker) bool {
	return w.ends == 0 || c.timeForAll(j, &j.live[task].attempts[0].Assigned, w) < c.timeLeft(w)
}

// suits reports whether a worker could run any of a job's tasks, if it had room.
func (c *Core) suits(j *job, w *worker) bool { return j.class.score(w) != unfit && c.outlasts(j, w) }

// shortTasks yields the ready tasks for which a worker has time that does not outlast them all.
func (c *Core) shortTasks(j *job, w *worker) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		left, least := c.timeLeft(w), 0.0
		if len(j.profile.Sizes) < 2 {
			least = j.profile.size(0) * c.leastWork(j)
		}
		if j.Spec.Nodes > 0 || j.timeFor(w, 1, least) >= left {
			return
		}
		most, scanned := left.Seconds()*w.benchmark()*j.factor(w)/timeMargin-j.batcher.startup, 0
		for task := range j.inLine() {
			if scanned++; scanned > maxScanned || c.workOf(j, task) < most && !yield(task) {
				return
			}
		}
	}
}

// lacksTime reports whether a job has ready tasks, and a worker has time for none of them.
func (c *Core) lacksTime(j *job, w *worker) bool {
	if c.outlasts(j, w) || j.Ready.IsEmpty() {
		return false
	}
	for range c.shortTasks(j, w) {
		return false
	}
	return true
}

// placeShort gives the idle workers that do not outlast a job the first tasks that they have time for.
func (c *Core) placeShort(j *job) {
	if !c.timed() {
		return
	}
	hopeless := 0.0 // a worker that could do so much more work had time for nothing
	for i := range c.idle.EachSet() {
		w := c.workers[i]
		if !j.waits() {
			return
		} else if c.outlasts(j, w) || j.class.score(w) == unfit {
			continue
		}
		could := c.timeLeft(w).Seconds() * w.benchmark() * j.factor(w)
		for could > hopeless && j.waits() && c.roomNow(j, w) > 0 {
			task, found, hadTime := c.nextShort(j, w)
			if !hadTime {
				hopeless = could
			}
			if !found {
				break
			}
			c.assign(j, task, w, "it is short enough for the time that the worker has left")
		}
	}
}

// nextShort keeps to the rules by which consult places some tasks apart.
func (c *Core) nextShort(j *job, w *worker) (task uint32, found, hadTime bool) {
	for task := range c.shortTasks(j, w) {
		hadTime = true
		switch blamed, failed := j.Blamed[task]; {
		case !j.fits(task, w), !failed && j.doubts(w):
		case failed && (blamed == w.Name || !w.trusted()) && c.hasOther(j, c.named[blamed], j.ownSize(task)):
		case j.Losses.get(task) >= isolateAfter && w.isolates():
		default:
			return task, true, true
		}
	}
	return 0, false, hadTime
}

// tellTime says how much time a job's tasks need, if that keeps them off any worker.
func (c *Core) tellTime(j *job, e *Explanation) {
	var best *worker
	for _, w := range c.workers {
		if w.Connected && j.class.score(w) != unfit && (best == nil || w.ends > best.ends) && c.lacksTime(j, w) {
			best = w
		}
	}
	if best != nil {
		e.detail("%s has %s left, and %s", best.Name, about(c.timeLeft(best).Seconds()), c.timeNeeded(j, best))
	}
}

// timeNeeded describes the shortest of a job's next tasks.
func (c *Core) timeNeeded(j *job, w *worker) string {
	if limit := j.Spec.Run.TimeLimit; limit > 0 {
		return "a task's time limit is " + about(limit.Seconds())
	}
	least, scanned := math.Inf(1), 0
	for task := range j.inLine() {
		if least, scanned = min(least, c.workOf(j, task)), scanned+1; scanned == maxScanned {
			break
		}
	}
	return "a task is expected to need " + about(j.timeFor(w, 1, least).Seconds())
}
