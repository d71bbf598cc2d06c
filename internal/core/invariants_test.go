package core

import (
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/policy"
)

// check returns the first invariant that does not hold between rounds.
func (c *Core) check() error {
	live := 0
	for _, j := range c.jobs {
		if err := c.checkJob(j); err != nil {
			return fmt.Errorf("job %d: %w", j.ID, err)
		}
		live += len(j.live)
	}
	for _, w := range c.workers {
		if err := c.checkWorker(w); err != nil {
			return fmt.Errorf("worker %s: %w", w.Name, err)
		}
	}
	if live != len(c.attempts) {
		return fmt.Errorf("jobs have %d attempts and the core %d", live, len(c.attempts))
	}
	if !slices.IsSortedFunc(c.queue, func(a, b *job) int { return c.config.Order.Compare(a.view(), b.view()) }) {
		return fmt.Errorf("the queue is out of order")
	}
	if len(c.classes) > len(c.queue) {
		return fmt.Errorf("%d classes for %d jobs", len(c.classes), len(c.queue))
	}
	return nil
}

func (c *Core) checkJob(j *job) error {
	assigned, running, recalls := roaring.New(), 0, 0
	for task, a := range j.live {
		assigned.Add(task)
		if a.claimed {
			running++
		}
		if a.recalled {
			recalls++
		}
		if a.ended || c.attempts[a.Attempt] != a || !slices.Contains(a.worker.attempts, a) {
			return fmt.Errorf("attempt %d is not linked both ways", a.Attempt)
		}
	}
	parts := []*roaring.Bitmap{j.Ready, j.Succeeded, j.Failed, j.Cancelled, assigned, roaring.AndNot(j.Held, assigned)}
	var sum uint64
	for _, part := range parts {
		sum += part.GetCardinality()
	}
	all, total := roaring.FastOr(parts...), uint64(j.Spec.Sources.Count())
	switch {
	case sum != total || all.GetCardinality() != total || uint64(all.Maximum()) != total-1:
		return fmt.Errorf("its tasks are not each in one state: %v", parts)
	case running != j.running || recalls != j.recalls:
		return fmt.Errorf("counts %d running and %d recalled, and has %d and %d", j.running, j.recalls, running, recalls)
	case j.Spec.MaxRunning > 0 && len(j.live) > j.Spec.MaxRunning:
		return fmt.Errorf("has %d attempts, over its limit", len(j.live))
	case j.ended() == slices.Contains(c.queue, j) || j.ended() != (j.Ended != 0):
		return fmt.Errorf("is wrongly in or out of the queue")
	case !roaring.AndNot(j.Skipped, j.Cancelled).IsEmpty():
		return fmt.Errorf("a skipped task is not cancelled")
	}
	// No slot idles while a task that fits there is ready.
	if isolated := j.Losses.atLeast(isolateAfter); j.Ready.IsEmpty() || j.allowance() == 0 || isolated != nil && isolated.Intersects(j.Ready) {
		return nil
	}
	for _, w := range c.workers {
		if w.takesWork() && j.class.score(w) != unfit && roomFor(j, w) > 0 {
			return fmt.Errorf("has ready tasks while %s has room", w.Name)
		}
	}
	return nil
}

func (c *Core) checkWorker(w *worker) error {
	var used policy.Resources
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
