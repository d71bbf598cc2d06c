package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sheaf/internal/wire"
)

// meanWindow is about how many of the latest tasks a job's mean duration follows.
const meanWindow = 32

func (c *Core) applyAssigned(f *Assigned) error {
	j, w := c.job(f.Job), c.workerNamed(f.Worker)
	if joins := f.Copy || f.Leader != 0; j == nil || w == nil || f.Attempt <= c.lastAttempt || joins != (j.live[f.Task] != nil) || !joins && !j.Ready.CheckedRemove(f.Task) {
		return fmt.Errorf("attempt %d is assigned for a task of job %d that is not ready", f.Attempt, f.Job)
	}
	for _, task := range f.More {
		if !f.Copy && !j.Ready.CheckedRemove(task) {
			return fmt.Errorf("attempt %d takes along a task of job %d that is not ready", f.Attempt, f.Job)
		}
	}
	if j.Started == 0 {
		j.Started = max(f.At, j.Submitted)
	}
	if f.Copy {
		j.Copies.Made++
	}
	c.lastAttempt = f.Attempt
	c.addAttempt(j.begin(f), j, w)
	return nil
}

func (j *job) begin(f *Assigned) AttemptState {
	state := AttemptState{Assigned: *f}
	if s, ok := j.Snapshots[f.Task]; ok {
		state.From = new(s)
	}
	if f.Copy && j.live[f.Task].attempts[0].Cancelled != nil {
		state.Cancelled = j.live[f.Task].attempts[0].Cancelled.Clone()
	}
	return state
}

func (c *Core) addAttempt(state AttemptState, j *job, w *worker) {
	a := c.attempts.add(attempt{AttemptState: state, job: j, worker: w, size: j.profile.sizeOfAll(&state.Assigned)})
	w.attempts, w.queued = append(w.attempts, a), w.queued+1
	c.queued++
	c.unsettle(w)
	if c.book(a, 1); a.Copy {
		w.copies++
	}
	switch r := j.live[a.Task]; {
	case a.Dropped:
		j.dropped, w.dying = j.dropped+1, w.dying+1
	case a.Leader != 0:
	case r != nil:
		// A checkpoint lists attempts by worker, and not by age.
		i := slices.IndexFunc(r.attempts, func(other *attempt) bool { return other.Attempt > a.Attempt })
		if i < 0 {
			i = len(r.attempts)
		}
		r.attempts, a.race = slices.Insert(r.attempts, i, a), r
		j.copies, c.copies = j.copies+1, c.copies+1
	default:
		if j.live == nil {
			j.live = map[uint32]*race{}
		}
		r = &a.founded
		r.first[0] = a
		r.attempts, j.live[a.Task], a.race = r.first[:], r, r
	}
}

// detach takes an attempt out of its task's race.
func (c *Core) detach(a *attempt) {
	j := a.job
	a.unrecall()
	if a.claimed && a.race != nil {
		j.running--
	}
	switch r := a.race; {
	case r == nil:
	case len(r.attempts) == 1:
		delete(j.live, a.Task)
	default:
		r.attempts = slices.DeleteFunc(r.attempts, func(other *attempt) bool { return other == a })
		j.copies, c.copies = j.copies-1, c.copies-1
	}
	if a.race = nil; a.claimed && !a.Dropped {
		j.user.leaving += j.Spec.Run.Needs.CPUs
	}
	a.Dropped, j.dropped, a.worker.dying = true, j.dropped+1, a.worker.dying+1
	c.notify(j)
}

func (c *Core) applyDropped(f *Dropped) error {
	a := c.attempts.get(f.Attempt)
	if a == nil || a.race == nil || a.alone() {
		return fmt.Errorf("attempt %d is dropped, but is in no race", f.Attempt)
	}
	a.job.Attempts.increase(a.Task)
	a.waste(f.Ran)
	c.detach(a)
	return nil
}

// alone reports whether no other attempt counts for the task.
func (a *attempt) alone() bool { return a.race != nil && len(a.race.attempts) == 1 }

func (a *attempt) waste(ran time.Duration) {
	if a.Copy {
		a.job.Copies.Waste += ran * time.Duration(a.job.Spec.Run.Needs.CPUs)
	}
}

func (c *Core) applyEnded(f *Ended) error {
	a := c.attempts.get(f.Result.Attempt)
	if a == nil || (f.Verdict == Moot) == a.alone() {
		return fmt.Errorf("attempt %d ends, but is not under way as it should be", f.Result.Attempt)
	}
	j, ran, counted := a.job, f.Result.Outcome != wire.Returned, a.race != nil
	if leader := c.attempts.get(a.Leader); f.Breach != nil && leader != nil {
		leader.Breach = cmp.Or(leader.Breach, f.Breach)
	}
	for _, m := range c.members(a) {
		c.detach(m)
	}
	if f.Result.Inputs != nil {
		j.Transfer = j.Transfer.Plus(*f.Result.Inputs)
	}
	if f.Adrift {
		a.worker.Strays = append(a.worker.Strays, Stray{a.Assigned, ran})
	}
	if ran {
		a.worker.Ran++
		c.record(a, f)
	}
	if ran && counted {
		j.note(a, f)
		j.user.last.CPUs, j.user.last.For, j.user.lastAt = j.Spec.CPUs(), c.ran(a), c.now.Mono
	}
	if c.removeAttempt(a); f.Verdict == Moot {
		if counted {
			j.charge(a.Task, f.Charge)
		}
		return nil
	}
	if j.Spec.Parents != nil {
		c.passOn(a, f.Verdict)
	}
	for i := range a.count() {
		if err := c.settleTask(a, f, i); err != nil {
			return err
		}
	}
	if f.bearsOnWorker() && j.Spec.Nodes == 0 {
		c.noteConduct(a, f)
	}
	if a.More != nil && (f.Charge == Split || f.Charge == Loss || f.Result.Outcome == wire.Evicted && a.worker.ends != 0) {
		j.halve(a)
	}
	c.requeue(j, f.At)
	for i := 0; i < a.count() && j.children != nil; i++ {
		if verdict, _ := f.of(i); verdict != Again {
			c.passDown(j, a.task(i), f.At)
		}
	}
	return nil
}

// settleTask applies an attempt's end to its task at some place.
func (c *Core) settleTask(a *attempt, f *Ended, place int) error {
	j, task, size, ran := a.job, a.task(place), a.size, f.Result.Outcome != wire.Returned
	verdict, charge := f.of(place)
	if ran && verdict != Succeeded {
		j.Attempts.increase(task)
	}
	j.charge(task, charge)
	if err := j.file(task, verdict); err != nil {
		return err
	}
	if verdict == Again {
		if ran && charge != Requeue || charge == Doubt {
			c.promote(j, task)
			if j.line != nil { // it may rank above all that is planned
				j.plan = nil
			}
		}
		return nil
	}
	if verdict == Succeeded {
		c.successes++
		c.discardSnapshot(j, task)
	}
	if j.Spec.Batch != nil {
		size = j.profile.size(task)
		delete(j.batcher.limits, task)
		c.hangUp(j, task)
	}
	j.finish(size)
	return nil
}

func (c *Core) record(a *attempt, f *Ended) {
	r := Record{Job: a.Job, Task: a.Task, Number: a.Number, Worker: a.Worker, Ended: f.At, Verdict: f.Verdict, Result: f.Result, Usage: a.usage(f)}
	if r.Course = a.course(&r); f.Verdict != Moot {
		r.Later = max(a.job.Attempts.get(a.Task)+1-a.Number, 0)
	}
	if a.job.Spec.Batch != nil && f.Verdict != Moot {
		c.recordParts(a, f, r)
	} else {
		c.addRecord(r)
	}
}

func (c *Core) addRecord(r Record) {
	c.lastRecord++
	r.Seq = c.lastRecord
	c.effects.Records = append(c.effects.Records, r)
}

// note counts an attempt that ran, and learns from it.
func (j *job) note(a *attempt, f *Ended) {
	if f.Result.Outcome == wire.Evicted && a.More == nil {
		j.learnReach(a, f.Result.Duration)
	}
	if f.Verdict == Moot {
		j.Attempts.increase(a.Task)
		a.waste(f.Result.Duration)
		r, outcome := a.race, f.Result.Outcome
		r.spoiled = r.spoiled || failure(outcome) || outcome == wire.OutputLimit || outcome == wire.OutOfMemory
		return
	}
	if j.learn(&f.Result); j.Spec.Batch != nil {
		j.Batches = BatchCounts{j.Batches.Count + 1, max(j.Batches.Largest, a.count())}
	}
	if f.Verdict != Succeeded {
		return
	}
	sample := Sample{Duration: a.before() + f.Result.Duration, Worker: a.Worker, Task: a.Task}
	if j.use.add(&f.Result); j.Spec.Batch != nil {
		j.learnBatch(a, sample.Duration)
		sample.Batch = a.count()
	} else {
		j.learnPace(a, sample.Duration)
	}
	if !j.Spec.Repeatable {
		return
	}
	if len(j.Recent) == maxSamples {
		j.Recent = slices.Delete(j.Recent, 0, maxSamples/8)
	}
	j.Recent = append(j.Recent, sample)
	if a.Copy {
		j.Copies.Won++
	} else if f.Raced {
		j.Copies.Lost++
	}
}

func (c *Core) removeAttempt(a *attempt) {
	if !a.Dropped {
		c.detach(a)
	}
	c.claim(a, false)
	c.book(a, -1)
	w := a.worker
	if a.wanted {
		c.swarm.Release(w.index, a.Attempt)
	}
	i := slices.Index(w.attempts, a)
	w.attempts, w.queued = slices.Delete(w.attempts, i, i+1), w.queued-1
	a.ended, c.queued = true, c.queued-1
	a.job.dropped, w.dying, c.stirred = a.job.dropped-1, w.dying-1, true
	if a.Copy {
		w.copies--
	}
	c.attempts.remove(a)
	c.unsettle(w)
}

func (c *Core) applySaved(f *Saved) error {
	a := c.attempts.get(f.Attempt)
	if a == nil || a.Dropped {
		return fmt.Errorf("attempt %d saves a snapshot, but is not under way", f.Attempt)
	}
	c.discardSnapshot(a.job, a.Task)
	if a.job.Snapshots == nil {
		a.job.Snapshots = map[uint32]Snapshot{}
	}
	a.job.Snapshots[a.Task] = f.Snapshot
	return nil
}

func (c *Core) discardSnapshot(j *job, task uint32) {
	if old, ok := j.Snapshots[task]; ok {
		c.effects.Garbage = append(c.effects.Garbage, old.Blob)
		delete(j.Snapshots, task)
	}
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
	case Suspicion:
		j.Checked.Add(task)
	case Requeue:
		j.requeued.Add(task)
		j.clearBlame(task) // or it would be placed apart, ahead of the others
	case Halt:
		j.Held.Add(task)
		j.Halted.Add(task)
		j.Suspended.Remove(task)
	}
}

// file puts a task whose attempt has ended into the set where it now belongs.
func (j *job) file(task uint32, verdict Verdict) error {
	switch verdict {
	case Again:
		if !j.Held.Contains(task) {
			j.makeReady(task)
			j.plan.expect(task)
		}
		return nil
	case Succeeded:
		j.Succeeded.Add(task)
		j.Doubted.Remove(task)
		j.Checked.Remove(task)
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
