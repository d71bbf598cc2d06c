package policy

import (
	"slices"
	"testing"
	"time"
)

func tail(samples int, elapsed time.Duration, own, idle float64) Tail {
	return Tail{
		Tasks:   []Running{{Task: Task{Size: 1}, Attempts: []Attempt{{Worker: "busy", Benchmark: own, Elapsed: elapsed}}}},
		Workers: []Worker{{Name: "idle", Room: 4, Benchmark: idle}},
		Samples: slices.Repeat([]Sample{{Size: 1, Duration: 10 * time.Second, Benchmark: 100}}, samples),
	}
}

func TestDefaultCopiesOnlyWhatShouldWin(t *testing.T) {
	with := func(tail Tail, change func(*Tail)) Tail {
		change(&tail)
		return tail
	}
	for name, c := range map[string]struct {
		tail   Tail
		copies int
		again  time.Duration
	}{
		"on time":                    {tail(5, 4*time.Second, 100, 100), 0, 8 * time.Second},
		"late":                       {tail(5, 13*time.Second, 100, 100), 1, 0},
		"on time for a slow worker":  {tail(5, 18*time.Second, 50, 100), 0, 6 * time.Second},
		"just begun on a slow one":   {tail(5, time.Second, 50, 100), 1, 0},
		"only a slower one is idle":  {tail(5, 13*time.Second, 100, 50), 0, 11 * time.Second},
		"nothing to go by":           {tail(0, time.Hour, 100, 150), 0, 0},
		"nothing but a far faster":   {tail(0, time.Second, 100, 300), 1, 0},
		"yielding":                   {with(tail(0, 0, 100, 100), func(t *Tail) { t.Tasks[0].Attempts[0].Yielding = true }), 1, 0},
		"only its own worker":        {with(tail(5, time.Hour, 100, 100), func(t *Tail) { t.Workers[0].Name = "busy" }), 0, 0},
		"on time for its size":       {with(tail(5, 13*time.Second, 100, 100), func(t *Tail) { t.Tasks[0].Size = 2 }), 0, 11 * time.Second},
		"copied enough":              {with(tail(5, time.Hour, 100, 100), func(t *Tail) { t.Tasks[0].Copies = 2 }), 0, 0},
		"copies have kept on losing": {with(tail(5, 13*time.Second, 100, 100), func(t *Tail) { t.Lost = 3 }), 0, 35 * time.Second},
	} {
		if choices, again := (overdue{}).Copy(c.tail); len(choices) != c.copies || again != c.again {
			t.Errorf("%s: %d copies and again after %v, want %d and %v", name, len(choices), again, c.copies, c.again)
		}
	}
}

func TestReplicaRaisesTheFewestFirst(t *testing.T) {
	race := func(instances int) Running { return Running{Attempts: make([]Attempt, instances)} }
	choices, _ := replica{}.Copy(Tail{Tasks: []Running{race(2), race(1), race(1)}, Workers: []Worker{{Room: 1}, {Room: 3}}})
	var got [][2]int
	for _, c := range choices {
		got = append(got, [2]int{c.Task, c.Worker})
	}
	if want := [][2]int{{1, 0}, {2, 1}, {0, 1}, {1, 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
