// Package worker runs tasks for a grid. It dials out to the server, and goes on
// working while the server is away.
//
// The decisions are in package state. This is the shell around them: processes,
// files and the connection.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"sheaf/internal/cache"
	"sheaf/internal/disk"
	"sheaf/internal/peer"
	"sheaf/internal/proc"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// How long a worker that is shutting down tries to deliver its last results, and its
// last snapshots. What is left stays on disk for its next start.
const (
	farewell     = 5 * time.Second
	longFarewell = 2 * time.Minute
)

// Worker is a running worker.
type Worker struct {
	config    Config
	lock      io.Closer
	identity  *identity
	api       *rest.Client
	pool      *proc.Pool
	programs  programs
	gate      *gatekeeper
	annex     annex
	slots     int
	spool     *spool
	cache     *cache.Cache
	peers     *peer.Client
	snapshots string // the directory
	devices   []string
	hidesGPUs bool // from the tasks that ask for none
	env       []string
	hostname  string
	epoch     time.Time

	// serving is nil if it does not listen, and own the address from which it last reached the server.
	// They belong to the goroutine that connects.
	serving *peer.Server
	own     net.IP
	ahead   *semaphore.Weighted
	// complaints bounds what failed transfers and a full disk write to the log.
	complaints *rate.Limiter

	alive     context.Context // until Close
	stop      context.CancelFunc
	routines  sync.WaitGroup
	outbox    chan *wire.Up
	uploads   chan struct{} // signals that toUpload has grown
	cacheNews chan struct{}
	failed    chan error
	expired   chan struct{}
	// outOfTime is set if it leaves for its time limit, and closing once Close has been called.
	outOfTime, closing atomic.Bool

	mu        sync.Mutex
	state     *state.Worker
	timer     *time.Timer
	attempts  map[wire.AttemptID]*attempt
	toUpload  []*entry // results whose long logs are not yet at the server
	connected bool
	closed    bool
	drift     time.Duration // of the wall clock against the monotonic one
	changed   chan struct{} // closed at the next update, if anybody waits
	warned    bool          // of skew
	relinked  chan struct{} // closed when the current link ends
	shortage  shortage
}

// ErrRunning means that another worker has the directory.
var ErrRunning = errors.New("already running here")

// Start joins the grid if need be, and starts working. The context bounds only
// the start.
func Start(ctx context.Context, config Config) (_ *Worker, err error) {
	if err := config.makeDir(); err != nil {
		return nil, err
	}
	w := &Worker{
		config: config, epoch: time.Now(), attempts: map[wire.AttemptID]*attempt{},
		outbox: make(chan *wire.Up, 256), uploads: make(chan struct{}, 1), failed: make(chan error, 1),
		cacheNews: make(chan struct{}, 1), relinked: make(chan struct{}), peers: peer.NewClient(), complaints: rate.NewLimiter(rate.Every(time.Minute), 5),
		ahead: semaphore.NewWeighted(aheadAtOnce), gate: newGatekeeper(), expired: make(chan struct{}),
	}
	if w.lock, err = disk.Lock(config.Dir); errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("the worker %q is %w (%s is locked)", config.Name, ErrRunning, config.Dir)
	} else if err != nil {
		return nil, err
	}
	if err := w.prepare(ctx); err != nil {
		w.stopServing()
		return nil, errors.Join(err, w.release())
	}
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	w.alive = ctx
	w.timer = time.AfterFunc(time.Hour, func() { w.update(func(time.Duration) {}) })
	w.watchOwner(ctx)
	w.takeUp()
	w.routines.Go(func() { w.watchCache(ctx) })
	w.routines.Go(func() { w.stayConnected(ctx) })
	w.routines.Go(func() { w.upload(ctx) })
	w.routines.Go(func() { w.watchVitals(ctx) })
	return w, nil
}

func (w *Worker) prepare(ctx context.Context) (err error) {
	machine, err := w.describe(ctx)
	if err != nil {
		return err
	}
	if w.identity, err = enrol(ctx, &w.config); err != nil {
		return err
	}
	w.api = rest.NewClient(w.identity.token, w.config.DialAPI, refusal.Received)
	w.pool = proc.NewPool(w.identity.mark())
	if w.identity.restarted {
		w.pool.KillLeftovers()
	}
	if err := errors.Join(removeTree(w.sandboxes()), w.removeAnnex()); err != nil {
		w.config.Log.Warn("cannot remove old sandboxes", "error", err)
	}
	// Attempts are numbered by grid, so each grid has directories of its own.
	grid := fmt.Sprintf("-%x", w.identity.token.Pin[:6])
	w.snapshots = filepath.Join(w.config.Dir, "snapshots"+grid)
	if w.cache, err = cache.Open(filepath.Join(w.config.Dir, cacheDir), w.config.Cache, func() { signal(w.cacheNews) }); err != nil {
		return err
	}
	if err := w.listen(ctx); err != nil {
		return err
	}
	if w.spool, err = openSpool(filepath.Join(w.config.Dir, "results"+grid)); err != nil {
		return err
	}
	w.pool.UseCgroups(!w.config.Private)
	w.env = baseEnvironment(&w.config)
	w.state, w.slots, w.hostname = state.New(machine, rand.Uint64()), machine.Capacity.CPUs, machine.Hostname
	w.state.SetVitals(w.vitals(), false)
	w.state.SetHarvest(w.config.Harvest)
	w.state.SetTerm(time.Since(w.epoch), state.Term{End: WorkingTime(w.config.TimeLimit), Idle: w.config.IdleTimeout})
	return nil
}

// takeUp takes up the results that an earlier run did not deliver, and the attempts
// that it did not finish.
func (w *Worker) takeUp() {
	w.update(func(now time.Duration) {
		for _, entry := range w.spool.recovered() {
			w.state.Recovered(now, entry.Result.Attempt)
			w.deliver(now, entry)
		}
		w.continueUnfinished(now)
	})
}

// update applies an event to the state, and does what follows from it.
func (w *Worker) update(event func(now time.Duration)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	clock := time.Now()
	now := clock.Sub(w.epoch)
	// The monotonic clock stands still while a laptop sleeps, and the lease must
	// not. A wall clock that was merely set forward costs one new link.
	drift := clock.Round(0).Sub(w.epoch.Round(0)) - now
	if drift-w.drift > time.Second {
		w.state.Slept()
	}
	w.drift = drift

	event(now)
	if w.state.Relinked() {
		close(w.relinked)
		w.relinked = make(chan struct{})
		w.state.Cached(w.cache.News(true))
	}
	actions := w.state.Step(now)
	if actions.Expired != 0 {
		w.expire(actions.Expired)
	}
	for _, a := range actions.Start {
		w.start(a)
	}
	w.moveData(&actions)
	for _, yield := range actions.Yield {
		w.attempts[yield.Attempt].order(func(o *orders) { o.yield = yield.Reaction })
	}
	for _, stop := range actions.Stop {
		w.attempts[stop.Attempt].order(func(o *orders) { o.stop = stop })
	}
	for _, id := range actions.Abandon {
		w.abandon(now, id)
	}
	for _, id := range actions.Forget {
		if a := w.attempts[id]; a != nil {
			a.cancel()
		}
		delete(w.attempts, id)
		w.spool.forget(id)
	}
	if report := actions.Report; report != nil && w.connected {
		if report.Vitals != nil {
			report.Vitals.Clock = clock.UnixMicro()
		}
		w.send(&wire.Up{Report: report})
	}
	w.timer.Reset(max(w.state.Deadline(), now) - now)
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// await waits until a condition on the state holds, or ctx ends.
func (w *Worker) await(ctx context.Context, holds func() bool) error {
	for {
		w.mu.Lock()
		if holds() {
			w.mu.Unlock()
			return nil
		}
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		w.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Ready waits until the server has accepted the worker.
func (w *Worker) Ready(ctx context.Context) error { return w.await(ctx, w.state.Linked) }

// Failed yields an error if the worker cannot go on. It must still be closed.
func (w *Worker) Failed() <-chan error { return w.failed }

// signal marks a channel of one place, unless it is marked already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Close stops the tasks that are running, hands them back, and leaves the grid.
func (w *Worker) Close() error {
	w.closing.Store(true)
	w.update(w.state.Leave)
	patience := farewell
	_ = w.await(context.Background(), func() bool {
		for _, a := range w.attempts {
			if a.saver != nil {
				patience = longFarewell
			}
		}
		if w.config.Ephemeral && len(w.toUpload) > 0 { // it has no next start
			patience = longFarewell
		}
		return !w.state.Busy()
	})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = w.await(ctx, func() bool { return w.state.Left() || !w.connected })

	w.mu.Lock()
	w.closed = true
	w.timer.Stop()
	if w.config.Ephemeral && len(w.toUpload) > 0 {
		w.config.Log.Warn("leaving with results that the server has not got, so their tasks count as lost", "count", len(w.toUpload))
	}
	for _, a := range w.attempts {
		a.endEarly()
	}
	w.mu.Unlock()
	w.stop()
	w.routines.Wait()
	w.dismissPrograms(everyProgram)
	w.pool.Close()
	w.api.Close()
	w.peers.Close()
	w.stopServing()
	_ = w.cache.Tidy(true) // as in watchCache
	return errors.Join(w.removeAnnex(), w.spool.close(), w.release())
}
