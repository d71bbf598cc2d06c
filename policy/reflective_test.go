package policy

import (
	"slices"
	"testing"

	"sheaf/internal/tuning"
)

// machine has one free slot, and the labels that are given as pairs.
func machine(benchmark float64, memory, disk int64, labels ...string) Worker {
	w := Worker{Capacity: Resources{CPUs: 1, Memory: memory}, Benchmark: benchmark, FreeDisk: disk, Labels: map[string]string{}}
	for pair := range slices.Chunk(labels, 2) {
		w.Labels[pair[0]] = pair[1]
	}
	return w
}

func holding(tasks int, w Worker) Worker {
	w.Queued = tasks
	return w
}

func plain(category Category) Job {
	return Job{Needs: Resources{CPUs: 1}, Category: category, Weights: Weights{1, 1, 1, 1}}
}

func matched(name string, settings tuning.Reflective, r Round) []Choice {
	policies := reflective()
	for i, p := range policies {
		policies[i].Planner = tuning.Apply(p.Planner, settings)
	}
	return policies[slices.IndexFunc(policies, func(p Policy) bool { return p.Name == name })].Planner.Plan(r)
}

// The workers rank (10, 5, 10) and (5, 10, 4), and the task needs (4, 3, 0) with the weights (2, 3, 0.5).
func TestMatchingValueWorkedByHand(t *testing.T) {
	for _, c := range []struct {
		labels []string
		want   Choice
	}{
		{nil, Choice{0, 1, "highest matching value (25)"}},                            // 2 + 21 + 2, against 12 + 6 + 5
		{[]string{"cost", "0.5"}, Choice{0, 0, "highest matching value (46)"}},        // 24 + 12 + 10
		{[]string{"cost.memory", "0.5"}, Choice{0, 0, "highest matching value (29)"}}, // 12 + 12 + 5
		{[]string{"cost", "free"}, Choice{0, 1, "highest matching value (25)"}},
	} {
		job := Job{Needs: Resources{CPUs: 1, Memory: 30}, Category: GPU, Powered: true, Weights: Weights{2, 3, 0.5, 1}}
		r := Round{Job: job, Tasks: sized(1), Workers: []Worker{machine(200, 50, 1000, c.labels...), machine(100, 100, 400)}}
		if got := matched("application", tuning.Reflective{}, r); !slices.Equal(got, []Choice{c.want}) {
			t.Errorf("with the labels %v: got %+v, want %+v", c.labels, got, c.want)
		}
	}
}

func TestMatchers(t *testing.T) {
	big, small := machine(100, 100, 100), machine(20, 20, 20) // their values are 30 and 6
	hungry, peaked := plain(GPU), plain(GPU)
	hungry.PeakMemory, peaked.PeakMemory = 90, 1<<30
	for _, c := range []struct {
		name, policy string
		settings     tuning.Reflective
		job          Job
		workers      []Worker
		want         []int
	}{
		{"fills the best queue first", "application", tuning.Reflective{}, plain(GPU), []Worker{small, big}, []int{1, 1, 1, 0}},
		{"stops when the queues are full", "application", tuning.Reflective{QueueRoom: 1}, plain(GPU), []Worker{holding(1, small), big}, []int{1, 1, 0, -1}},
		{"keeps a worker above MAmax for last", "application", tuning.Reflective{MaxMatch: 29}, plain(GPU), []Worker{big, small}, []int{1, 1, 1, 0}},
		{"does so within the job's category too", "application", tuning.Reflective{MaxMatch: 29}, plain(Compute),
			[]Worker{big, machine(20, 20, 20, "category", "storage")}, []int{1}},
		{"uses a worker at MAmax", "application", tuning.Reflective{MaxMatch: 30}, plain(GPU), []Worker{small, big}, []int{1}},
		{"prefers its category while that is free", "application", tuning.Reflective{}, plain(Memory), []Worker{big, machine(20, 50, 20)}, []int{1, 0}},
		{"waits for a worker that meets its needs", "application", tuning.Reflective{}, hungry, []Worker{small, holding(2, big)}, []int{1, -1}},
		{"ignores a resource that no worker reports", "application", tuning.Reflective{}, peaked,
			[]Worker{machine(1, 0, 0, "cost", "5"), machine(1, 0, 0)}, []int{1}},
		{"uses a free slot beside other jobs' tasks", "system", tuning.Reflective{}, plain(GPU), []Worker{holding(7, idle(1, 0, 1))}, []int{0, -1}},
		{"evens the queues", "system", tuning.Reflective{}, plain(GPU), []Worker{holding(2, big), small}, []int{1, 1, 0, 1, -1}},
		{"prefers its category while that is free", "system", tuning.Reflective{}, plain(Storage), []Worker{big, machine(1, 1, 1, "category", "storage")}, []int{1, 0}},
	} {
		r := Round{Job: c.job, Tasks: make([]Task, len(c.want)), Workers: c.workers}
		if got := workersOf(matched(c.policy, c.settings, r), len(c.want)); !slices.Equal(got, c.want) {
			t.Errorf("%s %s: got the workers %v, want %v", c.policy, c.name, got, c.want)
		}
	}
}

func TestAWorkersCategoryIsItsBestRank(t *testing.T) {
	workers := []Worker{machine(9, 5, 5), machine(5, 9, 5), machine(5, 5, 9), idle(1, 1, 9), machine(9, 5, 5, "category", "memory")}
	if got, want := analyse(workers).categories, []Category{Compute, Memory, Storage, GPU, Memory}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
