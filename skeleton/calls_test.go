package skeleton

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"testing"

	"sheaf/internal/resident"
)

var (
	echo     = Define("echo", func(_ context.Context, data []byte) ([]byte, error) { return data, nil })
	inflate  = Define("inflate", func(_ context.Context, n int) ([]byte, error) { return make([]byte, n), nil })
	complain = Define("complain", func(_ context.Context, text string) (int, error) { return 0, errors.New(text) })
	explode  = Define("explode", outOfRange)
	// sumInPlace and explodeInPlace call defined functions from a slot.
	sumInPlace     = Define("sum-in-place", Reduce(double, add))
	explodeInPlace = Define("explode-in-place", Farm(explode))
	scribble       = Define("scribble", func(_ context.Context, all []int) (int, error) {
		clear(all)
		return len(all), nil
	})
)

func outOfRange(_ context.Context, i int) (int, error) { return []int{}[i], nil }

// testNesting needs only one slot.
func testNesting(t *testing.T, options ...RunOption) {
	run(t, func(ctx context.Context) {
		halve := func(_ context.Context, all []int) ([][]int, error) {
			if len(all) <= 4 {
				return nil, nil
			}
			return [][]int{all[:len(all)/2], all[len(all)/2:]}, nil
		}
		tree := DivideAndConquer(halve, sumInPlace, Reduce(double, func(sum, n int) int { return sum + n/2 }))
		line := Collect(Pipeline(Stream(Farm(double), 2), Stream(tree, 0)))
		got, err := Farm(line)(ctx, [][][]int{{upTo(10), upTo(20)}, {}, {upTo(3)}})
		must(t, err)
		equal(t, got, [][]int{{180, 760}, nil, {12}})
	}, options...)
}

// testCalls has what must be the same on local cores and on a grid. It needs two slots, on
// the worker that is named, if any.
func testCalls(t *testing.T, worker string, options ...RunOption) {
	for name, test := range map[string]func(*testing.T, context.Context){
		"an error keeps its text": func(t *testing.T, ctx context.Context) {
			for _, text := range []string{"two\nlines \xff", ""} {
				_, err := complain(ctx, text)
				equal(t, *asError(t, err), Error{Function: "complain", Worker: worker, Message: text})
				contains(t, err, "complain", worker, text)
			}
		},
		"a panic has its stack": func(t *testing.T, ctx context.Context) {
			_, direct := explode(ctx, 3)
			_, nested := explodeInPlace(ctx, []int{3})
			for _, err := range []error{direct, nested} {
				contains(t, err, "panic: runtime error: index out of range [3]", "calls_test.go")
				contains(t, asError(t, err).Stack, "skeleton.outOfRange")
			}
		},
		"arguments are copied": func(t *testing.T, ctx context.Context) {
			all := upTo(3)
			_, err := scribble(ctx, all)
			must(t, err)
			equal(t, all, upTo(3))
		},
		"large values": func(t *testing.T, ctx context.Context) {
			values := [][]byte{bytes.Repeat([]byte("large"), 2<<20), nil, bytes.Repeat([]byte("medium"), 1<<17), {0}}
			got, err := Farm(echo)(ctx, values)
			must(t, err)
			for i := range values {
				equal(t, bytes.Equal(got[i], values[i]), true)
			}
		},
		"a result over the limit": func(t *testing.T, ctx context.Context) {
			_, err := inflate(ctx, resident.MaxValue)
			contains(t, err, "inflate", "the result takes", "64 MiB")
		},
		"retries": func(t *testing.T, ctx context.Context) {
			b := newBooth(t)
			for _, last := range []string{"done", "fail"} {
				wait := begin(ctx, retried, b.address)
				for _, order := range []string{"fail", "fail", last} {
					b.next().tell(order)
				}
				got, err := wait()
				equal(t, got == "done", last == "done")
				equal(t, err != nil, last == "fail")
			}
		},
		"a time limit": func(t *testing.T, ctx context.Context) {
			_, err := limited(ctx, newBooth(t).address)
			contains(t, asError(t, err).Message, "time limit")
		},
		"the context cancels a call, and the function stays of use": func(t *testing.T, ctx context.Context) {
			b := newBooth(t)
			short, cancel := context.WithCancel(ctx)
			wait := begin(short, steered, b.address)
			call := b.next()
			cancel()
			_, err := wait()
			equal(t, err, context.Canceled)
			call.leaves()

			wait = begin(ctx, steered, b.address)
			b.next().tell("done")
			_, err = wait()
			must(t, err)
		},
		"the first error cancels the rest": func(t *testing.T, ctx context.Context) {
			failing, waiting := newBooth(t), newBooth(t)
			wait := begin(ctx, Farm(func(ctx context.Context, fails bool) (string, error) {
				if fails {
					return steered(ctx, failing.address)
				}
				return bystander(ctx, waiting.address)
			}), []bool{false, true})
			other := waiting.next()
			failing.next().tell("fail")
			_, err := wait()
			contains(t, err, "told to fail")
			other.leaves()
		},
	} {
		t.Run(name, func(t *testing.T) { run(t, func(ctx context.Context) { test(t, ctx) }, options...) })
	}
	t.Run("the end of the run cancels calls", func(t *testing.T) {
		var call visitor
		var wait func() (string, error)
		run(t, func(ctx context.Context) {
			b := newBooth(t)
			wait = begin(ctx, steered, b.address)
			call = b.next()
		}, options...)
		call.leaves()
		_, err := wait()
		equal(t, err, errRunEnded)
	})
}

func TestLocalNesting(t *testing.T) { testNesting(t, Local(1)) }
func TestLocalCalls(t *testing.T)   { testCalls(t, "", Local(2)) }

var vanish = Define("vanish", func(context.Context, int) (int, error) {
	runtime.Goexit()
	return 0, nil
})

func TestGoexitFreesItsSlot(t *testing.T) {
	run(t, func(ctx context.Context) {
		for range 2 {
			_, err := vanish(ctx, 0)
			contains(t, err, "vanish: runtime.Goexit")
		}
	}, Local(1))
}

func TestRunRefusesBadSettings(t *testing.T) {
	contains(t, Run(t.Context(), nil, Local(-1)), "number of slots")
	contains(t, Run(t.Context(), nil, Grid("nowhere")), `no login named "nowhere"`)
	t.Setenv(localVariable, "many")
	contains(t, Run(t.Context(), nil), `SHEAF_LOCAL is "many"`)
	t.Setenv(localVariable, "3")
	run(t, func(ctx context.Context) { equal(t, cap(placeOf(ctx).spare), 3+localWindow) }, Grid("nowhere"))
}
