package api

import (
	"cmp"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// This file has the routes for whoever starts workers on demand, and forgets the workers that never come back.

// A fleet of pilots asks for the demand at least every 30 s, so one is taken to be there for fleetMemory after it has.
const fleetMemory = 90 * time.Second

// noWorker is how the core's words for that obstacle begin, and pilotsStart replaces its advice to start one by hand.
const (
	noWorker    = "no worker is connected"
	pilotsStart = "pilots start when tasks wait (see `sheaf pilot status` where they are started)"
)

func (h *handler) pilotsCome() bool {
	asked := h.demandAsked.Load()
	return asked != nil && time.Since(*asked) < fleetMemory
}

func (c *call) showDemand() error {
	var p clientx.Prospect
	if err := c.decode(&p); err != nil {
		return err
	}
	w := &p.Worker
	hello := wire.Hello{Machine: wire.Machine{
		Capacity: policy.Resources{CPUs: w.Slots, Memory: w.Memory, GPUs: w.GPUs}, Resources: w.Resources, Labels: w.Labels, Shared: w.Shared,
		Hostname: w.Hostname, OS: w.OS, Arch: w.Arch, Cores: w.Cores, Cache: w.CPUCache, GPUModel: w.GPUModel, Benchmark: w.Benchmark, OwnerOnly: w.GridOwnerOnly,
	}}
	if err := (&wire.Report{Hello: &hello}).Validate(); err != nil {
		return refusal.New(client.CodeInvalid, "the worker needs from 1 to %d slots, and nothing negative: %v", spec.MaxCount, err)
	} else if p.Most < 1 || p.Time < 0 {
		return refusal.New(client.CodeInvalid, "most must be at least 1, and time not negative")
	}
	prospect := core.Prospect{
		Name: w.Name, Machine: hello.Machine, Time: p.Time.Duration(), Most: p.Most,
		Vitals: wire.Vitals{FreeMemory: w.FreeMemory, FreeDisk: w.FreeDisk, Load: w.Load, Latency: w.Latency.Duration()},
	}
	if w.CacheLimit > 0 && w.FreeDisk > 0 {
		prospect.Vitals.Room = &spec.Bulk{Cache: w.CacheLimit, Disk: w.FreeDisk + w.CacheUsed}
	}
	c.demandAsked.Store(new(time.Now()))
	var d core.Demand
	if err := c.Read(func() error { d = c.Core.Demand(prospect); return nil }); err != nil {
		return err
	}
	answer := clientx.Demand{Tasks: d.Tasks, Workers: d.Workers, Unsure: d.Unsure}
	for _, u := range d.Unmet {
		answer.Unmet = append(answer.Unmet, clientx.Unmet(u))
	}
	return c.reply(answer)
}

func (c *call) addPilot() error {
	var request clientx.PilotSpec
	if err := c.decode(&request); err != nil {
		return err
	}
	grant, err := grantFor(&client.TokenSpec{Kind: "worker", Lifetime: request.Lifetime, Addresses: request.Addresses})
	if err = cmp.Or(err, refusal.Invalid(trust.CheckWorkerName(request.Name))); err != nil {
		return err
	}
	grant.Pilot = request.Name
	var token *client.Token
	err = c.Do(func() (err error) {
		if _, taken := c.Registry.Members[request.Name]; taken {
			return refusal.New(client.CodeConflict, "a worker has joined as %q: choose another name", request.Name)
		}
		token, err = c.Issue(c.actor(), grant, c.host.TokenAddresses(request.Addresses))
		return err
	})
	if err != nil {
		return err
	}
	return c.reply(token)
}

func (c *call) removePilot() error {
	name := c.r.PathValue("worker")
	err := c.Do(func() error {
		m, joined := c.Registry.Members[name]
		if joined && !m.Pilot {
			return refusal.New(client.CodeConflict, "the worker %s is no pilot; `sheaf worker revoke %[1]s` shuts it out", name)
		}
		if _, connected := c.Core.Presence(name); connected {
			c.Audit(c.actor(), "worker.revoke", name, "key "+present.WorkerKey(m))
		}
		return c.removeWorkers([]string{name})
	})
	if err != nil {
		return err
	}
	c.Bus.Disconnect(name) // only after the round, as in revokeWorker
	return c.reply(struct{}{})
}

// removeWorkers takes workers out of the core and the registry, inside a round.
func (c *call) removeWorkers(names []string) error {
	if len(names) == 0 {
		return nil
	}
	c.Core.Remove(names)
	return c.Withdraw(trust.Fact{Departed: names})
}

// tidying removes the spent workers before a request. Joins do, so that those cannot pile up, and listings.
func tidying(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		var spent []string
		err := c.Read(func() error { spent = c.spentWorkers(); return nil })
		if err == nil && spent != nil {
			err = c.Do(func() error { return c.removeWorkers(c.spentWorkers()) })
		}
		if err != nil {
			return err
		}
		return handle(c)
	}
}

// spentWorkers lists the ephemeral workers that are gone, and the pilots that joined and never connected. The caller holds the lock.
func (c *call) spentWorkers() []string {
	names := c.Core.Spent()
	for name, m := range c.Registry.Members {
		if known, _ := c.Core.Presence(name); m.Pilot && !known && time.Since(present.UnixTime(m.Since)) >= core.EphemeralPatience {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
