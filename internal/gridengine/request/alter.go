package request

import (
	"context"
	"maps"
	"slices"

	"sheaf/client"
)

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
