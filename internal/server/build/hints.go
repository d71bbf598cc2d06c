package build

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/spec"
	"sheaf/policy"
)

const (
	maxWeight  = 1e6
	categories = "compute, memory, storage or gpu"
)

// checkPolicy refuses a policy that the grid lacks, or that no job may ask for.
func (b *Builder) checkPolicy(job *spec.Job, r *client.JobSpec) error {
	p, err := b.Rules.Policy(job.Policy)
	if err == nil && p.GridOnly && r.Policy != "" {
		return fmt.Errorf("%s decides which job is next, so one job cannot choose it: start the server with --policy %[1]s", p.Name)
	}
	return err
}

// setHints reads what a request tells the policies.
func setHints(job *spec.Job, r *client.JobSpec) (err error) {
	if job.Size, err = spec.ParseHint(string(r.Size), job.Sources); err != nil {
		return fmt.Errorf("--size: %w", err)
	}
	if job.Power, err = spec.ParseHint(string(r.Power), job.Sources); err != nil {
		return fmt.Errorf("--power: %w", err)
	}
	job.Category = strings.ToLower(r.Category)
	if _, known := policy.ParseCategory(job.Category); !known && job.Category != "" {
		return fmt.Errorf("the category is %q, and must be %s", r.Category, categories)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Weights)) {
		kind, known := policy.ParseCategory(strings.ToLower(name))
		if weight := r.Weights[name]; !known || !(weight >= 0 && weight <= maxWeight) {
			return fmt.Errorf("the weight %s=%g must be of %s, and from 0 to %d", name, weight, categories, int(maxWeight))
		}
		if job.Weights == nil {
			job.Weights = slices.Clone(spec.EvenWeights[:])
		}
		job.Weights[kind] = r.Weights[name]
	}
	return nil
}

// idleHints warns of hints that a job's built-in policy does not read.
func idleHints(job *spec.Job) (warnings []string) {
	if !slices.ContainsFunc(policy.Builtin(), func(p policy.Policy) bool { return p.Name == job.Policy }) {
		return nil
	}
	under := func(names ...string) bool { return slices.Contains(names, job.Policy) }
	matched := under("application", "reflective") || under(policy.Default) && (job.Category != "" || job.Weights != nil)
	if job.Power != nil && !matched && (!job.Power.Varies() || !under("pf", "midsfn")) {
		warnings = append(warnings, "--power changes nothing here: it counts under application and reflective, and under pf and midsfn if it differs among the tasks")
	}
	if job.Weights != nil && !matched {
		warnings = append(warnings, "--weight changes nothing here: it counts under auto, application and reflective")
	}
	if job.Category != "" && !matched && !under("system") {
		warnings = append(warnings, "--category changes nothing here: it counts under auto, application, system and reflective")
	}
	return warnings
}
