package jobcmd

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/broker/market"
	"sheaf/internal/cli/brokercmd"
	"sheaf/internal/cli/kit"
	"sheaf/internal/spec"
)

// This file turns a plan into the little that a broker is told of it.

const (
	// assumedDuration is that of a task with neither --duration nor --time-limit.
	assumedDuration = time.Hour
	// defaultProviderTimeout outlasts a server's restart, and a cluster's change of leader.
	defaultProviderTimeout = time.Minute
)

// brokerFlags have run and submit ask a broker for a grid. They do if kind is set.
type brokerFlags struct {
	broker, kind      string
	duration, timeout kit.Duration
	maxCost           brokercmd.Amount
}

func (f *brokerFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.kind, "type", "", "have a broker choose the grid, for an application of the type `NAME`")
	brokercmd.AddFlag(command, &f.broker)
	flags.Var(&f.duration, "duration", "tell the broker that each task takes about this long (default its --time-limit, or 1h)")
	flags.Var(&f.maxCost, "max-cost", "use no provider whose price, for that duration, comes to more")
	flags.Var(&f.timeout, "provider-timeout", "count the provider as lost once it has been silent this long (default 1m)")
}

// check is told whether other flags have already said where to run.
func (f *brokerFlags) check(placed bool) error {
	switch {
	case f.kind == "" && *f == brokerFlags{}:
		return nil
	case f.kind == "":
		return kit.Usage("--broker, --duration, --max-cost and --provider-timeout need --type NAME, which names the kind of job for the broker")
	case placed:
		return kit.Usage("with --type a broker chooses the grid, so leave out --grid, --local, --slots and --resume")
	}
	if err := market.CheckName("type", f.kind); err != nil {
		return kit.Usage("--type: %w", err)
	}
	return nil
}

// application describes a plan. The needs of a workflow are the greatest of its jobs'.
func (f *brokerFlags) application(p *plan) (market.Application, error) {
	a := market.Application{Type: f.kind, MaxCost: f.maxCost.Value}
	for _, d := range p.drafts {
		if i := slices.IndexFunc(d.spec.After, func(after client.Dependency) bool { return after.Name == "" }); i >= 0 {
			return a, p.fail(d, dependencyFlags, kit.Usage("job %d is on one grid, and a broker may choose another: "+
				"use --grid instead of --type, or put both jobs in one file for -f", d.spec.After[i].Job))
		}
	}
	previews, _, err := p.previews()
	if err != nil {
		return a, err
	}
	var cpuTime float64
	for i, d := range p.order {
		if err := p.rehearse(d, previews[i]); err != nil { // not only after hours in the queue
			return a, err
		}
		s, n, tasks := &d.spec, &a.Needs, int64(previews[i].Sources.Count())
		*n = market.Needs{CPUs: max(n.CPUs, s.CPUs), Memory: max(n.Memory, s.Memory), GPUs: max(n.GPUs, s.GPUs), Nodes: max(n.Nodes, s.Nodes)}
		a.Tasks += min(tasks, cmp.Or(int64(s.MaxRunning), tasks))
		seconds := float64(tasks) * cmp.Or(time.Duration(f.duration), s.TimeLimit.Duration(), assumedDuration).Seconds()
		a.Duration, cpuTime = a.Duration+seconds, cpuTime+seconds*float64(max(s.CPUs, 1))*float64(max(s.Nodes, 1))
	}
	if a.Needs != (market.Needs{}) { // or else the broker goes by what the type has needed before
		a.CPUTime = cpuTime
	}
	if err := a.Validate(); err != nil {
		return a, kit.Usage("%w", err)
	}
	return a, nil
}

// onLost says what becomes of a plan whose provider is lost, and may still be running it. A job's --on-lost
// decides that. Without one, a job runs again only if its tasks are safe to copy. The most careful job wins.
func (p *plan) onLost() spec.OnLost {
	action := spec.Rerun
	for _, d := range p.drafts {
		s := &d.spec
		declared := s.Sandbox || len(s.Outputs) > 0 || s.Snapshot != nil
		switch safe := s.Replicate == "on" || s.Replicate != "off" && declared; {
		case s.OnLost == string(spec.Fail):
			return spec.Fail
		case s.OnLost == string(spec.Wait), s.OnLost == "" && !safe:
			action = spec.Wait
		}
	}
	return action
}
