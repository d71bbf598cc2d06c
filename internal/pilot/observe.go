package pilot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"sheaf/client"
	"sheaf/internal/pilot/fleet"
)

// This file asks the batch system and the grid how things stand.

// observe fails only if the grid does. A batch system that has nothing of the fleet's is left in peace.
func (k *keeper) observe(ctx context.Context) (o fleet.Observation, err error) {
	if len(k.status.Pilots) > 0 || k.unsettled {
		o.Jobs, err = k.System.list(ctx)
		if o.Listed = err == nil; !errors.Is(err, errNoList) && ctx.Err() == nil {
			k.complain("cannot list the batch system's jobs", err)
		}
	}
	if len(k.status.Pilots) > 0 {
		if o.Workers, err = k.workers(ctx); err != nil {
			return o, err
		}
	}
	// This comes last: a pilot that connects meanwhile then counts twice, and not as missing.
	d, err := k.demand(ctx)
	if err != nil {
		return o, err
	}
	if o.Wanted = d.Workers; d.Unsure && k.sample == nil { // one is sent to find out
		o.Wanted = max(o.Wanted, 1)
	}
	k.tellUnmet(d.Unmet)
	k.status.Demand = *d
	return o, nil
}

func (k *keeper) workers(ctx context.Context) (map[string]fleet.Worker, error) {
	ctx, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	listed, err := k.Client.Workers(ctx)
	workers := map[string]fleet.Worker{}
	for _, w := range listed {
		if !strings.HasPrefix(w.Name, k.status.Prefix) || w.Slots == 0 && w.State != "revoked" { // it has joined, and has yet to connect
			continue
		}
		workers[w.Name] = fleet.Worker{Connected: w.State != "lost" && w.State != "revoked", Left: w.Left, Host: w.Hostname, Attempts: w.Attempts}
		if w.FreeDisk > 0 && w.Slots == k.Worker.Slots { // one of an earlier run may have another shape
			k.sample = &w
		}
	}
	return workers, err
}

func (k *keeper) demand(ctx context.Context) (*client.Demand, error) {
	ctx, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	w := k.Worker
	if s := k.sample; s != nil {
		w.Memory, w.OwnerOnly = cmp.Or(w.Memory, s.Memory), w.OwnerOnly || s.OwnerOnly
		w.Hostname, w.OS, w.Arch, w.Cores, w.CPUCache, w.GPUModel, w.Benchmark = s.Hostname, s.OS, s.Arch, s.Cores, s.CPUCache, s.GPUModel, s.Benchmark
		w.FreeMemory, w.FreeDisk, w.CacheUsed, w.CacheLimit = s.FreeMemory, s.FreeDisk, s.CacheUsed, s.CacheLimit
	}
	return k.Client.Demand(ctx, client.Prospect{Worker: w, Time: client.Seconds(k.WorkingTime.Seconds()), Most: k.MaxPilots})
}

// tellUnmet logs each new reason for which pilots would not help.
func (k *keeper) tellUnmet(unmet []client.Unmet) {
	known := map[string]bool{}
	for _, u := range k.status.Demand.Unmet {
		known[u.Reason] = true
	}
	for _, u := range unmet {
		if !known[u.Reason] {
			k.Log.Info("some tasks wait that a new pilot would not start", "tasks", u.Tasks, "reason", u.Reason)
		}
	}
}

// decide has the fleet take in an observation, and logs what has changed.
func (k *keeper) decide(o fleet.Observation) fleet.Actions {
	before := map[string]string{}
	standing := func(p fleet.Pilot) string { return fmt.Sprint(p.State, p.Reason) }
	for _, p := range k.status.Pilots {
		before[p.Name] = standing(p)
	}
	actions := k.status.Observe(now(), k.Rules, o)
	for _, p := range k.status.Pilots {
		switch {
		case before[p.Name] == standing(p):
		case p.State == fleet.Queued && p.Reason != "":
			k.Log.Info("a pilot waits in the queue", "pilot", p.Name, "reason", p.Reason)
		case p.State == fleet.Running:
			k.Log.Info("a pilot has connected", "pilot", p.Name, "host", p.Host)
		case p.State == fleet.Lost:
			k.Log.Warn("a pilot has fallen silent", "pilot", p.Name, "host", p.Host)
		}
	}
	return actions
}
