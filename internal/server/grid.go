package server

import (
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
	"sheaf/internal/spec"
	"sheaf/internal/trust"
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
	asker    asker
	meetings meetings
	contents *contents.Store
	activity activity.Log
	results  *results.Reader
	// servers is set by the server, before any worker can connect.
	servers func() spec.ServerAccounts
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
var errStopped = errors.New("the server is stopping, handing over, or opening its store again")

func openGrid(ctx context.Context, dir string, from source, inForce *atomic.Pointer[rules], repair bool, log *slog.Logger) (*grid, error) {
	g := &grid{
		dir: dir, log: log, inbox: make(chan event, maxRound), stopped: make(chan struct{}),
		epoch: time.Now(), watchers: map[int64]chan struct{}{},
	}
	g.rules, g.meters = inForce, metrics.NewRounds()
	g.life, g.end = context.WithCancel(context.Background())
	g.bus = &bus.Server{KeyOf: g.keyOf, Log: log}
	if err := g.begin(ctx, from, repair); err != nil {
		close(g.stopped)
		_ = g.close()
		return nil, err
	}
	return g, nil
}

// withOwnGrid opens a directory that no server is using, and closes it again. No rounds run.
func withOwnGrid(ctx context.Context, dir string, repair bool, log *slog.Logger, use func(*grid) error) error {
	var usual atomic.Pointer[rules]
	usual.Store(&rules{Config: core.DefaultConfig()})
	g, err := openGrid(ctx, dir, ownSource(ctx, dir, repair), &usual, repair, log)
	if err != nil {
		return err
	}
	close(g.stopped)
	return errors.Join(use(g), g.close())
}

func (g *grid) begin(ctx context.Context, from source, repair bool) error {
	content, err := from(&g.store, g.bus)
	if err != nil {
		return err
	} else if err := g.load(ctx, g.dir, content, repair, g.log); err != nil {
		return err
	}
	if err := g.mendLedger(ctx); err != nil {
		return err
	}
	g.contents = contents.New(g.blobs, g.dir, lowSpace)
	g.results = results.NewReader(g.history, g.contents)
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
	if g.contents != nil {
		g.contents.CloseLists()
	}
	return g.store.close()
}

func (g *grid) now() core.Time {
	now := time.Now()
	return core.Time{Mono: now.Sub(g.epoch), Wall: now.UnixMicro()}
}

// identify changes the registry, inside a round.
func (g *grid) identify(fact trust.Fact) error {
	g.identities = append(g.identities, fact)
	g.registry.Prune(time.Now())
	return g.registry.Apply(fact)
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
	if g.broken || g.journal.Await() != nil {
		return errStopped
	}
	return look()
}
