package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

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
)

// replicate offers idle slots to the jobs that have nothing left to start.
func (c *Core) replicate() {
	if c.allReserved() {
		return
	}
	looked, craved := 0, c.anyCraves()
	for _, j := range c.queue {
		if c.idle.None() {
			break
		} else if looked > maxLooked {
			c.wake = min(c.wake, c.now.Mono+time.Duration(looked)*restPerItem)
			break
		}
		if j.running == 0 || j.prefetched() > 0 || !j.mayCopy() {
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

// mayCopy reports whether a job has nothing left to start, and could have another attempt.
func (j *job) mayCopy() bool {
	return j.Spec.Repeatable && !j.Stopped && j.Ready.IsEmpty() && j.allowance() > 0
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
