package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"sheaf/internal/bus"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

const (
	// maxRound is how many events share one write to the journal.
	maxRound = 4096
	// tick is how often the grid indexes new history, and shows itself that it is
	// not frozen. It has no part in scheduling, which follows events.
	tick = 250 * time.Millisecond
	// stall is a gap between rounds that shows that the server itself was frozen.
	stall = 2 * time.Second
	// maxSkew is how far a worker's clock may be off without a warning.
	maxSkew = time.Minute
)

// grid is the core's shell, from one opening of the store until its closing. One
// goroutine runs rounds: it applies events, writes their facts to the journal, and
// only then sends orders and answers requests. If a write fails, memory is ahead
// of the disk, so the grid is thrown away and the server opens another.
type grid struct {
	store
	dir      string
	log      *slog.Logger
	bus      *bus.Server
	lists    lists
	asker    asker
	contents listedContents
	// calls has the requests that are under way, as its keys.
	calls sync.Map
	// collecting keeps blobs from being removed while a job that names them is checked.
	collecting sync.RWMutex

	inbox chan event
	// stopped is closed when no more rounds will run.
	stopped chan struct{}
	epoch   time.Time
	// life ends when the grid closes, which waits for its thinkers.
	life                context.Context
	end                 context.CancelFunc
	thinkers            sync.WaitGroup
	thinking, supplying sync.Mutex

	// mu is held for a whole round, so that readers see only durable state.
	mu         sync.Mutex
	broken     bool
	identities []trust.Fact // of the current round
	watchers   map[int64]chan struct{}
	lastRound  time.Duration
	deadline   time.Duration // when the core wants its next round
}

// event changes the state inside a round. Its error goes to done, if that is set,
// once the round is durable.
type event struct {
	apply func() error
	done  chan error
	err   error
}

// errStopped is the answer of a grid that has closed. A request that gets it may
// or may not have taken effect.
var errStopped = errors.New("the server is stopping, or opening its store again")

func openGrid(ctx context.Context, dir string, inForce *atomic.Pointer[rules], repair bool, log *slog.Logger) (*grid, error) {
	g := &grid{
		dir: dir, log: log, inbox: make(chan event, maxRound), stopped: make(chan struct{}),
		epoch: time.Now(), watchers: map[int64]chan struct{}{},
	}
	g.rules = inForce
	g.life, g.end = context.WithCancel(context.Background())
	g.bus = &bus.Server{KeyOf: g.keyOf, Log: log}
	if err := g.begin(ctx, repair); err != nil {
		close(g.stopped)
		_ = g.close()
		return nil, err
	}
	return g, nil
}

func (g *grid) begin(ctx context.Context, repair bool) error {
	if err := g.load(ctx, g.dir, g.bus, repair, g.log); err != nil {
		return err
	}
	if err := g.mendLedger(ctx); err != nil {
		return err
	}
	g.lists.blobs = g.blobs
	g.lastRound = g.now().Mono
	g.core.SetTime(g.now())
	g.core.RenewLeases()
	if g.registry.Authority == nil {
		authority, err := trust.NewAuthority()
		if err != nil {
			return err
		}
		if err := g.round([]event{{apply: func() error { return g.identify(trust.Fact{Founded: authority}) }}}); err != nil {
			return err
		}
	}
	return g.bus.Listen(g.receive)
}

func (g *grid) close() error {
	g.mu.Lock()
	g.broken = true
	g.mu.Unlock()
	g.end()
	g.thinkers.Wait()
	g.bus.Stop()
	g.lists.close()
	return g.store.close()
}

func (g *grid) now() core.Time {
	now := time.Now()
	return core.Time{Mono: now.Sub(g.epoch), Wall: now.UnixMicro()}
}

// run runs rounds until ctx ends or the store fails.
func (g *grid) run(ctx context.Context) error {
	defer close(g.stopped)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	wake := time.NewTimer(0)
	defer wake.Stop()
	var events []event
	for {
		events = events[:0]
		select {
		case <-ctx.Done():
			return nil
		case e := <-g.inbox:
			events = append(events, e)
		case <-wake.C:
		case <-ticker.C:
			if err := g.history.Flush(); err != nil {
				return err
			}
		}
		for range len(g.inbox) {
			events = append(events, <-g.inbox)
		}
		if err := g.round(events); err != nil {
			return err
		}
		clear(events)
		wake.Reset(min(g.deadline-g.now().Mono, time.Hour))
	}
}

func (g *grid) round(events []event) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.broken {
		return errors.New("a checkpoint could not be written")
	}
	now := g.now()
	g.core.SetTime(now)
	if now.Mono-g.lastRound > stall {
		g.core.RenewLeases()
	}
	g.lastRound = now.Mono
	for i := range events {
		events[i].err = events[i].apply()
	}
	effects := g.core.Flush()
	g.deadline = g.core.Deadline()
	ctx := context.Background() // a round that has begun is finished
	if err := g.append(ctx, g.identities, effects); err != nil {
		g.broken = true
		return err
	}
	g.identities = nil
	for _, o := range effects.Orders {
		g.send(o)
	}
	for _, e := range events {
		if e.done != nil {
			e.done <- e.err
		}
	}
	g.announce(effects)
	g.think(effects)
	for _, name := range effects.Garbage {
		_ = g.blobs.Remove(name) // or else it goes as an orphan
	}
	return g.compact(ctx)
}

// identify changes the registry, inside a round.
func (g *grid) identify(fact trust.Fact) error {
	g.identities = append(g.identities, fact)
	g.registry.Prune(time.Now())
	return g.registry.Apply(fact)
}

// send completes orders with what the core does not handle: templates, values,
// inputs and tickets.
func (g *grid) send(o core.Addressed) {
	for i := range o.Orders.Assign {
		a := &o.Orders.Assign[i]
		job := g.core.Spec(a.Job)
		if o.Orders.Runs == nil {
			o.Orders.Runs = map[int64]*spec.Run{}
		}
		if o.Orders.Runs[a.Job] == nil {
			o.Orders.Runs[a.Job] = g.template(job)
		}
		if a.Fault = job.Fault; job.Run.Resident {
			continue
		}
		if err := g.complete(job, a); err != nil {
			a.Fault = "the server cannot read the task's item or inputs: " + err.Error()
		}
	}
	for i := range o.Orders.Grants {
		if grant := &o.Orders.Grants[i]; grant.Source != "" {
			g.admit(grant)
		}
	}
	g.bus.Send(o.Worker, &wire.Down{Orders: o.Orders})
}

func (g *grid) complete(job *spec.Job, a *wire.Assignment) (err error) {
	read := func(task uint32) []string {
		values, valuesErr := job.Sources.Values(task, g.lists.row)
		inputs, inputsErr := g.taskInputs(job, task)
		a.Inputs, err = append(a.Inputs, inputs...), cmp.Or(err, valuesErr, inputsErr)
		return values
	}
	a.Values = read(a.Position)
	for i := range a.Batch {
		if a.Batch[i].Values = a.Values; i > 0 {
			a.Batch[i].Values = read(a.Batch[i].Position)
		}
	}
	return err
}

func (g *grid) announce(effects core.Effects) {
	for _, id := range effects.Jobs {
		if changed, ok := g.watchers[id]; ok {
			close(changed)
			delete(g.watchers, id)
		}
	}
	for _, fact := range effects.Facts {
		switch {
		case fact.Connected != nil:
			g.log.Info("worker connected", "name", fact.Connected.Worker, "slots", fact.Connected.Machine.Capacity.CPUs)
		case fact.Disconnected != nil:
			g.log.Info("worker gone", "name", fact.Disconnected.Worker)
		case fact.Restricted != nil:
			r := fact.Restricted
			g.log.Info("worker's standing changed", "name", r.Worker, "drained", r.Restriction.Drain != 0, "quarantined", r.Restriction.Quarantine > 0)
		}
	}
}

// changes returns a channel that is closed when a job's status next changes. The
// caller holds mu.
func (g *grid) changes(job int64) <-chan struct{} {
	if g.watchers[job] == nil {
		g.watchers[job] = make(chan struct{})
	}
	return g.watchers[job]
}

// do applies a change in a round, and returns once that is durable.
func (g *grid) do(apply func() error) error {
	e := event{apply: apply, done: make(chan error, 1)}
	select {
	case g.inbox <- e:
	case <-g.stopped:
	}
	select {
	case err := <-e.done:
		return err
	case <-g.stopped:
		if len(e.done) > 0 {
			return <-e.done
		}
		return errStopped
	}
}

// read looks at the state between rounds.
func (g *grid) read(look func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.broken {
		return errStopped
	}
	return look()
}

// keyOf may answer from a round that failed. That is harmless, as the bus then
// closes with the grid, and better than telling a known worker that it is not.
func (g *grid) keyOf(worker string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m := g.registry.Members[worker]; m.Standing == trust.Approved {
		return m.Key
	}
	return ""
}

// receive takes a message from the bus.
func (g *grid) receive(worker string, up *wire.Up) {
	if up.Answer != nil {
		g.asker.deliver(worker, up.Answer)
	}
	r := up.Report
	if r == nil {
		return
	}
	if err := r.Validate(); err != nil {
		g.log.Warn("ignoring a worker's report", "name", worker, "error", err)
		return
	}
	if r.Hello != nil {
		confine(&r.Hello.Machine)
	}
	if r.Hello != nil && r.Vitals != nil {
		if skew := time.Until(time.UnixMicro(r.Vitals.Clock)); skew.Abs() > maxSkew {
			g.log.Warn("a worker's clock is off; Sheaf does not mind, but its tasks may", "name", worker, "ahead", skew.Round(time.Second))
		}
	}
	if r.Data != nil {
		g.checkWants(worker, r.Data)
	}
	for i := range r.Results {
		g.checkDelivered(worker, &r.Results[i])
	}
	report := func() error {
		if g.registry.Members[worker].Standing == trust.Approved { // it may have been revoked since it spoke
			g.core.Report(worker, r)
		}
		return nil
	}
	select {
	case g.inbox <- event{apply: report}:
	case <-g.stopped:
	}
}

// checkDelivered has a task run again if what its result names is not here, as when
// its worker was away for so long after the upload that the blob went as an orphan.
// A blob that the worker did not upload counts as not here.
func (g *grid) checkDelivered(worker string, r *wire.Result) {
	for _, log := range r.Streams() {
		if log.Blob == "" {
			continue
		}
		if _, err := g.blobs.Stat(log.Blob); err != nil || !g.holdings.has(workerHolder(worker), log.Blob) {
			*r = wire.Result{Attempt: r.Attempt, Outcome: wire.Evicted, Error: "its output is no longer at the server"}
		}
	}
}
