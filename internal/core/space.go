package core

import (
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/dustin/go-humanize"

	"sheaf/internal/spec"
)

// This file keeps tasks off the workers whose cache or disk cannot hold their inputs. A worker
// that cannot hold those of any task of a job is unfit for the job's class.

// spare is the size of the largest own inputs that a worker has space for, in a job.
func (w *worker) spare(job *spec.Job) int64 {
	if w.vitals.Room == nil || !job.HasInputs() {
		return math.MaxInt64
	}
	return w.vitals.Room.Spare(job.Run.Bulk)
}

// shortage is what a worker lacks for a task with own inputs of some size, if anything.
func (w *worker) shortage(job *spec.Job, own int64) obstacleKind {
	switch {
	case own <= w.spare(job):
		return 0
	case job.Run.Bulk.With(own).Cache > w.vitals.Room.Cache:
		return smallCache
	}
	return fullDisk
}

// above lists a job's grades that are too large for some space.
func (j *job) above(space int64) []*grade {
	grades := j.profile.Inputs.grades
	for i, g := range grades {
		if g.top <= space {
			return grades[:i]
		}
	}
	return grades
}

// fits reports whether a worker that is fit for a job has space for one of its tasks, and any that it leads.
func (j *job) fits(task uint32, w *worker) bool {
	if j.profile.Inputs.grades == nil {
		return true
	}
	if r := j.live[task]; r != nil && r.attempts[0].More != nil {
		own := j.ownSize(task)
		for _, other := range r.attempts[0].More {
			own += j.ownSize(other)
		}
		return own <= w.spare(j.Spec)
	}
	return !slices.ContainsFunc(j.above(w.spare(j.Spec)), func(g *grade) bool { return g.tasks.Contains(task) })
}

// ownSize is the top of a task's grade, or 0.
func (j *job) ownSize(task uint32) int64 {
	for _, g := range j.profile.Inputs.grades {
		if g.tasks.Contains(task) {
			return g.top
		}
	}
	return 0
}

// withSpace narrows a rule to the workers that have space for own inputs of some size.
func withSpace(size int64, room roomRule) roomRule {
	return func(j *job, w *worker) int {
		if w.spare(j.Spec) < size {
			return 0
		}
		return room(j, w)
	}
}

// spaces is the least and the most space among the workers that take a job's tasks.
func (c *Core) spaces(j *job) (least, most int64) {
	least = math.MaxInt64
	for _, w := range c.workers {
		if w.available() && j.class.score(w) != unfit {
			least, most = min(least, w.spare(j.Spec)), max(most, w.spare(j.Spec))
		}
	}
	return least, most
}

// placeBulky offers the tasks that some worker has no space for to those that have, the largest
// first. It returns apart with those tasks added.
func (c *Core) placeBulky(j *job, apart *roaring.Bitmap, room roomRule) *roaring.Bitmap {
	grades := j.profile.Inputs.grades
	if len(grades) == 0 || grades[0].top == j.Spec.LeastOwn {
		return apart
	}
	if c.now.Mono >= j.tightUntil || c.moves != j.tightMoves {
		j.tight, _ = c.spaces(j)
		j.tightUntil, j.tightMoves = c.now.Mono+shortestSurvey, c.moves
	}
	for i := range c.idle.EachSet() {
		if w := c.workers[i]; j.class.score(w) != unfit {
			j.tight = min(j.tight, w.spare(j.Spec))
		}
	}
	others := apart
	for _, g := range j.above(j.tight) {
		tasks := roaring.And(j.Ready, &g.tasks)
		if tasks.IsEmpty() {
			continue
		}
		c.offer(j, tasks, others, withSpace(g.top, room))
		if apart != nil {
			tasks.Or(apart)
		}
		apart = tasks
	}
	return apart
}

// explainBulky is for a job with ready tasks that no worker has space for, and is empty for any other.
func (c *Core) explainBulky(j *job) (reason string, tasks *roaring.Bitmap) {
	tasks = roaring.New()
	_, most := c.spaces(j)
	var least int64
	for _, g := range j.above(most) {
		if waiting := roaring.And(j.Ready, &g.tasks); !waiting.IsEmpty() {
			tasks.Or(waiting)
			least = g.top
		}
	}
	if tasks.IsEmpty() {
		return "", tasks
	}
	which := fmt.Sprint("task ", j.indices.At(tasks.Minimum()))
	if others := tasks.GetCardinality() - 1; others > 0 {
		which += " and " + count(others, "other")
	}
	return fmt.Sprintf("the inputs of %s take at least %s, and no worker has that much space in its cache and on its disk",
		which, byteSize(j.Spec.Run.Bulk.With(least).Cache)), tasks
}

const spaceRemedy = "Start a worker with a larger --cache, or free some of its disk"

func byteSize(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
