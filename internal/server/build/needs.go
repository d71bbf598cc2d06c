package build

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// setNeeds gives a job what it asks of the grid beyond CPUs and memory.
func setNeeds(job *spec.Job, r *client.JobSpec) error {
	switch whole, part := math.Modf(r.GPUs); {
	case r.GPUs < 0 || r.GPUs > spec.MaxCount:
		return fmt.Errorf("gpus is %g, and must be from 0 to %d", r.GPUs, spec.MaxCount)
	case part > 0 && (whole > 0 || part < 0.001):
		return errors.New("gpus must be a whole number, or a part of one GPU from 0.001 up")
	default:
		// It is rounded down, so that three tasks of 0.3333 fit.
		job.Run.Needs.GPUs, job.GPUShare = int(whole), min(int(part*1000+1e-6), 999)
	}
	if r.Nodes != 1 {
		job.Nodes = r.Nodes
	}
	for _, name := range slices.Sorted(maps.Keys(r.Resources)) {
		job.Resources = append(job.Resources, spec.Amount{Name: name, Count: r.Resources[name]})
	}
	if len(r.Queues) > 0 {
		job.Queues = slices.Compact(slices.Sorted(slices.Values(r.Queues)))
	}
	if !r.Deadline.IsZero() {
		job.Deadline = max(r.Deadline.UnixMicro(), 1)
	}
	return nil
}

// admit holds a job against the grid's queues and limits.
func (b *Builder) admit(job *spec.Job, r *client.JobSpec) (warnings []string, err error) {
	rules := b.Rules
	note, err := rules.Layout.Admit(job)
	if note != "" {
		warnings = append(warnings, note)
	}
	if job.Nodes > 0 && r.Policy != "" {
		warnings = append(warnings, "--policy does not place a task with --nodes: that goes to the fastest workers that have room")
	}
	switch {
	case job.Deadline == 0:
	case r.Deadline.Before(time.Now()):
		warnings = append(warnings, "the deadline has already passed")
	case slices.ContainsFunc(policy.Builtin(), func(p policy.Policy) bool { return p.Name == rules.OrderName }) &&
		rules.OrderName != policy.DefaultOrder && rules.OrderName != "gridengine":
		warnings = append(warnings, fmt.Sprintf("the grid's order, %s, does not go by deadlines, so --deadline only shows in `sheaf status`", rules.OrderName))
	}
	return warnings, err
}
