package policy

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// queued is a worker whose slots are free after so many seconds.
func queued(speed float64, slots ...float64) Worker {
	return Worker{Speed: speed, Slots: slots}
}

func sized(sizes ...float64) (tasks []Task) {
	for i, size := range sizes {
		tasks = append(tasks, Task{Position: i, Size: size})
	}
	return tasks
}

// workersOf lists each task's worker, or -1.
func workersOf(choices []Choice, tasks int) []int {
	workers := slices.Repeat([]int{-1}, tasks)
	for _, choice := range choices {
		workers[choice.Task] = choice.Worker
	}
	return workers
}

func TestListPlannersWeighWaitingAndSpeed(t *testing.T) {
	for name, want := range map[string]int{"uda": 0, "mct": 1, "met": 2} {
		r := Round{Tasks: sized(100), Workers: []Worker{queued(1, 0), queued(10, 5), queued(100, 50)}}
		if got := named(name).Planner.Plan(r); len(got) != 1 || got[0].Worker != want {
			t.Errorf("%s chose %+v, want the worker %d", name, got, want)
		}
	}
}

// Task 0 is quick on both workers of one site, so it suffers only if it loses the whole site.
func TestXSufferageComparesSites(t *testing.T) {
	for name, want := range map[string][]int{"sufferage": {1, 0}, "xsufferage": {0, 1}} {
		r := Round{
			Tasks: sized(1, 1), Workers: []Worker{queued(1, 0), queued(1, 0), queued(1, 0)},
			Times: [][]float64{{10, 11, 100}, {10, 15, 16}},
		}
		r.Workers[2].Site = "far"
		if got := workersOf(named(name).Planner.Plan(r), 2); !slices.Equal(got, want) {
			t.Errorf("%s chose the workers %v, want %v", name, got, want)
		}
	}
}

func TestFPLTFWeighsMemoryAndLoad(t *testing.T) {
	const gib = 1 << 30
	for name, c := range map[string]struct {
		second Worker
		want   int
	}{
		"equal":                {Worker{Speed: 1, FreeMemory: gib}, 0},
		"faster":               {Worker{Speed: 2, FreeMemory: gib}, 1},
		"more memory":          {Worker{Speed: 1, FreeMemory: 2 * gib}, 1},
		"more cache":           {Worker{Speed: 1, FreeMemory: gib, Cache: gib / 8}, 1},
		"faster but loaded":    {Worker{Speed: 2, FreeMemory: gib, Load: 0.6}, 0},
		"faster but full":      {Worker{Speed: 2, FreeMemory: gib / 4}, 0},
		"overloaded":           {Worker{Speed: 2, FreeMemory: gib, Load: 3}, 0},
		"overloaded, and fast": {Worker{Speed: 101, FreeMemory: gib, Load: 3}, 1},
		"faster but busy":      {Worker{Speed: 2, FreeMemory: gib, Slots: []float64{6}}, 0},
	} {
		if c.second.Slots == nil {
			c.second.Slots = []float64{0}
		}
		r := Round{Tasks: sized(10), Workers: []Worker{{Speed: 1, FreeMemory: gib, Slots: []float64{0}}, c.second}}
		if got := named("fpltf").Planner.Plan(r)[0].Worker; got != c.want {
			t.Errorf("a second worker that is %s: chose the worker %d", name, got)
		}
	}
}

func TestPlannersMapEveryTaskOnceAndRepeatably(t *testing.T) {
	invent := func(seed uint64) (round Round) {
		r := rand.New(rand.NewPCG(seed, 1))
		for position := range 1 + r.IntN(12) {
			round.Tasks = append(round.Tasks, Task{Position: position, Size: 1 + 9*r.Float64()})
		}
		for range 1 + r.IntN(4) {
			w := queued(1+r.Float64(), []float64{0, 2, 7}[r.IntN(3):]...)
			w.Capacity.CPUs = 4 // so that bounded queues have room
			round.Workers = append(round.Workers, w)
		}
		return round
	}
	for _, p := range Builtin() {
		for seed := uint64(0); p.Planner != nil && seed < 10; seed++ {
			choices, tasks := p.Planner.Plan(invent(seed)), len(invent(seed).Tasks)
			if len(choices) != tasks || slices.Contains(workersOf(choices, tasks), -1) || choices[0].Reason == "" {
				t.Errorf("%s, seed %d: %d tasks gave %+v", p.Name, seed, tasks, choices)
			}
			if !slices.Equal(choices, p.Planner.Plan(invent(seed))) {
				t.Errorf("%s, seed %d: two plans differ", p.Name, seed)
			}
		}
	}
}

// Longest first gives 7, and only 3+3 and 2+2+2 give 6.
func TestSearchesFindTheBestSmallPlan(t *testing.T) {
	for _, p := range Builtin() {
		if searcher, ok := p.Planner.(Searcher); ok {
			search := searcher.Search(Round{Tasks: sized(3, 3, 2, 2, 2), Workers: []Worker{queued(1, 0), queued(1, 0)}})
			search.Advance(1 << 20)
			w := workersOf(search.Best(), 5)
			if !slices.Equal(w, []int{0, 0, 1, 1, 1}) && !slices.Equal(w, []int{1, 1, 0, 0, 0}) {
				t.Errorf("%s chose the workers %v", p.Name, w)
			}
		}
	}
}
