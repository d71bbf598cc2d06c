package core

import (
	"cmp"
	"fmt"
	"slices"

	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// This file runs tasks that span several workers. Such a task has an attempt on each, all assigned at
// once and numbered in a row. The first is the leader, and alone counts for the task. The others are
// its members, which are dropped when it ends. If one of them ends first, the leader is broken.

// Breach is the end of a member that its leader needed.
type Breach struct {
	Outcome wire.Outcome `cbor:"1,keyasint"`
	Error   string       `cbor:"2,keyasint,omitempty"`
}

// member reports whether an attempt holds a worker for a leader that is under way.
func (a *attempt) member() bool { return a.Leader != 0 && !a.Dropped }

// members lists those of an attempt's members that have not ended.
func (c *Core) members(leader *attempt) (members []*attempt) {
	for i := 1; i < leader.job.Spec.Nodes && leader.Leader == 0; i++ {
		if a := c.attempts.get(leader.Attempt + wire.AttemptID(i)); a != nil && a.member() {
			members = append(members, a)
		}
	}
	return members
}

// placeGangs starts a job's tasks while there are enough workers for one more.
func (c *Core) placeGangs(j *job) {
	for j.waits() {
		var workers []*worker
		for i := range c.idle.EachSet() {
			if w := c.workers[i]; j.class.score(w) != unfit && c.roomFor(j, w) > 0 {
				workers = append(workers, w)
			}
		}
		j.renewTurns()
		task := j.firstInLine(nil, &j.requeued, 0)
		workers = slices.DeleteFunc(workers, func(w *worker) bool { return !j.fits(task, w) })
		// The slowest sets the pace. Among equals the fullest go first, which leaves room for other wide tasks.
		slices.SortStableFunc(workers, func(a, b *worker) int {
			return cmp.Or(cmp.Compare(a.Restriction.Quarantine, b.Restriction.Quarantine), cmp.Compare(j.class.score(b), j.class.score(a)),
				cmp.Compare(b.benchmark(), a.benchmark()), cmp.Compare(a.free.CPUs, b.free.CPUs))
		})
		queue, gang := c.muster(j, workers)
		if gang == nil {
			return
		}
		c.assignGang(j, task, gang, queue)
	}
}

// allWorkers is the only queue of a grid that has none.
var allWorkers = []*layout.Queue{{}}

func (k *class) queuesOrNone() []*layout.Queue {
	if k.queues == nil {
		return allWorkers
	}
	return k.queues
}

func (c *Core) isIn(w *worker, q *layout.Queue) bool {
	return q.Name == "" || slices.Contains(c.seat(w).Queues, q)
}

// muster takes the first workers that are in one queue, and at one site if that can be.
func (c *Core) muster(j *job, workers []*worker) (queue string, gang []*worker) {
	nodes := j.Spec.Nodes
	for _, q := range j.class.queuesOrNone() {
		inQueue := slices.DeleteFunc(slices.Clone(workers), func(w *worker) bool { return !c.isIn(w, q) })
		if len(inQueue) < nodes || c.roomIn(q, j.class, j.Spec.CPUs()) == 0 {
			continue
		}
		sites := map[string][]*worker{}
		for _, w := range inQueue {
			site := w.labels["site"]
			if sites[site] = append(sites[site], w); len(sites[site]) == nodes {
				return q.Name, sites[site]
			}
		}
		return q.Name, inQueue[:nodes]
	}
	return "", nil
}

func (c *Core) assignGang(j *job, task uint32, gang []*worker, queue string) {
	first, members := c.nextAttempt(), make([]wire.Member, len(gang))
	for i, w := range gang {
		members[i] = wire.Member{Attempt: first + wire.AttemptID(i), Worker: w.Name}
	}
	for i, w := range gang {
		f := Assigned{Attempt: members[i].Attempt, Job: j.ID, Task: task, Number: j.Attempts.get(task) + 1, Worker: w.Name, At: c.now.Wall, Queue: queue}
		if i > 0 {
			f.Leader = first
		}
		c.send(j, f, w, fmt.Sprintf("it leads %d workers, the fastest that had room", len(gang))).Members = members
	}
}

// reserveGang claims the workers that will soonest all have room, if there are enough.
func (c *Core) reserveGang(j *job) bool {
	type offer struct {
		*worker
		reservation
	}
	var offers []offer
	for _, w := range c.workers {
		if w.takesWork() && w.reserved.job == nil && c.suits(j, w) {
			offers = append(offers, offer{w, c.reservationOn(j, w)})
		}
	}
	// It stays with those that it had, or it might never see one drain.
	had := func(o offer) float64 {
		if o.promise.job == j.ID {
			return min(o.promise.at-c.seconds(), o.due)
		}
		return o.due
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(had(a), had(b)) })
	workers := make([]*worker, len(offers))
	for i, o := range offers {
		workers[i] = o.worker
	}
	_, gang := c.muster(j, workers)
	due := 0.0
	for _, o := range offers {
		if slices.Contains(gang, o.worker) {
			o.reserved, o.promise, c.reserved = o.reservation, promise{j.ID, c.seconds() + had(o)}, append(c.reserved, o.worker)
			due = max(due, o.due)
		} else if o.promise.job == j.ID {
			o.promise = promise{}
		}
	}
	for _, w := range gang {
		if c.config.Order.Backfill() != policy.NoBackfill {
			w.reserved.due = due
		}
	}
	return gang != nil
}

// clearGang drops the copies on a job's reserved workers, once nothing else is in its way.
func (c *Core) clearGang(j *job, holders []*worker) {
	if j.keptIn != c.round && j.waits() && c.reserving < maxReserving && c.reserve(j) { // no slot was idle
		c.reserving++
	}
	mine := func(w *worker) bool { return w.reserved.job == j }
	if j.class.clearedIn != c.round && !slices.ContainsFunc(c.reserved, func(w *worker) bool { return mine(w) && w.reserved.due > 0 }) {
		c.clearRoom(j, j.Spec.Nodes*spec.MaxCount, slices.DeleteFunc(slices.Clone(holders), func(w *worker) bool { return !mine(w) || c.holds(j, w) > 0 }))
	}
}

// takeResult acts on a result, and reports whether the worker may forget it. A leader's failure may
// only be the echo of a member's loss, so it waits until they have all been accounted for.
func (c *Core) takeResult(a *attempt, result wire.Result) (done bool) {
	members := c.members(a)
	if members == nil || result.Outcome != wire.Failed || a.Breach != nil || a.Doomed {
		c.end(a, result, false)
		return true
	}
	a.failure = new(result) // a copy, or every result would escape to the heap
	for _, m := range members {
		c.restrain(m)
	}
	return false
}

// endWithFailure acts on the result that takeResult has put off.
func (c *Core) endWithFailure(leader *attempt) {
	if c.end(leader, *leader.failure, false); leader.worker.linked {
		c.ordersFor(leader.worker).Done = append(c.ordersFor(leader.worker).Done, leader.Attempt)
	}
}

// concludeGang is the part of conclude that comes before the fact.
func (c *Core) concludeGang(a *attempt, f *Ended) {
	r := &f.Result
	f.Adrift = false
	switch leader := c.attempts.get(a.Leader); {
	case a.member() && (leader.failure == nil || !a.worker.available() || r.Outcome != wire.Killed && r.Outcome != wire.Returned):
		f.Breach = &Breach{r.Outcome, fmt.Sprintf("on %s, one of its %d workers: %s", a.Worker, a.job.Spec.Nodes, cmp.Or(r.Error, "it was stopped"))}
		if r.Outcome == wire.Killed || r.Outcome == wire.Succeeded || r.Outcome == wire.Returned && leader.failure != nil {
			f.Breach.Outcome = wire.Evicted
		}
	case a.Leader != 0 || r.Outcome == wire.Succeeded:
	case a.Breach != nil && (a.Breach.Outcome != wire.Returned || r.Outcome == wire.Killed):
		r.Outcome, r.Error = a.Breach.Outcome, a.Breach.Error
	case a.failure != nil && r.Outcome == wire.Returned: // its worker has left without waiting for an answer
		*r = *a.failure
	}
}

// disband follows the end of one of a task's attempts. Members are those that a leader had.
func (c *Core) disband(a *attempt, f *Ended, members []*attempt) {
	if a.Leader == 0 {
		c.judgeProbe(a.worker, f.Result.Outcome)
	}
	for _, m := range members {
		c.judgeProbe(m.worker, f.Result.Outcome)
		if c.restrain(m); !m.worker.Connected {
			c.lose(m, "its worker was lost", false)
		}
	}
	switch leader := c.attempts.get(a.Leader); {
	case leader == nil:
	case leader.failure != nil && (leader.Breach != nil || c.members(leader) == nil):
		c.endWithFailure(leader)
	default:
		c.restrain(leader)
	}
}
