package web

import (
	"fmt"
	"strconv"

	"sheaf/client"
)

type taskPage struct {
	client.Task
	reading
	Job     client.Job
	Actions []action
	Why     *client.Explanation
	Logs    []log
}

func (v *visit) task() error {
	id, err := v.jobID()
	index, malformed := strconv.ParseUint(v.r.PathValue("task"), 10, 53)
	if err != nil || malformed != nil {
		return errNoPage
	}
	job, err := v.grid.Job(v.ctx, id)
	if err != nil {
		return err
	}
	p, name, live := &taskPage{Job: *job}, fmt.Sprint(index), false
	for p.Task, err = range v.grid.Tasks(v.ctx, id, client.TasksOptions{Tasks: name}) {
		if err != nil {
			return err
		}
	}
	if p.reading, live = v.reading(job); p.State == "" {
		return errNoPage
	} else if !p.State.Ended() {
		if p.Why, err = v.grid.Why(v.ctx, id, name); err != nil {
			return err
		}
	}
	if p.Reads && p.Attempts > 0 {
		if p.Logs, err = v.logs(v.ctx, id, p.Index, longTail); err != nil {
			return err
		}
	}
	offer := func(applies bool, verb, label, confirm string) {
		if applies && v.submits() {
			p.Actions = append(p.Actions, action{fmt.Sprintf("jobs/%d/%s", id, verb), label, confirm, map[string]string{"task": name, "cancelled": "1"}})
		}
	}
	offer(p.State == client.Failed && p.Outcome != client.OutcomeStranded || p.State == client.Cancelled, "retry", "Retry", "")
	offer(p.State == client.Waiting, "hold", "Hold", "")
	offer(p.State == client.Held || p.Held, "release", "Release", "")
	offer(!p.State.Ended(), "cancel", "Cancel", fmt.Sprintf("Cancel task %d.%s?", id, name))
	return v.show("task", page{Title: fmt.Sprintf("Task %d.%s", id, name), Section: "overview", Live: live, Body: p})
}
