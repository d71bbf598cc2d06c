package worker

import (
	"context"
	"sync"
	"time"

	"sheaf/internal/proc"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// An attempt's streams, in the order of [wire.Result.Streams].
const (
	stdout = iota
	stderr
	outputs // the archive of its files, or the values of its calls
	streams
)

// attempt is the shell's part of an attempt, from its start or its fetching ahead until the server has
// its result.
type attempt struct {
	*state.Attempt
	streams [streams]capture
	saver   *saver // nil unless it takes snapshots
	// account is who its processes run as, or nil for the worker itself. It is set by admit.
	account *proc.Account

	// ctx ends when the attempt is stopped, and cuts its preparation short.
	ctx    context.Context
	cancel context.CancelFunc
	// early also ends when it has claimed its inputs, and with it any fetching ahead.
	early    context.Context
	endEarly context.CancelFunc
	fetched  tally
	waited   time.Duration // for its inputs, in its slot
	// nudge signals that its orders have changed.
	nudge  chan struct{}
	mu     sync.Mutex
	orders orders
}

// orders are what the worker's state wants of an attempt now.
type orders struct {
	stop  state.Stop
	yield state.Reaction
}

func (a *attempt) order(change func(*orders)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if change(&a.orders); a.orders.stop.Outcome != 0 {
		a.cancel()
	}
	signal(a.nudge)
}

func (a *attempt) ordered() orders {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.orders
}

func (a *attempt) stopped() bool { return a.ordered().stop.Outcome != 0 }

// count is the number of its tasks.
func (a *attempt) count() int { return max(len(a.Batch), 1) }

func (a *attempt) id() wire.AttemptID { return a.Assignment.Attempt }

func (a *attempt) expand(templates []spec.Template) []string {
	return spec.ExpandBatch(templates, a.count(), a.item)
}

// item is the index and the values of the task at some place in the attempt.
func (a *attempt) item(place int) (int64, []string) {
	if place == 0 {
		return a.Index, a.Values
	}
	return a.Batch[place].Index, a.Batch[place].Values
}

// adopt returns the shell's part of an attempt, which it makes if need be. The caller holds mu.
func (w *Worker) adopt(assigned *state.Attempt) *attempt {
	if a := w.attempts[assigned.Attempt]; a != nil {
		return a
	}
	a := &attempt{Attempt: assigned, nudge: make(chan struct{}, 1)}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.early, a.endEarly = context.WithCancel(a.ctx)
	for stream := range a.streams {
		a.streams[stream].path = w.spool.logPath(a.id(), stream)
	}
	w.attempts[a.id()] = a
	return a
}

// start runs an attempt in the background. The caller holds mu.
func (w *Worker) start(assigned *state.Attempt) {
	a := w.adopt(assigned)
	if a.Run.Snapshot != nil {
		a.saver = w.newSaver(a)
	}
	w.routines.Go(func() {
		defer a.cancel()
		entry := &entry{Result: w.execute(a), Job: a.Job, Ended: time.Now().UnixMicro()}
		exited := sync.OnceFunc(func() { w.state.Exited(time.Since(w.epoch), a.id()) })
		if a.saver != nil {
			w.update(func(time.Duration) { exited() })
			if !a.saver.finish(entry.Result.Outcome == wire.Evicted) {
				return // the worker's next run continues from the snapshot
			}
		}
		w.keep(a, entry)
		w.update(func(now time.Duration) {
			exited()
			w.deliver(now, entry)
		})
	})
}

// keep completes a result and puts it on disk.
func (w *Worker) keep(a *attempt, e *entry) {
	r := &e.Result
	r.Attempt, r.Inputs, r.Error = a.id(), a.transfer(), clip(r.Error)
	if r.Outcome != wire.Succeeded {
		a.streams[outputs].discard()
	}
	if a.ordered().stop.Now { // a copy that lost, whose output nobody will read
		a.streams[stdout].discard()
		a.streams[stderr].discard()
	}
	for stream, log := range r.Streams() {
		*log = a.streams[stream].finish()
	}
	if err := w.spool.add(e); err != nil && w.complaints.Allow() {
		w.config.Log.Warn("cannot keep a result on disk, so it is lost if this worker stops before the server has it", "error", err)
	}
	if a.saver != nil {
		a.saver.remove()
	}
}
