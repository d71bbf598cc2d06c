package skeleton

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// holder is a function whose calls wait until they are let go.
type holder struct {
	inside  atomic.Int64
	release chan struct{}
}

func (h *holder) call(ctx context.Context, n int) (int, error) {
	h.inside.Add(1)
	defer h.inside.Add(-1)
	select {
	case <-h.release:
		return n, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// settled counts the calls that are inside once nothing can move.
func (h *holder) settled() int {
	synctest.Wait()
	return int(h.inside.Load())
}

// holding runs a test in a bubble, which also fails it if a goroutine is left behind.
func holding(t *testing.T, slots int, test func(*testing.T, context.Context, *holder)) {
	synctest.Test(t, func(t *testing.T) {
		current = &holder{release: make(chan struct{})}
		test(t, localPlace(slots).enter(t.Context()), current)
	})
}

var (
	current  *holder
	held     = Define("held", func(ctx context.Context, n int) (int, error) { return current.call(ctx, n) })
	heldWide = Define("held-wide", Farm(held), CPUs(3))
)

func TestSlotsBoundCalls(t *testing.T) {
	holding(t, 4, func(t *testing.T, ctx context.Context, h *holder) {
		wait := begin(ctx, Farm(held), upTo(50))
		equal(t, h.settled(), 4)
		close(h.release)
		got, err := wait()
		must(t, err)
		equal(t, got, upTo(50))
	})
}

func TestAFunctionUsesItsOwnCPUs(t *testing.T) {
	for slots, want := range map[int]int{2: 2, 5: 3, 6: 6} {
		holding(t, slots, func(t *testing.T, ctx context.Context, h *holder) {
			wait := begin(ctx, Farm(heldWide), [][]int{upTo(9), upTo(9), upTo(9)})
			equal(t, h.settled(), want)
			close(h.release)
			_, err := wait()
			must(t, err)
		})
	}
}

func TestNestedFarmsShareAWindow(t *testing.T) {
	holding(t, 1, func(t *testing.T, ctx context.Context, h *holder) {
		rows := make([][]int, 60)
		for i := range rows {
			rows[i] = upTo(60)
		}
		wait := begin(ctx, Farm(Farm(h.call)), rows)
		if n := h.settled(); n < localWindow/2 || n > localWindow+2 {
			t.Errorf("%d calls are in flight, with a window of %d", n, localWindow)
		}
		close(h.release)
		got, err := wait()
		must(t, err)
		equal(t, got, rows)
	})
}

func TestStreamKeepsOrderWithinItsWindow(t *testing.T) {
	for _, window := range []int{1, 5} {
		holding(t, 1, func(t *testing.T, ctx context.Context, h *holder) {
			var started atomic.Int64
			wait := begin(ctx, Collect(Stream(func(ctx context.Context, n int) (int, error) {
				if started.Add(1); n == 0 {
					return h.call(ctx, n)
				}
				return n, nil
			}, window)), upTo(40))
			synctest.Wait()
			equal(t, int(started.Load()), window)
			close(h.release)
			got, err := wait()
			must(t, err)
			equal(t, got, upTo(40))
		})
	}
}

func TestStagesRunTogetherAndStopTogether(t *testing.T) {
	holding(t, 1, func(t *testing.T, ctx context.Context, h *holder) {
		holdAt := func(at int) Stage[int, int] {
			return Scan(func(ctx context.Context, _ *struct{}, n int) (int, error) {
				if n == at {
					return h.call(ctx, n)
				}
				return n, nil
			})
		}
		for n, err := range Pipeline(holdAt(3), Pipeline(holdAt(2), Stream(func(ctx context.Context, n int) (int, error) {
			if n == 1 {
				return h.call(ctx, n)
			}
			return n, nil
		}, 0)))(ctx, values(upTo(100))) {
			must(t, err)
			equal(t, n, 0)
			equal(t, h.settled(), 3)
			break
		}
		equal(t, h.settled(), 0)
	})
}

func TestAnErrorEndsAStream(t *testing.T) {
	holding(t, 1, func(t *testing.T, ctx context.Context, h *holder) {
		broken := func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, io.ErrUnexpectedEOF) }
		for _, stage := range []Stage[int, int]{Stream(h.call, 0), Pipeline(Stream(h.call, 0), Stream(h.call, 0))} {
			var errs []error
			for _, err := range stage(ctx, broken) {
				errs = append(errs, err)
			}
			equal(t, errs, []error{io.ErrUnexpectedEOF})
		}
		_, err := Collect(Pipeline(Stream(outOfRange, 0), Stream(h.call, 0)))(ctx, upTo(3))
		contains(t, asError(t, err).Stack, "outOfRange")
	})
}

func TestAContextEndsAStreamWhoseInputIsStuck(t *testing.T) {
	holding(t, 1, func(t *testing.T, ctx context.Context, h *holder) {
		defer close(h.release)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var last error
		for _, last = range Pipeline(Stream(double, 0), Stream(double, 0))(ctx, func(yield func(int, error) bool) {
			yield(1, nil)
			<-h.release
		}) {
			cancel()
		}
		equal(t, errors.Is(last, context.Canceled), true)
	})
}

func TestReduceFoldsInOrder(t *testing.T) {
	got, err := Reduce(double, func(all []int, n int) []int { return append(all, n/2) })(t.Context(), upTo(3000))
	must(t, err)
	equal(t, got, upTo(3000))
	sum, err := Reduce(double, add)(t.Context(), nil)
	must(t, err)
	equal(t, sum, 0)
}

func TestButterflySizes(t *testing.T) {
	total := Butterfly(func(_ context.Context, p Pair[int]) ([2]int, error) {
		return [2]int{p.Low + p.High, p.Low + p.High}, nil
	})
	for _, n := range []int{0, 1, 2, 64} {
		inputs := upTo(n)
		got, err := total(t.Context(), inputs)
		must(t, err)
		equal(t, len(got), n)
		equal(t, inputs, upTo(n))
		for _, sum := range got {
			equal(t, sum, n*(n-1)/2)
		}
	}
	_, err := total(t.Context(), upTo(6))
	contains(t, err, "power of two", "6")
}
