package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/sim"
)

// pool describes a made-up run.
type pool struct {
	machines, slots, tasks, widest int
	length                         float64
	// rough adds every activity besides running.
	rough bool
}

// run deals tasks to machines in turn. Each starts as soon as enough slots are free.
func (p pool) run(seed uint64) *sim.Result {
	rng := rand.New(rand.NewPCG(seed, 0))
	trace := &sim.Trace{}
	free := make([][]float64, p.machines)
	for m := range free {
		free[m] = make([]float64, p.slots)
		trace.Machines = append(trace.Machines, sim.Lane{Name: fmt.Sprint("lab-", m), Slots: p.slots})
	}
	for task := range p.tasks {
		b := sim.Bar{Machine: task % p.machines, Task: task, CPUs: 1 + rng.IntN(p.widest)}
		if p.rough && rng.IntN(2) == 0 {
			b.Activity = sim.Activity(rng.IntN(len(activities)))
		}
		if coversMachine(b.Activity) {
			b.CPUs = p.slots
		}
		slices.Sort(free[b.Machine])
		b.From = free[b.Machine][b.CPUs-1]
		b.To = b.From + p.length*(0.2+rng.ExpFloat64())
		for i := range b.CPUs {
			free[b.Machine][i] = b.To
		}
		trace.Bars = append(trace.Bars, b)
	}
	slices.SortFunc(trace.Bars, func(a, b sim.Bar) int { return cmp.Compare(a.To, b.To) })
	end, slots := trace.Bars[p.tasks-1].To, p.machines*p.slots
	points := min(p.tasks, 3000)
	for i := range points {
		there := slots - rng.IntN(1+slots/10)
		trace.Usage = append(trace.Usage, sim.Usage{At: end * float64(i) / float64(points),
			Slots: there, Busy: there - rng.IntN(1+there*i/points), Waiting: p.tasks - p.tasks*i/points})
	}
	return &sim.Result{Jobs: 1, Tasks: p.tasks, Makespan: end, LowerBound: 0.7 * end, TPCC: end * float64(slots),
		Utilisation: rng.Float64(), Waste: end * rng.Float64(), MeanWait: end / 3, MaxWait: end / 2, Trace: trace}
}

// rows compares some policies in some cases. One named "stuck" fails.
func (p pool) rows(t *testing.T, seeds int, cases, policies []string) []compare.Row {
	t.Helper()
	var entries []compare.Entry
	for _, c := range cases {
		for _, policy := range policies {
			entries = append(entries, compare.Entry{Case: c, Policy: policy})
		}
	}
	rows, err := compare.Run(t.Context(), compare.Config{Entries: entries, Seeds: seeds, Traces: true,
		Run: func(_ context.Context, entry int, seed uint64, _ bool) (*sim.Result, error) {
			if entries[entry].Policy == "stuck" {
				return nil, errors.New("3 tasks were unfinished when the last machine left")
			}
			return p.run(seed + 100*uint64(entry)), nil
		}})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}
