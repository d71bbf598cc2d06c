package present

import (
	"cmp"
	"fmt"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// Rows reads a row of a stored list of items.
type Rows = func(list string, row int64) ([]string, error)

// Task shows a task by its values. Those that cannot be read are left out.
func Task(rows Rows, job *spec.Job, position uint32, status core.Status) *client.Task {
	task := &client.Task{Index: job.Sources.Indices().At(position), State: client.State(status)}
	values, err := job.Sources.Values(position, rows)
	if task.Item = client.Text(spec.Item(values)); err == nil && job.Size != nil {
		size, _, _ := spec.ParseSize(job.Size.Expand(task.Index, values)) // it was checked at submission
		task.Size = &size
	}
	return task
}

// Attempt shows a task by an attempt that has ended.
func Attempt(rows Rows, job *spec.Job, r *core.Record, status core.Status) *client.Task {
	task, result := Task(rows, job, r.Task, status), &r.Result
	task.Worker, task.Attempts, task.Outcome, task.Error = r.Worker, r.Number+r.Later, Outcomes[result.Outcome], Failure(result)
	task.Ended, task.Duration, task.CPUUsed = Instant(r.Ended), Seconds(result.Duration), Seconds(result.CPU)
	if task.Batch, task.Signal, task.PeakMemory = r.Batch, result.Signal, result.PeakMemory; result.Inputs != nil {
		task.Transfer = new(transfer(*result.Inputs))
	}
	if result.Outcome != wire.Lost && !job.Run.Resident && result.Outcome != wire.WorkerError {
		task.ExitCode, task.Started = &result.ExitCode, task.Ended.Add(-result.Duration*time.Duration(max(r.Batch, 1))).Truncate(time.Microsecond)
	}
	return task
}

// Outcomes has the API's word for each way in which an attempt ends.
var Outcomes = map[wire.Outcome]client.Outcome{
	wire.Succeeded: client.OutcomeSucceeded, wire.Failed: client.OutcomeFailed, wire.NotStarted: client.OutcomeNotStarted,
	wire.TimedOut: client.OutcomeTimeLimit, wire.OutputLimit: client.OutcomeOutputLimit, wire.OutOfMemory: client.OutcomeOutOfMemory,
	wire.Killed: client.OutcomeCancelled, wire.Evicted: client.OutcomeEvicted, wire.Lost: client.OutcomeLost,
	wire.WorkerError: client.OutcomeWorkerError,
}

// Failure says why an attempt did not succeed, and is empty if it did.
func Failure(r *wire.Result) string {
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

// Verdicts has the state that each leaves a task in.
var Verdicts = map[core.Verdict]core.Status{
	core.Again: core.IsWaiting, core.Succeeded: core.IsSucceeded, core.Failed: core.IsFailed,
	core.Cancelled: core.IsCancelled, core.Skipped: core.IsCancelled,
}
