package worker

import (
	"errors"
	"time"

	"sheaf/internal/wait"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// This file is for workers that leave by themselves, or are made to by a batch system.

const (
	// A worker stops its tasks a tenth of its time limit before the end, within these bounds.
	leastWindDown = 10 * time.Second
	mostWindDown  = 5 * time.Minute
	// signalSpread is how long after a task's end its worker may yet get the signal that ended it.
	signalSpread = time.Second
)

// WorkingTime is how long a worker with some time limit runs tasks. In the rest it takes their
// snapshots and hands them back.
func WorkingTime(limit time.Duration) time.Duration {
	return limit - min(max(limit/10, leastWindDown), mostWindDown, limit/2)
}

// Expired is closed once the worker has begun to leave by itself. It must still be closed.
func (w *Worker) Expired() <-chan struct{} { return w.expired }

// expire follows the state's decision to leave. The caller holds mu.
func (w *Worker) expire(why state.Expiry) {
	if why == state.OutOfTime {
		w.outOfTime.Store(true)
		w.config.Log.Info("leaving: the time limit is near, so running tasks are stopped and handed back")
	} else {
		w.config.Log.Info("leaving: there has been no task to run", "for", w.config.IdleTimeout)
	}
	close(w.expired)
}

// release gives up the worker's directory, which goes with an ephemeral one.
func (w *Worker) release() error {
	err := w.lock.Close()
	if w.config.Ephemeral {
		err = errors.Join(err, removeTree(w.config.Dir))
	}
	return err
}

// excuse keeps a task from being judged by how it took its worker's end. A batch system signals all of
// a job's processes at once, so a task may die, or save and exit, just before it is evicted.
func (w *Worker) excuse(a *attempt, r *wire.Result) {
	if w.config.Ephemeral && (r.Outcome == wire.Failed || r.Outcome == wire.Succeeded && a.saver != nil) {
		const byKILL, byTERM = 128 + 9, 128 + 15
		if a.saver != nil || r.ExitCode == byKILL || r.ExitCode == byTERM {
			wait.For(a.ctx, signalSpread)
		}
		if a.ordered().stop.Outcome == wire.Evicted && w.closing.Load() && !w.outOfTime.Load() {
			r.Outcome, r.Error = wire.Evicted, "its worker was ended from outside"
		}
	}
	if r.Outcome == wire.Evicted && r.Error == "" && w.outOfTime.Load() {
		r.Error = "its worker's time ran out"
	}
}
