package web

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/console"
	"sheaf/internal/jobgraph"
	"sheaf/internal/web/chart"
)

// How much of a job one page shows.
const (
	mostSpans    = 1000
	mostTasks    = 15
	mostFailures = 10
	mostInGraph  = 60
	// The end of a log, on a job's page and on a task's.
	shortTail, longTail = 4 << 10, 256 << 10
)

type jobPage struct {
	client.Job
	reading
	Actions []action
	End     time.Time
	Why     *client.Explanation

	Timeline  *chart.Timeline
	Durations clientx.Durations
	Histogram *chart.Histogram
	Graph     *chart.Graph
	Failures  []client.Failure
	// OtherFailures counts the groups that are left out.
	OtherFailures int
	// Ungrouped counts the failed tasks that have yet to be read.
	Ungrouped int64

	Listed      []client.Task
	States      []choice
	First, Next string
	// Latest is the task whose Logs are shown.
	Latest int64
	Logs   []log
}

func (v *visit) job() error {
	id, err := v.jobID()
	if err != nil {
		return err
	}
	job, err := v.grid.Job(v.ctx, id)
	if err != nil {
		return err
	}
	p, live := &jobPage{Job: *job, Actions: v.jobActions(job)}, false
	if p.reading, live = v.reading(job); job.ETA != nil {
		p.End = time.Now().Add(job.ETA.Duration())
	}
	asking, ctx := errgroup.WithContext(v.ctx)
	asking.Go(func() error { return v.addTimeline(ctx, p) })
	asking.Go(func() error { return v.addTasks(ctx, p) })
	if job.Tasks.Waiting > 0 {
		asking.Go(func() (err error) { p.Why, err = v.grid.Why(ctx, id, ""); return err })
	}
	if job.Tasks.Failed > 0 && p.Reads {
		asking.Go(func() (err error) { p.Failures, err = clientx.Of(v.grid).FailuresSoFar(ctx, id); return err })
	}
	if len(job.After)+len(job.Dependents) > 0 {
		asking.Go(func() error {
			graph, whole, err := jobgraph.Around(ctx, v.grid, id, mostInGraph)
			p.Graph = chart.LayOut(graph, id, whole)
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return err
	}
	p.Ungrouped = job.Tasks.Failed
	for _, f := range p.Failures {
		p.Ungrouped = max(p.Ungrouped-f.Count, 0)
	}
	p.OtherFailures = max(len(p.Failures)-mostFailures, 0)
	p.Failures = p.Failures[:len(p.Failures)-p.OtherFailures]
	return v.show("job", page{Title: fmt.Sprintf("Job %d: %s", id, title(*job)), Section: "overview", Live: live, Body: p})
}

func (v *visit) jobActions(job *client.Job) (actions []action) {
	offer := func(applies bool, verb string, a action) {
		if a.Path = fmt.Sprintf("jobs/%d/%s", job.ID, verb); applies && v.submits() {
			actions = append(actions, a)
		}
	}
	t := job.Tasks
	offer(t.Failed > job.Stranded, "retry", action{Label: "Retry failed"})
	offer(t.Cancelled > 0 && t.Failed == job.Stranded, "retry", action{Label: "Retry cancelled", Fields: map[string]string{"cancelled": "1"}})
	offer(t.Waiting > job.Held, "hold", action{Label: "Hold"})
	offer(job.Held+job.Suspended > 0, "release", action{Label: "Release"})
	offer(!job.State.Ended(), "cancel", action{Label: "Cancel", Confirm: fmt.Sprintf("Cancel the %s of job %d?", console.Count(t.Waiting+t.Running, "unfinished task"), job.ID)})
	return actions
}

// addTimeline also shows the logs of the task that has run longest, or else of the last to start.
func (v *visit) addTimeline(ctx context.Context, p *jobPage) error {
	timeline, err := clientx.Of(v.grid).Timeline(ctx, p.ID, mostSpans)
	if err != nil || len(timeline.Spans) == 0 {
		return err
	}
	p.Timeline, p.Durations, p.Histogram = chart.Lanes(p.ID, timeline), timeline.Durations, chart.Bins(timeline.Durations)
	for _, s := range timeline.Spans {
		if p.Latest = s.Task; s.Fate == client.FateRunning {
			break
		}
	}
	if p.Reads {
		p.Logs, err = v.logs(ctx, p.ID, p.Latest, shortTail)
	}
	return err
}

func (v *visit) addTasks(ctx context.Context, p *jobPage) error {
	var state string
	var options client.TasksOptions
	if state, p.States = v.choose("state", "all", "running", "failed", "waiting", "held", "cancelled", "succeeded"); state != "all" {
		options.State = client.State(state)
	}
	if from, err := strconv.ParseUint(v.r.FormValue("from"), 10, 53); err == nil {
		options.From, p.First = int64(from), v.linkWith("from", "")
	}
	options.Limit = mostTasks + 1
	for task, err := range v.grid.Tasks(ctx, p.ID, options) {
		if err != nil {
			return err
		} else if len(p.Listed) == mostTasks {
			p.Next = v.linkWith("from", fmt.Sprint(task.Index))
			break
		}
		p.Listed = append(p.Listed, task)
	}
	return nil
}
