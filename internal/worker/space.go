package worker

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"sheaf/internal/cache"
	"sheaf/internal/disk"
	"sheaf/internal/probe"
	"sheaf/internal/spec"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
)

// This file tells the server how much space there is for inputs.

const (
	// After it has refused an attempt, a worker claims less space than that needs: for refusalTime,
	// or until a sandbox is gone. If only a failed write showed the lack, it is for overflowTime.
	refusalTime  = 10 * time.Second
	overflowTime = time.Minute
	tidyEvery    = 10 * time.Second
)

// shortage is a bound on the space that the worker claims to have.
type shortage struct {
	disk    int64
	crowded []spec.Bulk
	until   time.Duration
	// firm is set if it outlasts the end of other attempts.
	firm bool
}

// vitals measures the machine. The caller does not hold mu.
func (w *Worker) vitals() wire.Vitals {
	v := probe.Vitals(w.config.Dir)
	room, used := w.cache.Room()
	v.Room, v.Cached = &room, used
	return v
}

// reportVitals sends the figures with the next heartbeat or, if urgent, at once.
func (w *Worker) reportVitals(urgent bool) {
	v := w.vitals()
	w.update(func(now time.Duration) {
		if r := w.shortage; now < r.until {
			v.Room.Disk, v.Crowded = min(v.Room.Disk, r.disk), r.crowded
		}
		w.state.SetVitals(v, urgent)
	})
}

// refuse reports whether an error in preparing an attempt is a lack of space, for which it is given
// back. The server hears of that first, so that it sends the task elsewhere.
func (w *Worker) refuse(a *attempt, err error) bool {
	need, r := a.bulk(), shortage{disk: math.MaxInt64, until: refusalTime}
	switch {
	case errors.Is(err, cache.ErrCacheFull):
		r.crowded = []spec.Bulk{a.Run.Bulk}
	case errors.Is(err, cache.ErrDiskFull):
		r.disk = need.Disk - 1
	case disk.Full(err) && a.HasInputs():
		r.disk, r.until, r.firm = need.Disk-1, overflowTime, true
	default:
		return false
	}
	if w.complaints.Allow() {
		w.config.Log.Warn("giving a task back, for lack of space for its inputs", "job", a.Job, "task", a.Index, "error", rootCause(err))
	}
	w.update(func(now time.Duration) {
		if old := w.shortage; now < old.until {
			r.disk, r.firm = min(r.disk, old.disk), r.firm || old.firm
			r.crowded = append(r.crowded, slices.DeleteFunc(slices.Clone(old.crowded), func(b spec.Bulk) bool { return slices.Contains(r.crowded, b) })...)
		}
		r.until = max(now+r.until, w.shortage.until)
		w.shortage = r
	})
	w.reportVitals(true)
	return true
}

// vacate says that a sandbox is gone, if a lack of space may have kept tasks away.
func (w *Worker) vacate(a *attempt) {
	w.mu.Lock()
	lifted := w.shortage.until > 0 && !w.shortage.firm
	if lifted {
		w.shortage = shortage{}
	}
	w.mu.Unlock()
	if lifted || a.bulk().Disk >= spec.Notable {
		w.reportVitals(true)
	}
}

func (w *Worker) watchVitals(ctx context.Context) {
	for wait.For(ctx, wire.Heartbeat) {
		w.reportVitals(false)
	}
}

// watchCache passes on the cache's news, and keeps it tidy.
func (w *Worker) watchCache(ctx context.Context) {
	tidy := time.NewTicker(tidyEvery)
	defer tidy.Stop()
	for {
		select {
		case <-w.cacheNews:
			w.update(func(time.Duration) { w.state.Cached(w.cache.News(false)) })
		case <-tidy.C:
			_ = w.cache.Tidy(false) // without its index, a cache only forgets the order of use
		case <-ctx.Done():
			return
		}
	}
}
