package core

import (
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// Usage is what accounting needs of an attempt beside its [Record]. It follows from facts
// alone, so a replay gives the same.
type Usage struct {
	// Spec has the user, and what was reserved.
	Spec      *spec.Job
	Submitted int64
	Queue     string
	Leader    wire.AttemptID
	// Until is when it ended, or when its worker was lost if that was earlier.
	Until int64
	// Duration and CPU are those of the whole attempt, also if it is a batch. Where no worker
	// has reported a duration, it is the time since the assignment.
	Duration, CPU time.Duration
	// Saved is how far into Duration the snapshot was taken that its task goes on from.
	Saved time.Duration
	// Tasks counts its tasks, and Succeeded those of them that it completed.
	Tasks, Succeeded int32
	Outcome          wire.Outcome
	Copy, Dropped    bool
	// Adrift is set if it may yet resume, and then end a second time.
	Adrift bool
}

// usage describes an attempt that ends. One that is still running has no outcome.
func (a *attempt) usage(f *Ended) Usage {
	u := Usage{
		Spec: a.job.Spec, Submitted: a.job.Submitted, Queue: a.Queue, Leader: a.Leader, Until: f.At,
		Duration: f.Result.Duration, CPU: max(f.Result.CPU, 0), Tasks: int32(a.count()),
		Outcome: f.Result.Outcome, Copy: a.Copy, Dropped: a.Dropped, Adrift: f.Adrift,
	}
	if f.Breach != nil {
		u.Outcome = f.Breach.Outcome
	}
	if u.Outcome == wire.Lost && u.Duration == 0 || u.Outcome == 0 {
		if !a.worker.Connected {
			u.Until = min(u.Until, a.worker.Since)
		}
		u.Duration = time.Duration(max(u.Until-a.At, 0)) * time.Microsecond
	}
	for i := range a.count() {
		if verdict, _ := f.of(i); verdict == Succeeded {
			u.Succeeded++
		}
	}
	if f.Verdict == Again && (u.Outcome == wire.Evicted || u.Outcome == wire.Lost) {
		if s := a.job.Snapshots[a.Task]; s.At > a.At {
			u.Saved = max(u.Duration-time.Duration(max(u.Until-s.At, 0))*time.Microsecond, 0)
		}
	}
	return u
}

// Running describes the attempts that hold resources as if they ended at some time. The
// records have no sequence number, verdict or outcome.
func (c *Core) Running(at int64) []Record {
	records := make([]Record, 0, c.attempts.count-c.queued)
	for _, w := range c.workers {
		for a := range w.claimed {
			records = append(records, Record{
				Job: a.Job, Task: a.Task, Number: a.Number, Worker: a.Worker, Ended: at,
				Result: wire.Result{Attempt: a.Attempt}, Usage: a.usage(&Ended{At: at}),
			})
		}
	}
	return records
}
