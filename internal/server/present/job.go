// Package present turns the views of the core and the stores into the API's types. It does no I/O.
package present

import (
	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// Job is a job's status. The outlook may be zero, for a job that was not examined.
func Job(v core.JobView, outlook core.Outlook) *client.Job {
	needs := v.Spec.Run.Needs
	job := &client.Job{
		ID: v.ID, Name: v.Spec.Name, User: v.Spec.Owner, State: client.State(v.Status), Command: client.Texts(v.Spec.Typed...),
		Dir: client.Text(v.Spec.Run.Dir), Host: v.Spec.Host, Priority: v.Spec.Priority, Policy: v.Spec.Policy,
		CPUs: needs.CPUs, Memory: needs.Memory, GPUs: GPUs(v.Spec), Resources: Resources(v.Spec), TimeLimit: Seconds(v.Spec.Run.TimeLimit), MaxRunning: v.Spec.MaxRunning,
		Tasks: client.Counts{
			Total: v.Total, Waiting: v.Waiting, Running: v.Running, Succeeded: v.Succeeded, Failed: v.Failed, Cancelled: v.Cancelled,
		},
		Transfer: transfer(v.Transfer), Fetching: v.Fetching,
		Held: v.Held, Resumed: v.Inherited, Skipped: v.Skipped, Unshared: outlook.Unshared,
		Submitted: Instant(v.Submitted), Started: Instant(v.Started), Ended: Instant(v.Ended),
	}
	job.SignedBy = signedBy(v.Spec.Run.Signature)
	job.Nodes, job.Queues, job.Deadline = v.Spec.Nodes, v.Spec.Queues, Instant(v.Spec.Deadline)
	job.Labels, job.Stdout, job.Stderr = v.Spec.Labels, client.Text(v.Spec.StreamPaths[0]), client.Text(v.Spec.StreamPaths[1])
	job.Suspended, job.Halted = v.Suspended, v.Halted
	job.Blocked, job.Stranded, job.Dependents = v.Blocked, v.Stranded, v.Dependents
	for _, d := range v.Spec.After {
		job.After = append(job.After, client.Dependency{Job: d.Job, Name: v.Parents[d.Job], For: client.Wait(d.For), Outputs: d.Outputs})
	}
	if job.Interactive = v.Spec.Run.Interactive(); v.Spec.Batch != nil {
		job.Batches = &client.Batches{Count: v.Batches.Count, Largest: v.Batches.Largest, Startup: Seconds(v.Startup)}
	}
	if job.Outputs = len(v.Spec.Run.Outputs) > 0; v.Spec.Repeatable {
		job.Copies = &client.Copies{Made: v.Copies.Made, Won: v.Copies.Won, Waste: Seconds(v.Copies.Waste)}
	}
	if v.Spec.Run.Snapshot != nil {
		job.Snapshots = &client.Snapshots{Tasks: v.Snapshots, Oldest: Instant(v.OldestSnapshot)}
	}
	if v.ETA.Known && (outlook.Obstacle == "" || v.Running > 0) || v.Status.Final() {
		job.ETA, job.ETALow, job.ETAHigh = new(Seconds(v.ETA.Left)), new(Seconds(v.ETA.Low)), new(Seconds(v.ETA.High))
	}
	if r := v.Regime; r.Policy != "" {
		job.InForce = &client.InForce{Policy: r.Policy, Reason: r.Reason, Since: Instant(r.Since), Before: r.Before}
	}
	if outlook.Obstacle != "" && v.Waiting > 0 {
		job.Obstacle = &client.Obstacle{Reason: outlook.Obstacle, Lasting: outlook.Lasting}
	}
	return job
}

// GPUs is how many a job's tasks need, or what part of one.
func GPUs(job *spec.Job) float64 { return float64(job.Run.Needs.GPUs) + float64(job.GPUShare)/1000 }

// Resources counts the named resources that a job's tasks need.
func Resources(job *spec.Job) (counts map[string]int) {
	for _, r := range job.Resources {
		if counts == nil {
			counts = map[string]int{}
		}
		counts[r.Name] = r.Count
	}
	return counts
}

func transfer(t wire.Transfer) client.Transfer {
	return client.Transfer{FromServer: t.FromServer, FromPeers: t.FromPeers, Wait: Seconds(t.Wait)}
}

func signedBy(s *spec.Signature) string {
	switch {
	case s == nil:
		return ""
	case s.Key == nil:
		return trust.Server
	}
	return trust.Fingerprint(s.Key)
}

// Explanation answers why a job or a task is as it is.
func Explanation(e *core.Explanation) client.Explanation {
	answer := client.Explanation{State: client.State(e.Status), Summary: e.Summary, Details: e.Details, Remedies: e.Remedies, Workers: e.Workers, Fit: e.Fit}
	for _, x := range e.RuledOut {
		answer.RuledOut = append(answer.RuledOut, client.Exclusion(x))
	}
	for _, r := range e.Ahead {
		answer.Ahead = append(answer.Ahead, client.Rival{Job: r.Job, User: r.User, Waiting: r.Waiting})
	}
	return answer
}
