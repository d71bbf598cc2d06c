package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sheaf/internal/wire"
	"sheaf/policy"
)

const (
	// A job is offered this many idle workers, and four more for each of its tasks.
	leastOffered = 64
	// After a pass that looked at more than restAbove tasks and workers, replications
	// rest for restPerItem each.
	restAbove   = 1024
	restPerItem = 5 * time.Microsecond
	// A pass leaves the other jobs to the next once it has looked at maxLooked.
	maxLooked = 4 * restAbove
	// A planner may want a slot while it is taken, and not once it is free. So a job makes no copies for
	// a while if one has had to give way to a planner within regretWithin.
	regretWithin = time.Second
)

// replicate offers idle slots to the jobs that have nothing left to start.
func (c *Core) replicate() {
	if c.allReserved() {
		return
	}
	looked, craved := 0, slices.ContainsFunc(c.queue, c.craves)
	for _, j := range c.queue {
		if c.idle.None() {
			break
		} else if looked > maxLooked {
			c.wake = min(c.wake, c.now.Mono+time.Duration(looked)*restPerItem)
			break
		}
		if j.running == 0 || !j.Spec.Repeatable || j.Stopped || !j.Ready.IsEmpty() || j.prefetched() > 0 || j.allowance() == 0 {
			continue
		}
		if c.stirred || j.changed == c.round {
			j.rethinkAt = 0
		}
		if craved && j.class.counted { // its copies might have to give way at once
			continue
		}
		if c.now.Mono >= max(j.rethinkAt, j.restUntil, c.restUntil) {
			looked += c.copyTail(j)
		}
		c.wake = min(c.wake, max(j.rethinkAt, j.restUntil, c.restUntil))
	}
	if looked > restAbove {
		c.restUntil = c.now.Mono + time.Duration(looked)*restPerItem
	}
}

// allReserved reports whether no worker is idle that is not reserved.
func (c *Core) allReserved() bool {
	for i := range c.idle.EachSet() {
		if c.workers[i].reserved.job == nil {
			return false
		}
	}
	return true
}

// spareWorkers lists the workers that could take a copy of a class's tasks, the
// fastest first if there are many. One whose copies are dying is making room.
func (c *Core) spareWorkers(k *class) []*worker {
	if k.spareIn != c.round {
		k.spare, k.spareIn = k.spare[:0], c.round
		kept := c.keptWaiting()
		for i := range c.idle.EachSet() {
			if w := c.workers[i]; w.trusted() && w.dying == 0 && w.reserved.job == nil && k.score(w) != unfit && !c.awaited(w, kept) {
				k.spare = append(k.spare, w)
			}
		}
		if len(k.spare) > leastOffered {
			slices.SortStableFunc(k.spare, func(a, b *worker) int { return cmp.Compare(b.Machine.Benchmark, a.Machine.Benchmark) })
		}
	}
	return k.spare
}

// keptWaiting lists a waiting job of each class that may be unable to use room that it has: because of
// earlier jobs' earmarks, or because it needs other workers as well.
func (c *Core) keptWaiting() (jobs []*job) {
	for _, j := range c.queue {
		if (j.Spec.Nodes > 0 || j.class.counted) && j.waits() && !slices.ContainsFunc(jobs, func(other *job) bool { return other.class == j.class }) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// awaited reports whether a copy on a worker would at once give way to a job that has left
// the room unused, or is kept from it.
func (c *Core) awaited(w *worker, kept []*job) bool {
	defer c.withoutEarmarks()() // as it is when copies give way
	could := func(j *job) bool { return j.class.score(w) != unfit && j.wants(w) && c.holds(j, w) > 0 }
	return slices.ContainsFunc(c.choosy, could) || slices.ContainsFunc(kept, could)
}

// copyTail asks a job's replication, and returns how many tasks and workers it showed it.
func (c *Core) copyTail(j *job) int {
	j.rethinkAt = never
	c.surveyed(j) // first, since it may change the speeds
	tail := policy.Tail{Job: j.view(), Succeeded: j.finished, Won: j.Copies.Won, Lost: j.Copies.Lost}
	var workers []*worker
	limit := leastOffered + 4*len(j.live)
	for _, w := range c.spareWorkers(j.class) {
		if len(workers) == limit {
			break
		}
		if c.roomFor(j, w) > 0 && !j.doubts(w) {
			view := c.viewWorker(j, w, c.roomFor(j, w))
			view.Fetch = c.fetchCommon(j, w) + j.profile.Inputs.meanOwn()/c.swarm.Bandwidth(w.index)
			workers, tail.Workers = append(workers, w), append(tail.Workers, view)
		}
	}
	if len(workers) == 0 {
		return 0
	}
	tail.Slots = min(j.survey.slots, int(j.indices.Count()))
	tasks := slices.DeleteFunc(slices.Sorted(maps.Keys(j.live)), func(task uint32) bool { return !j.copyable(task) })
	for _, task := range tasks {
		view := c.viewRace(j, task)
		view.Size = j.fairSize(task)
		tail.Tasks = append(tail.Tasks, view)
	}
	for _, s := range j.Recent {
		if w := c.named[s.Worker]; w != nil {
			size := j.fairSize(s.Task)
			if s.Batch > 0 {
				size = size*float64(s.Batch) + j.overhead()
			}
			tail.Samples = append(tail.Samples, policy.Sample{Size: size, Duration: s.Duration, Speed: c.attemptSpeed(j, s.Task, w)})
		}
	}
	answer := j.own.Replication.Copy(tail)
	if j.restUntil = c.now.Mono + min(answer.Rest, never/4); answer.Again > 0 {
		j.rethinkAt = c.now.Mono + min(answer.Again, never/4)
	}
	for _, choice := range answer.Choices {
		if within(choice, len(tasks), len(workers)) && c.roomFor(j, workers[choice.Worker]) > 0 && j.allowance() > 0 &&
			j.fits(tasks[choice.Task], workers[choice.Worker]) && c.outlastsCopy(j, tasks[choice.Task], workers[choice.Worker]) {
			c.assign(j, tasks[choice.Task], workers[choice.Worker], choice.Reason)
			j.rethinkAt = 0 // the new copy may itself come to need one
		}
	}
	return len(tasks) + len(workers)
}

// copyable leaves out tasks that are not to start, and those that may harm a worker.
func (j *job) copyable(task uint32) bool {
	r := j.live[task]
	return !r.spoiled && !r.attempts[0].Doomed && !r.attempts[0].among(j.Held) && j.Losses.get(task) < isolateAfter-1
}

func (c *Core) ran(a *attempt) time.Duration {
	if !a.claimed || a.staging {
		return 0
	}
	return c.now.Mono - a.since
}

// drop takes an attempt out of its race, and has it killed at once.
func (c *Core) drop(a *attempt) {
	c.emit(Fact{Dropped: &Dropped{Attempt: a.Attempt, Ran: c.ran(a)}})
	if !a.worker.Connected {
		c.lose(a, "its worker was lost", false)
	}
	c.restrain(a)
}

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
