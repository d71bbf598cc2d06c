package gridengine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// This file shows a job's unfinished tasks in Grid Engine's states.

// atOnce bounds the requests of a command that is about many jobs.
const atOnce = 16

// The states. A task is running from its first start to its end, whatever happens to its attempts: clients take
// any other state that follows for a failure.
const (
	Queued      = "qw"
	Held        = "hqw"
	Erred       = "Eqw"
	Running     = "r"
	HeldRunning = "hr"
	Suspended   = "s"
)

// State is that of a task which has not ended.
func State(t *client.Task) string {
	interrupted := t.Attempts > 0 && (t.Outcome == "" || t.Outcome == client.OutcomeEvicted || t.Outcome == client.OutcomeLost ||
		t.Outcome == client.OutcomeFailed && t.ExitCode != nil && *t.ExitCode == request.ExitRequeue)
	switch {
	case t.Suspended:
		return Suspended
	case t.Halted:
		return Erred
	case t.Held, interrupted && t.State == client.Held:
		return HeldRunning
	case t.State == client.Running, interrupted:
		return Running
	case t.State == client.Held, t.Blocked:
		return Held
	}
	return Queued
}

// job is one that has not ended, with what was asked of it.
type job struct {
	client.Job
	asked *request.Request
	array bool
	rows  []*row
}

// row is one task that has begun, or all of a job's that are pending in one state.
type row struct {
	*job
	state string
	tasks ranges
	// task is set if it has begun.
	task *client.Task
	// errors has the tasks that are in the error state.
	errors []client.Task
}

func newJob(status client.Job) *job {
	asked, _ := request.Of(&status)
	return &job{Job: status, asked: asked, array: asked.Tasks != nil || status.Tasks.Total > 1}
}

func (j *job) slots() int { return j.CPUs * max(j.Nodes, 1) }

// limited reports whether it has as many tasks running as it may.
func (j *job) limited() bool { return j.MaxRunning > 0 && j.Tasks.Running >= int64(j.MaxRunning) }

// inspect finds a job's rows: those that have begun, and then the pending ones.
func (j *job) inspect(ctx context.Context, c *client.Client) error {
	if j.Started.IsZero() && !j.array { // most jobs, which so cost no request
		j.add(client.Task{Index: 1, State: j.State, Blocked: j.Blocked > 0})
		return nil
	}
	// Tasks that move between states meanwhile would be missed, or seen twice, if each state were asked for.
	for task, err := range c.Tasks(ctx, j.ID, client.TasksOptions{Unfinished: true}) {
		if request.Unknown(err) {
			return nil
		} else if err != nil {
			return err
		}
		j.add(task)
	}
	slices.SortStableFunc(j.rows, func(a, b *row) int { return cmp.Compare(a.rank(), b.rank()) })
	return nil
}

func (j *job) add(task client.Task) {
	r := &row{job: j, state: State(&task)}
	if r.rank() == 0 {
		r.task, j.rows = &task, append(j.rows, r)
	} else if i := slices.IndexFunc(j.rows, func(other *row) bool { return other.state == r.state }); i >= 0 {
		r = j.rows[i]
	} else {
		j.rows = append(j.rows, r)
	}
	if r.tasks.add(task.Index, max(task.Count, 1), task.Step); r.state == Erred {
		r.errors = append(r.errors, task)
	}
}

// inspectAll leaves out the jobs that have ended meanwhile.
func (c *call) inspectAll(statuses []client.Job) ([]*job, error) {
	jobs := make([]*job, len(statuses))
	group, ctx := errgroup.WithContext(c.ctx)
	group.SetLimit(atOnce)
	for i, status := range statuses {
		if jobs[i] = newJob(status); !status.State.Ended() {
			group.Go(func() error { return jobs[i].inspect(ctx, c.grid.Client) })
		}
	}
	err := group.Wait()
	return slices.DeleteFunc(jobs, func(j *job) bool { return len(j.rows) == 0 }), err
}

// rank orders rows as qstat does. It is 0 for a task that has begun.
func (r *row) rank() int { return map[string]int{Queued: 1, Erred: 1, Held: 2}[r.state] }

// priority is the job's -p on a scale from 0 to 1, and 0 while it cannot start.
func (r *row) priority() float64 {
	if r.state == Held || r.state == Queued && r.limited() {
		return 0
	}
	return min(max(0.5+float64(r.Priority)/2048, 0), 1)
}

// since is when it began, or was submitted.
func (r *row) since() time.Time {
	if r.task == nil {
		return r.Submitted.Local()
	}
	return cmp.Or(r.task.Started, r.Started).Local()
}

// queue is where it runs, as QUEUE@HOST.
func (r *row) queue() string {
	if r.task == nil {
		return ""
	}
	return request.QueueName(r.task.Queue) + "@" + r.task.Worker
}

// taskList is empty unless the job is an array.
func (r *row) taskList() string {
	if !r.array {
		return ""
	}
	return r.tasks.String()
}
