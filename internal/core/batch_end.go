package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/wire"
)

// This file shares out the end of a batch among its tasks.

// checkParts turns a result whose parts do not match its attempt into the worker's error.
func checkParts(a *attempt, r *wire.Result) {
	var size int64
	for _, part := range r.Parts {
		size += part.Size
	}
	if r.Outcome != wire.Succeeded {
		r.Parts = nil
	} else if (r.Parts != nil || a.More != nil) && (r.Parts != nil && len(r.Parts) != a.count() || size != r.Outputs.Len()) {
		*r = wire.Result{Attempt: r.Attempt, Outcome: wire.WorkerError, Error: "its worker's account of the batch does not add up"}
	}
}

// judgeBatch is judge for several tasks that have failed together. Nothing is held against them
// if they may run again, in halves, until the one at fault stands alone.
func (j *job) judgeBatch(f *Ended) {
	if j.safeAfter(f.Result.Outcome) || j.Spec.Retries > 0 {
		f.Charge = Split
		return
	}
	f.Verdict, f.Charge = Failed, Failure
	f.Result.Error = fmt.Sprintf("its batch failed (%s); with --retries or --replicate on, a batch is run again in parts to find the item at fault",
		cmp.Or(f.Result.Error, fmt.Sprint("exit code ", f.Result.ExitCode)))
}

// judgeParts finds the tasks whose verdict is not that of their attempt.
func (j *job) judgeParts(a *attempt, f *Ended) {
	for i := 0; i < a.count() && f.Verdict != Moot; i++ {
		e := Exception{Place: i, Verdict: f.Verdict, Charge: f.Charge}
		if f.Result.Parts != nil && f.Result.Parts[i].Error != "" {
			if e.Verdict, e.Charge = Failed, Failure; j.Failures.get(a.task(i)) < j.Spec.Retries {
				e.Verdict = Again
			}
		}
		switch {
		case e.Verdict != Succeeded && (a.Doomed || a.Cancelled != nil && a.Cancelled.Contains(a.task(i))):
			e.Verdict = Cancelled
		case e.Verdict == Again && j.Stopped:
			e.Verdict = Skipped
		}
		if e.Verdict != f.Verdict {
			f.Exceptions = append(f.Exceptions, e)
		}
	}
}

// of is what the end means for the task at some place in its attempt.
func (f *Ended) of(place int) (Verdict, Charge) {
	if f.Exceptions != nil {
		if i, found := slices.BinarySearchFunc(f.Exceptions, place, func(e Exception, place int) int { return e.Place - place }); found {
			return f.Exceptions[i].Verdict, f.Exceptions[i].Charge
		}
	}
	return f.Verdict, f.Charge
}

// recordParts gives each task a record of its own, with its outputs and an even share of the time. The
// logs go to the first that has ended for good.
func (c *Core) recordParts(a *attempt, f *Ended, whole Record) {
	n, logged, offset := a.count(), 0, int64(0)
	for i := n - 1; i >= 0; i-- {
		if verdict, _ := f.of(i); verdict != Again {
			logged = i
		}
	}
	for i := range n {
		r := whole
		r.Task, r.Result.Parts = a.task(i), nil
		r.Verdict, _ = f.of(i)
		if r.Result.Duration, r.Result.CPU = r.Result.Duration/time.Duration(n), r.Result.CPU/time.Duration(n); n > 1 {
			r.Batch = n
		}
		if i > 0 {
			r.Number, r.Later, r.Result.Inputs, r.Course, r.Usage = a.job.Attempts.get(r.Task)+1, 0, nil, Course{}, Usage{}
		}
		if i != logged {
			r.Result.Stdout, r.Result.Stderr = wire.Log{}, wire.Log{}
		}
		if f.Result.Parts != nil {
			part := f.Result.Parts[i]
			if r.Result.Outputs, offset = f.Result.Outputs.Part(offset, part), offset+part.Size; part.Error != "" {
				r.Result.Outcome, r.Result.Error = wire.Failed, part.Error
			}
		}
		c.addRecord(r)
	}
}

// among reports whether any of an attempt's tasks is in a set.
func (a *attempt) among(tasks *roaring.Bitmap) bool {
	return tasks.Contains(a.Task) || slices.ContainsFunc(a.More, tasks.Contains)
}

// doom cancels those of an attempt's tasks that are in a set. It is killed only once all are, since the
// others' work would be lost with it.
func (a *attempt) doom(tasks *roaring.Bitmap) {
	if a.More == nil {
		a.Doomed = true
		return
	}
	if a.Cancelled == nil {
		a.Cancelled = roaring.New()
	}
	for i := range a.count() {
		if tasks.Contains(a.task(i)) {
			a.Cancelled.Add(a.task(i))
		}
	}
	a.Doomed = int(a.Cancelled.GetCardinality()) == a.count()
}

// assigned holds the tasks that have an attempt.
func (j *job) assigned() *roaring.Bitmap {
	tasks := roaring.New()
	for task, r := range j.live {
		tasks.Add(task)
		tasks.AddMany(r.attempts[0].More)
	}
	return tasks
}

// raceOf finds a task's race, also one that it only follows.
func (j *job) raceOf(task uint32) *race {
	if j.live[task] == nil && j.Spec.Batch != nil {
		for _, r := range j.live {
			if slices.Contains(r.attempts[0].More, task) {
				return r
			}
		}
	}
	return j.live[task]
}
