package client

import (
	"cmp"
	"slices"

	"sheaf/internal/spec"
)

// signed adds the login's signature to a request that is otherwise complete. One that does not
// compile is left as it is, for the server to say what is wrong with it.
func (c *Client) signed(s JobSpec) JobSpec {
	s.Signature = nil
	if job, err := s.template(); err == nil {
		s.Signature = c.sign(job)
	}
	return s
}

func plain(texts ...Text) (out []string) {
	for _, t := range texts {
		out = append(out, string(t))
	}
	return out
}

// template compiles as much of a job as a signature covers. The server does the same by itself,
// and refuses the job if the two differ.
func (s *JobSpec) template() (*spec.Job, error) {
	job := &spec.Job{TaskInputs: s.TaskInputList, Run: spec.Run{Env: plain(s.Env...), Dir: string(s.Dir), Inputs: s.InputList, Resident: s.Resident}}
	job.Run.Script = string(s.Script)
	if job.Run.Parallel = s.Nodes > 0; s.Interactive {
		job.Run.Reconnect = spec.DefaultReconnect // only that there is one is signed
	}
	for _, source := range s.Sources {
		built := spec.Source{Names: plain(source.Names...), Values: plain(source.Values...), List: source.List}
		if source.Range != "" {
			parsed, err := spec.ParseRange(source.Range)
			if err != nil {
				return nil, err
			}
			built.Range, built.Width = &parsed, spec.Padding(source.Range)
		}
		job.Sources = append(job.Sources, built)
	}
	for _, d := range s.After {
		job.After = append(job.After, spec.Dependency{Outputs: d.Outputs})
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Bundles))) {
		job.Run.Bundles = append(job.Run.Bundles, spec.Bundle{Name: name})
	}
	outputs, err := spec.ParsePaths(plain(s.Outputs...), job.Sources)
	for _, path := range outputs {
		job.Run.Outputs = append(job.Run.Outputs, spec.Output{Path: path})
	}
	if err == nil {
		job.Run.Streams, err = spec.ParseStreams([2]string{string(s.Stdout), string(s.Stderr)}, job.Sources)
	}
	return job, cmp.Or(err, s.compileCommand(job), s.Snapshot.compile(job))
}

func (s *JobSpec) compileCommand(job *spec.Job) (err error) {
	switch typed := plain(s.Command...); {
	case s.Resident:
		for _, name := range typed {
			job.Run.Command = append(job.Run.Command, spec.Literal(name))
		}
	case s.Batch != "":
		job.Run.Command, err = spec.CompileBatch(typed, s.Shell, job.Sources)
	default:
		job.Run.Command, _, err = spec.Compile(typed, s.Shell, job.Sources)
	}
	return err
}

func (s *SnapshotSpec) compile(job *spec.Job) (err error) {
	if s == nil {
		return nil
	}
	script := func(text Text) (command []spec.Template) {
		if text != "" && err == nil {
			command, _, err = spec.Compile(plain(text), true, job.Sources)
		}
		return command
	}
	paths, err := spec.ParsePaths(plain(s.Paths...), job.Sources)
	job.Run.Snapshot = &spec.Snapshot{Paths: paths, Save: script(s.Save), Restore: script(s.Restore)}
	return err
}
