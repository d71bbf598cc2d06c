package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// This file keeps the jobs that have ended small, and forgets them.

// retire drops what a job that has ended no longer needs.
func (c *Core) retire(j *job) {
	j.live, j.Calls, j.Blamed, j.Conduct = nil, nil, nil, nil
	j.line, j.plan, j.links, j.turn, j.stocks, j.batcher.limits = nil, nil, nil, 0, nil, nil
	if !j.Spec.Run.Resident { // or else more calls may come at any moment
		j.Recent, j.profile, j.pace, j.batcher = nil, unknown, pace{}, batcher{startup: j.batcher.startup}
	}
	// Workflow engines submit a job for each task, and these are most of its size.
	if j.Spec.Run.Script != "" && !j.spoiled() {
		spent := *j.Spec
		spent.Run.Script, spent.Run.Env, spent.Spent = "", nil, true
		j.Spec = &spent
	}
	j.rescued.Clear()
	j.wary.Clear()
	j.requeued.Clear()
	for _, task := range slices.Sorted(maps.Keys(j.Snapshots)) {
		c.discardSnapshot(j, task)
	}
	for _, set := range []*roaring.Bitmap{j.Succeeded, j.Failed, j.Cancelled, j.Skipped} {
		set.RunOptimize()
	}
}

// seal shrinks a job that has ended, if it has succeeded and takes no calls. No fact can then change its tasks.
func (c *Core) seal(j *job) {
	if j.sealed || j.spoiled() || j.Spec.Run.Resident {
		return
	}
	for _, set := range j.sets() {
		if (*set).IsEmpty() {
			*set = &c.noTasks
		}
	}
	if j.sealed = true; j.Spec.Batch == nil { // or else its status has the batches' start-up
		j.steering = &c.noSteering
	}
}

func (j *job) forgettable() bool { return j.ended() && j.dropped == 0 }

// Needer is a job that keeps another from being forgotten, or 0: it waits for that one, and could
// still run or be retried.
func (c *Core) Needer(id int64) int64 {
	if j := c.job(id); j != nil {
		return j.needer(nil)
	}
	return 0
}

func (j *job) needer(leaving map[int64]bool) int64 {
	for _, e := range j.children {
		if !leaving[e.job.ID] && (!e.job.ended() || e.job.spoiled()) {
			return e.job.ID
		}
	}
	return 0
}

// Forget removes those of the jobs that have ended, and returns them. A job whose
// last copies are still being killed has not, and one stays while it has a [Core.Needer].
func (c *Core) Forget(ids []int64) []int64 {
	leaving := map[int64]bool{}
	for _, id := range slices.Backward(slices.Sorted(slices.Values(ids))) { // dependents first
		j := c.job(id)
		leaving[id] = j != nil && j.forgettable() && j.needer(leaving) == 0
	}
	ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return !leaving[id] })
	if len(ids) > 0 {
		c.emit(Fact{Forgotten: &Forgotten{Jobs: ids}})
	}
	return ids
}

func (c *Core) applyForgotten(f *Forgotten) error {
	gone, linked := map[int64]bool{}, map[*job]bool{}
	for _, id := range f.Jobs {
		j := c.job(id)
		if j == nil || !j.forgettable() {
			return fmt.Errorf("job %d is forgotten, but has not ended", id)
		}
		gone[id] = true
		for _, e := range slices.Concat(j.parents, j.children) {
			linked[e.job] = true
		}
		delete(c.keys, submission{j.Spec.Owner, j.Key})
		c.notify(j)
	}
	leads := func(e edge) bool { return gone[e.job.ID] }
	for j := range linked {
		j.parents, j.children = slices.DeleteFunc(j.parents, leads), slices.DeleteFunc(j.children, leads)
	}
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool { return gone[j.ID] })
	for _, w := range c.workers {
		w.Strays = slices.DeleteFunc(w.Strays, func(s Stray) bool { return gone[s.Job] })
	}
	return nil
}
