// Package scenario turns scenario files and the lab's flags into worlds for the simulator.
// docs/scenarios.md describes the format.
package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"
	"go.yaml.in/yaml/v3"

	"sheaf/internal/config"
	"sheaf/internal/lab/model"
	"sheaf/internal/lab/traces"
)

const (
	version = 1
	// MaxSeeds bounds a comparison.
	MaxSeeds = 100_000
	// maxHistory bounds the changes that drawn timelines make before the start.
	maxHistory = 100_000_000
)

// Study is a scenario with its cases.
type Study struct {
	Title, Description string
	Policies           []string
	// Policy is that of the cases that name none.
	Policy string
	// Seeds is 0 if the scenario does not say.
	Seeds int
	// Cases has at least one. The only case has no Name.
	Cases    []*Case
	Warnings []string
}

// Case is one variant of a scenario. Its exported fields may all be empty, and the names in
// Policy and Order have not been checked.
type Case struct {
	Name, Policy, Order string
	// Replicate is "on", "off" or empty.
	Replicate string
	// Config is the server's configuration.
	Config *config.Config

	// base has all but the machines and jobs.
	base   model.World
	pool   []*workers
	jobs   []*jobs
	random bool
}

// Load reads a scenario and every file that it names. The path may be empty, if the overrides
// give both the workload and the pool.
func Load(path string, o Overrides) (*Study, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	l, given := &loader{path: path, policies: o.Policies, files: map[[2]string]any{}}, &replacements{config: o.Config}
	var err error
	if given.jobs, err = o.workload(l); err != nil {
		return nil, err
	}
	if given.pools, err = o.pools(); err != nil {
		return nil, err
	}
	study := &Study{Cases: []*Case{{Config: o.Config}}}
	if path != "" {
		if study, err = l.read(given); err != nil {
			return nil, err
		}
	}
	var cases []*Case
	for _, c := range study.Cases {
		if len(study.Cases) == 1 {
			c.Name = ""
		}
		if o.Start != nil {
			c.base.Start = o.Start.Seconds()
		}
		cases = append(cases, given.apply(c)...)
	}
	for _, c := range cases {
		if err := c.check(); err != nil && c.Name != "" {
			return nil, fmt.Errorf("%s: case %q: %w", cmp.Or(path, "--slots"), c.Name, err)
		} else if err != nil && path != "" {
			return nil, fmt.Errorf("%s: %w", path, err)
		} else if err != nil {
			return nil, err
		}
	}
	if o.Start != nil && !slices.ContainsFunc(cases, (*Case).timed) {
		return nil, errors.New("--start needs --availability, or a scenario whose pool changes with time")
	}
	study.Cases, study.Warnings = cases, l.warnings
	return study, nil
}

func (l *loader) read(given *replacements) (*Study, error) {
	file, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	node, err := parseYAML(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.path, err)
	}
	root := value{l, "the scenario", node}
	if !root.is(yaml.MappingNode) {
		root.must("keys with values, such as pool and jobs")
	}
	// A later version explains any unknown key, so it is reported first.
	if v := root.get("version"); v.whole(1, 1000) > version {
		v.fail("the scenario is of version %s, and this Sheaf reads version %d: upgrade Sheaf", v.node.Value, version)
	}
	root.allow(slices.Concat([]string{"version", "title", "description", "policies", "seeds"}, caseKeys, []string{"cases"})...)
	study := &Study{
		Title: root.get("title").text(), Description: root.get("description").text(),
		Seeds: root.get("seeds").whole(1, MaxSeeds),
	}
	for _, policy := range root.get("policies").list("an item of policies") {
		if slices.Contains(study.Policies, policy.text()) {
			policy.fail("policies has %s twice", policy.text())
			break
		}
		study.Policies = append(study.Policies, policy.text())
	}
	study.Policy, study.Cases = root.get("policy").text(), readCases(root, given)
	l.refuseIdle()
	return study, l.err
}

func (c *Case) timed() bool { return slices.ContainsFunc(c.pool, (*workers).timed) }

// check refuses a case whose parts are missing, too large together, or do not fit each other.
func (c *Case) check() error {
	if c.jobs == nil {
		return errors.New("there is no workload: give --tasks and --length, --swf, --workflow, or jobs in a scenario")
	} else if c.pool == nil {
		return errors.New("there is no pool: give --slots, --speeds, --availability, or pool in a scenario")
	}
	machines, changes := 0, 0.0
	for _, g := range c.pool {
		machines, changes = machines+g.count, changes+g.changes()*c.base.Start
	}
	if machines > traces.MaxMachines {
		return fmt.Errorf("the pool has %d workers, over the limit of %d", machines, traces.MaxMachines)
	} else if changes > maxHistory {
		return fmt.Errorf("the pool would change about %.0f times before the start, over the limit of %d: start earlier", changes, maxHistory)
	}
	var count, tasks, edges float64
	for _, g := range c.jobs {
		t, e := g.extent()
		count, tasks, edges = count+float64(g.count), tasks+t, edges+e
		if count > traces.MaxJobs || tasks > traces.MaxTasks || edges > traces.MaxEdges {
			return fmt.Errorf("with %s the workload has %.0f jobs, %.0f tasks and %.0f dependencies, over the limit of %d, %d or %d",
				cmp.Or(g.origin, "the given jobs"), count, tasks, edges, traces.MaxJobs, traces.MaxTasks, traces.MaxEdges)
		}
		if g.graph != nil && g.graph.Times != nil && len(g.graph.Times[0]) != machines {
			return fmt.Errorf("the graph at %s has times for %s, and the pool has %d",
				g.graph.Origin, english.Plural(len(g.graph.Times[0]), "worker", ""), machines)
		}
	}
	return nil
}

// Random says whether the seed matters.
func (c *Case) Random() bool { return c.random }

// World makes every random choice, the same for the same seed. It is safe to call concurrently.
// Each world has timelines of its own, but its jobs and labels may be shared: only read them.
func (c *Case) World(seed uint64) (*model.World, error) {
	if err := c.check(); err != nil { // the case did not come from Load
		return nil, err
	}
	w := c.base
	for _, g := range c.pool {
		w.Machines = g.build(slices.Grow(w.Machines, g.count), seed)
	}
	if len(c.jobs) == 1 && c.jobs[0].untouched {
		w.Jobs = c.jobs[0].recorded
		return &w, nil
	}
	for _, g := range c.jobs {
		w.Jobs = g.build(slices.Grow(w.Jobs, g.count), seed)
	}
	if len(c.jobs) > 1 {
		byArrival(w.Jobs)
	}
	return &w, nil
}

func byArrival(all []model.Job) []model.Job {
	slices.SortStableFunc(all, func(a, b model.Job) int { return cmp.Compare(a.At, b.At) })
	return all
}
