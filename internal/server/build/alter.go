package build

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
)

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

// AlterScheduling changes a shallow copy of a job, and nothing that it shares with the original.
func AlterScheduling(job *spec.Job, r *client.Alteration) error {
	set(&job.Name, r.Name)
	set(&job.Priority, r.Priority)
	set(&job.MaxRunning, r.MaxRunning)
	set(&job.Retries, r.Retries)
	set(&job.Run.Needs.Memory, r.Memory)
	set(&job.Run.SoftMemory, r.SoftMemory)
	replace(&job.Require, r.Require)
	replace(&job.Prefer, r.Prefer)
	if job.Run.Interactive() && job.Retries > 0 {
		return refusal.New(client.CodeInvalid, "an interactive job runs once, so it cannot have retries")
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
		job.Run.Signals = signals(*r.Signals)
	}
	if r.Labels != nil {
		labels := map[string]string{}
		maps.Copy(labels, job.Labels)
		maps.Copy(labels, r.Labels)
		maps.DeleteFunc(labels, func(key, value string) bool { _, given := r.Labels[key]; return given && value == "" })
		job.Labels = labels
	}
	needs := client.JobSpec{GPUs: present.GPUs(job), Nodes: job.Nodes, Resources: present.Resources(job), Queues: job.Queues, Deadline: present.Instant(job.Deadline)}
	set(&needs.GPUs, r.GPUs)
	set(&needs.Deadline, r.Deadline)
	if replace(&needs.Queues, r.Queues); r.Resources != nil {
		needs.Resources = r.Resources
	}
	job.Resources, job.Queues, job.Deadline = nil, nil, 0
	return refusal.Invalid(setNeeds(job, &needs))
}

// AlterProcess changes what a signature covers, so a job that it has changed must be signed again.
func AlterProcess(job *spec.Job, r *client.Alteration, by string) (changed bool, _ error) {
	was, env := job.StreamPaths, slices.Clone(job.Run.Env)
	set(&job.StreamPaths[0], (*string)(r.Stdout))
	set(&job.StreamPaths[1], (*string)(r.Stderr))
	if len(r.Env) > maxAlteredVariables {
		return false, refusal.New(client.CodeInvalid, "one alteration can set %d variables", maxAlteredVariables)
	}
	for _, pair := range Strings(r.Env) {
		name, _, _ := strings.Cut(pair, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), pair)
	}
	if job.StreamPaths == was && len(r.Env) == 0 {
		return false, nil
	} else if job.Owner != by {
		return false, refusal.New(client.CodeForbidden, "only its owner, %s, can change a job's environment or where its output goes", job.Owner)
	}
	if job.Run.Env = env; job.StreamPaths != was {
		if err := setStreams(job); err != nil {
			return false, refusal.Invalid(err)
		}
	}
	return true, nil
}

const maxAlteredVariables = 1024
