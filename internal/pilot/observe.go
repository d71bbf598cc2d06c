package pilot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/pilot/fleet"
)

// This file asks the batch system and the grid how things stand.

// observe fails only if the grid does. A batch system that has nothing of the fleet's is left in peace.
func (m *manager) observe(ctx context.Context) (o fleet.Observation, err error) {
	if m.status.Held() > 0 || m.unsettled {
		o.Jobs, err = m.System.list(ctx)
		if o.Listed, o.Unlistable = err == nil, errors.Is(err, errNoList); !o.Unlistable && ctx.Err() == nil {
			m.complain("cannot list the batch system's jobs", err)
		}
	}
	if len(m.status.Pilots) > 0 {
		if o.Workers, err = m.workers(ctx); err != nil {
			return o, err
		}
	}
	// This comes last: a pilot that connects meanwhile then counts twice, and not as missing.
	d, err := m.demand(ctx)
	if err != nil {
		return o, err
	}
	if o.Wanted = d.Workers; d.Unsure && m.sample == nil { // one is sent to find out
		o.Wanted = max(o.Wanted, 1)
	}
	m.tellUnmet(d.Unmet)
	m.status.Demand = *d
	return o, nil
}

func (m *manager) workers(ctx context.Context) (map[string]fleet.Worker, error) {
	ctx, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	listed, err := m.Client.Workers(ctx)
	workers := map[string]fleet.Worker{}
	for _, w := range listed {
		if !strings.HasPrefix(w.Name, m.status.Prefix) || w.Slots == 0 && w.State != "revoked" { // it has joined, and has yet to connect
			continue
		}
		workers[w.Name] = fleet.Worker{Connected: w.State != "lost" && w.State != "revoked", Left: w.Left, Host: w.Hostname, Attempts: w.Attempts}
		if w.FreeDisk > 0 && w.Slots == m.Worker.Slots { // one of an earlier run may have another shape
			m.sample = &w
		}
	}
	return workers, err
}

func (m *manager) demand(ctx context.Context) (*clientx.Demand, error) {
	ctx, cancel := context.WithTimeout(ctx, gridPatience)
	defer cancel()
	w := m.Worker
	if s := m.sample; s != nil {
		w.Memory, w.GridOwnerOnly = cmp.Or(w.Memory, s.Memory), w.GridOwnerOnly || s.GridOwnerOnly
		w.Hostname, w.OS, w.Arch, w.Cores, w.CPUCache, w.GPUModel, w.Benchmark = s.Hostname, s.OS, s.Arch, s.Cores, s.CPUCache, s.GPUModel, s.Benchmark
		w.FreeMemory, w.FreeDisk, w.CacheUsed, w.CacheLimit = s.FreeMemory, s.FreeDisk, s.CacheUsed, s.CacheLimit
	}
	return clientx.Of(m.Client).Demand(ctx, clientx.Prospect{Worker: w, Time: client.Seconds(m.WorkingTime.Seconds()), Most: m.MaxPilots})
}

// tellUnmet logs each new reason for which pilots would not help.
func (m *manager) tellUnmet(unmet []clientx.Unmet) {
	known := map[string]bool{}
	for _, u := range m.status.Demand.Unmet {
		known[u.Reason] = true
	}
	for _, u := range unmet {
		if !known[u.Reason] {
			m.Log.Info("some tasks wait that a new pilot would not start", "tasks", u.Tasks, "reason", u.Reason)
		}
	}
}

// decide has the fleet take in an observation, and logs what has changed.
func (m *manager) decide(o fleet.Observation) fleet.Actions {
	before := map[string]string{}
	standing := func(p fleet.Pilot) string { return fmt.Sprint(p.State, p.Reason) }
	for _, p := range m.status.Pilots {
		before[p.Name] = standing(p)
	}
	actions := m.status.Observe(now(), m.Rules, o)
	for _, p := range m.status.Pilots {
		switch {
		case before[p.Name] == standing(p):
		case p.State == fleet.Queued && p.Reason != "":
			m.Log.Info("a pilot waits in the queue", "pilot", p.Name, "reason", p.Reason)
		case p.State == fleet.Running:
			m.Log.Info("a pilot has connected", "pilot", p.Name, "host", p.Host)
		case p.State == fleet.Lost:
			m.Log.Warn("a pilot has fallen silent", "pilot", p.Name, "host", p.Host)
		}
	}
	return actions
}
