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
	if j.own.TwoQueues || j.policy.TwoQueues {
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

// overdue reports whether a job's tasks have waited past its maximum.
func (c *Core) overdue(j *job) bool {
	if j.Spec.MaxWait == 0 {
		return false
	}
	left := j.Spec.MaxWait - time.Duration(c.now.Wall-j.Submitted)*time.Microsecond
	if left > 0 {
		c.wake = min(c.wake, c.now.Mono+left)
	}
	return left <= 0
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
		if j.pressed && j.waits() && (c.overdue(j) || j.high != nil) {
			jobs = append(jobs, j)
		}
		return !j.pressed
	})
	slices.SortFunc(jobs, func(a, b *job) int { return c.config.Order.Compare(a.view(), b.view()) })
	return jobs
}

// serveHigh starts a job's tasks that are in the high queue.
func (c *Core) serveHigh(j *job) {
	if !c.overdue(j) {
		j.quota = len(j.live) + int(j.high.GetCardinality())
	}
	c.place(j)
	if j.waits() && c.idle.Any() {
		c.reserve(j)
	}
	j.quota = 0
}
