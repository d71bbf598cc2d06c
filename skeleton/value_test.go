package skeleton

import (
	"context"
	"math/big"
	"slices"
	"testing"
	"time"

	"sheaf/internal/resident"
)

type (
	secretive struct{ Shown, hidden int }
	stamped   struct {
		time.Time
		Count int
	}
	// restamped has encoders of its own.
	restamped stamped
	tree      struct {
		Children []*tree
		When     time.Time
		Size     *big.Int
		Extra    any
		_        int
	}
)

func (r restamped) GobEncode() ([]byte, error) { return []byte{byte(r.Count)}, nil }

func (r *restamped) GobDecode(data []byte) error {
	r.Count = int(data[0])
	return nil
}

// refusal is what Define panics with.
func refusal[T any](name string, options ...Option) (value any) {
	defer func() { value = recover() }()
	Define(name, func(context.Context, int) (out T, _ error) { return out, nil }, options...)
	functions.Delete(name)
	return nil
}

func TestDefineRefusesWhatWouldBeLost(t *testing.T) {
	_ = secretive{}.hidden
	contains(t, refusal[secretive]("f"), `Define("f")`, "skeleton.secretive.hidden is not exported")
	contains(t, refusal[map[string][]*secretive]("f"), "[key][i].hidden")
	contains(t, refusal[struct{ Done chan int }]("f"), ".Done is a chan")
	contains(t, refusal[struct{ Next func() }]("f"), ".Next is a func")
	contains(t, refusal[struct{ Limit *int }]("f"), ".Limit would arrive as nil")
	contains(t, refusal[stamped]("f"), "stamped.Time would be sent in place")
	contains(t, refusal[int]("double"), "another function")
	contains(t, refusal[int]("{}"), "a name is")
	contains(t, refusal[int]("f", CPUs(0)), "at least 1")
	equal(t, refusal[tree]("f"), nil)
	equal(t, refusal[restamped]("f"), nil)
}

func survives[T any](t *testing.T, values ...T) {
	t.Helper()
	used, err := newCoder[T]("value")
	must(t, err)
	for _, value := range slices.Repeat(values, 3) {
		data, err := used.encode(value)
		must(t, err)
		for _, reader := range []*coder[T]{used, {varies: used.varies}} {
			got, err := reader.decode(data)
			must(t, err)
			equal(t, got, value)
		}
	}
}

func TestValuesSurvive(t *testing.T) {
	survives(t, 0, -1)
	survives(t, struct{}{})
	survives(t, upTo(1), upTo(200), upTo(50_000), nil)
	survives(t, nil, new(0))
	survives[any](t, nil, 1, "text", []int{1})
	survives(t, nil, &tree{}, &tree{Children: []*tree{{Size: big.NewInt(7)}}, Extra: 2.5, When: time.Unix(9, 0).UTC()})
	survives(t, Pair[[]int]{Low: []int{1}, Index: 2}, Pair[[]int]{}, Pair[[]int]{High: []int{3}})
	survives(t, map[string]Pair[int]{"a": {Low: 1}}, map[string]Pair[int]{"b": {High: 1}})
}

func TestValuesThatCannotTravel(t *testing.T) {
	_, err := (&coder[any]{what: "argument"}).encode(tree{})
	contains(t, err, "encoding the argument", "not registered")
	_, err = echo(t.Context(), make([]byte, resident.MaxValue))
	contains(t, err, "echo: the argument takes", "64 MiB")
}

func TestTypesNumberedDifferently(t *testing.T) {
	type twin Pair[int]
	var own coder[Pair[int]]
	var other coder[twin]
	mine, err := own.encode(Pair[int]{Low: 1})
	must(t, err)
	theirs, err := other.encode(twin{Low: 1})
	must(t, err)
	for _, data := range [][]byte{mine, theirs, theirs, mine} {
		got, err := own.decode(data)
		must(t, err)
		equal(t, got, Pair[int]{Low: 1})
	}
	for n := range mine {
		_, err := own.decode(mine[:n])
		contains(t, err, "decoding")
	}
}
