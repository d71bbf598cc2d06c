package skeleton

import (
	"context"
	"iter"
)

// Stage turns one stream into another. Nothing runs until its output is ranged over. An
// error is the last thing in a stream, and leaving the loop cancels the calls in flight.
//
// [Stream] and [Pipeline] read their input on another goroutine. When they end early, they
// do not wait for an input that is blocked: it is stopped when it next yields.
type Stage[In, Out any] func(context.Context, iter.Seq2[In, error]) iter.Seq2[Out, error]

// Stream is a [Farm] over a stream, which may be endless. It keeps the order, and has at most
// window values between its input and its output. A window of 0 or less is enough to keep
// the slots busy with short calls: about 1,000 on local cores, and 16,000 on a grid.
func Stream[In, Out any](f Func[In, Out], window int) Stage[In, Out] {
	type future struct {
		value Out
		ready chan struct{}
	}
	return func(ctx context.Context, inputs iter.Seq2[In, error]) iter.Seq2[Out, error] {
		return func(yield func(Out, error) bool) {
			g := newGroup(ctx)
			defer g.stop()
			size := window
			if size <= 0 {
				size = defaultWindow(ctx)
			}
			// The future that the consumer waits for is part of the window too.
			futures := make(chan *future, size-1)
			go feed(g, inputs, futures, func(in In) bool {
				next := &future{ready: make(chan struct{})}
				return send(g.ctx, futures, next) && g.start(func() (err error) {
					if next.value, err = f(g.ctx, in); err == nil {
						close(next.ready)
					}
					return err
				})
			})
			drain(g, futures, yield, func(next *future) bool {
				select {
				case <-next.ready:
					return yield(next.value, nil)
				case <-g.ctx.Done():
					return true
				}
			})
		}
	}
}

func defaultWindow(ctx context.Context) int { return cap(placeOf(ctx).spare) + 1 }

// Scan is a stage that takes one value at a time, in order, and carries a state from each to
// the next. The state starts as its type's zero value, and stays in the calling program:
// step passes what is needed of it to a defined function.
func Scan[State, In, Out any](step func(context.Context, *State, In) (Out, error)) Stage[In, Out] {
	return func(ctx context.Context, inputs iter.Seq2[In, error]) iter.Seq2[Out, error] {
		return func(yield func(Out, error) bool) {
			var state State
			for in, err := range inputs {
				var out Out
				if err == nil {
					err = context.Cause(ctx)
				}
				if err == nil {
					out, err = step(ctx, &state, in)
				}
				if !yield(out, err) || err != nil {
					return
				}
			}
		}
	}
}

// pipeSize is how far a stage can get ahead of the next.
const pipeSize = 16

// Pipeline feeds first's output to second, and runs the two at the same time. The result is
// a stage, so longer pipelines are made by joining again.
func Pipeline[In, Mid, Out any](first Stage[In, Mid], second Stage[Mid, Out]) Stage[In, Out] {
	return func(ctx context.Context, inputs iter.Seq2[In, error]) iter.Seq2[Out, error] {
		return func(yield func(Out, error) bool) {
			g := newGroup(ctx)
			defer g.stop()
			between := func(yield func(Mid, error) bool) {
				pipe := make(chan Mid, pipeSize)
				go feed(g, first(g.ctx, inputs), pipe, func(mid Mid) bool { return send(g.ctx, pipe, mid) })
				drain(g, pipe, yield, func(mid Mid) bool { return yield(mid, nil) })
			}
			for out, err := range second(g.ctx, between) {
				if g.fail(err); err != nil {
					err = context.Cause(g.ctx)
				}
				if !yield(out, err) || err != nil {
					return
				}
			}
		}
	}
}

// Collect makes a function of a stage, so that it can go inside other skeletons.
func Collect[In, Out any](stage Stage[In, Out]) Func[[]In, []Out] {
	return func(ctx context.Context, inputs []In) ([]Out, error) {
		var results []Out
		for result, err := range stage(ctx, values(inputs)) {
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
		return results, nil
	}
}

func values[T any](all []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, value := range all {
			if !yield(value, nil) {
				return
			}
		}
	}
}

// feed passes inputs to put until that returns false, and closes the queue that put fills.
// An error in the input cancels the group.
func feed[T, Queued any](g *group, inputs iter.Seq2[T, error], queue chan<- Queued, put func(T) bool) {
	guard(func() error {
		for in, err := range inputs {
			if err != nil || !put(in) {
				return err
			}
		}
		return nil
	}, func(err error) {
		g.fail(err)
		close(queue)
	})
}

// drain passes what is queued to take until that returns false. If the group is cancelled, it
// yields the cause instead.
func drain[T, Queued any](g *group, queue <-chan Queued, yield func(T, error) bool, take func(Queued) bool) {
	for open := true; open && g.ctx.Err() == nil; {
		var next Queued
		select {
		case next, open = <-queue:
			if open && !take(next) {
				return
			}
		case <-g.ctx.Done():
		}
	}
	if err := context.Cause(g.ctx); err != nil {
		var zero T
		yield(zero, err)
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
