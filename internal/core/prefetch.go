package core

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
)

// prefetch queues tasks behind busy slots, so that a slot that frees needs no round
// trip and finds its inputs there. Only workers that are getting through tasks are sent more.
func (c *Core) prefetch() {
	if c.config.NoPrefetch {
		return
	}
	hungry := c.scratch.hungry[:0]
	for _, w := range c.touched {
		if w.progressed && w.takesWork() && w.trusted() {
			hungry = append(hungry, w)
		}
	}
	c.scratch.hungry = hungry
	if len(hungry) == 0 {
		return
	}
	c.rate() // while tasks are sent ahead no slot comes free, so nothing else would
	defer c.withoutEarmarks()()
	for j := range c.inOrder() {
		if len(hungry) == 0 {
			return
		}
		if !j.waits() || j.class.passedIn == c.round {
			continue
		}
		// The last tasks of a job are shared out, not queued on the first worker.
		share := j.readySoon()/len(hungry) + 1
		// A worker's next free slot belongs to the first job that it can run. So
		// while that job has tasks left, no later one may queue there.
		hungry = slices.DeleteFunc(hungry, func(w *worker) bool {
			if j.class.score(w) == unfit || !c.awaits(j, w) {
				return false
			}
			c.topUp(j, w, share)
			return j.waits()
		})
		if j.waits() && j.plan == nil && !c.timed() {
			j.class.passedIn = c.round
		}
	}
}

// readySoon counts the ready tasks, of which there must be one, among the next half a
// million. Counting them all would take time in proportion to the job.
func (j *job) readySoon() int {
	next := uint64(j.Ready.Minimum())
	return int(j.Ready.CardinalityInRange(next, next+1<<19))
}

// topUp queues up to n more tasks on a busy worker.
func (c *Core) topUp(j *job, w *worker, n int) {
	if n = min(n, c.prefetchDepth(j, w)-w.queued, j.allowance()); n <= 0 {
		return
	}
	if w.free.Holds(j.Spec.Run.Needs) > 0 || w.reserved.job != nil {
		return // the policy or a reservation leaves this room unused
	}
	for ; n > 0 && !j.Ready.IsEmpty() && !j.doubts(w); n-- {
		task, ok := c.nextFor(j, w)
		if !ok {
			return
		}
		c.assign(j, task, w, "next in line on a busy worker")
	}
}

// nextFor is the task that a busy worker should run next, if that may wait there.
func (c *Core) nextFor(j *job, w *worker) (task uint32, ok bool) {
	switch {
	case !j.plans() && !j.requeued.IsEmpty():
		task = j.firstInLine(roaring.AndNot(j.Ready, &j.requeued), nil, 0)
	case !j.plans():
		if task, ok = c.nearTask(j, w, nil); !ok {
			task = j.firstInLine(nil, nil, 0)
		}
	case j.plan == nil || c.outdated(j.plan) || j.plan.lanes[w] == nil || len(j.plan.lanes[w].steps) == 0:
		return 0, false
	default:
		task = j.plan.lanes[w].steps[0].task
	}
	if !j.Ready.Contains(task) || j.Doubted.Contains(task) || j.wary.Contains(task) || j.requeued.Contains(task) || !j.fits(task, w) {
		return 0, false
	}
	j.nextPlanned(w, 1, nil)
	return task, true
}

// brief reports whether the job's tasks are known to be short.
func (j *job) brief() bool { return j.Samples > 0 && j.Mean <= prefetchLongest }

// prefetchDepth is how many of a job's tasks may wait on a worker: enough of those that are known to
// be short, and one for each slot of those that have much to fetch. None may if the job must know
// whether a lost one had started.
func (c *Core) prefetchDepth(j *job, w *worker) int {
	perSlot := 0
	switch {
	case j.Spec.OnLost != spec.Rerun || j.class.counted || j.Spec.Nodes > 0:
	case j.Spec.Batch != nil:
		if j.brief() && j.Mean < briefBatch && (j.batcher.known || !j.Spec.Batch.Auto) {
			perSlot = 1
		}
	case j.brief():
		perSlot = min(int((prefetchHorizon+j.Mean-1)/j.Mean), maxPrefetchPerSlot, c.prefetchShare(j))
	case c.fetchesOwn(j, w):
		perSlot = 1
	}
	return min(perSlot*w.Machine.Capacity.Holds(j.Spec.Run.Needs), maxPrefetchPerWorker)
}

// prefetchShare is the part of maxPrefetched that falls to each slot of a job.
func (c *Core) prefetchShare(j *job) int {
	if c.queued >= maxPrefetched {
		return 1
	}
	return max(maxPrefetched/max(j.running, 1), 1)
}

// takeBack recalls prefetched tasks that an idle worker could start now, from
// the longest queues first.
func (c *Core) takeBack() {
	if c.idle.None() || c.queued == 0 {
		return
	}
	for _, j := range c.queue {
		if j.prefetched() <= j.recalls || j.class.fullIn == c.round || j.waits() {
			continue
		}
		wanted := -j.recalls
		for i := range c.idle.EachSet() {
			if w := c.workers[i]; j.class.score(w) != unfit && j.wants(w) {
				wanted += c.roomFor(j, w)
			}
		}
		if wanted > 0 {
			c.recallLast(j, wanted)
		}
	}
}

// recallLast recalls the n attempts of a job that have the most ahead of them.
func (c *Core) recallLast(j *job, n int) {
	type queued struct {
		*attempt
		ahead float64 // attempts before it, per CPU
	}
	var candidates []queued
	for _, w := range c.workers {
		if w.queued == 0 {
			continue
		}
		for i, a := range w.attempts {
			if a.job == j && !a.claimed && a.recallable() {
				candidates = append(candidates, queued{a, float64(i) / float64(max(w.Machine.Capacity.CPUs, 1))})
			}
		}
	}
	slices.SortFunc(candidates, func(a, b queued) int {
		return cmp.Or(cmp.Compare(b.ahead, a.ahead), cmp.Compare(b.Attempt, a.Attempt))
	})
	for _, candidate := range candidates[:min(n, len(candidates))] {
		if c.recall(candidate.attempt); j.Spec.Repeatable {
			c.expectAnswer(candidate.worker)
		}
	}
}

// makeWay recalls prefetched tasks that stand in the way of a job that comes
// before theirs and has just become ready.
func (c *Core) makeWay() {
	var holders []*worker
	for i := 0; len(c.urgent) > 0 && c.queued > 0 && i < len(c.workers); i++ {
		if c.workers[i].queued > 0 {
			holders = append(holders, c.workers[i])
		}
	}
	for _, j := range c.urgent {
		if holders == nil || !j.waits() || c.queue[len(c.queue)-1] == j && !c.shared() {
			continue
		}
		for _, w := range holders {
			if !c.suits(j, w) {
				continue
			}
			for _, a := range w.attempts {
				if !a.claimed && !a.recalled && c.before(j, a.job) {
					c.recall(a)
				}
			}
		}
	}
}
