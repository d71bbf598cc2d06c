package sim

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"sheaf/internal/lab/model"
)

// owned gives the first machine an owner, who is there from 4 to 24.
func owned(w *model.World, owner model.Owner) {
	owner.Present = during(4, 24)
	w.Machines[0].Owner = &owner
}

// Each case changes a world of one task of length 10, and two machines of one slot and speed 1.
func TestCasesWorkedByHand(t *testing.T) {
	forever := math.Inf(1)
	for _, c := range []struct {
		name            string
		change          func(w *model.World, j *model.Job)
		makespan, waste float64
		evictions       int
	}{
		{"speed changes midway", func(w *model.World, _ *model.Job) {
			w.Machines[0].Steps = model.Listed([]model.Step{{At: 2, Speed: 0}, {At: 5, Speed: 4}})
		}, 5 + 8.0/4, 0, 0},
		{"the start skips history", func(w *model.World, _ *model.Job) {
			w.Start, w.Machines[0].Steps = 100, model.Listed([]model.Step{{At: 50, Speed: 2}, {At: 101, Speed: 1}})
		}, 1 + 8, 0, 0},
		{"each attempt starts up", func(_ *model.World, j *model.Job) { *j = bag(10, 10, 10); j.Startup = 2 }, 2 * 12, 0, 0},
		{"a slot waits for the interval", func(w *model.World, j *model.Job) { *j, w.Interval = bag(10, 10, 10), 15 }, 15 + 10, 0, 0},
		{"orders take the latency", func(w *model.World, _ *model.Job) { w.Latency = 3 }, 3 + 10, 0, 0},

		{"transfers share the server", func(w *model.World, j *model.Job) {
			*j = bag(10, 10)
			j.TaskInput.Bytes, w.Network.Server = 100, 10
		}, 20 + 10, 0, 0},
		{"a transfer speeds up when another ends", func(w *model.World, j *model.Job) {
			w.Network.Server, j.TaskInput.Bytes = 10, 100
			w.Jobs = append(w.Jobs, model.Job{CPUs: 1, Work: []float64{1}, TaskInput: model.Input{Bytes: 20}})
		}, 4 + 8 + 10, 0, 0},
		{"the link limits input and output", func(w *model.World, j *model.Job) {
			j.TaskInput.Bytes, j.Output, w.Network = 100, 50, model.Network{Server: 100, Link: 10}
		}, 10 + 10 + 5, 0, 0},
		{"a machine fetches the common input once", func(w *model.World, j *model.Job) {
			*j, w.Machines = bag(10, 10, 10), w.Machines[:1]
			j.Input.Bytes, w.Network.Server, w.Machines[0].Slots = 100, 10, 2
		}, 10 + 2*10, 0, 0},
		{"a machine that has left fetches no more", func(w *model.World, j *model.Job) {
			j.Input.Bytes, w.Network.Server, w.Machines[0].Up = 100, 10, during(0, 4)
		}, 4 + 10 + 10, 0, 1},
		{"a parent's data costs nothing on its own machine", func(w *model.World, j *model.Job) {
			*j, w.Network.Server = bag(10, 1, 1), 10
			j.Parents = [][]model.Edge{nil, {{Parent: 0, Bytes: 50}}, {{Parent: 0, Bytes: 50}}}
		}, 10 + 5 + 1, 0, 0},

		{"a loss costs the progress", func(w *model.World, _ *model.Job) { w.Machines[0].Up = during(0, 4) }, 4 + 10, 4, 1},
		{"a loss takes time to notice", func(w *model.World, _ *model.Job) {
			w.Machines[0].Up, w.Machines[0].Notice = during(0, 4), 30
		}, 4 + 30 + 10, 4, 1},
		{"a return gives the loss away", func(w *model.World, _ *model.Job) {
			w.Machines[0].Up, w.Machines[0].Notice = during(0, 4, 6, forever), 30
		}, 6 + 10, 4, 1},

		{"migrate", func(w *model.World, _ *model.Job) { owned(w, model.Owner{Reaction: model.Migrate}) }, 4 + 10, 4, 1},
		{"suspend", func(w *model.World, _ *model.Job) { owned(w, model.Owner{Reaction: model.Suspend}) }, 24 + 6, 0, 0},
		{"suspend, then migrate", func(w *model.World, _ *model.Job) {
			owned(w, model.Owner{Reaction: model.Suspend, Patience: 3})
		}, 4 + 3 + 10, 4, 1},
		{"background", func(w *model.World, _ *model.Job) {
			owned(w, model.Owner{Reaction: model.Background, Share: 0.5})
		}, 4 + 2*6, 0, 0},

		{"snapshots pause the task", func(_ *model.World, j *model.Job) { j.Snapshot = &model.Snapshot{Every: 3, Pause: 1} }, 10 + 3, 0, 0},
		{"a loss costs only what was not saved", func(w *model.World, j *model.Job) {
			j.Snapshot, w.Machines[0].Up = &model.Snapshot{Every: 3}, during(0, 7)
		}, 7 + 4, 1, 1},
		{"a snapshot on its way is lost too", func(w *model.World, j *model.Job) {
			j.Snapshot, w.Machines[0].Up, w.Network.Server = &model.Snapshot{Every: 6, Bytes: 20}, during(0, 7), 10
		}, 7 + 10, 7, 1},
		{"slow snapshots go one at a time", func(w *model.World, j *model.Job) {
			j.Snapshot, w.Machines[0].Up, w.Network.Server = &model.Snapshot{Every: 2, Bytes: 50}, during(0, 7.5), 10
		}, 7.5 + 5 + 8, 5.5, 1},
		{"a migrating task takes its snapshot along", func(w *model.World, j *model.Job) {
			owned(w, model.Owner{Reaction: model.Migrate})
			j.Snapshot, w.Network.Server = &model.Snapshot{Every: 100, Pause: 1, Bytes: 20}, 10
		}, 4 + 1 + 2 + 2 + 6, 0, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			world := worldOf(pool(1, 1), bag(10))
			c.change(world, &world.Jobs[0])
			result := traced(t, world, "fcfs")
			near(t, "the makespan", result.Makespan, c.makespan)
			near(t, "the waste", result.Waste, c.waste)
			near(t, "the count of evictions", float64(result.Evictions), float64(c.evictions))
		})
	}
}

func TestFiguresWorkedByHand(t *testing.T) {
	// The first machine runs 0-20 and 20-40, and the second 0-30.
	r := traced(t, worldOf(pool(1, 2), bag(20, 60, 20)), "fcfs")
	near(t, "the TPCC", r.TPCC, 3*40)
	near(t, "the lower bound", r.LowerBound, 100.0/3)
	near(t, "the utilisation", r.Utilisation, 70.0/80)
	near(t, "the mean wait", r.MeanWait, 20.0/3)
	near(t, "the longest wait", r.MaxWait, 20)
	near(t, "the response time", r.ResponseTime, 30)
	near(t, "the slowdown", r.MeanBoundedSlowdown, (1+1+2)/3.0)
	// The mean queues are 60/40 and 30/40, each 3/8 from their mean.
	near(t, "the balance level", *r.BalanceLevel, 64.0/9)
	near(t, "the efficiency level", *r.EfficiencyLevel, 64.0/9/30)

	if r := traced(t, worldOf(pool(1, 1, 1), bag(0.1, 0.1, 0.1)), "fcfs"); r.BalanceLevel != nil || r.EfficiencyLevel != nil {
		t.Errorf("even queues have levels: %+v", r)
	}
}

// restless begins or ends a span every second.
func restless() model.Spans {
	at := -1.0
	return func() (model.Span, bool) { at += 2; return model.Span{From: at, To: at + 1}, true }
}

func TestALongQuietRunIsNotGivenUp(t *testing.T) {
	const long = 1.1 * patience / roundCost
	late := bag(1)
	late.At = long
	for name, job := range map[string]model.Job{"a long task": bag(long + 1), "a late job": late} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world := worldOf(pool(1, 1), job)
			world.Machines[1].Owner = &model.Owner{Reaction: model.Migrate, Present: restless()}
			near(t, "the makespan", traced(t, world, "fcfs").Makespan, long+1)
		})
	}
}

func TestAStuckRunSaysWhy(t *testing.T) {
	gone := pool(1)
	gone[0].Up = during(0, 4)
	for why, world := range map[string]*model.World{
		"no machine that could run them": worldOf(gone, bag(10)),
		"m0 holds one":                   worldOf(pool(0, 1), bag(10)),
		"simulated time ends":            worldOf(pool(1), bag(1e10)),
	} {
		if _, err := Run(t.Context(), world, Options{Policy: "fcfs"}); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("the error is %v, want %q in it", err, why)
		}
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, worldOf(pool(1), bag(1)), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestASlotThatIsKeptFromAnOwnerHidesNoIdleOne(t *testing.T) {
	world := worldOf(pool(1, 1), bag(100, 1))
	world.Machines[0].Owner = &model.Owner{Reaction: model.Background, Present: during(0.5, 1000)}
	near(t, "the utilisation", traced(t, world, "fcfs").Utilisation, 0.505)
}

func TestTwoWorkersOfOneNameAreRefused(t *testing.T) {
	world := worldOf(pool(1, 1), bag(1))
	world.Machines[1].Name = world.Machines[0].Name
	if _, err := Run(t.Context(), world, Options{Policy: "fcfs"}); err == nil || !strings.Contains(err.Error(), "two workers are named") {
		t.Error(err)
	}
}
