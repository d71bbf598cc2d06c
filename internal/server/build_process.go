package server

import (
	"fmt"
	"maps"
	"slices"

	"sheaf/client"
	"sheaf/internal/spec"
)

// buildProcess gives a job, before it is validated, what it says of its tasks' processes.
func buildProcess(job *spec.Job, r *client.JobSpec) {
	run := &job.Run
	run.Script, run.Scratch, run.SoftMemory = string(r.Script), r.Scratch, r.SoftMemory
	run.Signals, run.RequeueOn, job.HoldOn = buildSignals(r.Signals), r.RequeueOn, r.HoldOn
	job.StreamPaths, job.Labels, job.Held = [2]string{string(r.Stdout), string(r.Stderr)}, maps.Clone(r.Labels), r.Hold
}

func buildSignals(s client.Signals) spec.Signals {
	return spec.Signals{
		Stop: spec.SignalName(s.Stop), Suspend: spec.SignalName(s.Suspend), Warn: spec.SignalName(s.Warn), WarnAfter: s.WarnAfter.Duration(),
	}
}

// buildStreams comes after a job's outputs are known, since any other file is lost with its sandbox.
func buildStreams(job *spec.Job) (err error) {
	if job.Run.Streams, err = spec.ParseStreams(job.StreamPaths, job.Sources); err != nil || !job.Run.Sandboxed() {
		return err
	}
	for i, stream := range job.Run.Streams {
		delivered := slices.ContainsFunc(job.Run.Outputs, func(o spec.Output) bool { return sameEncoding(o.Path, stream) })
		if path := job.StreamPaths[i]; stream != nil && !delivered && path != "/dev/null" {
			return fmt.Errorf("--%s %s would be lost with the sandbox: add --output %[2]s", streams[i], path)
		}
	}
	return nil
}
