package core

import (
	"cmp"
	"slices"
	"time"

	"sheaf/internal/wire"
	"sheaf/policy"
)

// This file drops copies to make room for the tasks that wait.

// A planner may want a slot while it is taken, and not once it is free. So a job makes no copies for
// a while if one has had to give way to a planner within regretWithin.
const regretWithin = time.Second

// giveWay drops as many copies as it takes to make room for the tasks that wait.
func (c *Core) giveWay() {
	var holders []*worker
	for i := 0; c.copies > 0 && i < len(c.workers); i++ {
		if w := c.workers[i]; w.copies+w.dying > 0 && w.takesWork() {
			holders = append(holders, w)
		}
	}
	for _, j := range c.queue {
		if c.copies == 0 {
			return
		}
		if j.Ready.IsEmpty() {
			continue
		}
		waiting := j.readySoon()
		if j.Spec.MaxRunning > 0 {
			// Its own copies count against its limit.
			waiting = min(waiting, j.Spec.MaxRunning-len(j.live))
			for _, a := range slices.Backward(j.liveAttempts()) {
				if a.spare() && len(j.live)+j.copies+waiting > j.Spec.MaxRunning {
					c.drop(a)
				}
			}
		}
		if j.class.counted && j.class.freedIn != c.round && c.craves(j) {
			j.class.freedIn = c.round
			c.freeCounted(j, holders)
		}
		if j.Spec.Nodes > 0 {
			c.clearGang(j, holders)
		} else if j.class.clearedIn != c.round {
			c.clearRoom(j, waiting, holders)
		}
	}
}

// spare reports whether an older attempt of the same task is running.
func (a *attempt) spare() bool { return a.race != nil && a.race.attempts[0] != a }

// awaits reports whether room on a worker is all that a job lacks there.
func (c *Core) awaits(j *job, w *worker) bool {
	return j.wants(w) && c.countedAcross(j.class) > 0 && c.countedOn(j.class, w) > 0
}

func (c *Core) clearRoom(j *job, waiting int, holders []*worker) {
	needs := j.Spec.Run.Needs
	// What a worker will have free once its dropped attempts have died, and what it
	// could have without its copies.
	prospects := func(w *worker) (soon, most policy.Resources) {
		soon, most = w.free, w.free
		for _, a := range w.attempts {
			if a.claimed && a.Dropped {
				soon = soon.Plus(a.job.Spec.Run.Needs)
			}
			if a.claimed && (a.Dropped || a.spare()) {
				most = most.Plus(a.job.Spec.Run.Needs)
			}
		}
		return soon, most
	}
	defer c.withoutEarmarks()()
	workers := slices.DeleteFunc(slices.Clone(holders), func(w *worker) bool { return j.class.score(w) == unfit || !c.awaits(j, w) })
	for _, w := range workers {
		// Room that is free already was left unused for a reason.
		soon, _ := prospects(w)
		waiting -= soon.Holds(needs) - w.free.Holds(needs)
	}
	// The youngest copies go first, since the least is lost with them.
	youngest := func(w *worker) (id wire.AttemptID) {
		for _, a := range w.attempts {
			if a.spare() {
				id = a.Attempt
			}
		}
		return id
	}
	workers = slices.DeleteFunc(workers, func(w *worker) bool { return youngest(w) == 0 })
	slices.SortFunc(workers, func(a, b *worker) int { return cmp.Compare(youngest(b), youngest(a)) })
	for _, w := range workers {
		soon, most := prospects(w)
		for _, a := range slices.Backward(slices.Clone(w.attempts)) {
			if waiting <= 0 || soon.Holds(needs) == most.Holds(needs) {
				break
			}
			if a.claimed && a.spare() {
				before := soon.Holds(needs)
				soon = soon.Plus(a.job.Spec.Run.Needs)
				waiting -= soon.Holds(needs) - before
				if c.drop(a); j.plans() && c.ran(a) < regretWithin {
					a.job.restUntil = c.now.Mono + max(a.job.Mean/4, regretWithin)
				}
			}
		}
	}
	if waiting > 0 && j.plan == nil && !c.timed() {
		j.class.clearedIn = c.round
	}
}
