package core

import "github.com/RoaringBitmap/roaring/v2"

// graph is the dependencies among an unfinished job's tasks, worked out from its
// specification and its successes.
type graph struct {
	children [][]uint32
	// missing counts each task's parents that have not succeeded.
	missing []int32
	// landed says where and when tasks succeeded since the core began.
	landed map[uint32]landing
	// No task waits before the place passed in the order of the profile ranked.
	passed uint32
	ranked *Profile
}

func (j *job) graph() *graph {
	if j.links == nil {
		parents := j.Spec.Parents
		j.links = &graph{children: make([][]uint32, len(parents)), missing: make([]int32, len(parents)), landed: map[uint32]landing{}}
		for task := range parents {
			for _, parent := range parents[task] {
				if j.links.children[parent] = append(j.links.children[parent], uint32(task)); !j.Succeeded.Contains(parent) {
					j.links.missing[task]++
				}
			}
		}
	}
	return j.links
}

// admit lets tasks wait for a slot, or for other tasks or jobs. Those that would wait in vain fail.
func (c *Core) admit(j *job, tasks *roaring.Bitmap) {
	if j.Spec.After != nil {
		j.Blocked.Or(tasks)
		c.reassess(j)
		return
	} else if j.Spec.Parents == nil {
		j.makeAllReady(tasks)
		return
	}
	j.graph().passed = 0
	for task := range roaring.Values(tasks) {
		if j.graph().missing[task] == 0 {
			j.makeReady(task)
		} else {
			j.Blocked.Add(task)
		}
	}
	j.strandAll(roaring.Or(j.Failed, j.Cancelled))
}

// passOn tells a task's dependents of its attempt's verdict, before that is filed.
func (c *Core) passOn(a *attempt, verdict Verdict) {
	switch j := a.job; verdict {
	case Succeeded:
		j.unblock(a.Task, landing{a.worker, c.seconds()})
	case Again:
		j.plan, j.graph().passed = nil, 0 // the task would join the queues behind its own children
	default:
		j.strand(a.Task)
	}
}

func (j *job) unblock(task uint32, at landing) {
	g := j.graph()
	if j.profile.Transfers != nil {
		g.landed[task] = at
	}
	for _, child := range g.children[task] {
		if g.missing[child]--; g.missing[child] == 0 && j.Blocked.CheckedRemove(child) {
			j.makeReady(child)
			j.plan.expect(child)
		}
	}
}

// strand fails all that waits for a task which has ended without success.
func (j *job) strand(task uint32) {
	for due := []uint32{task}; len(due) > 0; due = due[1:] {
		for _, child := range j.graph().children[due[0]] {
			if j.Blocked.CheckedRemove(child) || j.Held.CheckedRemove(child) {
				j.Failed.Add(child)
				j.Stranded.Add(child)
				j.finish(j.profile.size(child))
				due = append(due, child)
			}
		}
	}
}

func (j *job) strandAll(tasks *roaring.Bitmap) {
	if j.Spec.Parents != nil {
		for task := range roaring.Values(tasks) {
			j.strand(task)
		}
	}
}

// withStranded adds to some tasks those that failed only because they wait for them.
func (j *job) withStranded(tasks *roaring.Bitmap) {
	if j.Stranded.IsEmpty() || j.Spec.Parents == nil {
		return
	}
	for due := tasks.ToArray(); len(due) > 0; due = due[1:] {
		for _, child := range j.graph().children[due[0]] {
			if j.Stranded.Contains(child) && tasks.CheckedAdd(child) {
				due = append(due, child)
			}
		}
	}
}
