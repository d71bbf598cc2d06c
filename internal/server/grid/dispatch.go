package grid

import (
	"cmp"
	"errors"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/server/store"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// This file carries orders to the bus, and reports from it.

// maxSkew is how far a worker's clock may be off without a warning.
const maxSkew = time.Minute

// send completes orders with what the core does not handle: templates, values,
// inputs and tickets. It fails only if the store does.
func (g *Grid) send(o core.Addressed) error {
	for i := range o.Orders.Assign {
		a := &o.Orders.Assign[i]
		job := g.Core.Spec(a.Job)
		if o.Orders.Runs == nil {
			o.Orders.Runs = map[int64]*spec.Run{}
		}
		if o.Orders.Runs[a.Job] == nil {
			o.Orders.Runs[a.Job] = g.template(job)
		}
		if a.Fault = job.Fault; job.Run.Resident {
			continue
		}
		if err := g.complete(job, a); errors.Is(err, blob.ErrUnavailable) {
			return err
		} else if err != nil {
			a.Fault = "the server cannot read the task's item or inputs: " + err.Error()
		}
	}
	for i := range o.Orders.Grants {
		if grant := &o.Orders.Grants[i]; grant.Source != "" {
			g.admit(grant)
		}
	}
	g.Bus.Send(o.Worker, &wire.Down{Orders: o.Orders})
	return nil
}

func (g *Grid) complete(job *spec.Job, a *wire.Assignment) (err error) {
	read := func(task uint32) []string {
		values, valuesErr := job.Sources.Values(task, g.Contents.Row)
		inputs, inputsErr := g.Contents.TaskInputs(job, task)
		a.Inputs, err = append(a.Inputs, inputs...), cmp.Or(err, valuesErr, inputsErr)
		return values
	}
	a.Values = read(a.Position)
	for i := range a.Batch {
		if a.Batch[i].Values = a.Values; i > 0 {
			a.Batch[i].Values = read(a.Batch[i].Position)
		}
	}
	return err
}

// keyOf may answer from a round that failed. That is harmless, as the bus then
// closes with the grid, and better than telling a known worker that it is not.
func (g *Grid) keyOf(worker string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m := g.Registry.Members[worker]; m.Standing == trust.Approved {
		return m.Key
	}
	return ""
}

// receive takes a message from the bus.
func (g *Grid) receive(worker string, up *wire.Up) {
	if up.Answer != nil {
		g.asker.deliver(worker, up.Answer)
	}
	r := up.Report
	if r == nil {
		return
	}
	if err := r.Validate(); err != nil {
		g.Log.Warn("ignoring a worker's report", "name", worker, "error", err)
		return
	}
	if r.Hello != nil {
		g.confine(&r.Hello.Machine)
	}
	if r.Hello != nil && r.Vitals != nil {
		if skew := time.Until(time.UnixMicro(r.Vitals.Clock)); skew.Abs() > maxSkew {
			g.Log.Warn("a worker's clock is off; Sheaf does not mind, but its tasks may", "name", worker, "ahead", skew.Round(time.Second))
		}
	}
	if r.Data != nil {
		g.checkWants(worker, r.Data)
	}
	for i := range r.Results {
		g.checkDelivered(worker, &r.Results[i])
	}
	report := func() error {
		if g.Registry.Members[worker].Standing == trust.Approved { // it may have been revoked since it spoke
			g.Core.Report(worker, r)
		}
		return nil
	}
	select {
	case g.inbox <- event{apply: report}:
	case <-g.stopped:
	}
}

// checkDelivered has a task run again if what its result names is not here, as when
// its worker was away for so long after the upload that the blob went as an orphan.
// A blob that the worker did not upload counts as not here.
func (g *Grid) checkDelivered(worker string, r *wire.Result) {
	for _, log := range r.Streams() {
		if log.Blob == "" {
			continue
		}
		if _, err := g.Blobs.Stat(log.Blob); err != nil || !g.HeldBy(store.WorkerHolder(worker), log.Blob) {
			*r = wire.Result{Attempt: r.Attempt, Outcome: wire.Evicted, Error: "its output is no longer at the server"}
		}
	}
}
