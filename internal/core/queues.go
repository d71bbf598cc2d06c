package core

import (
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
)

// This file is the high queue, which is served before all other work of the same priority. It has
// the tasks that have waited past their job's maximum and, under a policy with two queues, those
// that were lost or refused. It is not stored.

// promote puts a task that waits again into the high queue.
func (c *Core) promote(j *job, task uint32) {
	if j.own.LostFirst || j.policy.LostFirst {
		if j.high == nil {
			j.high = roaring.New()
		}
		j.high.Add(task)
		j.plan = nil
		c.press(j)
	}
}

// press lists a job among those that may have tasks in the high queue.
func (c *Core) press(j *job) {
	if !j.pressed {
		j.pressed, c.pressed = true, append(c.pressed, j)
	}
}

// patience is the time until a job has waited its maximum. It goes by the wall clock, so that it
// outlives a restart.
func (c *Core) patience(j *job) time.Duration {
	return min(j.Spec.MaxWait, never/4) - time.Duration(c.now.Wall-j.Submitted)*time.Microsecond
}

// overdue reports whether a job's tasks have waited past its maximum.
func (c *Core) overdue(j *job) bool { return j.Spec.MaxWait > 0 && c.patience(j) <= 0 }

// inHighQueue reports whether a job has a task there that it would start.
func (c *Core) inHighQueue(j *job) bool {
	return j.waits() && (c.overdue(j) || j.high != nil && j.high.Intersects(j.Ready))
}

// highQueue lists the jobs that have tasks in the high queue, in the order of service.
func (c *Core) highQueue() (jobs []*job) {
	c.pressed = slices.DeleteFunc(c.pressed, func(j *job) bool {
		if j.high != nil {
			if j.high.And(j.Ready); j.high.IsEmpty() {
				j.high = nil
			}
		}
		j.pressed = j.class != nil && (j.high != nil || j.Spec.MaxWait > 0)
		if j.pressed && c.inHighQueue(j) {
			jobs = append(jobs, j)
		} else if j.pressed && j.Spec.MaxWait > 0 && j.waits() {
			c.wake = min(c.wake, c.now.Mono+c.patience(j))
		}
		return !j.pressed
	})
	// The list is kept in order, so that sorting it again is quick.
	if !slices.IsSortedFunc(jobs, c.compare) {
		slices.SortFunc(jobs, c.compare)
		slices.SortFunc(c.pressed, c.compare)
	}
	return jobs
}

// serveHigh starts a job's tasks that are in the high queue.
func (c *Core) serveHigh(j *job) {
	if !c.inHighQueue(j) {
		return
	} else if !c.overdue(j) {
		j.quota = len(j.live) + int(j.high.GetCardinality())
	}
	c.place(j)
	c.keepRoom(j)
	j.quota = 0
}

// prefetchHigh keeps the next free slots of busy workers for the high queue. Otherwise an earlier
// job of short tasks would queue more behind them for as long as it lasts.
func (c *Core) prefetchHigh(high []*job) {
	if c.config.NoPrefetch || len(high) == 0 {
		return
	}
	for _, w := range c.touched {
		if !w.progressed || !w.takesWork() || !w.trusted() {
			continue
		}
		wants := func(j *job) bool { return j.waits() && j.class.score(w) != unfit && j.wants(w) }
		var first *job
		for j := range c.inOrder() {
			if wants(j) {
				first = j
				break
			}
		}
		i := slices.IndexFunc(high, func(j *job) bool { return c.inHighQueue(j) && wants(j) && c.highBeside(j) == c.highBeside(first) })
		if i < 0 {
			continue
		}
		j := high[i]
		if first == j || first.Spec.Priority > j.Spec.Priority {
			continue
		}
		if c.overdue(j) {
			c.topUp(j, w, j.readySoon()/len(c.touched)+1)
		}
		w.progressed = false
	}
}
