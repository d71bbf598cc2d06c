package core

import (
	"fmt"
	"math/rand/v2"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
	"sheaf/policy"
)

// This file adds workers that run once, for a limited time, and are then removed.

func (w *world) inventPilots(seed uint64) {
	r := rand.New(rand.NewPCG(seed, 10))
	for i := range 1 + r.IntN(8) {
		starts := between(r, 0, faultsEnd)
		m := &machine{
			world: w, name: fmt.Sprint("p", i), capacity: policy.Resources{CPUs: 1 + r.IntN(4), Memory: 4}, slowness: 1, reaction: state.Migrate,
			spool: map[wire.AttemptID]wire.Result{}, saved: map[wire.AttemptID]*process{},
			term: &state.Term{End: starts + between(r, time.Second, 20*time.Second), Idle: pick(r, 0, 3*time.Second)},
		}
		m.pieces = map[spec.Content]uint64{}
		w.machines = append(w.machines, m)
		w.after(starts, m.boot)
	}
	w.after(time.Second, w.askForDemand)
}

func (m *machine) remove() {
	if m.removed = true; !m.round(func() { m.core.Remove([]string{m.name}) }) {
		m.after(time.Second, m.remove)
		return
	}
	m.seen["removed"]++
}

// askForDemand must change no decision, which TestSimulationRepeats shows.
func (w *world) askForDemand() {
	if w.core != nil && w.curious != nil {
		d := w.core.Demand(Prospect{Machine: wire.Machine{Capacity: policy.Resources{CPUs: 3, Memory: 4, GPUs: 1}}, Time: 5 * time.Second, Most: 3})
		if d.Tasks > int64(w.core.Waiting()) || d.Workers < 0 || (d.Tasks == 0) != (d.Workers == 0) {
			w.fail("%d tasks wait, and the demand is %+v", w.core.Waiting(), d)
		}
	}
	if w.now < faultsEnd {
		w.after(3*time.Second, w.askForDemand)
	}
}

// checkTerm demands that an attempt's time limit fit what the core knows its worker to have left.
func (w *world) checkTerm(f *Assigned) {
	worker, job := w.core.named[f.Worker], w.core.Spec(f.Job)
	if worker == nil || worker.ends == 0 {
		return
	}
	w.seen["on a pilot"]++
	if limit, left := job.Run.LimitFor(f.count()), worker.ends-w.core.now.Mono; job.Run.Snapshot == nil && limit > left {
		w.fail("attempt %d may take %v, and %s has %v left", f.Attempt, limit, f.Worker, left)
	}
}
