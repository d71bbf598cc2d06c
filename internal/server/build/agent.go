package build

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/spec"
)

// This file has the part of building a job that is about interactive and parallel ones.

// needsUnix keeps a job off the workers that have neither terminals nor /bin/sh.
const needsUnix = `os != "windows"`

// userShell is shown as the command of an interactive job that has none.
const userShell = "$SHELL"

// setAgent comes before a job is validated.
func setAgent(job *spec.Job, r *client.JobSpec) error {
	if job.Run.Parallel = r.Nodes > 0; job.Run.Parallel || r.Interactive {
		requireUnix(job)
	}
	switch {
	case r.Interactive:
		return setInteractive(job, r)
	case r.Reconnect != 0:
		return errors.New("reconnect is only for an interactive job")
	case job.Run.Parallel && (r.Snapshot != nil || r.Resident):
		return errors.New("--nodes cannot go with --snapshot, or with a resident program")
	}
	return nil
}

func requireUnix(job *spec.Job) {
	if !slices.Contains(job.Require, needsUnix) {
		job.Require = append(slices.Clip(job.Require), needsUnix)
	}
}

func setInteractive(job *spec.Job, r *client.JobSpec) error {
	for _, other := range []struct {
		name  string
		given bool
	}{
		{"sources", len(r.Sources) > 0}, {"batch", r.Batch != ""}, {"resident", r.Resident}, {"resume", r.Resume != 0}, {"snapshot", r.Snapshot != nil},
		{"retries", r.Retries > 0}, {"replicate", r.Replicate == "on"}, {"on_lost", r.OnLost != "" && r.OnLost != string(spec.Fail)},
	} {
		if other.given {
			return fmt.Errorf("an interactive job is one task that runs once, so it cannot have %s", other.name)
		}
	}
	if job.Run.Reconnect = cmp.Or(r.Reconnect.Duration(), spec.DefaultReconnect); job.Run.Reconnect < time.Second {
		return errors.New("--reconnect must be at least 1s")
	}
	job.OnLost, job.Run.Once = spec.Fail, true
	if len(job.Typed) == 0 {
		job.Typed = []string{userShell}
	}
	return nil
}
