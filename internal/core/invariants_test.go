package core

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/policy"
)

// check returns the first invariant that does not hold between rounds.
func (c *Core) check() error { return c.checkUnder(false) }

// checkUnder leaves out, for wayward policies, the invariants that depend on good ones.
func (c *Core) checkUnder(wayward bool) error {
	live, copies, backlog := 0, 0, 0
	for _, j := range c.jobs {
		err := c.checkJob(j)
		if err == nil && !wayward {
			err = c.checkBusy(j)
		}
		if err != nil {
			return fmt.Errorf("job %d: %w", j.ID, err)
		}
		live, copies = live+len(j.live)+j.copies+j.dropped, copies+j.copies
		for _, a := range j.liveAttempts() {
			live += len(c.members(a))
		}
		if !j.ended() {
			backlog += j.unfinished()
		}
	}
	if backlog != c.backlog {
		return fmt.Errorf("the backlog is counted as %d, and is %d", c.backlog, backlog)
	}
	for _, w := range c.workers {
		if err := c.checkWorker(w); err != nil {
			return fmt.Errorf("worker %s: %w", w.Name, err)
		}
	}
	if live != c.attempts.count || copies != c.copies {
		return fmt.Errorf("jobs have %d attempts and the core %d", live, c.attempts.count)
	}
	if !wayward && !slices.IsSortedFunc(c.queue, c.compare) {
		return fmt.Errorf("the queue is out of order")
	}
	if !c.noTasks.IsEmpty() || !reflect.ValueOf(&c.noSteering).Elem().IsZero() {
		return fmt.Errorf("what sealed jobs share has been written to")
	}
	if len(c.classes) > len(c.queue) {
		return fmt.Errorf("%d classes for %d jobs", len(c.classes), len(c.queue))
	}
	return c.checkCounts()
}

func (c *Core) checkJob(j *job) error {
	assigned, running, recalls, numbers := roaring.New(), 0, 0, map[[2]int]bool{}
	attempts := j.liveAttempts()
	for _, a := range attempts {
		assigned.Add(a.Task)
		assigned.AddMany(a.More)
		key := [2]int{int(a.Task), a.Number}
		if numbers[key] || a.Dropped {
			return fmt.Errorf("attempt %d is dropped, or shares its number", a.Attempt)
		}
		numbers[key] = true
		if a.claimed {
			running++
		}
		if a.recalled {
			recalls++
		}
		if a.ended || c.attempts.get(a.Attempt) != a || !slices.Contains(a.worker.attempts, a) {
			return fmt.Errorf("attempt %d is not linked both ways", a.Attempt)
		}
	}
	parts := []*roaring.Bitmap{j.Ready, j.Succeeded, j.Failed, j.Cancelled, assigned, roaring.AndNot(j.Held, assigned), j.Blocked}
	all, sum := roaring.New(), uint64(0)
	for _, part := range parts {
		all.Or(part)
		sum += part.GetCardinality()
	}
	total := uint64(j.Spec.Sources.Count())
	switch {
	case sum != total || all.GetCardinality() != total || total > 0 && uint64(all.Maximum()) != total-1:
		return fmt.Errorf("its tasks are not each in one state: %v", parts)
	case running != j.running || recalls != j.recalls:
		return fmt.Errorf("counts %d running and %d recalled, and has %d and %d", j.running, j.recalls, running, recalls)
	case j.Spec.MaxRunning > 0 && len(attempts) > j.Spec.MaxRunning:
		return fmt.Errorf("has %d attempts, over its limit", len(j.live))
	case j.ended() == slices.Contains(c.queue, j) || j.ended() != (j.Ended != 0):
		return fmt.Errorf("is wrongly in or out of the queue")
	case len(attempts) != len(j.live)+j.copies || j.copies > 0 && !j.Spec.Repeatable:
		return fmt.Errorf("counts %d copies wrongly, or may have none", j.copies)
	case j.ended() && len(j.Snapshots) > 0:
		return fmt.Errorf("keeps snapshots after its end")
	case j.wary.GetCardinality() != uint64(len(j.Blamed)) || slices.ContainsFunc(parts[1:4], j.wary.Intersects):
		return fmt.Errorf("blames workers for tasks that have ended")
	case !roaring.AndNot(j.Skipped, j.Cancelled).IsEmpty():
		return fmt.Errorf("a skipped task is not cancelled")
	}
	return cmp.Or(j.checkGraph(assigned), j.checkDependencies(), j.checkPlan(), j.checkFinished())
}

func (j *job) checkFinished() error {
	if j.ended() {
		return nil
	}
	finished, size := 0, 0.0
	for task := range roaring.Values(roaring.FastOr(j.Succeeded, j.Failed, j.Cancelled)) {
		finished, size = finished+1, size+j.profile.size(task)
	}
	if finished != j.finished || !(math.Abs(size-j.finishedSize) <= size*1e-9) {
		return fmt.Errorf("counts %d finished tasks of size %g, and has %d of size %g", j.finished, j.finishedSize, finished, size)
	}
	if j.quota != 0 {
		return fmt.Errorf("keeps its quota after the high queue was served")
	}
	return nil
}

func (j *job) checkGraph(assigned *roaring.Bitmap) error {
	if !roaring.AndNot(j.Stranded, j.Failed).IsEmpty() {
		return fmt.Errorf("a stranded task has not failed")
	}
	for i, parents := range j.Spec.Parents {
		task := uint32(i)
		waits := slices.ContainsFunc(parents, func(p uint32) bool { return !j.Succeeded.Contains(p) })
		hopeless := slices.ContainsFunc(parents, func(p uint32) bool { return j.Failed.Contains(p) || j.Cancelled.Contains(p) })
		switch {
		case waits && (j.Ready.Contains(task) || assigned.Contains(task)):
			return fmt.Errorf("task %d does not wait for its parents", task)
		case j.Blocked.Contains(task) && (!waits || hopeless), j.Held.Contains(task) && hopeless:
			return fmt.Errorf("task %d waits for nothing, or in vain", task)
		case j.Stranded.Contains(task) && !hopeless:
			return fmt.Errorf("task %d is stranded, and no parent has failed", task)
		}
	}
	return nil
}

func (j *job) checkPlan() error {
	if j.line != nil {
		for task := range roaring.Values(j.Ready) {
			if !j.line.Contains(j.profile.places[task]) {
				return fmt.Errorf("task %d is ready and not in line", task)
			}
		}
	}
	if j.plan == nil {
		return nil
	}
	steps := 0
	for w, l := range j.plan.lanes {
		for _, s := range l.steps {
			if steps++; j.plan.planned[s.task].worker != w || !slices.Contains(j.plan.loaded, w) {
				return fmt.Errorf("its plan has lost track of task %d", s.task)
			}
		}
	}
	if steps != len(j.plan.planned) {
		return fmt.Errorf("its plan has %d tasks and %d steps", len(j.plan.planned), steps)
	}
	return nil
}

// checkBusy demands that no slot idle while a task that fits there is ready, unless a plan
// has every such task waiting for another.
func (c *Core) checkBusy(j *job) error {
	if c.wake <= c.now.Mono { // the round is to be continued
		return nil
	}
	if isolated := j.Losses.atLeast(isolateAfter); j.Ready.IsEmpty() || j.allowance() == 0 || len(j.Blamed) > 0 || isolated != nil && isolated.Intersects(j.Ready) {
		return nil
	}
	if j.Spec.Nodes > 0 {
		return nil
	}
	fits := func(w *worker) bool {
		return c.suits(j, w) && slices.ContainsFunc(j.Ready.ToArray(), func(task uint32) bool { return j.fits(task, w) })
	}
	for _, w := range c.workers {
		if w.takesWork() && fits(w) && c.roomFor(j, w) > 0 && !j.plansAround(w) && !c.holdsBack(j, w) {
			return fmt.Errorf("has ready tasks while %s has room, under %s", w.Name, j.policy.Name)
		}
	}
	// Nor does it wait while copies that it could replace run on, unless room is coming.
	for _, w := range c.workers {
		if slices.ContainsFunc(w.attempts, func(a *attempt) bool { return a.Dropped }) {
			return nil
		}
	}
	for _, w := range c.workers {
		for _, a := range w.attempts {
			if a.spare() && a.claimed && w.takesWork() && c.awaits(j, w) && fits(w) && w.free.Plus(a.job.Spec.Run.Needs).Holds(j.Spec.Run.Needs) > 0 {
				return fmt.Errorf("has ready tasks while %s runs a copy", w.Name)
			}
		}
	}
	return nil
}

// holdsBack reports whether a picker has reason to leave room on a worker unused: the worker
// should leave before some ready task would end, the job is not at a standstill, and the core
// will think again.
func (c *Core) holdsBack(j *job, w *worker) bool {
	if _, picks := j.policy.Placement.(policy.Picker); !picks || c.sight == nil || len(j.live) == 0 || c.wake == never {
		return false
	}
	return slices.ContainsFunc(j.Ready.ToArray(), func(task uint32) bool { return c.stayOf(w)(0, c.expected(j, task, w)) < 0.15 })
}

// plansAround reports whether a job's plan is reason to leave room on a worker unused.
func (j *job) plansAround(w *worker) bool {
	p := j.plan
	if p == nil {
		return false
	}
	if l := p.lanes[w]; l != nil && len(l.steps) > 0 {
		return j.Blocked.Contains(l.steps[0].task)
	}
	for task := range roaring.Values(j.Ready) {
		// Under application, a task waits for a worker with the power that it asks for.
		demanding := j.policy.Name == "application" && j.profile.Powers != nil && j.profile.power(task) != policy.Low && len(j.live)+len(p.planned) > 0
		if _, planned := p.planned[task]; !planned && !demanding && j.fits(task, w) {
			return len(p.planned) >= min(maxPlanned, j.allowance())
		}
	}
	return true
}

func (c *Core) checkWorker(w *worker) error {
	used := policy.Resources{GPUs: len(w.gpus)}
	queued := 0
	for _, a := range w.attempts {
		if a.ended || a.worker != w {
			return fmt.Errorf("keeps attempt %d", a.Attempt)
		}
		if a.claimed {
			used = used.Plus(a.job.Spec.Run.Needs)
		} else {
			queued++
		}
	}
	switch {
	case w.Machine.Capacity.Minus(used) != w.free || queued != w.queued:
		return fmt.Errorf("counts %+v free and %d queued, and uses %+v with %d queued", w.free, w.queued, used, queued)
	case c.idle.Test(uint(w.index)) != (w.takesWork() && w.free.CPUs > 0):
		return fmt.Errorf("is wrongly in or out of the idle set")
	case w.linked && !w.Connected:
		return fmt.Errorf("is linked and not connected")
	}
	return nil
}
