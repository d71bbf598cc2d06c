package drmaa

import (
	"context"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/gridengine"
	"sheaf/internal/gridengine/request"
)

// This file reads and changes the states of jobs.

// The states of a job. The numbers are those of drmaa.h.
const (
	queued        = 0x10
	systemHold    = 0x11
	userHold      = 0x12
	running       = 0x20
	userSuspended = 0x22
	done          = 0x30
	failed        = 0x40
)

// State is that of any of the user's jobs, of this session or not. Only a success is "done", since some
// clients ask no further.
func (s *Session) State(id string) (int, error) {
	switch task, err := s.task(id); {
	case err != nil:
		return 0, err
	case task.State == client.Succeeded:
		return done, nil
	case task.State.Ended():
		return failed, nil
	case task.Blocked:
		return systemHold, nil
	default:
		return map[string]int{
			gridengine.Queued: queued, gridengine.Held: userHold, gridengine.Erred: failed,
			gridengine.Running: running, gridengine.HeldRunning: running, gridengine.Suspended: userSuspended,
		}[gridengine.State(&task)], nil
	}
}

// Action is something to do to a job. The numbers are those of drmaa.h.
type Action int

// The actions.
const (
	Suspend Action = iota
	Resume
	Hold
	Release
	Terminate
)

// Control acts on a job, or on those of the session that the action suits.
func (s *Session) Control(id string, action Action) error {
	if action < Suspend || action > Terminate {
		return Fail(InvalidArgument, "there is no action %d", action)
	} else if id != All {
		job, task, err := parseID(id)
		if err != nil {
			return err
		}
		return s.control(job, task, action)
	}
	for _, job := range slices.Backward(s.members()) { // those that wait for others first
		if err := s.control(job, "", action); !slices.Contains([]Code{Success, InvalidJob, SuspendInconsistent, ResumeInconsistentState}, CodeOf(err)) {
			return err
		}
	}
	return nil
}

func (s *Session) control(job int64, selection string, action Action) (err error) {
	var changed int
	switch action {
	case Terminate:
		_, err = s.client.Cancel(s.ctx, job, selection)
	case Hold:
		_, err = s.client.Hold(s.ctx, job, selection)
	case Release:
		_, err = s.change(s.client.Release, job, selection, func(t client.Task) bool { return (t.State == client.Held || t.Held) && !t.Suspended })
	case Suspend:
		if changed, err = s.change(s.client.Suspend, job, selection, func(t client.Task) bool { return t.State == client.Running }); err == nil && changed == 0 {
			return Fail(SuspendInconsistent, "job %d is not running", job)
		}
	case Resume:
		if changed, err = s.change(s.client.Release, job, selection, func(t client.Task) bool { return t.Suspended }); err == nil && changed == 0 {
			return Fail(ResumeInconsistentState, "job %d is not suspended", job)
		}
	}
	if CodeOf(err) == Denied && selection != "" {
		return Fail(InvalidJob, "%v", err)
	}
	return err
}

// change acts on those of some tasks that are wanted, and says how many runs of them there were.
func (s *Session) change(act func(context.Context, int64, string) (*client.Change, error), job int64, selection string, wanted func(client.Task) bool) (int, error) {
	var chosen []string
	for task, err := range s.client.Tasks(s.ctx, job, client.TasksOptions{Tasks: selection, Unfinished: true}) {
		if err != nil {
			return 0, err
		} else if wanted(task) {
			chosen = append(chosen, request.Range{First: task.Index, Last: task.Index + max(task.Count-1, 0)*task.Step, Step: max(task.Step, 1)}.String())
		}
	}
	if chosen == nil {
		return 0, nil
	}
	_, err := act(s.ctx, job, strings.Join(chosen, ","))
	return len(chosen), err
}
