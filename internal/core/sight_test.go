package core

import (
	"fmt"
	"testing"
	"time"

	"sheaf/internal/wire"
	"sheaf/policy"
)

// veteran is a core with four equal workers of two slots, of which the first has been away for so
// long, so many times, in the half hour since they joined.
func veteran(t *testing.T, absence time.Duration, times int) *Core {
	t.Helper()
	const now = 30 * time.Minute
	var state State
	for i := range 4 {
		w := WorkerState{Name: fmt.Sprint("w", i), Presence: []int64{1}, Connected: true}
		for k := 0; i == 0 && k < times; k++ {
			left := time.Duration(k+1) * 3 * time.Minute
			w.Presence = append(w.Presence, left.Microseconds(), (left + absence).Microseconds())
		}
		state.Workers = append(state.Workers, w)
	}
	c, err := Restore(DefaultConfig(), state)
	if err != nil {
		t.Fatal(err)
	}
	c.SetTime(Time{Wall: now.Microseconds()})
	for _, w := range state.Workers {
		c.Report(w.Name, &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: 2}, Benchmark: 1500}}})
	}
	for _, q := range c.Flush().Questions {
		answer(c, q)
	}
	return c
}

func TestRestartsAreNoGroundForAForecast(t *testing.T) {
	if veteran(t, 5*time.Second, 8).sight != nil || veteran(t, 2*time.Minute, 2).sight != nil {
		t.Error("a few restarts gave a forecast")
	}
	if veteran(t, 2*time.Minute, 6).sight == nil {
		t.Error("six absences gave no forecast")
	}
}

func TestSizesInAnyUnitFillAFlightyPool(t *testing.T) {
	for _, size := range []float64{1e-12, 1, 1e12} {
		c, job := veteran(t, 2*time.Minute, 6), testJob(8)
		id, _ := c.Submit(job, "", nil)
		c.Inform(id, c.config.Prepare(job, Hints{Sizes: []float64{size}, Relative: true}))
		c.Flush()
		if view, _ := c.Job(id); view.Running != 8 || view.ETA.Known {
			t.Errorf("of 8 tasks of size %g, %d run in 8 slots, with the prediction %+v", size, view.Running, view.ETA)
		}
	}
}
