package skeleton

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
)

// Farm applies f to every input in parallel. The results are in the order of the inputs.
func Farm[In, Out any](f Func[In, Out]) Func[[]In, []Out] {
	return func(ctx context.Context, inputs []In) ([]Out, error) {
		results := make([]Out, len(inputs))
		err := forEach(ctx, len(inputs), func(ctx context.Context, i int) (err error) {
			results[i], err = f(ctx, inputs[i])
			return err
		})
		if err != nil {
			return nil, err
		}
		return results, nil
	}
}

// Reduce is a [Farm] that folds the results into one as they come. It folds in the order of
// the inputs, so a floating-point sum is the same on any number of workers.
//
// Each reduction starts from Sum's zero value.
func Reduce[In, Out, Sum any](f Func[In, Out], fold func(Sum, Out) Sum) Func[[]In, Sum] {
	return func(ctx context.Context, inputs []In) (Sum, error) {
		var sum, zero Sum
		window := min(len(inputs), defaultWindow(ctx))
		for result, err := range Stream(f, window)(ctx, values(inputs)) {
			if err != nil {
				return zero, err
			}
			sum = fold(sum, result)
		}
		return sum, nil
	}
}

// DivideAndConquer splits a problem with divide, conquers the parts in parallel and in the
// same way, and passes their results, in order, to combine. A problem that divide returns
// no parts for goes to solve.
func DivideAndConquer[In, Out any](divide Func[In, []In], solve Func[In, Out], combine Func[[]Out, Out]) Func[In, Out] {
	var conquer Func[In, Out]
	conquer = func(ctx context.Context, problem In) (zero Out, err error) {
		parts, err := divide(ctx, problem)
		if err != nil {
			return zero, err
		}
		if len(parts) == 0 {
			return solve(ctx, problem)
		}
		results, err := Farm(conquer)(ctx, parts)
		if err != nil {
			return zero, err
		}
		return combine(ctx, results)
	}
	return conquer
}

// Pair is two values that meet in a [Butterfly].
type Pair[T any] struct {
	// Low is at position Index, and High at Index+Distance.
	Low, High       T
	Index, Distance int
}

// Butterfly takes n values, a power of two, through log2(n) rounds. In each, exchange gets
// every pair whose positions differ in one bit, the lowest bit first, and returns their new
// values, low and then high. In the end each value depends on all the inputs.
//
// The two halves of any block go through their rounds without waiting for each other.
func Butterfly[T any](exchange Func[Pair[T], [2]T]) Func[[]T, []T] {
	var mix func(ctx context.Context, all []T, first, n int) error
	mix = func(ctx context.Context, all []T, first, n int) error {
		half := n / 2
		if half > 1 {
			err := forEach(ctx, 2, func(ctx context.Context, i int) error { return mix(ctx, all, first+i*half, half) })
			if err != nil {
				return err
			}
		}
		return forEach(ctx, half, func(ctx context.Context, i int) error {
			low, high := first+i, first+i+half
			next, err := exchange(ctx, Pair[T]{Low: all[low], High: all[high], Index: low, Distance: half})
			all[low], all[high] = next[0], next[1]
			return err
		})
	}
	return func(ctx context.Context, inputs []T) ([]T, error) {
		if bits.OnesCount(uint(len(inputs))) > 1 {
			return nil, fmt.Errorf("a butterfly needs a power of two of values, and got %d", len(inputs))
		}
		all := slices.Clone(inputs)
		if err := mix(ctx, all, 0, len(all)); err != nil {
			return nil, err
		}
		return all, nil
	}
}
