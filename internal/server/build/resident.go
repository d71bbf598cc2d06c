package build

import (
	"errors"
	"strings"

	"sheaf/client"
	"sheaf/internal/spec"
)

// setResident checks what a job of calls cannot have, and gives it what it must.
func setResident(job *spec.Job, r *client.JobSpec) error {
	switch {
	case len(r.Command) != 2 || strings.ContainsAny(string(r.Command[0]), `/\`) || r.Shell:
		return errors.New("a resident job's command is the names of a program and of a function")
	case r.Sources != nil || r.Outputs != nil || r.Snapshot != nil || r.Resume != 0 || r.Batch != "" || r.Size+r.Power != "" || r.TaskInputList != "":
		return errors.New("a resident job has no sources, outputs, snapshots, sizes or batch size, and cannot be resumed")
	}
	job.Sources, job.Batch = spec.Sources{{Range: &spec.Range{First: 1, Step: 1}}}, &spec.Batch{Size: spec.MaxBatch, Auto: true}
	job.Run.Command = []spec.Template{spec.Literal(job.Typed[0]), spec.Literal(job.Typed[1])}
	return nil
}
