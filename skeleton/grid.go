package skeleton

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"sheaf/client"
)

// These bound what a run has in flight on a grid.
const (
	windowCalls = 16 << 10
	windowBytes = 32 << 20
)

// grid is one run's use of a grid.
type grid struct {
	// ctx ends with the run.
	ctx    context.Context
	client *client.Client
	parcel *parcel
	// A call holds calls and bytes until it ends. It holds encoding from before its argument
	// exists until there is room for it, which bounds the arguments that wait.
	calls, bytes, encoding *semaphore.Weighted
	// said has the notices that were given.
	said       sync.Map
	background sync.WaitGroup

	mu   sync.Mutex
	jobs map[*function]*job
}

func openGrid(ctx context.Context, s *settings) (*grid, error) {
	c, err := client.Open(s.grid)
	if err != nil {
		return nil, err
	}
	g := &grid{
		ctx: ctx, client: c, jobs: map[*function]*job{},
		calls: semaphore.NewWeighted(windowCalls), bytes: semaphore.NewWeighted(windowBytes),
		encoding: semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), 4))),
	}
	workers, err := c.Workers(ctx)
	if err == nil {
		g.parcel, err = pack(s.binaries)
	} else if ctx.Err() == nil {
		err = fmt.Errorf("%w; to use this machine's cores instead, set %s=0", err, localVariable)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	g.noteSkipped(workers)
	g.background.Go(g.watch)
	return g, nil
}

func (g *grid) place() *place { return &place{call: g.call, spare: make(chan struct{}, windowCalls)} }

func (g *grid) call(ctx context.Context, f *function, argument func() ([]byte, error)) ([]byte, error) {
	if g.calls.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer g.calls.Release(1)
	data, size, err := g.admit(ctx, argument)
	if err != nil {
		return nil, err
	}
	defer g.bytes.Release(size)
	j := g.jobOf(f)
	if j == nil {
		return nil, context.Cause(g.ctx)
	}
	return j.call(ctx, data)
}

// admit encodes an argument, and takes its share of the window.
func (g *grid) admit(ctx context.Context, argument func() ([]byte, error)) (data []byte, size int64, err error) {
	if g.encoding.Acquire(ctx, 1) != nil {
		return nil, 0, context.Cause(ctx)
	}
	defer g.encoding.Release(1)
	if data, err = argument(); err != nil {
		return nil, 0, err
	}
	size = int64(min(len(data), windowBytes))
	if g.bytes.Acquire(ctx, size) != nil {
		return nil, 0, context.Cause(ctx)
	}
	return data, size, nil
}

// jobOf starts a function's job at its first call. It returns nil once the run has ended.
func (g *grid) jobOf(f *function) *job {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return nil
	}
	j := g.jobs[f]
	if j == nil {
		j = newJob(g, f)
		g.jobs[f] = j
		g.background.Go(j.run)
	}
	return j
}

// close waits for the jobs to cancel what is left. The run's context must have ended.
func (g *grid) close() {
	// Whoever holds the lock may be starting a job, and nobody after them will.
	g.mu.Lock()
	g.jobs = nil
	g.mu.Unlock()
	g.background.Wait()
	g.parcel.remove()
	g.client.Close()
}

// passing reports whether a request may succeed if it is simply made again.
func passing(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return errors.Is(err, client.ErrUnreachable) || ok && (refusal.Code == client.CodeBusy || refusal.Code == client.CodeDiskFull)
}
