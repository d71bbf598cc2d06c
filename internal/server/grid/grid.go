// Package grid is the core's shell: it runs the rounds, carries orders and reports, and does what is too slow
// for a round. It knows nothing of HTTP.
package grid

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
	"sheaf/internal/server/activity"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/metrics"
	"sheaf/internal/server/results"
	"sheaf/internal/server/store"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// Grid lasts from one opening of the store until its closing. One goroutine runs rounds: it applies
// events, writes their facts to the journal, and only then sends orders and answers requests. If a write
// fails, memory is ahead of the disk, so the grid is thrown away and the server opens another.
//
// The store's image, and any method that is for "inside a round" or needs "the lock", may be used only
// within [Grid.Do] or, to look, [Grid.Read].
type Grid struct {
	store.Store
	Log      *slog.Logger
	Bus      *bus.Server
	Contents *contents.Store
	Results  *results.Reader
	Meters   *metrics.Rounds
	Activity activity.Log
	// ServerAccounts gives those of all the grid's servers.
	ServerAccounts func() spec.ServerAccounts
	// Collecting keeps blobs from being removed while a job that names them is checked.
	Collecting sync.RWMutex
	// Life ends when the grid closes, which waits for its thinkers.
	Life context.Context

	dir   string
	rules *atomic.Pointer[Rules]
	asker asker
	// guards has, as its keys, a *func() for each request that is under way.
	guards sync.Map

	inbox chan event
	// stopped is closed, by stop, when no more rounds will run.
	stopped             chan struct{}
	stop                func()
	epoch               time.Time
	end                 context.CancelFunc
	thinkers            sync.WaitGroup
	thinking, supplying sync.Mutex

	// mu is the lock. It is held for a whole round, so that readers see only durable state.
	mu        sync.Mutex
	broken    bool
	watchers  map[int64]chan struct{}
	lastRound time.Duration
	deadline  time.Duration // when the core wants its next round
	// faults are by job, and faulty has the jobs that are yet to be held for theirs.
	faults map[int64]string
	faulty []int64
}

// event changes the state inside a round. Its error goes to done, if that is set,
// once the round is durable.
type event struct {
	apply func() error
	done  chan error
	err   error
}

// ErrStopped is the answer of a grid that has closed. A request that gets it may
// or may not have taken effect.
var ErrStopped = errors.New("the server is stopping, handing over, or opening its store again")

// Open reads a store. The grid keeps the rules that are in force where its server, which outlasts it, finds them.
func Open(ctx context.Context, o store.Options, inForce *atomic.Pointer[Rules], servers func() spec.ServerAccounts) (*Grid, error) {
	g := &Grid{
		Log: o.Log, Meters: metrics.NewRounds(), ServerAccounts: servers, dir: o.Dir, rules: inForce,
		inbox: make(chan event, maxRound), stopped: make(chan struct{}), epoch: time.Now(), watchers: map[int64]chan struct{}{}, faults: map[int64]string{},
	}
	g.stop = sync.OnceFunc(func() { close(g.stopped) })
	g.Life, g.end = context.WithCancel(context.Background())
	g.Bus = &bus.Server{KeyOf: g.keyOf, Log: o.Log}
	if err := g.begin(ctx, o); err != nil {
		_ = g.Close()
		return nil, err
	}
	return g, nil
}

// WithOwn opens a directory that no server is using, and closes it again. No rounds run.
func WithOwn(ctx context.Context, dir string, repair bool, log *slog.Logger, use func(*Grid) error) error {
	var usual atomic.Pointer[Rules]
	usual.Store(&Rules{Config: core.DefaultConfig()})
	g, err := Open(ctx, store.Options{Dir: dir, Source: store.Own(ctx, dir, repair), Repair: repair, Log: log}, &usual, nil)
	if err != nil {
		return err
	}
	g.stop()
	return errors.Join(use(g), g.Close())
}

func (g *Grid) begin(ctx context.Context, o store.Options) error {
	if err := g.Load(ctx, o, g.Bus, g.Rules().Config); err != nil {
		return err
	}
	g.Contents = contents.New(g.Blobs, g.dir, store.LowSpace)
	g.Results = results.NewReader(g.History, g.Contents)
	g.lastRound = g.Now().Mono
	g.Core.SetTime(g.Now())
	g.Core.RenewLeases()
	if g.Registry.Authority == nil {
		authority, err := trust.NewAuthority()
		if err != nil {
			return err
		}
		if err := g.DoFirst(func() error { return g.Identify(trust.Fact{Founded: authority}) }); err != nil {
			return err
		}
	}
	return g.Bus.Listen(g.receive)
}

// Close comes after [Grid.Run] has returned, if that was called.
func (g *Grid) Close() error {
	g.stop()
	g.mu.Lock()
	g.broken = true
	g.mu.Unlock()
	g.end()
	g.thinkers.Wait()
	g.Bus.Stop()
	if g.Contents != nil {
		g.Contents.CloseLists()
	}
	return g.Store.Close()
}

// Now is the time by the grid's clocks.
func (g *Grid) Now() core.Time {
	now := time.Now()
	return core.Time{Mono: now.Sub(g.epoch), Wall: now.UnixMicro()}
}

// Changes returns a channel that is closed when a job's status next changes. The
// caller holds the lock.
func (g *Grid) Changes(job int64) <-chan struct{} {
	if g.watchers[job] == nil {
		g.watchers[job] = make(chan struct{})
	}
	return g.watchers[job]
}

// Do applies a change in a round, and returns once that is durable.
func (g *Grid) Do(apply func() error) error {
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
		return ErrStopped
	}
}

// Read looks at the state between rounds.
func (g *Grid) Read(look func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.broken || g.Await() != nil {
		return ErrStopped
	}
	return look()
}

// DoFirst is Do for a grid that does not run yet.
func (g *Grid) DoFirst(apply func() error) error {
	events := []event{{apply: apply}}
	err := g.round(events)
	return cmp.Or(err, events[0].err)
}

// rewrite makes a change that no fact records, between rounds. If there is one, a checkpoint makes it durable.
func (g *Grid) rewrite(change func() (changed bool)) error {
	return g.Read(func() (err error) {
		if change() {
			err = g.WriteCheckpoint(context.Background())
			g.broken = err != nil
		}
		return err
	})
}

// Stopped is closed when no more rounds will run.
func (g *Grid) Stopped() <-chan struct{} { return g.stopped }

// Go runs a routine that ends with [Grid.Life], and for which Close waits.
func (g *Grid) Go(routine func()) { g.thinkers.Go(routine) }

// CheckSpace returns the refusal for a disk that has no room for so many more bytes of new work.
func (g *Grid) CheckSpace(more int64) error { return store.CheckSpace(g.dir, store.LowSpace+more) }
