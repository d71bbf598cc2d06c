package core

import (
	"cmp"
	"math"
	"slices"

	"sheaf/policy"
)

// This file keeps narrow tasks from starving wide ones. A job that finds too little room on a
// worker reserves it, and later jobs may then start there only what will not delay that job.
// Reservations are worked out afresh in each round, from the promises of earlier ones.

// maxReserving is how many jobs may reserve in one round.
const maxReserving = 16

// reservation is a job's claim on a worker.
type reservation struct {
	job *job
	// due is the seconds until the job's task fits, and spare what it will then leave over.
	due   float64
	spare policy.Resources
}

// keepRoom lets a job that still waits keep what it needs from later ones.
func (c *Core) keepRoom(j *job) {
	if !c.mayKeep(j.class) || j.keptIn == c.round || !j.waits() || c.idle.None() {
		return
	}
	j.keptIn = c.round
	// While it is short of something counted, there is no telling when it could use a worker. But what
	// the members of its last task hold is about to come back.
	if j.class.counted && j.class.earmarkedIn != c.round {
		if j.class.earmarkedIn = c.round; c.earmark(j) {
			if j.Spec.Nodes == 0 || j.dropped == 0 {
				j.class.reservedIn = c.round
			}
			// Only the first keeps its place, or all would take turns whatever their shares.
			if wide := j.Spec.CPUs()+j.Spec.GPUShare+len(j.Spec.Resources) > 1; wide && !slices.ContainsFunc(c.reservers, func(other *job) bool { return other.class.kind == j.class.kind }) {
				c.noteReserver(j)
			}
		}
	}
	if c.reserving < maxReserving && c.reserve(j) {
		c.reserving++
		c.noteReserver(j)
	}
}

// mayKeep reports whether there may be anything left for one more job of a class to keep.
func (c *Core) mayKeep(k *class) bool {
	return k.counted && k.earmarkedIn != c.round || k.reservedIn != c.round && c.reserving < maxReserving
}

// noteReserver lets a job keep its place, under an order that changes its mind, until it has started a
// task. Otherwise room would be kept for it, only to be given away just before it is enough.
func (c *Core) noteReserver(j *job) {
	if (c.shared() || c.rater != nil) && len(c.reservers) < maxReserving && !slices.Contains(c.reservers, j) {
		c.reservers = append(c.reservers, j)
	}
}

// serveReservers offers each of those jobs room for one task.
func (c *Core) serveReservers() {
	waiting := c.reservers
	c.reservers = nil
	for _, j := range waiting {
		if j.class != nil && j.waits() {
			j.quota = len(j.live) + 1
			c.place(j)
			c.keepRoom(j)
			j.quota = 0
		}
	}
}

// reserve claims the partly free workers where a job's waiting tasks will fit soonest, and
// reports whether there were any.
func (c *Core) reserve(j *job) bool {
	if j.class.reservedIn == c.round {
		return false
	} else if j.Spec.Nodes > 0 {
		reserved := c.reserveGang(j)
		if !reserved && !c.timed() {
			j.class.reservedIn = c.round
		}
		return reserved
	}
	needs, first := j.Spec.Run.Needs, len(c.reserved)
	for i := range c.idle.EachSet() {
		if w := c.workers[i]; w.reserved.job == nil && j.class.score(w) != unfit && w.free.Holds(needs) == 0 && j.wants(w) {
			w.reserved, c.reserved = c.reservationOn(j, w), append(c.reserved, w)
		}
	}
	mine := c.reserved[first:]
	if len(mine) == 0 && j.plan == nil && !c.timed() {
		j.class.reservedIn = c.round
	}
	if c.config.Order.Backfill() != policy.NoBackfill {
		c.reserved = c.reserved[:first+c.keepSoonest(j, mine)]
	}
	return len(mine) > 0
}

// promise is the earliest time at which a worker that a job has reserved was expected to have room.
type promise struct {
	job int64
	at  float64
}

// keepSoonest moves to the front the workers that a job should keep, frees the others, and
// returns how many it keeps. It goes by their promises, and keeps those that are overdue as
// well: a job that moved on whenever an estimate slipped would never see a worker drain.
func (c *Core) keepSoonest(j *job, mine []*worker) int {
	now, overdue := c.seconds(), 0
	for _, w := range mine {
		if at := now + w.reserved.due; w.promise.job != j.ID || at < w.promise.at || w.runs(j) {
			w.promise = promise{j.ID, at}
		} else if w.promise.at < now {
			overdue++
		}
	}
	slices.SortStableFunc(mine, func(a, b *worker) int {
		return cmp.Or(cmp.Compare(a.promise.at, b.promise.at), cmp.Compare(b.free.CPUs, a.free.CPUs))
	})
	keep := min(len(mine), overdue+min(j.readySoon(), j.allowance()))
	for _, w := range mine[keep:] {
		w.reserved, w.promise = reservation{}, promise{}
	}
	return keep
}

func (c *Core) clearReservations() {
	for _, w := range c.reserved {
		w.reserved = reservation{}
	}
	c.reserved, c.reserving, c.earmarking = c.reserved[:0], 0, 0
	clear(c.earmarks)
}

// release is resources that an attempt gives back after so many seconds.
type release struct {
	after float64
	what  policy.Resources
}

// releases lists what a worker's running attempts give back, the earliest first. It is valid
// until the next call.
func (c *Core) releases(w *worker, left func(*attempt) float64) []release {
	list := c.scratch.releases[:0]
	for _, a := range w.attempts {
		if a.claimed {
			list = append(list, release{left(a), a.job.Spec.Run.Needs})
		}
	}
	for _, g := range w.gpus {
		last := release{what: policy.Resources{GPUs: 1}}
		for _, a := range w.attempts {
			if a.GPU == g.name {
				last.after = max(last.after, left(a))
			}
		}
		list = append(list, last)
	}
	slices.SortStableFunc(list, func(a, b release) int { return cmp.Compare(a.after, b.after) })
	c.scratch.releases = list
	return list
}

func (c *Core) reservationOn(j *job, w *worker) reservation {
	r, needs := reservation{job: j, spare: w.free}, j.Spec.Run.Needs
	for _, next := range c.releases(w, c.leftAtMost) {
		if next.after > r.due && r.spare.Holds(needs) > 0 {
			break
		}
		r.due, r.spare = next.after, r.spare.Plus(next.what)
	}
	// Its other tasks will want the rest.
	for range min(r.spare.Holds(needs), j.readySoon(), j.allowance()) {
		r.spare = r.spare.Minus(needs)
	}
	return r
}

// leftAtMost is how long the order's rule expects an attempt to stay. One of which nothing is
// known is taken to be halfway.
func (c *Core) leftAtMost(a *attempt) float64 {
	if a.member() {
		a = c.attempts.get(a.Leader)
	}
	limit := a.limit()
	switch {
	case a.Dropped || a.spare(): // copies give way
		return 0
	case c.config.Order.Backfill() == policy.ByEstimate && a.job.estimated():
		return c.left(a)
	case limit > 0:
		return max(limit-c.ran(a), 0).Seconds()
	}
	return c.ran(a).Seconds()
}

// takesAtMost is how long the order's rule expects any of a job's tasks to run on a worker.
func (c *Core) takesAtMost(j *job, w *worker) float64 {
	longest, tasks := math.Inf(1), 1
	if b := j.Spec.Batch; b != nil {
		if tasks = b.Size; b.Auto {
			tasks = min(tasks, max(fastGrowth*j.batcher.largest, 1))
		}
	}
	if limit := j.Spec.Run.LimitFor(tasks); limit > 0 {
		longest = limit.Seconds()
	}
	if c.config.Order.Backfill() == policy.ByEstimate && j.estimated() {
		longest = min(longest, (float64(tasks)*cmp.Or(j.profile.largest, 1)+j.overhead())/c.speed(j, w))
	}
	return longest
}

// endless reports whether nothing says when a job's tasks end, so that they fill no gap.
func (j *job) endless() bool { return !j.class.limited && !j.estimated() }

// backfillRoom is how many of a job's tasks may start on a worker that another has reserved.
func (c *Core) backfillRoom(j *job, w *worker) int {
	switch {
	case c.config.Order.Backfill() == policy.NoBackfill, j.Spec.GPUShare > 0 && w.reserved.job.Spec.Run.Needs.GPUs > 0:
		return 0
	case c.takesAtMost(j, w) <= w.reserved.due:
		return math.MaxInt
	}
	return w.reserved.spare.Holds(j.Spec.Run.Needs)
}

// backfill accounts for a task that starts on a reserved worker.
func (c *Core) backfill(j *job, w *worker) {
	if c.takesAtMost(j, w) > w.reserved.due {
		w.reserved.spare = w.reserved.spare.Minus(j.Spec.Run.Needs)
	}
}
