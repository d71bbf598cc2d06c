package core

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/wire"
)

// meanWindow is about how many of the latest tasks a job's mean duration follows.
const meanWindow = 32

// apply is the only place where durable state changes.
func (c *Core) apply(fact Fact) error {
	switch {
	case fact.Assigned != nil:
		return c.applyAssigned(fact.Assigned)
	case fact.Ended != nil:
		return c.applyEnded(fact.Ended)
	case fact.Submitted != nil:
		return c.applySubmitted(fact.Submitted)
	case fact.Changed != nil:
		return c.applyChanged(fact.Changed)
	case fact.Connected != nil:
		c.applyConnected(fact.Connected)
		return nil
	case fact.Disconnected != nil:
		return c.applyDisconnected(fact.Disconnected)
	case fact.Resumed != nil:
		return c.applyResumed(fact.Resumed)
	case fact.Shared != nil:
		return c.applyShared(fact.Shared)
	}
	return errors.New("a fact of an unknown kind")
}

func (c *Core) applySubmitted(f *Submitted) error {
	if f.Job <= c.lastJob {
		return fmt.Errorf("job %d is submitted twice", f.Job)
	}
	state := JobState{
		ID: f.Job, Spec: f.Spec, Key: f.Key, Submitted: f.At,
		Ready: roaring.New(), Held: roaring.New(), Succeeded: roaring.New(), Failed: roaring.New(),
		Cancelled: roaring.New(), Skipped: roaring.New(), Doubted: roaring.New(),
	}
	state.Ready.AddRange(0, uint64(f.Spec.Sources.Count()))
	if f.Done != nil {
		state.Ready.AndNot(f.Done)
		state.Succeeded.Or(f.Done)
		state.Inherited = int64(f.Done.GetCardinality())
	}
	c.lastJob = f.Job
	c.requeue(c.addJob(state), f.At)
	return nil
}

func (c *Core) addJob(state JobState) *job {
	j := &job{JobState: state, indices: state.Spec.Sources.Indices()}
	c.jobs = append(c.jobs, j)
	if j.Key != "" {
		c.keys[submission{j.Spec.Owner, j.Key}] = j.ID
	}
	return j
}

// requeue keeps a job in the queue exactly while it has unfinished tasks.
func (c *Core) requeue(j *job, at int64) {
	c.notify(j)
	ended := j.ended()
	if !ended {
		j.Ended = 0
	} else if j.Ended == 0 {
		j.Ended = max(at, j.Submitted, j.Started)
	}
	if ended == (j.class == nil) {
		return
	}
	i, _ := slices.BinarySearchFunc(c.queue, j, func(a, b *job) int { return c.config.Order.Compare(a.view(), b.view()) })
	if ended {
		c.queue = slices.Delete(c.queue, i, i+1)
		c.leaveClass(j)
		j.live = nil
		for _, set := range []*roaring.Bitmap{j.Succeeded, j.Failed, j.Cancelled, j.Skipped} {
			set.RunOptimize()
		}
	} else {
		c.queue = slices.Insert(c.queue, i, j)
		c.joinClass(j)
	}
}

func (c *Core) applyChanged(f *Changed) error {
	j := c.job(f.Job)
	if j == nil {
		return fmt.Errorf("the unknown job %d is changed", f.Job)
	}
	unassigned := f.Tasks.Clone()
	for task, a := range j.live {
		if unassigned.CheckedRemove(task) && f.Action == Cancel {
			a.Doomed = true
		}
	}
	switch f.Action {
	case Cancel, Stop:
		j.Ready.AndNot(unassigned)
		j.Held.AndNot(unassigned)
		j.Cancelled.Or(unassigned)
		if f.Action == Stop {
			j.Skipped.Or(unassigned)
			j.Stopped = true
		} else if f.Whole {
			j.Aborted = true
		}
	case Hold:
		j.Ready.AndNot(f.Tasks)
		j.Held.Or(f.Tasks)
	case Release:
		j.Held.AndNot(f.Tasks)
		j.Ready.Or(unassigned)
	case Retry:
		for _, set := range []*roaring.Bitmap{j.Failed, j.Cancelled, j.Skipped} {
			set.AndNot(f.Tasks)
		}
		j.Failures.resetAll(f.Tasks)
		j.Losses.resetAll(f.Tasks)
		j.Ready.Or(f.Tasks)
		j.Stopped, j.Aborted = false, false
	default:
		return fmt.Errorf("job %d is changed by the unknown action %d", f.Job, f.Action)
	}
	c.requeue(j, f.At)
	return nil
}

func (c *Core) applyAssigned(f *Assigned) error {
	j, w := c.job(f.Job), c.named[f.Worker]
	if j == nil || w == nil || f.Attempt <= c.lastAttempt || !j.Ready.CheckedRemove(f.Task) {
		return fmt.Errorf("attempt %d is assigned for a task of job %d that is not ready", f.Attempt, f.Job)
	}
	if j.Started == 0 {
		j.Started = max(f.At, j.Submitted)
	}
	c.lastAttempt = f.Attempt
	c.addAttempt(AttemptState{Assigned: *f}, j, w)
	return nil
}

func (c *Core) addAttempt(state AttemptState, j *job, w *worker) {
	a := &attempt{AttemptState: state, job: j, worker: w}
	if j.live == nil {
		j.live = map[uint32]*attempt{}
	}
	j.live[a.Task] = a
	c.attempts[a.Attempt] = a
	w.attempts, w.queued = append(w.attempts, a), w.queued+1
	c.unsettle(w)
}

func (c *Core) applyEnded(f *Ended) error {
	a := c.attempts[f.Result.Attempt]
	if a == nil {
		return fmt.Errorf("attempt %d ends, but is not under way", f.Result.Attempt)
	}
	j, ran := a.job, f.Result.Outcome != wire.Returned
	c.removeAttempt(a)
	if f.Adrift {
		a.worker.Strays = append(a.worker.Strays, Stray{a.Assigned, ran})
	}
	if ran {
		c.lastRecord++
		c.effects.Records = append(c.effects.Records, Record{
			Seq: c.lastRecord, Job: j.ID, Task: a.Task, Number: a.Number, Worker: a.Worker,
			Ended: f.At, Verdict: f.Verdict, Result: f.Result,
		})
		j.learn(&f.Result)
		if f.Verdict != Succeeded {
			j.Attempts.increase(a.Task)
		}
	}
	j.charge(a.Task, f.Charge)
	if err := j.file(a.Task, f.Verdict); err != nil {
		return err
	}
	c.requeue(j, f.At)
	return nil
}

func (c *Core) removeAttempt(a *attempt) {
	a.ended = true
	a.unrecall()
	c.claim(a, false)
	w := a.worker
	i := slices.Index(w.attempts, a)
	w.attempts, w.queued = slices.Delete(w.attempts, i, i+1), w.queued-1
	delete(a.job.live, a.Task)
	delete(c.attempts, a.Attempt)
	c.unsettle(a.worker)
}

// learn updates the job's mean duration from an attempt that ran its course.
func (j *job) learn(r *wire.Result) {
	switch r.Outcome {
	case wire.Succeeded, wire.Failed, wire.NotStarted, wire.TimedOut:
		j.Samples = min(j.Samples+1, meanWindow)
		j.Mean = max(j.Mean+(r.Duration-j.Mean)/time.Duration(j.Samples), time.Microsecond)
	default:
	}
}

func (j *job) charge(task uint32, charge Charge) {
	switch charge {
	case Failure:
		j.Failures.increase(task)
	case Loss:
		j.Losses.increase(task)
		j.Doubted.Add(task)
	case Doubt:
		j.Doubted.Add(task)
	}
}

// file puts a task whose attempt has ended into the set where it now belongs.
func (j *job) file(task uint32, verdict Verdict) error {
	switch verdict {
	case Again:
		if !j.Held.Contains(task) {
			j.Ready.Add(task)
		}
		return nil
	case Succeeded:
		j.Succeeded.Add(task)
		j.Doubted.Remove(task)
		j.Attempts.reset(task)
		j.Failures.reset(task)
		j.Losses.reset(task)
	case Failed:
		j.Failed.Add(task)
	case Skipped:
		j.Skipped.Add(task)
		j.Cancelled.Add(task)
	case Cancelled:
		j.Cancelled.Add(task)
	default:
		return fmt.Errorf("a task of job %d ends with the unknown verdict %d", j.ID, verdict)
	}
	j.Held.Remove(task)
	return nil
}

func (c *Core) applyConnected(f *Connected) {
	w := c.named[f.Worker]
	if w == nil {
		w = c.addWorker(WorkerState{Name: f.Worker})
	}
	if !w.Connected || w.Session != f.Session {
		w.Since = f.At
	}
	w.free = w.free.Plus(f.Machine.Capacity).Minus(w.Machine.Capacity)
	w.Machine, w.Session, w.Link, w.Connected, w.Strays = f.Machine, f.Session, f.Link, true, nil
	w.stamp++
	c.unsettle(w)
}

func (c *Core) addWorker(state WorkerState) *worker {
	w := &worker{WorkerState: state, index: len(c.workers), stamp: 1, free: state.Machine.Capacity}
	c.workers = append(c.workers, w)
	c.named[w.Name] = w
	c.unsettle(w)
	return w
}

func (c *Core) applyDisconnected(f *Disconnected) error {
	w := c.named[f.Worker]
	if w == nil {
		return fmt.Errorf("the unknown worker %s disconnects", f.Worker)
	}
	w.Connected, w.Since, w.linked = false, f.At, false
	c.unsettle(w)
	return nil
}

func (c *Core) applyResumed(f *Resumed) error {
	w := c.named[f.Worker]
	i := -1
	if w != nil {
		i = slices.IndexFunc(w.Strays, func(s Stray) bool { return s.Attempt == f.Attempt })
	}
	if i < 0 {
		return fmt.Errorf("attempt %d resumes, but is not adrift", f.Attempt)
	}
	stray := w.Strays[i]
	j := c.job(stray.Job)
	j.Ready.Remove(stray.Task)
	if stray.Counted {
		j.Attempts.decrease(stray.Task)
		j.Losses.decrease(stray.Task)
	}
	c.addAttempt(AttemptState{Assigned: stray.Assigned}, j, w)
	return nil
}

func (c *Core) applyShared(f *Shared) error {
	j := c.job(f.Job)
	if j == nil {
		return fmt.Errorf("the directory of the unknown job %d is shared", f.Job)
	}
	j.Shared = append(slices.Clone(j.Shared), f.Workers...)
	slices.Sort(j.Shared)
	if j.class != nil {
		c.leaveClass(j)
		c.joinClass(j)
	}
	c.notify(j)
	return nil
}
