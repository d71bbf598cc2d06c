package server

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/spec"
)

func (c *call) alterJob() error {
	var request client.Alteration
	id, _, err := c.job()
	if err = cmp.Or(err, c.decode(&request)); err != nil {
		return err
	}
	err = c.do(func() error {
		stored := c.core.Spec(id)
		if stored == nil {
			return core.ErrNoJob
		}
		job := *stored
		if err := cmp.Or(alterScheduling(&job, &request), c.alterWaits(&job, request.After), c.alterProcess(&job, &request)); err != nil {
			return err
		}
		if _, err := c.scheduler().Layout.Admit(&job); err != nil {
			return invalid(err)
		}
		if err := c.core.Alter(id, &job); errors.Is(err, core.ErrEnded) || errors.Is(err, core.ErrUnderWay) {
			return refuse(client.CodeConflict, "%v", err)
		} else if err != nil {
			return invalid(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.showJob()
}

// set assigns a value that was given.
func set[T any](to, given *T) {
	if given != nil {
		*to = *given
	}
}

// replace assigns a list that was given. An empty one is stored as none.
func replace[T any](to *[]T, given []T) {
	if given != nil {
		*to = append([]T(nil), given...)
	}
}

// alterScheduling changes a shallow copy of a job, and nothing that it shares with the original.
func alterScheduling(job *spec.Job, r *client.Alteration) error {
	set(&job.Name, r.Name)
	set(&job.Priority, r.Priority)
	set(&job.MaxRunning, r.MaxRunning)
	set(&job.Retries, r.Retries)
	set(&job.Run.Needs.Memory, r.Memory)
	set(&job.Run.SoftMemory, r.SoftMemory)
	replace(&job.Require, r.Require)
	replace(&job.Prefer, r.Prefer)
	if job.Run.Interactive() && job.Retries > 0 {
		return refuse(client.CodeInvalid, "an interactive job runs once, so it cannot have retries")
	} else if job.Run.Interactive() || job.Run.Parallel {
		requireUnix(job)
	}
	if r.CPUs != nil {
		job.Run.Needs.CPUs = cmp.Or(*r.CPUs, 1)
	}
	if r.TimeLimit != nil {
		job.Run.TimeLimit = r.TimeLimit.Duration()
	}
	if r.Signals != nil {
		job.Run.Signals = buildSignals(*r.Signals)
	}
	if r.Labels != nil {
		labels := map[string]string{}
		maps.Copy(labels, job.Labels)
		maps.Copy(labels, r.Labels)
		maps.DeleteFunc(labels, func(key, value string) bool { _, given := r.Labels[key]; return given && value == "" })
		job.Labels = labels
	}
	needs := client.JobSpec{GPUs: gpusOf(job), Nodes: job.Nodes, Resources: resourcesOf(job), Queues: job.Queues, Deadline: instant(job.Deadline)}
	set(&needs.GPUs, r.GPUs)
	set(&needs.Deadline, r.Deadline)
	if replace(&needs.Queues, r.Queues); r.Resources != nil {
		needs.Resources = r.Resources
	}
	job.Resources, job.Queues, job.Deadline = nil, nil, 0
	return invalid(buildNeeds(job, &needs))
}

func (c *call) alterWaits(job *spec.Job, after []client.Dependency) error {
	if after != nil {
		job.After = nil
	}
	for _, d := range after {
		if on := c.core.Spec(d.Job); on == nil || !c.mayAccess(on) {
			return refuse(client.CodeInvalid, "there is no job %s to wait for; `sheaf status` lists the jobs", cmp.Or(d.Name, fmt.Sprint(d.Job)))
		}
		job.After = append(job.After, buildDependency(d))
	}
	return nil
}

// alterProcess changes what a signature covers.
func (c *call) alterProcess(job *spec.Job, r *client.Alteration) error {
	was, env := job.StreamPaths, slices.Clone(job.Run.Env)
	set(&job.StreamPaths[0], (*string)(r.Stdout))
	set(&job.StreamPaths[1], (*string)(r.Stderr))
	if len(r.Env) > maxAlteredVariables {
		return refuse(client.CodeInvalid, "one alteration can set %d variables", maxAlteredVariables)
	}
	for _, pair := range plain(r.Env) {
		name, _, _ := strings.Cut(pair, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), pair)
	}
	if job.StreamPaths == was && len(r.Env) == 0 {
		return nil
	} else if job.Owner != c.grant.Name {
		return refuse(client.CodeForbidden, "only its owner, %s, can change a job's environment or where its output goes", job.Owner)
	}
	if job.Run.Env = env; job.StreamPaths != was {
		if err := buildStreams(job); err != nil {
			return invalid(err)
		}
	}
	return c.sign(job, nil)
}

const maxAlteredVariables = 1024
