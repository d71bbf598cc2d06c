// Package build turns what a client asks for into the core's jobs: it checks requests, fills in their defaults,
// and puts workflows in order. It reads blobs, and none of the grid's state.
package build

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/contents"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// Builder makes jobs for one request.
type Builder struct {
	Context context.Context
	Owner   string
	// Rules are those in force, and DefaultPolicy is for a job that names none.
	Rules         core.Config
	DefaultPolicy string
	// Stored has the blobs that the owner may name. The caller keeps them from being removed until the job is accepted.
	Stored *contents.Measurer
	// Bundles finds the lists that some of the owner's names stand for.
	Bundles func(names []string) ([]spec.Bundle, error)
}

// Strings is the reverse of [client.Texts].
func Strings(texts []client.Text) []string {
	var out []string
	for _, t := range texts {
		out = append(out, string(t))
	}
	return out
}

// absolute knows the paths of every platform, since the server's may not be the
// submitter's.
var absolute = regexp.MustCompile(`^(/|\\\\|[A-Za-z]:[\\/])`)

// Job checks a request, and fills in its defaults.
func (b *Builder) Job(r *client.JobSpec) (job *spec.Job, warnings []string, err error) {
	declared := r.Sandbox || len(r.Outputs) > 0 || r.Snapshot != nil || r.Resident
	fed := slices.ContainsFunc(r.After, func(d client.Dependency) bool { return d.Outputs })
	if (declared || fed || r.InputList+r.TaskInputList != "" || len(r.Bundles) > 0) == (r.Dir != "") || r.Dir != "" && !absolute.MatchString(string(r.Dir)) {
		return nil, nil, refusal.New(client.CodeInvalid, "a job needs either an absolute dir or a sandbox, and not both")
	}
	sources, err := b.Sources(r.Sources)
	if err != nil {
		return nil, nil, err
	}
	switch job, err = b.outline(r, sources); {
	case err != nil, r.Interactive && len(r.Command) == 0:
	case r.Resident:
		err = setResident(job, r)
	case r.Batch != "":
		warnings, err = b.setBatch(job, r)
	default:
		job.Run.Command, warnings, err = spec.Compile(job.Typed, job.Shell, job.Sources)
	}
	if err != nil {
		return nil, nil, refusal.Invalid(err)
	}
	if err := cmp.Or(setRepeatable(job, r.Replicate, declared), b.setOutputs(job, r.Outputs), setSnapshot(job, r.Snapshot), setStreams(job), b.checkPolicy(job, r), setHints(job, r)); err != nil {
		return nil, nil, refusal.Invalid(err)
	}
	notes, err := b.admit(job, r)
	if warnings = append(warnings, notes...); err != nil {
		return nil, nil, refusal.Invalid(err)
	}
	if err := b.setInputs(job, r.Bundles); err != nil {
		return nil, nil, err
	}
	if job.TaskInputs != "" || job.Run.UpstreamEach || strings.Contains(job.Run.Script, "SHEAF_") { // the item reaches the task another way
		warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == spec.NoPlaceholder })
	}
	if job.Policy == "replica" && !job.Repeatable {
		warnings = append(warnings, "the policy replica will make no copies, because the tasks are not known to be safe to copy: "+
			"give them --output or --sandbox, or add --replicate on")
	}
	return job, append(warnings, idleHints(job)...), nil
}

// outline is the part of a job that rests on nothing but its request.
func (b *Builder) outline(r *client.JobSpec, sources spec.Sources) (*spec.Job, error) {
	job := &spec.Job{
		Name: r.Name, Owner: b.Owner, Host: r.Host, Typed: Strings(r.Command), Shell: r.Shell, Sources: sources, TaskInputs: r.TaskInputList,
		Priority: r.Priority, Retries: r.Retries, MaxFailures: r.MaxFailures, MaxRunning: r.MaxRunning, MaxWait: r.MaxWait.Duration(),
		Require: r.Require, Prefer: r.Prefer, Policy: cmp.Or(r.Policy, b.DefaultPolicy), OnLost: cmp.Or(spec.OnLost(r.OnLost), spec.Rerun),
		Run: spec.Run{
			Env: Strings(r.Env), Dir: string(r.Dir), TimeLimit: r.TimeLimit.Duration(), MaxOutput: cmp.Or(r.MaxOutput, spec.DefaultMaxOutput),
			Needs: policy.Resources{CPUs: cmp.Or(r.CPUs, 1), Memory: r.Memory}, Inputs: r.InputList, Once: r.OnLost == string(spec.Fail),
		},
	}
	for _, d := range r.After {
		job.After = append(job.After, Dependency(d))
	}
	setProcess(job, r)
	job.Run.UpstreamEach, job.Run.Resident = job.TakesOutputs(spec.ForEach), r.Resident
	return job, cmp.Or(setNeeds(job, r), setAgent(job, r), job.Validate())
}

// Rehearse finds those mistakes in a request's options that show without a grid.
func Rehearse(r *client.JobSpec, sources spec.Sources) error {
	job, err := (&Builder{}).outline(r, sources)
	if err != nil {
		return err
	} else if r.Batch != "" {
		job.Batch = &spec.Batch{}
	}
	_, err = spec.ParseStreams(job.StreamPaths, sources)
	return cmp.Or(err, job.ValidateProcess(), setRepeatable(job, r.Replicate, false), setSnapshot(job, r.Snapshot), setHints(job, r))
}

// Dependency is for success, unless it says otherwise.
func Dependency(d client.Dependency) spec.Dependency {
	return spec.Dependency{Job: d.Job, For: cmp.Or(spec.Awaited(d.For), spec.ForSuccess), Outputs: d.Outputs}
}

func setRepeatable(job *spec.Job, replicate string, declared bool) error {
	switch replicate {
	case "", "auto":
		job.Repeatable = declared && job.OnLost == spec.Rerun && job.Nodes == 0
	case "on":
		if job.Repeatable = true; job.OnLost != spec.Rerun {
			return fmt.Errorf("--replicate on runs a task twice at once, which --on-lost %s forbids", job.OnLost)
		}
	case "off":
	default:
		return fmt.Errorf("replicate is %q, and must be auto, on or off", replicate)
	}
	return nil
}
