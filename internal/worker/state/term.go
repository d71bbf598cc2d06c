package state

import (
	"math"
	"time"
)

// Term says when a worker leaves by itself. What is zero does not apply.
type Term struct {
	// End is when it evicts its tasks, on its own clock.
	End time.Duration
	// Idle is how long it stays while it holds no attempt.
	Idle time.Duration
}

// Expiry is why a worker has left by itself.
type Expiry int

// The expiries. The zero value is none.
const (
	OutOfTime Expiry = iota + 1
	OutOfWork
)

// SetTerm is for the start of a run.
func (w *Worker) SetTerm(now time.Duration, term Term) { w.term, w.busyAt = term, now }

// expiry is when the worker will leave unless something happens.
func (w *Worker) expiry() time.Duration {
	at := time.Duration(math.MaxInt64)
	if w.term.End != 0 && !w.leaving {
		at = w.term.End
	}
	if w.term.Idle != 0 && !w.leaving && len(w.held) == 0 {
		at = min(at, w.busyAt+w.term.Idle)
	}
	return at
}

// expire comes before anything starts in a step, so that leaving for want of work evicts nothing.
func (w *Worker) expire(now time.Duration) {
	if len(w.held) > 0 || len(w.actions.Forget) > 0 {
		w.busyAt = now
	}
	if now < w.expiry() {
		return
	}
	if w.actions.Expired = OutOfWork; w.term.End != 0 && now >= w.term.End {
		w.actions.Expired = OutOfTime
	}
	w.Leave(now)
}

// timeLeft is 0 only if there is no end.
func (w *Worker) timeLeft(now time.Duration) time.Duration {
	if w.term.End == 0 {
		return 0
	}
	return max(w.term.End-now, 1)
}

// tooLate reports whether an attempt that was sent ahead could no longer end in time.
func (w *Worker) tooLate(now time.Duration, a *Attempt) bool {
	return a.Takes > 0 && w.term.End != 0 && a.Takes > w.term.End-now
}
