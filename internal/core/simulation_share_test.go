package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// inventLayout gives one world in three its queues, limits and resources.
func (w *world) inventLayout() *layout.Layout {
	r := w.share
	l := &layout.Layout{Users: map[string]layout.User{"ann": {Shares: 3}}, HalfLife: time.Minute}
	if r.IntN(3) > 0 {
		return l
	}
	w.limited, l.Resources = true, map[string]int{"licence": 2 + r.IntN(3)}
	l.Groups = []layout.Group{
		{Name: "all", Members: layout.Members{Workers: []string{"*"}}, Resources: map[string]int{"fpga": 2}},
		{Name: "odd", Members: layout.Members{Workers: []string{"*[13579]"}}},
	}
	l.Queues = []*layout.Queue{
		{Name: "first", Members: layout.Members{Groups: []string{"odd"}}, Deny: []string{"bob"}, MaxCPUsPerUser: r.IntN(5)},
		{Name: "rest", Sequence: 1, MaxCPUs: pick(r, 0, 12)},
	}
	l.Users["bob"] = layout.User{MaxCPUs: pick(r, 0, 12), Groups: map[string]int{"odd": 1}}
	return l
}

// reconfigure changes the job order and the shares under a running grid.
func (w *world) reconfigure() {
	orders := slices.DeleteFunc(policy.Builtin(), func(p policy.Policy) bool { return p.Order == nil })
	order, l := pick(w.share, orders...), *w.config.Layout
	l.Others.Shares = pick(w.share, 0.5, 10)
	w.config.Order, w.config.OrderName, w.config.Layout = order.Order, order.Name, &l
	w.round(func() {
		w.seen["reconfigured"]++
		w.core.Reconfigure(w.config)
	})
}

// inventSharing gives a job an owner, and now and then demands that are counted, or several workers.
func (w *world) inventSharing(job *spec.Job) {
	r := w.share
	job.Owner = pick(r, "ann", "ann", "bob", "cy")
	for _, name := range []string{"fpga", "licence"} {
		if w.limited && r.IntN(3) == 0 {
			job.Resources = append(job.Resources, spec.Amount{Name: name, Count: 1 + r.IntN(2)})
		}
	}
	if job.Run.Needs.GPUs == 1 && r.IntN(2) == 0 {
		job.Run.Needs.GPUs, job.GPUShare = 0, pick(r, 250, 400, 600)
	}
	fit := 0
	for _, m := range w.machines {
		if m.capacity.Holds(job.Run.Needs) > 0 && m.room == nil {
			fit++
		}
	}
	if r.IntN(2) == 0 && fit > 1 && job.Require == nil && job.Batch == nil && job.Run.Snapshot == nil && job.GPUShare == 0 && job.Run.Needs.CPUs <= 4 {
		job.Nodes, job.Repeatable = min(fit, 3), false
	}
}

// gangReady reports whether a leader's members have all their inputs, as its worker finds out by asking them.
func (m *machine) gangReady(members []wire.Member) bool {
	return !slices.ContainsFunc(members[1:], func(member wire.Member) bool {
		other := m.machines[slices.IndexFunc(m.machines, func(other *machine) bool { return other.name == member.Worker })]
		p := other.processes[member.Attempt]
		return p == nil || !p.launched || p.stopping
	})
}

// launchGang holds back a leader until its members are ready, and reports whether it has taken care of the process.
func (m *machine) launchGang(p *process) bool {
	run, id := m.state, p.Assignment.Attempt
	switch {
	case p.Members == nil:
		return false
	case p.Members[0].Attempt != id:
		p.launched = true
	case m.gangReady(p.Members):
		m.seen["gang"]++
		return false
	default:
		p.launched = true
		m.after(100*time.Millisecond, func() {
			if run == m.state && m.processes[id] == p && !p.stopping {
				m.launch(p)
			}
		})
	}
	return true
}

// checkCounts works out afresh what is counted, and holds it against the limits.
func (c *Core) checkCounts() error {
	booked, held, assigned, cpus, free := map[account]int{}, map[*user]int{}, map[*user]int{}, 0, 0
	for _, w := range c.workers {
		gpus := map[wire.AttemptID]int{}
		for _, a := range w.attempts {
			s := a.job.Spec
			if assigned[a.job.user] += s.Run.Needs.CPUs; a.claimed {
				held[a.job.user] += s.Run.Needs.CPUs
			}
			if a.Queue != "" {
				booked[account{ofQueue, a.Queue, ""}] += s.Run.Needs.CPUs
				booked[account{ofQueueUser, a.Queue, s.Owner}] += s.Run.Needs.CPUs
			}
			for _, r := range s.Resources {
				if booked[account{ofResource, r.Name, w.Name}] += r.Count; a.Leader == 0 {
					booked[account{ofResource, r.Name, ""}] += r.Count
				}
			}
			if gpus[a.GPU] += s.GPUShare; gpus[a.GPU] > wholeGPU {
				return fmt.Errorf("a GPU of %s is overbooked", w.Name)
			}
			if a.member() && c.attempts.get(a.Leader) == nil {
				return fmt.Errorf("attempt %d has outlived its leader", a.Attempt)
			}
		}
		for name, n := range c.seat(w).Resources {
			if !w.vacant() && booked[account{ofResource, name, w.Name}] > n {
				return fmt.Errorf("%s has too little %s", w.Name, name)
			}
		}
		if w.takesWork() {
			cpus, free = cpus+w.Machine.Capacity.CPUs, free+max(w.free.CPUs, 0)
		}
	}
	if !maps.Equal(booked, c.booked) || cpus != c.cpus || free != c.freeCPUs {
		return fmt.Errorf("what is booked is %v with %d of %d CPUs free, and should be %v with %d of %d", c.booked, c.freeCPUs, c.cpus, booked, free, cpus)
	}
	return c.checkLimits(held, assigned)
}

func (c *Core) checkLimits(held, assigned map[*user]int) error {
	over := func(used, limit int) bool { return limit > 0 && used > limit }
	for name, n := range c.config.Layout.Resources {
		if c.booked[account{ofResource, name, ""}] > n {
			return fmt.Errorf("the grid has too little %s", name)
		}
	}
	leaving := map[*user]int{}
	for _, w := range c.workers {
		for _, a := range w.attempts {
			if a.claimed && a.Dropped {
				leaving[a.job.user] += a.job.Spec.Run.Needs.CPUs
			}
		}
	}
	for _, u := range c.users {
		if u.held != held[u] || u.leaving != leaving[u] || u.assigned != assigned[u] || u.ration != 0 || over(u.assigned, u.rules.MaxCPUs) || u.jobs > 0 != slices.Contains(c.active, u) {
			return fmt.Errorf("%s holds %d of %d CPUs, and is counted as %+v", u.name, held[u], assigned[u], u)
		}
		for _, q := range c.config.Layout.Queues {
			own := c.booked[account{ofQueueUser, q.Name, u.name}]
			if over(c.booked[account{ofQueue, q.Name, ""}], q.MaxCPUs) || over(own, q.MaxCPUsPerUser) || own > 0 && !q.Admits(u.name) {
				return fmt.Errorf("the queue %s is over a limit, or has let %s in", q.Name, u.name)
			}
		}
	}
	return nil
}
