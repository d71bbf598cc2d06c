package core

import (
	"cmp"
	"slices"
	"strconv"

	"sheaf/internal/layout"
	"sheaf/internal/spec"
)

// This file is to counted things what reservations are to workers: a job that waits keeps from later
// ones what its next task needs, so that small demands cannot starve a large one.

// earmark reports whether the job is short of anything that is counted.
func (c *Core) earmark(j *job) (short bool) {
	k, s := j.class, j.Spec
	first := c.firstOfEnough(j)
	if first < 0 || c.tooBulky(j) {
		return false
	}
	// One that waits for its owner's other tasks keeps nothing from anybody else.
	if most := j.user.rules.MaxCPUs; most > 0 && j.user.assigned+s.CPUs() > most {
		c.earmarks[account{ofUser, "", s.Owner}] += s.CPUs()
		return true
	}
	if k.queues != nil && !slices.ContainsFunc(k.queues, func(q *layout.Queue) bool { return c.roomIn(q, k, s.CPUs()) > 0 }) {
		q := k.firstQueue(c.seat(c.workers[first]))
		own := account{ofQueueUser, q.Name, s.Owner}
		if c.earmarks[own] += s.CPUs(); q.MaxCPUsPerUser > 0 && c.booked[own]+s.CPUs() > q.MaxCPUsPerUser {
			return true
		}
		c.earmarks[account{ofQueue, q.Name, ""}] += s.CPUs()
		short = true
	}
	if s.Resources == nil && s.GPUShare == 0 || c.earmarking == maxReserving {
		return short
	}
	c.earmarking++
	short = c.earmarkOn(j, c.workers[first:]) || short || c.countedAcross(k) == 0
	for _, r := range s.Resources {
		c.earmarks[account{ofResource, r.Name, ""}] += r.Count
	}
	return short
}

// firstOfEnough is the index of the first worker that suits a job, or -1 if too few in any one queue do for a task.
func (c *Core) firstOfEnough(j *job) int {
	suits := func(w *worker) bool { return w.takesWork() && c.suits(j, w) }
	first := slices.IndexFunc(c.workers, suits)
	if first < 0 || j.Spec.Nodes <= 1 {
		return first
	}
	found := map[*layout.Queue]int{}
	for _, w := range c.workers[first:] {
		for _, q := range j.class.queuesOrNone() {
			if suits(w) && c.isIn(w, q) {
				if found[q]++; found[q] == j.Spec.Nodes {
					return first
				}
			}
		}
	}
	return -1
}

// tooBulky reports whether no worker has space for any of a job's ready tasks.
func (c *Core) tooBulky(j *job) bool {
	if len(j.profile.Inputs.grades) == 0 {
		return false
	}
	_, tasks := c.explainBulky(j)
	return !tasks.IsEmpty() && tasks.GetCardinality() == j.Ready.GetCardinality()
}

// earmarkOn keeps resources, and the emptiest GPU, of as many workers as the job could use.
func (c *Core) earmarkOn(j *job, workers []*worker) (short bool) {
	k, s, wanted := j.class, j.Spec, j.readySoon()*max(j.Spec.Nodes, 1)
	for _, w := range workers {
		if wanted == 0 {
			break
		} else if !w.takesWork() || !c.suits(j, w) || c.ownedOn(k, w) > 0 && c.gpuRoom(s.GPUShare, w) > 0 {
			continue
		}
		wanted, short = wanted-1, true
		if len(w.gpus) > 0 && s.GPUShare > 0 {
			emptiest := slices.MinFunc(w.gpus, func(a, b sharedGPU) int { return cmp.Compare(a.used, b.used) })
			c.earmarks[account{ofGPU, strconv.Itoa(slices.Index(w.gpus, emptiest)), w.Name}] = 1
		}
		for _, r := range s.Resources {
			c.earmarks[account{ofResource, r.Name, w.Name}] += r.Count
		}
	}
	return short
}

// withoutEarmarks hides them until the function that it returns is called.
func (c *Core) withoutEarmarks() func() {
	earmarks := c.earmarks
	c.earmarks = nil
	return func() { c.earmarks = earmarks }
}

// craves reports whether a job waits that needs something counted, and that some worker could run.
func (c *Core) craves(j *job) bool {
	return j.class.counted && j.waits() && slices.ContainsFunc(c.workers, func(w *worker) bool { return w.takesWork() && c.suits(j, w) })
}

// anyCraves spares a grid that counts nothing a walk through its queue.
func (c *Core) anyCraves() bool {
	for _, k := range c.classes {
		if k.counted {
			return slices.ContainsFunc(c.queue, c.craves)
		}
	}
	return false
}

// freeCounted drops the copies that hold something counted of which a waiting job is short.
func (c *Core) freeCounted(j *job, holders []*worker) {
	defer c.withoutEarmarks()()
	k, s := j.class, j.Spec
	across := c.countedAcross(k) == 0
	if !across && c.hasRoom(j) {
		return
	}
	for _, w := range holders {
		here := k.score(w) != unfit && c.countedOn(k, w) == 0
		for _, a := range slices.Clone(w.attempts) {
			if !a.spare() {
				continue
			}
			resource := slices.ContainsFunc(a.job.Spec.Resources, func(r spec.Amount) bool {
				return slices.ContainsFunc(s.Resources, func(own spec.Amount) bool { return own.Name == r.Name })
			})
			if c.underLimitOf(j, a) || resource && (across || here) || here && a.GPU != 0 && s.GPUShare > 0 {
				c.drop(a)
			}
		}
	}
}

// underLimitOf reports whether an attempt counts against a limit that a job has reached.
func (c *Core) underLimitOf(j *job, a *attempt) bool {
	cpus, own := j.Spec.CPUs(), a.job.user == j.user
	over := func(used, limit int) bool { return limit > 0 && used+cpus > limit }
	return own && over(j.user.assigned, j.user.rules.MaxCPUs) || slices.ContainsFunc(j.class.queues, func(q *layout.Queue) bool {
		return q.Name == a.Queue && (over(c.booked[account{ofQueue, q.Name, ""}], q.MaxCPUs) || own && over(c.booked[account{ofQueueUser, q.Name, j.Spec.Owner}], q.MaxCPUsPerUser))
	})
}
