package policy

import (
	"slices"
	"testing"
)

func idle(cpus, gpus int, benchmark float64) Worker {
	has := Resources{CPUs: cpus, GPUs: gpus}
	return Worker{Capacity: has, Free: has, Room: cpus, Benchmark: benchmark, Speed: benchmark}
}

func numbered(sequence int, w Worker) Worker {
	w.Sequence = sequence
	return w
}

func loaded(load float64, w Worker) Worker {
	w.Load = load
	return w
}

func named(name string) Policy {
	return Builtin()[slices.IndexFunc(Builtin(), func(p Policy) bool { return p.Name == name })]
}

func TestPlacements(t *testing.T) {
	for _, c := range []struct {
		name, policy string
		tasks        int
		workers      []Worker
		want         []int
	}{
		{"fills in order", "fcfs", 3, []Worker{idle(2, 0, 1), idle(2, 0, 9)}, []int{0, 0, 1}},
		{"stops when full", "fcfs", 9, []Worker{idle(1, 0, 1)}, []int{0}},
		{"stops when full", "auto", 9, []Worker{idle(1, 0, 1)}, []int{0}},
		{"spreads over equals", "auto", 4, []Worker{idle(4, 0, 5), idle(4, 0, 5)}, []int{0, 1, 0, 1}},
		{"fills a much faster one first", "auto", 3, []Worker{idle(2, 0, 1), idle(2, 0, 9)}, []int{1, 1, 0}},
		{"keeps GPU machines for last", "auto", 2, []Worker{idle(2, 1, 9), idle(1, 0, 1)}, []int{1, 0}},
		{"fills the fastest first", "lsfn", 3, []Worker{idle(2, 0, 8), idle(2, 0, 9)}, []int{1, 1, 0}},
		{"fills the lowest number first", "sequence", 3, []Worker{numbered(2, idle(2, 0, 9)), numbered(1, idle(2, 0, 1))}, []int{1, 1, 0}},
		{"raises the load with each task", "sequence", 4, []Worker{loaded(0.3, idle(4, 0, 9)), idle(4, 0, 1)}, []int{1, 1, 0, 1}},
		{"goes by free power", "benchmark", 4, []Worker{idle(1, 0, 25), idle(4, 0, 10)}, []int{1, 1, 0, 1}},
		{"counts other load", "benchmark", 1, []Worker{loaded(0.6, idle(2, 0, 20)), idle(2, 0, 10)}, []int{1}},
	} {
		var got []int
		round := Round{Job: Job{Needs: Resources{CPUs: 1}}, Tasks: make([]Task, c.tasks), Workers: c.workers}
		for i, choice := range named(c.policy).Placement.Place(round) {
			if got = append(got, choice.Worker); choice.Task != i || choice.Reason == "" {
				t.Errorf("%s %s: choice %d is %+v", c.policy, c.name, i, choice)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s %s: got the workers %v, want %v", c.policy, c.name, got, c.want)
		}
	}
}

func TestFIFOServesPriorityThenAge(t *testing.T) {
	want := []Job{{ID: 4, Priority: 1}, {ID: 2}, {ID: 3}, {ID: 1, Priority: -1}}
	if got := slices.SortedFunc(slices.Values([]Job{want[3], want[2], want[1], want[0]}), named("fifo").Order.Compare); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestHoldsIsBoundByTheScarcestResource(t *testing.T) {
	for needs, want := range map[Resources]int{{}: 8, {CPUs: 3}: 2, {1, 30, 0}: 3, {1, 1, 2}: 1, {1, 101, 0}: 0} {
		if got := (Resources{8, 100, 2}).Holds(needs); got != want {
			t.Errorf("%+v fits %d times, want %d", needs, got, want)
		}
	}
}

func TestOptionalAbilitiesAreDeclared(t *testing.T) {
	for _, name := range []string{"heft", "foresee"} {
		if _, ok := named(name).Planner.(GraphPlanner); !ok {
			t.Errorf("%s does not plan graphs", name)
		}
	}
	if _, ok := named("fit").Placement.(Picker); !ok {
		t.Error("fit is offered no choice")
	}
	if _, ok := named("refine").Planner.(Searcher); !ok {
		t.Error("refine does not search in the background")
	}
}
