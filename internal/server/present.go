package server

import (
	"cmp"
	"fmt"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file turns the core's views into the API's types.

func instant(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func seconds(d time.Duration) client.Seconds {
	return client.Seconds(float64(d.Microseconds()) / 1e6)
}

func presentJob(v core.JobView, outlook core.Outlook) *client.Job {
	needs := v.Spec.Run.Needs
	job := &client.Job{
		ID: v.ID, Name: v.Spec.Name, Owner: v.Spec.Owner, State: client.State(v.Status), Command: client.Texts(v.Spec.Typed...),
		Dir: client.Text(v.Spec.Run.Dir), Host: v.Spec.Host, Priority: v.Spec.Priority, Policy: v.Spec.Policy,
		CPUs: needs.CPUs, Memory: needs.Memory, GPUs: gpusOf(v.Spec), Resources: resourcesOf(v.Spec), TimeLimit: seconds(v.Spec.Run.TimeLimit), MaxRunning: v.Spec.MaxRunning,
		Tasks: client.Counts{
			Total: v.Total, Waiting: v.Waiting, Running: v.Running, Succeeded: v.Succeeded, Failed: v.Failed, Cancelled: v.Cancelled,
		},
		Transfer: presentTransfer(v.Transfer), Fetching: v.Fetching,
		Held: v.Held, Resumed: v.Inherited, Skipped: v.Skipped, Unshared: outlook.Unshared,
		Submitted: instant(v.Submitted), Started: instant(v.Started), Ended: instant(v.Ended),
	}
	job.SignedBy = signedBy(v.Spec.Run.Signature)
	job.Nodes, job.Queues, job.Deadline = v.Spec.Nodes, v.Spec.Queues, instant(v.Spec.Deadline)
	job.Labels, job.Stdout, job.Stderr = v.Spec.Labels, client.Text(v.Spec.StreamPaths[0]), client.Text(v.Spec.StreamPaths[1])
	job.Suspended, job.Halted = v.Suspended, v.Halted
	job.Blocked, job.Stranded, job.Dependents = v.Blocked, v.Stranded, v.Dependents
	for _, d := range v.Spec.After {
		job.After = append(job.After, client.Dependency{Job: d.Job, Name: v.Parents[d.Job], For: client.Wait(d.For), Outputs: d.Outputs})
	}
	if job.Interactive = v.Spec.Run.Interactive(); v.Spec.Batch != nil {
		job.Batches = &client.Batches{Count: v.Batches.Count, Largest: v.Batches.Largest, Startup: seconds(v.Startup)}
	}
	if job.Outputs = len(v.Spec.Run.Outputs) > 0; v.Spec.Repeatable {
		job.Copies = &client.Copies{Made: v.Copies.Made, Won: v.Copies.Won, Waste: seconds(v.Copies.Waste)}
	}
	if v.Spec.Run.Snapshot != nil {
		job.Snapshots = &client.Snapshots{Tasks: v.Snapshots, Oldest: instant(v.OldestSnapshot)}
	}
	if v.ETA.Known && (outlook.Obstacle == "" || v.Running > 0) || v.Status.Final() {
		job.ETA, job.ETALow, job.ETAHigh = new(seconds(v.ETA.Left)), new(seconds(v.ETA.Low)), new(seconds(v.ETA.High))
	}
	if r := v.Regime; r.Policy != "" {
		job.InForce = &client.InForce{Policy: r.Policy, Reason: r.Reason, Since: instant(r.Since), Before: r.Before}
	}
	if outlook.Obstacle != "" && v.Waiting > 0 {
		job.Obstacle = &client.Obstacle{Reason: outlook.Obstacle, Lasting: outlook.Lasting}
	}
	return job
}

func gpusOf(job *spec.Job) float64 { return float64(job.Run.Needs.GPUs) + float64(job.GPUShare)/1000 }

func resourcesOf(job *spec.Job) (counts map[string]int) {
	for _, r := range job.Resources {
		if counts == nil {
			counts = map[string]int{}
		}
		counts[r.Name] = r.Count
	}
	return counts
}

func presentTransfer(t wire.Transfer) client.Transfer {
	return client.Transfer{FromServer: t.FromServer, FromPeers: t.FromPeers, Wait: seconds(t.Wait)}
}

// presentTask shows a task by its values. Those that cannot be read are left out.
func (g *grid) presentTask(job *spec.Job, position uint32, status core.Status) *client.Task {
	task := &client.Task{Index: job.Sources.Indices().At(position), State: client.State(status)}
	values, err := job.Sources.Values(position, g.lists.row)
	if task.Item = client.Text(spec.Item(values)); err == nil && job.Size != nil {
		size, _, _ := spec.ParseSize(job.Size.Expand(task.Index, values)) // it was checked at submission
		task.Size = &size
	}
	return task
}

// presentAttempt shows a task by an attempt that has ended.
func (g *grid) presentAttempt(job *spec.Job, r *core.Record, status core.Status) *client.Task {
	task, result := g.presentTask(job, r.Task, status), &r.Result
	task.Worker, task.Attempts, task.Outcome, task.Error = r.Worker, r.Number+r.Later, outcomes[result.Outcome], describeFailure(result)
	task.Ended, task.Duration, task.CPU = instant(r.Ended), seconds(result.Duration), seconds(result.CPU)
	if task.Batch, task.Signal, task.PeakMemory = r.Batch, result.Signal, result.PeakMemory; result.Inputs != nil {
		task.Transfer = new(presentTransfer(*result.Inputs))
	}
	if result.Outcome != wire.Lost && !job.Run.Resident && result.Outcome != wire.WorkerError {
		task.ExitCode, task.Started = &result.ExitCode, task.Ended.Add(-result.Duration*time.Duration(max(r.Batch, 1))).Truncate(time.Microsecond)
	}
	return task
}

var outcomes = map[wire.Outcome]client.Outcome{
	wire.Succeeded: client.OutcomeSucceeded, wire.Failed: client.OutcomeFailed, wire.NotStarted: client.OutcomeNotStarted,
	wire.TimedOut: client.OutcomeTimeLimit, wire.OutputLimit: client.OutcomeOutputLimit, wire.OutOfMemory: client.OutcomeOutOfMemory,
	wire.Killed: client.OutcomeCancelled, wire.Evicted: client.OutcomeEvicted, wire.Lost: client.OutcomeLost,
	wire.WorkerError: client.OutcomeWorkerError,
}

func describeFailure(r *wire.Result) string {
	switch r.Outcome {
	case wire.Succeeded:
		return ""
	case wire.Killed:
		return "cancelled"
	case wire.Evicted:
		return cmp.Or(r.Error, "its worker was drained or shut down")
	default:
		return cmp.Or(r.Error, fmt.Sprintf("exit code %d", r.ExitCode))
	}
}

func presentWorker(w core.WorkerView) client.Worker {
	m, state, reason := w.Machine, "ready", ""
	switch {
	case w.Left:
		state, reason = "lost", "it has left"
	case !w.Connected:
		state = "lost"
	case w.Restriction.Drain != 0:
		state = "draining"
	case w.Restriction.Quarantine > 0:
		state, reason = "quarantined", "it fails tasks that succeed elsewhere"
	case w.Owner != "":
		state, reason = "owner", w.Owner
	}
	var queues []string
	for _, q := range w.Seat.Queues {
		queues = append(queues, q.Name)
	}
	var left *client.Seconds
	if w.TimeLeft != nil {
		left = new(seconds(w.TimeLeft.Truncate(time.Second)))
	}
	return client.Worker{
		Ephemeral: m.Ephemeral, Left: w.Left, TimeLeft: left, Attempts: w.Attempts,
		Groups: w.Seat.Groups, Queues: queues, PolicyGroup: w.Seat.PolicyGroup, Resources: w.Seat.Resources,
		Serves: w.Serves, Bandwidth: int64(w.Bandwidth), CacheUsed: w.Vitals.Cached, CacheLimit: cmp.Or(w.Vitals.Room, &spec.Bulk{}).Cache,
		Name: w.Name, State: state, Reason: reason, Since: instant(w.Since), Running: w.Running, Queued: w.Queued,
		Slots: m.Capacity.CPUs, SlotsUsed: w.Used.CPUs, Memory: m.Capacity.Memory, GPUs: m.Capacity.GPUs,
		Hostname: m.Hostname, OS: m.OS, Arch: m.Arch, Cores: m.Cores, CPUCache: m.Cache, GPUModel: m.GPUModel,
		Benchmark: m.Benchmark, Labels: m.Labels, Shared: m.Shared, Version: m.Version,
		FreeMemory: w.Vitals.FreeMemory, FreeDisk: w.Vitals.FreeDisk, Load: w.Vitals.Load,
		Root: m.UID == "0", OwnerOnly: m.OwnerOnly,
		Latency: seconds(w.Vitals.Latency), Skew: seconds(w.Skew.Round(time.Second)),
	}
}
