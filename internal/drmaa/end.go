package drmaa

import (
	"fmt"

	"sheaf/client"
)

// Status is how a job ended: its exit code or its signal's number, and one of the flags.
type Status int

const (
	exited Status = 1 << (8 + iota)
	signalled
	aborted
)

// Exited reports whether it ended by itself, with its [Status.Code].
func (s Status) Exited() bool { return s&exited != 0 }

// Signalled reports whether the signal of the number [Status.Code] ended it.
func (s Status) Signalled() bool { return s&signalled != 0 }

// Aborted reports whether it never ran, or was lost.
func (s Status) Aborted() bool { return s&aborted != 0 }

// Code is an exit code or a signal's number.
func (s Status) Code() int { return int(s & 0xff) }

// End is what became of a job.
type End struct {
	ID     string
	Status Status
	// Usage holds NAME=VALUE pairs.
	Usage []string
}

func statusOf(t *client.Task) Status {
	switch {
	case t.ExitCode == nil:
	case t.Signal != "":
		return signalled | Status(*t.ExitCode-128)&0xff
	case t.Outcome == client.OutcomeSucceeded, t.Outcome == client.OutcomeFailed && t.State == client.Failed:
		return exited | Status(*t.ExitCode)&0xff
	case *t.ExitCode != 0 && t.Outcome != client.OutcomeNotStarted && t.Outcome != client.OutcomeFailed: // it caught its signal
		return exited | Status(*t.ExitCode)&0xff
	}
	return aborted
}

// end leaves out the usage that cannot be had, since the end must not be lost for that.
func (s *Session) end(id string, job int64, task *client.Task) *End {
	e := &End{ID: id, Status: statusOf(task)}
	add := func(name string, value float64) { e.Usage = append(e.Usage, fmt.Sprintf("%s=%.4f", name, value)) }
	code, signal := 0, 0
	if task.ExitCode != nil {
		code = *task.ExitCode
	}
	if e.Status.Signalled() {
		signal = e.Status.Code()
	}
	add("exit_status", float64(code))
	add("signal", float64(signal))
	add("start_time", float64(max(task.Started.Unix(), 0)))
	add("end_time", float64(max(task.Ended.Unix(), 0)))
	add("ru_wallclock", float64(task.Duration))
	add("cpu", float64(task.CPUUsed))
	add("maxvmem", float64(task.PeakMemory))
	add("ru_maxrss", float64(task.PeakMemory>>10))
	if status, err := s.client.Job(s.ctx, job); err == nil {
		add("submission_time", float64(status.Submitted.Unix()))
	}
	return e
}
