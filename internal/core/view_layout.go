package core

import (
	"maps"
	"slices"

	"sheaf/internal/layout"
)

// ShareView is a user's standing.
type ShareView struct {
	User   string
	Shares float64
	// Part is theirs of the shares of the users whose tasks run or wait for slots, and Due the CPUs
	// that a sharer gives them. Both are 0 for other users, and under other orders.
	Part, Due float64
	Held      int
	Jobs      int
	Waiting   int64
	// Used is CPU-seconds, decayed.
	Used float64
}

// Shares describes the users who have submitted a job, by name.
func (c *Core) Shares() []ShareView {
	total := 0.0
	if c.sharer != nil {
		c.share()
		c.sharedIn = 0 // the next round has the same number, and another time
		for _, u := range c.scratch.users {
			total += u.Shares
		}
	}
	views, waiting := make([]ShareView, len(c.users)), map[*user]int64{}
	for _, j := range c.queue {
		waiting[j.user] += int64(j.Ready.GetCardinality()) + int64(j.prefetched())
	}
	for i, u := range c.users {
		c.accrue(u)
		views[i] = ShareView{User: u.name, Shares: u.rules.Shares, Held: u.held, Jobs: u.jobs, Waiting: waiting[u], Used: u.used}
		if c.sharer != nil && u.jobs > 0 && u.index >= 0 {
			views[i].Part, views[i].Due = u.rules.Shares/total, max(u.due, 0)
		}
	}
	return views
}

// QueueView is a queue's state. Its workers are those that are connected, and CPUs is theirs.
type QueueView struct {
	*layout.Queue
	Workers    []string
	CPUs, Used int
	// Waiting counts the ready tasks that it admits.
	Waiting int64
}

// Queues describes the queues. A grid without any has one for everything.
func (c *Core) Queues() (views []QueueView) {
	queues := c.config.Layout.Queues
	plain := queues == nil
	if plain {
		queues = []*layout.Queue{{Name: layout.DefaultQueue}}
	}
	for _, q := range queues {
		v := QueueView{Queue: q, Used: c.booked[account{ofQueue, q.Name, ""}]}
		for _, w := range c.workers {
			if w.Connected && (plain || slices.Contains(c.seat(w).Queues, q)) {
				v.Workers, v.CPUs = append(v.Workers, w.Name), v.CPUs+w.Machine.Capacity.CPUs
			}
			if plain {
				v.Used += w.Machine.Capacity.CPUs - w.free.CPUs
			}
		}
		for _, j := range c.queue {
			if plain || slices.Contains(j.class.queues, q) {
				v.Waiting += int64(j.Ready.GetCardinality())
			}
		}
		views = append(views, v)
	}
	return views
}

// ResourceView is a countable resource. Unless it is Shared by the grid, it is the sum of the connected workers'.
type ResourceView struct {
	Name        string
	Shared      bool
	Count, Used int
}

// Resources describes the countable resources, by name.
func (c *Core) Resources() (views []ResourceView) {
	all := map[string]ResourceView{}
	for _, w := range c.workers {
		for name, n := range c.seat(w).Resources {
			if v := all[name]; w.Connected {
				all[name] = ResourceView{name, false, v.Count + n, v.Used + c.booked[account{ofResource, name, w.Name}]}
			}
		}
	}
	for name, n := range c.config.Layout.Resources {
		all[name] = ResourceView{name, true, n, c.booked[account{ofResource, name, ""}]}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		views = append(views, all[name])
	}
	return views
}
