package compare

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"sheaf/internal/lab/sim"
)

var errStuck = errors.New("the pool never finishes")

// scripted gives each entry its makespans by seed, from seed 10. A negative one fails.
func scripted(entries []Entry, makespans ...[]float64) Config {
	return Config{Entries: entries, FirstSeed: 10, Seeds: len(makespans[0]),
		Run: func(_ context.Context, entry int, seed uint64, trace bool) (*sim.Result, error) {
			r := &sim.Result{Makespan: makespans[entry][seed-10]}
			if r.Makespan < 0 {
				return nil, errStuck
			}
			if trace {
				r.Trace = &sim.Trace{}
			}
			return r, nil
		}}
}

func run(t *testing.T, c Config) []Row {
	t.Helper()
	rows, err := Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func fields(t *testing.T, v any) (m map[string]any) {
	t.Helper()
	text, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestIntervals(t *testing.T) {
	// The tables give t = 2.7764 for four degrees of freedom.
	if e := estimate([]float64{1, 2, 3, 4, 5}); e.Mean != 3 || math.Abs(*e.CI-2.7764*math.Sqrt(0.5)) > 1e-4 {
		t.Errorf("five samples: %v ±%v", e.Mean, *e.CI)
	}
	if e := estimate([]float64{7}); e.Mean != 7 || e.CI != nil {
		t.Errorf("one sample: %+v", e)
	}
	if e := estimate([]float64{0.1, 0.1, 0.1}); e.Mean != 0.1 || *e.CI != 0 {
		t.Errorf("equal samples: %v ±%v", e.Mean, *e.CI)
	}
}

func TestEveryFigureOfAResultIsEstimatedUnderItsName(t *testing.T) {
	result := &sim.Result{}
	v := reflect.ValueOf(result).Elem()
	for i := range v.NumField() {
		switch p := v.Field(i).Addr().Interface().(type) {
		case *int:
			*p = i
		case *float64:
			*p = float64(i)
		case **float64:
			*p = new(float64(i))
		}
	}
	row := fields(t, summarise([]*sim.Result{result}))
	for name, want := range fields(t, result) {
		if got := row[name]; name != "policy" && name != "order" && !reflect.DeepEqual(got, map[string]any{"mean": want, "ci95": nil}) {
			t.Errorf("%s is %v, want a mean of %v", name, got, want)
		}
	}
	if r := summarise([]*sim.Result{result, {}}); r.BalanceLevel != nil || r.EfficiencyLevel != nil {
		t.Error("a level that one seed lacks was estimated")
	}
}

func TestRelativeMakespan(t *testing.T) {
	for name, c := range map[string]struct {
		entries   []Entry
		makespans [][]float64
		want      string
	}{
		"paired by seed":  {[]Entry{{"", "a"}, {"", "b"}}, [][]float64{{20, 200}, {10, 100}}, "2 1"},
		"within a case":   {[]Entry{{"x", "a"}, {"y", "a"}, {"x", "b"}}, [][]float64{{10}, {50}, {15}}, "1 1 1.5"},
		"one row a case":  {[]Entry{{"x", "a"}, {"y", "a"}}, [][]float64{{10}, {50}}, "1 5"},
		"beside failures": {[]Entry{{"x", "a"}, {"x", "b"}, {"y", "a"}}, [][]float64{{-1}, {50}, {-1}}, "- 1 -"},
		"in no time":      {[]Entry{{"", "a"}, {"", "b"}}, [][]float64{{0}, {0}}, "1 1"},
	} {
		var got []string
		for _, row := range run(t, scripted(c.entries, c.makespans...)) {
			got = append(got, Columns()[1].Value(row))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestAFailureMarksOnlyItsRowAndSkipsItsSeeds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c := scripted([]Entry{{"", "a"}, {"", "b"}}, []float64{1, -1, 1, 1}, []float64{2, 3, 4, 5})
	c.Traces = true
	var runs, traces, done int
	inner := c.Run
	c.Run = func(ctx context.Context, entry int, seed uint64, trace bool) (*sim.Result, error) {
		if runs++; trace {
			traces++
		}
		return inner(ctx, entry, seed, trace)
	}
	c.Progress = func(n, total int) {
		if done++; n != done || total != 8 {
			t.Errorf("progress %d of %d at call %d", n, total, done)
		}
	}
	rows := run(t, c)
	if runs != 6 || traces != 2 || done != 8 {
		t.Errorf("%d runs, %d traces, %d done", runs, traces, done)
	}
	want := map[string]any{"policy": "a", "seeds": 4.0, "error": "seed 11: the pool never finishes"}
	if got := fields(t, rows[0]); !reflect.DeepEqual(got, want) {
		t.Errorf("the failed row is %v", got)
	}
	if r := rows[1]; r.Makespan.Mean != 3.5 || r.First.Makespan != 2 || r.First.Trace == nil {
		t.Errorf("the other row is %+v", r)
	}
}

func TestTheEarliestSeedIsBlamedEvenIfItFailsLast(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	later := make(chan struct{})
	_, err := Run(t.Context(), Config{Entries: []Entry{{"x", "a"}}, Seeds: 2,
		Run: func(_ context.Context, _ int, seed uint64, _ bool) (*sim.Result, error) {
			if seed == 0 {
				<-later
			}
			return nil, errStuck
		},
		Progress: func(done, _ int) {
			if done == 1 {
				close(later)
			}
		}})
	if !errors.Is(err, errStuck) || !strings.HasPrefix(err.Error(), "x, a: seed 0: ") {
		t.Errorf("got %v", err)
	}
}

func TestAnEndedContextStopsTheRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var runs atomic.Int64
	_, err := Run(ctx, Config{Entries: []Entry{{"", "a"}}, Seeds: 10_000,
		Run: func(context.Context, int, uint64, bool) (*sim.Result, error) {
			runs.Add(1)
			cancel()
			return &sim.Result{}, nil
		}})
	if !errors.Is(err, context.Canceled) || int(runs.Load()) > runtime.GOMAXPROCS(0)+1 {
		t.Errorf("got %v after %d runs", err, runs.Load())
	}
}

func TestNothingToCompare(t *testing.T) {
	for _, c := range []Config{{Seeds: 1}, {Entries: []Entry{{"", "a"}}}} {
		if _, err := Run(t.Context(), c); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
}
