package request

import (
	"cmp"
	"context"
	"maps"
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

// Alterable lists the options that [Alter] takes.
var Alterable = []string{"-A", "-N", "-P", "-dl", "-e", "-hard", "-hold_jid", "-hold_jid_ad", "-j", "-l", "-notify", "-o", "-p", "-pe", "-q", "-soft", "-tc", "-v"}

// Alter works out what options change of a job. As in Grid Engine, a list replaces the one that the job had.
func Alter(ctx context.Context, g *Grid, job *client.Job, here Origin, options []Option) (a client.Alteration, err error) {
	r, own := Of(job)
	has := func(names ...string) bool {
		return slices.ContainsFunc(options, func(o Option) bool { return slices.Contains(names, o.Name) })
	}
	if !own && has("-A", "-P", "-e", "-j", "-l", "-notify", "-o", "-pe", "-q") {
		return a, Rejected("job %d did not come from qsub: change it with `sheaf alter`", job.ID)
	}
	fresh := New(here)
	if err := fresh.Apply(options); err != nil {
		return a, err
	}
	r.clearLists(fresh, has)
	r.Origin.Env = here.Env
	if err := r.Apply(options); err != nil {
		return a, err
	}
	env := r.resolve(fresh.Variables)
	if has("-N", "-A") && own {
		env = append(env, r.nameVariables()...)
	}
	if has("-N", "-o", "-e", "-j") && own {
		paths, _ := r.streams(false) // which then checks nothing
		a.Stdout, a.Stderr = new(client.Text(paths[0])), new(client.Text(paths[1]))
	}
	if has("-l", "-q", "-pe", "-notify") {
		n, err := r.needs(g)
		if err != nil {
			return a, err
		} else if n.Nodes != job.Nodes || (n.numbers["replicate"] == 1) != (job.Copies != nil) {
			return a, Rejected("the number of hosts of job %d, and whether it is replicated, cannot change: submit it again", job.ID)
		}
		n.alter(&a)
		env = append(env, r.needVariables(n)...)
	}
	if has("-hold_jid", "-hold_jid_ad") {
		if a.After, err = r.dependencies(ctx, g); err != nil {
			return a, err
		}
		a.After = append([]client.Dependency{}, slices.DeleteFunc(a.After, func(d client.Dependency) bool { return d.Job == job.ID })...)
	}
	for name, set := range map[string]func(){
		"-N": func() { a.Name = &r.Name }, "-p": func() { a.Priority = &r.Priority },
		"-tc": func() { a.MaxRunning = &r.Concurrency }, "-dl": func() { a.Deadline = &r.Deadline },
	} {
		if has(name) {
			set()
		}
	}
	if a.Env = client.Texts(env...); own {
		a.Labels = r.labels()
	}
	return a, nil
}

// clearLists empties the lists that another request has anew.
func (r *Request) clearLists(fresh *Request, has func(...string) bool) {
	for wishes, given := range map[*Wishes]Wishes{&r.Hard: fresh.Hard, &r.Soft: fresh.Soft} {
		if given.Resources != nil {
			wishes.Resources = nil
		}
		if given.Queues != nil {
			wishes.Queues = nil
		}
	}
	if has("-hold_jid") {
		r.After = nil
	}
	if has("-hold_jid_ad") {
		r.AfterEach = nil
	}
}

func (n *needs) alter(a *client.Alteration) {
	a.CPUs, a.Memory, a.SoftMemory, a.GPUs, a.TimeLimit, a.Signals = &n.CPUs, &n.Memory, &n.SoftMemory, &n.GPUs, &n.TimeLimit, &n.Signals
	a.Queues, a.Require, a.Prefer, a.Resources = append([]string{}, n.Queues...), n.Require, append([]string{}, n.Prefer...), map[string]int{}
	maps.Copy(a.Resources, n.Resources)
}
