package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/match"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// ErrNoJob is the error for a job that does not exist.
var ErrNoJob = errors.New("no such job")

// Submit accepts a job and returns its id. If its owner has used the key before,
// it returns that job's id and changes nothing. The tasks in done, which may be
// nil, count as having succeeded.
func (c *Core) Submit(job *spec.Job, key string, done *roaring.Bitmap) (int64, error) {
	if id, ok := c.Submitted(job.Owner, key); ok {
		return id, nil
	}
	if err := cmp.Or(c.config.Check(job), c.checkDependencies(job)); err != nil {
		return 0, err
	}
	id := c.lastJob + 1
	c.emit(Fact{Submitted: &Submitted{Job: id, At: c.now.Wall, Spec: job, Key: key, Done: done}})
	c.urgent = append(c.urgent, c.job(id))
	for _, e := range c.job(id).parents { // its sizes bear on the order of their tasks
		if e.wait == spec.ForEach && job.Size.Varies() && e.job.class != nil && e.job.profile.Following == nil {
			c.effects.Uninformed = append(c.effects.Uninformed, e.job.ID)
		}
	}
	return id, nil
}

// Check refuses a job that Submit would, for any reason but its dependencies.
func (c Config) Check(job *spec.Job) error {
	if err := job.Validate(); err != nil {
		return err
	}
	if _, err := c.Policy(job.Policy); err != nil {
		return err
	}
	for _, conditions := range [][]string{job.Require, job.Prefer} {
		if _, err := match.Compile(conditions); err != nil {
			return err
		}
	}
	return nil
}

// Submitted finds the job that an owner submitted with a key.
func (c *Core) Submitted(owner, key string) (int64, bool) {
	id, ok := c.keys[submission{owner, key}]
	return id, ok
}

// ErrResident is the error for retrying or suspending a call.
var ErrResident = errors.New("the calls of a program cannot be retried or suspended from outside it, since it alone waits for their answers")

// Change is a user's request to act on a job's tasks.
type Change struct {
	Job    int64
	Action Action
	// Tasks is nil for the whole job.
	Tasks *roaring.Bitmap
	// Cancelled makes a Retry include the tasks that a user cancelled.
	Cancelled bool
}

// Change acts on those of the chosen tasks that the action applies to, and
// returns how many they are.
func (c *Core) Change(change Change) (int64, error) {
	j := c.job(change.Job)
	if j == nil {
		return 0, ErrNoJob
	}
	if (change.Action == Retry || change.Action == Suspend) && j.Spec.Run.Resident {
		return 0, ErrResident
	}
	tasks := j.subjectTo(change)
	if change.Tasks != nil {
		tasks.And(change.Tasks)
	}
	if tasks.IsEmpty() {
		return 0, nil
	}
	c.change(j, change.Action, tasks, change.Tasks == nil)
	if change.Action == Retry {
		tasks = roaring.AndNot(tasks, j.Stranded) // they wait for a task that was not retried
	}
	return int64(tasks.GetCardinality()), nil
}

// subjectTo returns the tasks that an action would change.
func (j *job) subjectTo(change Change) *roaring.Bitmap {
	switch change.Action {
	case Release:
		return j.Held.Clone()
	case Retry:
		if change.Cancelled {
			return roaring.Or(j.Failed, j.Cancelled)
		}
		return roaring.Or(j.Failed, j.Skipped)
	default:
		tasks := roaring.FastOr(j.Ready, j.Blocked, j.Held, j.assigned())
		switch change.Action {
		case Hold:
			tasks.AndNot(j.Held)
		case Suspend:
			tasks.AndNot(roaring.And(j.Held, j.Suspended))
		}
		return tasks
	}
}

func (c *Core) change(j *job, action Action, tasks *roaring.Bitmap, whole bool) {
	if action == Retry {
		j.withStranded(tasks)
	}
	tasks.RunOptimize()
	var frozen []*attempt
	if action == Release && !j.Suspended.IsEmpty() {
		frozen = slices.DeleteFunc(j.liveAttempts(), func(a *attempt) bool { return !a.frozen() })
	}
	c.emit(Fact{Changed: &Changed{Job: j.ID, At: c.now.Wall, Action: action, Tasks: tasks, Whole: whole}})
	for _, a := range frozen {
		if !a.frozen() {
			c.tellFrozen(a)
		}
	}
	if action == Release || action == Retry {
		c.urgent = append(c.urgent, j)
		return
	}
	for _, a := range j.liveAttempts() {
		switch {
		case !a.among(tasks) || a.Dropped:
		case a.Doomed && !a.worker.Connected:
			c.lose(a, "its worker was lost", false)
		case a.Doomed && a.failure != nil: // it waits for a member, and its worker has nothing more to say
			c.endWithFailure(a)
		case action == Suspend:
			c.tellFrozen(a)
			fallthrough
		default:
			c.restrain(a)
		}
	}
}

// tellFrozen has an attempt's workers freeze or thaw it. One without a link is told when it opens one.
func (c *Core) tellFrozen(leader *attempt) {
	for _, a := range append([]*attempt{leader}, c.members(leader)...) {
		if !a.worker.linked {
			continue
		}
		// Of two changes in a round, the later holds.
		orders, same := c.ordersFor(a.worker), func(id wire.AttemptID) bool { return id == a.Attempt }
		if orders.Freeze = slices.DeleteFunc(orders.Freeze, same); a.frozen() {
			orders.Freeze = append(orders.Freeze, a.Attempt)
		} else {
			orders.Thaw = append(orders.Thaw, a.Attempt)
		}
	}
}

// Share notes that workers have proved that they see a job's directory.
func (c *Core) Share(id int64, workers []string) error {
	j := c.job(id)
	if j == nil {
		return ErrNoJob
	}
	workers = slices.DeleteFunc(slices.Clone(workers), func(name string) bool { return slices.Contains(j.Shared, name) })
	if len(workers) > 0 {
		c.emit(Fact{Shared: &Shared{Job: id, Workers: workers}})
	}
	return nil
}

// ErrNoWorker is the error for a worker that has never connected.
var ErrNoWorker = errors.New("no such worker")

// Drain tells a worker to take no more work.
func (c *Core) Drain(name string, drain Drain) error {
	w := c.named[name]
	if w == nil {
		return ErrNoWorker
	}
	c.setRestriction(w, Restriction{drain, w.Restriction.Quarantine})
	return nil
}

// Resume ends a worker's drain and its quarantine.
func (c *Core) Resume(name string) error {
	w := c.named[name]
	if w == nil {
		return ErrNoWorker
	}
	c.setRestriction(w, Restriction{})
	return nil
}

func (c *Core) setRestriction(w *worker, r Restriction) {
	if r != w.Restriction {
		c.emit(Fact{Restricted: &Restricted{Worker: w.Name, At: c.now.Wall, Restriction: r}})
		for _, a := range w.attempts {
			c.restrain(a)
		}
	}
}

// ErrNoAttempt is the error for an attempt that is not under way on a worker, or
// that no longer counts.
var ErrNoAttempt = errors.New("the attempt is not under way on this worker")

// Save offers a snapshot, whose blob is durable and its own. Of a task's snapshots
// the one with the most work behind it is kept, and the later among equals.
func (c *Core) Save(worker string, id wire.AttemptID, s Snapshot) error {
	a := c.attempts.get(id)
	if a == nil || a.Worker != worker || a.Dropped {
		c.effects.Garbage = append(c.effects.Garbage, s.Blob)
		return ErrNoAttempt
	}
	from := cmp.Or(a.From, &Snapshot{})
	s.Effort = from.Effort + max(s.Work-from.Work, 0).Seconds()/float64(a.job.Spec.Run.Needs.CPUs)*a.worker.benchmark()
	if s.At = c.now.Wall; s.Work < a.job.Snapshots[a.Task].Work {
		c.effects.Garbage = append(c.effects.Garbage, s.Blob)
	} else {
		c.emit(Fact{Saved: &Saved{Attempt: id, Snapshot: s}})
	}
	return nil
}
