package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/wire"
)

// This file tells bad machines from bad tasks. A task that fails is tried on
// another worker, and only a success there counts against the first. So a job that
// fails everywhere benches nobody.

// Conduct is one worker's record with one job.
type Conduct struct {
	Successes int `cbor:"1,keyasint,omitempty"`
	// Streak counts its failures since its last success.
	Streak int `cbor:"2,keyasint,omitempty"`
	// Open counts the tasks that are blamed on it, and have yet to end elsewhere.
	Open int `cbor:"3,keyasint,omitempty"`
	// Failed holds the tasks of the streak that failed for good and are safe to run
	// again, should the worker prove to be at fault.
	Failed *roaring.Bitmap `cbor:"4,keyasint,omitempty"`
}

// failure reports whether an outcome is a failure that a bad machine could cause.
func failure(outcome wire.Outcome) bool {
	return outcome == wire.Failed || outcome == wire.NotStarted || outcome == wire.TimedOut || outcome == wire.WorkerError
}

func (j *job) safeAfter(outcome wire.Outcome) bool {
	return j.Spec.Repeatable || outcome == wire.NotStarted
}

// mayBeWorker reports whether a failure earns its task a free try on another worker.
func (c *Core) mayBeWorker(a *attempt, outcome wire.Outcome) bool {
	j := a.job
	return failure(outcome) && j.safeAfter(outcome) && !j.Stopped &&
		(!j.Checked.Contains(a.Task) || !a.worker.trusted()) && c.hasOther(j, a.worker, j.ownSize(a.Task))
}

// hasOther reports whether another worker in good standing could run the job's tasks whose own
// inputs are of some size.
func (c *Core) hasOther(j *job, w *worker, size int64) bool {
	return slices.ContainsFunc(c.workers, func(other *worker) bool {
		return other != w && other.Connected && other.trusted() && other.Restriction.Drain == 0 && other.owner == "" &&
			c.suits(j, other) && size <= other.spare(j.Spec)
	})
}

// hasWitness reports whether another worker that is not failing at the job is working
// on it, or could now. Two bad machines must not confirm each other while there is one.
func (c *Core) hasWitness(j *job, w *worker, size int64) bool {
	return slices.ContainsFunc(c.workers, func(other *worker) bool {
		return other != w && other.available() && other.trusted() && !j.failsOn(other) && c.suits(j, other) &&
			size <= other.spare(j.Spec) && (c.roomFor(j, other) > 0 || other.runs(j))
	})
}

func (j *job) failsOn(w *worker) bool {
	return j.Conduct[w.Name] != nil && j.Conduct[w.Name].Streak > 0
}

func (w *worker) runs(j *job) bool {
	return slices.ContainsFunc(w.attempts, func(a *attempt) bool { return a.job == j })
}

// noteConduct applies the end of an attempt to the records of the workers concerned.
func (c *Core) noteConduct(a *attempt, f *Ended) {
	j, w, outcome := a.job, a.worker, f.Result.Outcome
	if outcome != wire.Succeeded && !failure(outcome) {
		if f.Verdict != Again {
			j.clearBlame(a.Task)
		}
		return
	}
	blamed, conduct := c.blamed(a), j.conduct(w.Name)
	j.clearBlame(a.Task)
	if outcome == wire.Succeeded {
		w.Streak, w.Strikes = 0, 0
		conduct.Successes, conduct.Streak, conduct.Failed = conduct.Successes+1, 0, nil
		if blamed != nil && blamed.Strikes < blamed.Streak {
			blamed.Strikes++
		}
		return
	}
	w.Streak, w.failedAt = w.Streak+1, c.now.Mono
	conduct.Streak++
	switch {
	case f.Verdict == Again:
		if j.Blamed == nil {
			j.Blamed = map[uint32]string{}
		}
		j.Blamed[a.Task] = w.Name
		j.wary.Add(a.Task)
		conduct.Open++
	case f.Verdict == Failed && j.safeAfter(outcome) && !j.Spec.Run.Resident:
		if conduct.Failed == nil {
			conduct.Failed = roaring.New()
		}
		conduct.Failed.Add(a.Task)
	}
}

// blamed is the worker that an attempt's task failed on before, or nil.
func (c *Core) blamed(a *attempt) *worker {
	if name, ok := a.job.Blamed[a.Task]; ok {
		return c.named[name]
	}
	return nil
}

func (j *job) conduct(worker string) *Conduct {
	conduct := j.Conduct[worker]
	if conduct == nil {
		if j.Conduct == nil {
			j.Conduct = map[string]*Conduct{}
		}
		conduct = &Conduct{}
		j.Conduct[worker] = conduct
	}
	return conduct
}

func (j *job) clearBlame(task uint32) {
	if worker, ok := j.Blamed[task]; ok {
		j.Conduct[worker].Open--
		delete(j.Blamed, task)
		j.wary.Remove(task)
	}
}

// review decides, after an attempt has ended, whether a worker goes into quarantine
// or comes out. Blamed is the worker that the task had failed on before, or nil.
func (c *Core) review(a *attempt, f *Ended, blamed *worker) {
	j, w, outcome := a.job, a.worker, f.Result.Outcome
	c.judgeProbe(w, outcome)
	if outcome == wire.Succeeded && blamed != nil && blamed.Strikes >= maxStrikes {
		c.quarantine(blamed)
	}
	switch {
	case failure(outcome) && j.standsOut(w.Name):
		c.quarantine(w)
	case outcome == wire.Succeeded && !j.Failed.IsEmpty() && j.Conduct[w.Name] != nil && j.Conduct[w.Name].Successes <= maxStrikes:
		for _, name := range slices.Sorted(maps.Keys(j.Conduct)) {
			if j.standsOut(name) {
				c.quarantine(c.named[name])
			}
		}
	}
}

// judgeProbe ends or prolongs a worker's quarantine by how the task that it was trusted with went.
func (c *Core) judgeProbe(w *worker, outcome wire.Outcome) {
	switch r := w.Restriction; {
	case w.trusted() || !w.probing: // what it was given before its quarantine proves nothing
	case outcome == wire.Succeeded:
		c.setRestriction(w, Restriction{Drain: r.Drain})
	case failure(outcome):
		c.setRestriction(w, Restriction{r.Drain, r.Quarantine + 1})
	}
}

// standsOut reports whether a worker does nothing but fail at a job that the others
// get through. It is the only evidence there is against one whose tasks are not run
// again.
func (j *job) standsOut(worker string) bool {
	own := j.Conduct[worker]
	if own == nil || own.Successes > 0 || own.Streak < longStreak || own.Open > 0 || j.Spec.Repeatable {
		return false
	}
	successes := 0
	for _, other := range j.Conduct {
		if other.Successes > 0 && other.Streak > 0 {
			return false // tasks fail on good machines too
		}
		successes += other.Successes
	}
	return successes >= maxStrikes
}

// quarantine benches a worker, and runs again what failed there and may be repeated.
func (c *Core) quarantine(w *worker) {
	if !w.trusted() {
		return
	}
	c.setRestriction(w, Restriction{w.Restriction.Drain, 1})
	for _, j := range slices.Clone(c.queue) {
		if conduct := j.Conduct[w.Name]; conduct != nil && conduct.Failed != nil && !j.Stopped && !j.Aborted {
			if tasks := roaring.And(conduct.Failed, j.Failed); !tasks.IsEmpty() {
				c.change(j, Retry, tasks, false)
			}
		}
	}
}

// openProbes lets each worker in quarantine whose time has come take one task.
func (c *Core) openProbes() {
	for _, w := range c.benched {
		switch {
		case w.probing:
		case c.now.Mono < w.probeAt:
			c.wake = min(c.wake, w.probeAt)
		case len(w.attempts) == 0:
			w.probing = true
			c.unsettle(w)
		}
	}
}

// placeElsewhere offers the tasks that have failed to workers other than those they
// failed on, where there are any. It returns apart with those tasks added.
func (c *Core) placeElsewhere(j *job, apart *roaring.Bitmap) *roaring.Bitmap {
	tasks := roaring.And(j.Ready, &j.wary)
	if apart != nil {
		tasks.AndNot(apart)
	}
	type group struct {
		worker string
		size   int64
	}
	groups := map[group]*roaring.Bitmap{}
	for task := range roaring.Values(tasks) {
		g := group{j.Blamed[task], j.ownSize(task)}
		if groups[g] == nil {
			groups[g] = roaring.New()
		}
		groups[g].Add(task)
	}
	for _, g := range slices.SortedFunc(maps.Keys(groups), func(a, b group) int { return cmp.Or(cmp.Compare(a.worker, b.worker), cmp.Compare(b.size, a.size)) }) {
		blamed := c.named[g.worker]
		avoid, choosy := c.hasOther(j, blamed, g.size), c.hasWitness(j, blamed, g.size)
		c.offer(j, groups[g], nil, withSpace(g.size, func(j *job, w *worker) int {
			if avoid && (w == blamed || !w.trusted()) || choosy && j.failsOn(w) {
				return 0
			}
			return c.roomFor(j, w)
		}))
		// A retry that the job pays for need not wait, if its worker is known to be good.
		if conduct, paid := j.Conduct[g.worker], j.Failures.atLeast(1); paid != nil && conduct.Successes > 0 && conduct.Streak < maxStrikes {
			c.offer(j, roaring.And(groups[g], paid), nil, withSpace(g.size, c.roomFor))
		}
	}
	if apart != nil {
		tasks.Or(apart)
	}
	return tasks
}

// doubts reports whether so many of a worker's failures await their second try that
// it should get few new tasks of the job. A machine that fails at once would otherwise
// run through all of them before the first verdict is in.
func (j *job) doubts(w *worker) bool {
	if len(j.Blamed) == 0 {
		return false
	}
	conduct, limit := j.Conduct[w.Name], maxStrikes+w.Machine.Capacity.CPUs
	return conduct != nil && conduct.Open >= limit && conduct.Streak >= limit
}

// roomUnlessDoubtful gives a worker in doubt one task now and then, since the verdicts
// may be long in coming and a success clears it.
func (c *Core) roomUnlessDoubtful(j *job, w *worker) int {
	switch {
	case !j.doubts(w):
		return c.roomFor(j, w)
	case w.runs(j):
		return 0
	case c.now.Mono < w.failedAt+doubtPause:
		c.wake = min(c.wake, w.failedAt+doubtPause)
		return 0
	}
	return min(c.roomFor(j, w), 1)
}
