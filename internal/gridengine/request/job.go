package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sheaf/client"
)

// The exit codes with which a job asks to run again, and to wait in the error state.
const (
	ExitRequeue = 99
	ExitError   = 100
)

// Job is the request as Sheaf takes it. An interactive one has no files of output.
func (r *Request) Job(ctx context.Context, g *Grid, interactive bool) (client.JobSpec, error) {
	r.Name = cmp.Or(r.Name, r.defaultName())
	r.Dir = r.expandKnown(r.Dir)
	switch {
	case len(r.Command) == 0 && !interactive:
		return client.JobSpec{}, misused(statusOption, "command required for a binary job")
	case r.Tasks != nil && r.Tasks.First == 0:
		return client.JobSpec{}, Rejected("job rejected: 0 is an invalid task id")
	case r.workDir() == "":
		return client.JobSpec{}, Rejected("job rejected: there is no home directory to start in: set HOME, or use -cwd")
	}
	n, err := r.needs(g)
	if err != nil {
		return client.JobSpec{}, err
	}
	job, env := n.JobSpec, r.environment(n)
	job.Name, job.Labels, job.Dir = r.Name, r.labels(), client.Text(r.workDir())
	job.Script, job.Env = client.Text(r.starter(env, interactive)), client.Texts(env...)
	// The starter has the arguments, where nothing takes their braces for placeholders. These are for show.
	if job.Command = client.Texts(r.Command...); len(r.Command) == 0 {
		job.Command = client.Texts(r.Name)
	}
	job.Hold, job.Priority, job.MaxRunning, job.Deadline = r.Hold, r.Priority, r.Concurrency, r.Deadline
	if job.After, err = r.dependencies(ctx, g); err != nil {
		return job, err
	}
	// What it waits for may yet make the directories.
	imminent := !r.Hold && len(job.After) == 0
	if err := checkDir(r.workDir(), "the working directory"); imminent && err != nil || interactive {
		return job, err
	}
	if r.Tasks != nil {
		job.Sources = []client.Source{{Range: r.Tasks.String()}}
	}
	if r.Rerun == "n" {
		job.OnLost = "fail"
	}
	if n.numbers["replicate"] == 1 {
		job.Replicate = "on"
	}
	paths, err := r.streams(imminent)
	job.Stdout, job.Stderr, job.RequeueOn, job.HoldOn = client.Text(paths[0]), client.Text(paths[1]), []int{ExitRequeue}, []int{ExitError}
	return job, err
}

// dependencies leaves out the jobs that have ended or are unknown, as Grid Engine does.
func (r *Request) dependencies(ctx context.Context, g *Grid) (after []client.Dependency, err error) {
	if len(r.AfterEach) > 0 && r.Tasks == nil {
		return nil, Rejected(`Can only specify "-hold_jid_ad" option with an array job (using "-t" option)`)
	}
	seen := map[client.Dependency]bool{}
	for i, word := range slices.Concat(r.After, r.AfterEach) {
		jobs, err := g.Find(ctx, word)
		if err != nil {
			return nil, err
		}
		for _, job := range slices.DeleteFunc(jobs, func(job client.Job) bool { return job.State.Ended() }) {
			d := client.Dependency{Job: job.ID, For: client.WaitEnd}
			if i >= len(r.After) {
				other, own := Of(&job)
				if d.For = client.WaitEachEnd; own && (other.Tasks == nil || !other.Tasks.same(*r.Tasks)) {
					return nil, Rejected("This array job must have the same range of sub-tasks as the dependent array job specified with -hold_jid_ad")
				}
			}
			if !seen[d] {
				seen[d], after = true, append(after, d)
			}
		}
	}
	return after, nil
}

func (r Range) same(other Range) bool {
	return r.First == other.First && r.Count() == other.Count() && (r.Step == other.Step || r.Count() == 1)
}

// Submit submits the request's job, as far as -w allows. It returns none for one that was only to be
// validated. Only the server can tell whether a worker could run a job, so that is held until it has.
func (r *Request) Submit(ctx context.Context, g *Grid, spec client.JobSpec) (*client.Job, error) {
	dry, strict := r.Validate == "v" || r.Validate == "p", r.Validate == "e"
	spec.Hold = spec.Hold || dry || strict
	job, err := g.Client.Submit(ctx, spec)
	if err != nil {
		return nil, err
	}
	ctx, unfit := context.WithoutCancel(ctx), job.Obstacle != nil && job.Obstacle.Lasting
	if !dry && (!strict || !unfit) {
		if strict && !r.Hold {
			if _, err := g.Client.Release(ctx, job.ID, ""); err != nil {
				return nil, fmt.Errorf("job %d was submitted, and is still held: %w", job.ID, err)
			}
		}
		return job, nil
	}
	if _, err = g.Client.Cancel(ctx, job.ID, ""); err == nil {
		_, err = g.Client.Forget(ctx, job.ID)
	}
	switch {
	case err != nil || !unfit:
		return nil, err
	case dry:
		return nil, Rejected("%s\nverification: no suitable queues", job.Obstacle.Reason)
	}
	return nil, Rejected("error: no suitable queues")
}
