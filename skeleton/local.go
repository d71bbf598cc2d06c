package skeleton

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// localWindow is how many calls may wait for local slots.
const localWindow = 1024

// place is where the calls made with some context go.
type place struct {
	// call runs a function. It asks for the argument only when there is room for it.
	call func(ctx context.Context, f *function, argument func() ([]byte, error)) ([]byte, error)
	// spare holds a token for each goroutine that skeletons have beyond one each.
	spare chan struct{}
	// onSlot is set within a defined function.
	onSlot bool
}

type placeKey struct{}

var defaultPlace = sync.OnceValue(func() *place { return localPlace(0) })

func placeOf(ctx context.Context) *place {
	if p, ok := ctx.Value(placeKey{}).(*place); ok {
		return p
	}
	return defaultPlace()
}

func (p *place) enter(ctx context.Context) context.Context {
	return context.WithValue(ctx, placeKey{}, p)
}

// localPlace has that many slots, or one for each core.
func localPlace(slots int) *place {
	if slots == 0 {
		slots = runtime.GOMAXPROCS(0)
	}
	free := semaphore.NewWeighted(int64(slots))
	call := func(ctx context.Context, f *function, argument func() ([]byte, error)) ([]byte, error) {
		cpus := min(f.spec.CPUs, slots)
		return f.retry(ctx, func() ([]byte, error) {
			if free.Acquire(ctx, int64(cpus)) != nil {
				return nil, context.Cause(ctx)
			}
			return f.attempt(slotPlace(cpus).enter(ctx), argument, func() { free.Release(int64(cpus)) })
		})
	}
	return &place{call: call, spare: make(chan struct{}, slots+localWindow)}
}

// slotPlace is the inside of a defined function, where calls run in place.
func slotPlace(cpus int) *place {
	call := func(ctx context.Context, f *function, argument func() ([]byte, error)) ([]byte, error) {
		return f.retry(ctx, func() ([]byte, error) { return f.attempt(ctx, argument, func() {}) })
	}
	return &place{call: call, spare: make(chan struct{}, cpus-1), onSlot: true}
}

func (f *function) retry(ctx context.Context, attempt func() ([]byte, error)) ([]byte, error) {
	for left := f.spec.Retries; ; left-- {
		value, err := attempt()
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil || left == 0 {
			return value, err
		}
	}
}

// attempt runs the function in this process. A goroutine cannot be killed, so one that ignores
// its context is left behind, and calls release when it does end.
func (f *function) attempt(ctx context.Context, argument func() ([]byte, error), release func()) ([]byte, error) {
	data, err := argument()
	if err != nil {
		release()
		return nil, err
	}
	if limit := f.spec.TimeLimit.Duration(); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, &Error{Function: f.name, Message: fmt.Sprint("exceeded its time limit of ", limit)})
		defer cancel()
	}
	var value []byte
	ended := make(chan error, 1)
	go guard(func() (err error) {
		value, err = f.run(ctx, data)
		return err
	}, func(err error) {
		release()
		ended <- err
	})
	select {
	case err := <-ended:
		if err == nil {
			return value, nil
		} else if ctx.Err() == nil {
			return nil, f.failure(err)
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}
