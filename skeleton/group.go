package skeleton

import (
	"context"
	"sync"
)

// group runs the calls of one skeleton, and cancels them at the first error.
//
// All the groups of a run share a bounded number of goroutines, however they nest. Each
// also has one of its own, so that none can be starved by those that wait for it.
type group struct {
	ctx        context.Context
	cancel     context.CancelCauseFunc
	own, spare chan struct{}
	// starting keeps a call from starting once stop has begun to wait.
	starting sync.Mutex
	running  sync.WaitGroup
}

func newGroup(ctx context.Context) *group {
	g := &group{own: make(chan struct{}, 1), spare: placeOf(ctx).spare}
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	return g
}

// start waits for a goroutine and runs call on it, unless the group is cancelled first.
func (g *group) start(call func() error) bool {
	tokens := g.own
	select {
	case g.own <- struct{}{}:
	case g.spare <- struct{}{}:
		tokens = g.spare
	case <-g.ctx.Done():
		return false
	}
	g.starting.Lock()
	defer g.starting.Unlock()
	if g.ctx.Err() != nil {
		<-tokens
		return false
	}
	g.running.Add(1)
	go guard(call, func(err error) {
		g.fail(err)
		<-tokens
		g.running.Done()
	})
	return true
}

// fail cancels the group if err is not nil.
func (g *group) fail(err error) {
	if err != nil {
		g.cancel(err)
	}
}

// stop cancels the calls, and waits for them. It may run at the same time as start.
func (g *group) stop() {
	g.starting.Lock()
	g.cancel(nil)
	g.starting.Unlock()
	g.running.Wait()
}

// forEach calls do with 0 to n-1 in parallel, and returns the first error.
func forEach(ctx context.Context, n int, do func(context.Context, int) error) error {
	g := newGroup(ctx)
	defer g.stop()
	for i := range n {
		if !g.start(func() error { return do(g.ctx, i) }) {
			break
		}
	}
	g.running.Wait()
	return context.Cause(g.ctx)
}
