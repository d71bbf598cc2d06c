package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"sheaf/internal/config"
	"sheaf/internal/lab/model"
	"sheaf/internal/lab/traces"
	"sheaf/policy"
)

// Overrides replace a scenario's workload, pool or start. Errors call them by their flags.
type Overrides struct {
	Tasks int
	// Length is a distribution, as in a scenario.
	Length        string
	SWF, Workflow string
	// Slots is one machine of speed 1. Several values multiply the cases.
	Slots                []int
	Speeds, Availability string
	Start                *time.Duration
	// Jobs and Machines replace the scenario's, unless a flag above does. The machines can have
	// no timelines, since a timeline serves only one world.
	Jobs     []model.Job
	Machines []model.Machine
	// Config replaces the scenario's. Policies are those that the scenario's is read with, or nil for the built-in ones.
	Config   *config.Config
	Policies []policy.Policy
}

// replacements are overrides, read. Each of pools makes a case.
type replacements struct {
	jobs   *jobs
	pools  []*workers
	config *config.Config
}

// check refuses flags that do not go together, before any file is read.
func (o *Overrides) check() error {
	bag := "--tasks"
	if o.Tasks == 0 {
		bag = "--length"
	}
	workloads := chosen(map[string]bool{bag: o.Tasks != 0 || o.Length != "", "--swf": o.SWF != "", "--workflow": o.Workflow != ""})
	pools := chosen(map[string]bool{"--slots": len(o.Slots) > 0, "--speeds": o.Speeds != "", "--availability": o.Availability != ""})
	switch {
	case len(workloads) > 1:
		return fmt.Errorf("%s each give the workload: choose one", english.WordSeries(workloads, "and"))
	case len(pools) > 1:
		return fmt.Errorf("%s each give the pool: choose one", english.WordSeries(pools, "and"))
	case o.Tasks < 0 || o.Tasks > traces.MaxTasks:
		return fmt.Errorf("--tasks is %d, and must be from 1 to %d", o.Tasks, traces.MaxTasks)
	case o.Tasks > 0 && o.Length == "":
		return errors.New("--tasks needs --length, such as --length 20s")
	case o.Start != nil && *o.Start < 0:
		return errors.New("--start cannot be negative")
	case o.Start != nil && len(pools) > 0 && o.Availability == "":
		return fmt.Errorf("--start goes with --availability, and not with %s", pools[0])
	case len(o.Slots) > maxCases:
		return fmt.Errorf("--slots has more than the limit of %d values", maxCases)
	}
	for i, slots := range o.Slots {
		if slots < 1 || slots > traces.MaxCPUs {
			return fmt.Errorf("--slots is %d, and must be from 1 to %d", slots, traces.MaxCPUs)
		} else if slices.Contains(o.Slots[:i], slots) {
			return fmt.Errorf("--slots has %d twice", slots)
		}
	}
	return nil
}

func chosen(flags map[string]bool) (names []string) {
	for name, given := range flags {
		if given {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// workload returns nil if the scenario's stands.
func (o *Overrides) workload(l *loader) (*jobs, error) {
	switch {
	case o.Length != "":
		length, err := parseDistribution(o.Length, seconds)
		if err != nil {
			return nil, fmt.Errorf("--length is %q: %w", o.Length, err)
		} else if o.Tasks == 0 && len(length.values) < 2 {
			return nil, errors.New("--length needs --tasks, of at least 1")
		}
		return &jobs{name: "job", origin: "--tasks", count: 1, items: cmp.Or(o.Tasks, len(length.values)), length: length}, nil
	case o.SWF != "":
		log, err := traces.ReadSWF(o.SWF)
		if err != nil {
			return nil, err
		}
		l.warn(log.Warnings...)
		return ofRecorded(log.Jobs), nil
	case o.Workflow != "":
		job, err := traces.ReadWorkflow(o.Workflow)
		return ofRecorded([]model.Job{job}), err
	case len(o.Jobs) > 0:
		return ofRecorded(byArrival(slices.Clone(o.Jobs))), nil
	}
	return nil, nil
}

// pools returns nil if the scenario's stands.
func (o *Overrides) pools() (pools []*workers, err error) {
	switch {
	case len(o.Slots) > 0:
		for _, slots := range o.Slots {
			g := alike("worker", 1)
			g.slots = slots
			pools = append(pools, g)
		}
	case o.Speeds != "":
		t, err := traces.ReadSpeeds(o.Speeds)
		if err != nil {
			return nil, err
		}
		pools = append(pools, ofSpeeds(t))
	case o.Availability != "":
		t, err := traces.ReadAvailability(o.Availability)
		if err != nil {
			return nil, err
		} else if o.Start != nil && o.Start.Seconds() >= t.End {
			return nil, fmt.Errorf("--start is at %.0f s, and the trace %s ends at %.0f s", o.Start.Seconds(), o.Availability, t.End)
		}
		pools = append(pools, ofAvailability(t))
	case len(o.Machines) > 0:
		machines := slices.Clone(o.Machines)
		for _, m := range machines {
			if m.Steps != nil || m.Up != nil || m.Owner != nil {
				return nil, fmt.Errorf("the given worker %s has a timeline, which could serve only one run", m.Name)
			}
		}
		pools = append(pools, &workers{count: len(machines), machine: func(i int) model.Machine { return machines[i] }})
	}
	return pools, nil
}

// apply returns the cases that a case of the scenario becomes.
func (r *replacements) apply(c *Case) (cases []*Case) {
	if r.jobs != nil {
		c.jobs, c.random = []*jobs{r.jobs}, c.random || r.jobs.length.formula != nil
	}
	if r.pools == nil {
		return []*Case{c}
	}
	for _, pool := range r.pools {
		one := *c
		one.pool = []*workers{pool}
		if len(r.pools) > 1 {
			if one.Name != "" {
				one.Name += ", "
			}
			one.Name += english.Plural(pool.slots, "slot", "")
		}
		cases = append(cases, &one)
	}
	return cases
}
