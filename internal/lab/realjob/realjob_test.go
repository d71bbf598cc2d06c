package realjob

import (
	"math"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/lab/model"
)

// The workers' benchmarks are as 1 to 2, and they did their tasks at rates of 3 to 1.
func TestSpeedsComeFromTasksOnceThoseTellEnough(t *testing.T) {
	workers := []client.Worker{{Name: "a", Slots: 2, Benchmark: 1000}, {Name: "b", Slots: 2, Benchmark: 2000}}
	for name, c := range map[string]struct {
		tasks int
		sizes []float64
		a, b  float64
	}{
		"few tasks":        {enoughTasks - 1, nil, 2.0 / 3, 4.0 / 3},
		"many tasks":       {enoughTasks, nil, 1.5, 0.5},
		"tasks with sizes": {1, []float64{1, 1}, 1.5, 0.5},
	} {
		job, size := Job{Job: model.Job{CPUs: 1, Sizes: c.sizes}}, float64(c.tasks)
		speeds := job.describe(workers, map[string]*record{"a": {tasks: c.tasks, size: size, seconds: size}, "b": {tasks: c.tasks, size: size, seconds: 3 * size}}, 0)
		if math.Abs(speeds["a"]-c.a)+math.Abs(speeds["b"]-c.b) > 1e-9 {
			t.Errorf("with %s the speeds are %v, want %v and %v", name, speeds, c.a, c.b)
		}
	}
}

func TestGPUsLimitTheSlots(t *testing.T) {
	job := Job{Job: model.Job{CPUs: 2}}
	job.describe([]client.Worker{{Name: "a", Slots: 32, GPUs: 4}}, map[string]*record{"a": {tasks: 1, size: 1, seconds: 1}}, 2)
	if got := job.Machines[0].Slots; got != 4 {
		t.Errorf("the machine has %d slots, want 4: room for two tasks", got)
	}
}

func TestForgottenWorkersHaveStandIns(t *testing.T) {
	job, start := Job{Job: model.Job{CPUs: 2}}, time.Unix(1e9, 0)
	records := map[string]*record{"a": {tasks: 1, size: 1, seconds: 10}, "pilot": {8, 8, 80, start, start.Add(21 * time.Second)}}
	workers := job.recall([]client.Worker{{Name: "a", Slots: 2, Benchmark: 500}, {Name: "unused"}}, records, 0)
	speeds := job.describe(workers, records, 0)
	if len(job.Machines) != 2 || job.Machines[1].Slots != 8 || speeds["pilot"] != 1 || len(job.Notes) != 1 {
		t.Errorf("the machines are %+v, and the notes %q", job.Machines, job.Notes)
	}
}
