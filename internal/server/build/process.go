package build

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/spec"
)

// setProcess gives a job, before it is validated, what it says of its tasks' processes.
func setProcess(job *spec.Job, r *client.JobSpec) {
	run := &job.Run
	run.Script, run.Scratch, run.SoftMemory = string(r.Script), r.Scratch, r.SoftMemory
	run.Signals, run.RequeueOn, job.HoldOn = signals(r.Signals), r.RequeueOn, r.HoldOn
	job.StreamPaths, job.Labels, job.Held = [2]string{string(r.Stdout), string(r.Stderr)}, maps.Clone(r.Labels), r.Hold
}

func signals(s client.Signals) spec.Signals {
	return spec.NewSignals(s.Stop, s.Suspend, s.Warn, s.WarnAfter.Duration())
}

var streamFlags = [2]string{"stdout", "stderr"}

// setStreams comes after a job's outputs and snapshots are known, since any other file is lost with its sandbox.
func setStreams(job *spec.Job) (err error) {
	if job.Run.Streams, err = spec.ParseStreams(job.StreamPaths, job.Sources); err != nil || !job.Run.Sandboxed() {
		return err
	}
	for i, stream := range job.Run.Streams {
		delivered := slices.ContainsFunc(job.Run.Outputs, func(o spec.Output) bool { return sameEncoding(o.Path, stream) })
		switch path := job.StreamPaths[i]; {
		case stream == nil || strings.HasPrefix(path, "/dev/"):
		case job.Batch != nil || job.Run.Snapshot != nil:
			return fmt.Errorf("in a sandbox, --%s cannot go with --batch or --snapshot: leave it to the log", streamFlags[i])
		case !delivered:
			return fmt.Errorf("--%s %s would be lost with the sandbox: add --output %[2]s", streamFlags[i], path)
		}
	}
	return nil
}
