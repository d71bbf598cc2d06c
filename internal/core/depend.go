package core

import (
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
)

// This file has the dependencies between jobs. A task is blocked until what it waits for has happened,
// and stranded while that cannot. Both follow from the other jobs' facts, so they need none of their own.
// A held task is neither until it is released, or a retry of what it waits for would undo its hold.

// edge is one end's view of a dependency.
type edge struct {
	job  *job
	wait spec.Awaited
}

// link joins a job to those that it waits for. Any that has been forgotten no longer matters to it.
func (c *Core) link(j *job) {
	for _, d := range j.Spec.After {
		if parent := c.job(d.Job); parent != nil {
			// A job that is altered takes the place that it would have after a restart.
			at := len(parent.children)
			for at > 0 && parent.children[at-1].job.ID > j.ID {
				at--
			}
			j.parents, parent.children = append(j.parents, edge{parent, d.For}), slices.Insert(parent.children, at, edge{j, d.For})
		}
	}
}

func (j *job) leaveParents() {
	for _, e := range j.parents {
		e.job.children = slices.DeleteFunc(e.job.children, func(back edge) bool { return back.job == j })
	}
	j.parents = nil
}

func (c *Core) checkDependencies(job *spec.Job) error {
	for _, d := range job.After {
		parent := c.job(d.Job)
		if parent == nil {
			return fmt.Errorf("there is no job %d to wait for", d.Job)
		} else if err := d.Check(job, parent.Spec, fmt.Sprint("job ", d.Job)); err != nil {
			return err
		}
	}
	return nil
}

// fate is where a task stands with what it waits for. A worse one outweighs a better.
type fate int

const (
	met fate = iota
	pending
	hopeless
)

func (j *job) spoiled() bool { return !j.Failed.IsEmpty() || !j.Cancelled.IsEmpty() }

// fate is that of a dependency on a whole job.
func (e edge) fate() fate {
	switch {
	case e.wait.ByTask():
		return met
	case e.wait == spec.ForSuccess && e.job.spoiled():
		return hopeless
	case !e.job.ended():
		return pending
	}
	return met
}

// fateOf is that of a dependency for a task of some index.
func (e edge) fateOf(index int64) fate {
	if !e.wait.ByTask() {
		return e.fate()
	}
	switch task, _ := e.job.indices.Position(index); {
	case e.job.Succeeded.Contains(task):
		return met
	case !e.job.Failed.Contains(task) && !e.job.Cancelled.Contains(task):
		return pending
	case e.wait.AnyEnd():
		return met
	}
	return hopeless
}

// passed has the other job's tasks that are no longer waited for.
func (e edge) passed() *roaring.Bitmap {
	if e.wait.AnyEnd() {
		return roaring.FastOr(e.job.Succeeded, e.job.Failed, e.job.Cancelled)
	}
	return e.job.Succeeded
}

// unsupplied reports whether a job has yet to be given the outputs of the whole jobs that it waits for.
func (j *job) unsupplied() bool { return !j.Supplied && j.Spec.TakesOutputs(spec.ForSuccess) }

// project gives the tasks of a job whose indices are those of some tasks of another.
func (j *job) project(other *job, tasks *roaring.Bitmap) *roaring.Bitmap {
	if j.indices == other.indices {
		return tasks
	}
	own := roaring.New()
	for task := range roaring.Values(tasks) {
		if position, ok := j.indices.Position(other.indices.At(task)); ok {
			own.Add(position)
		}
	}
	return own
}

// reassess brings all of a job's tasks into line with the jobs that they wait for, and reports
// whether any has been stranded or revived.
func (c *Core) reassess(j *job) (changed bool) {
	whole, doomed, open := met, roaring.New(), j.Blocked.Clone()
	for _, e := range j.parents {
		whole = max(whole, e.fate())
		if e.wait == spec.ForEach && e.job.spoiled() {
			doomed.Or(j.project(e.job, roaring.Or(e.job.Failed, e.job.Cancelled)))
		}
	}
	if whole == hopeless {
		doomed.AddRange(0, uint64(j.indices.Count()))
	}
	revived, stranded := roaring.AndNot(j.Stranded, doomed), roaring.And(j.Blocked, doomed)
	if j.Aborted || j.Stopped {
		revived.Clear()
	}
	for _, set := range []*roaring.Bitmap{j.Failed, j.Stranded} {
		set.AndNot(revived)
		set.Or(stranded)
	}
	open.Or(revived)
	open.AndNot(stranded)
	if j.Blocked = open.Clone(); whole == met && j.unsupplied() {
		c.unsupplied = append(c.unsupplied, j)
	} else if whole == met {
		for _, e := range j.parents {
			if e.wait.ByTask() {
				open.And(j.project(e.job, e.passed()))
			}
		}
		if j.Blocked.AndNot(open); !open.IsEmpty() {
			j.makeAllReady(open)
			j.plan, c.urgent = nil, append(c.urgent, j)
		}
	}
	return !revived.IsEmpty() || !stranded.IsEmpty()
}

// passDownAll tells a job's dependents that many of its tasks have changed.
func (c *Core) passDownAll(j *job, at int64) {
	for _, e := range j.children {
		c.refresh(e.job, at)
	}
}

func (c *Core) refresh(j *job, at int64) {
	if j.Blocked.IsEmpty() && j.Stranded.IsEmpty() {
		return
	}
	changed := c.reassess(j)
	if changed {
		j.recount()
	}
	if c.requeue(j, at); changed {
		c.passDownAll(j, at)
	}
}

// passDown tells a job's dependents that one of its tasks has ended.
func (c *Core) passDown(j *job, task uint32, at int64) {
	for _, e := range j.children {
		switch {
		case e.job.class == nil:
		case e.wait.ByTask():
			c.refreshTask(e.job, j.indices.At(task), at)
		case j.ended() || e.wait == spec.ForSuccess && !j.Succeeded.Contains(task):
			c.refresh(e.job, at)
		}
	}
}

func (c *Core) refreshTask(j *job, index, at int64) {
	task, ok := j.indices.Position(index)
	if !ok {
		return
	}
	worst := met
	for _, e := range j.parents {
		worst = max(worst, e.fateOf(index))
	}
	switch {
	case worst == met && !j.unsupplied() && j.Blocked.CheckedRemove(task):
		j.makeReady(task)
		j.plan.expect(task)
		c.notify(j)
	case worst == hopeless && j.Blocked.CheckedRemove(task):
		j.Failed.Add(task)
		j.Stranded.Add(task)
		j.finish(j.profile.size(task))
		c.requeue(j, at)
		c.passDown(j, task, at)
	}
}

// askForSupplies names the jobs that wait only for the shell to gather their inputs.
func (c *Core) askForSupplies() {
	for _, j := range c.unsupplied {
		if j.class != nil && j.unsupplied() && !j.supplying {
			j.supplying, c.effects.Unsupplied = true, append(c.effects.Unsupplied, j.ID)
		}
	}
	c.unsupplied = c.unsupplied[:0]
}

// Supply answers [Effects.Unsupplied].
func (c *Core) Supply(s Supplied) {
	if j := c.job(s.Job); j != nil && j.unsupplied() {
		s.At = c.now.Wall
		c.emit(Fact{Supplied: &s})
	}
}

func (c *Core) applySupplied(f *Supplied) error {
	j := c.job(f.Job)
	if j == nil {
		return fmt.Errorf("the unknown job %d is supplied", f.Job)
	}
	supplied := *j.Spec
	supplied.Run.Upstream, supplied.Run.Bulk, supplied.Fault = f.List, f.Bulk, f.Fault
	if j.Spec, j.Supplied = &supplied, true; j.class != nil {
		c.leaveClass(j)
		c.joinClass(j)
	}
	c.refresh(j, f.At)
	return nil
}

// Dependents lists the jobs that wait for one, each once.
func (c *Core) Dependents(id int64) (ids []int64) {
	if j := c.job(id); j != nil {
		for _, e := range j.children {
			ids = append(ids, e.job.ID)
		}
	}
	return slices.Compact(ids)
}
