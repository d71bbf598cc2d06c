package core

import (
	"time"

	"sheaf/internal/swarm"
	"sheaf/internal/wire"
)

// This file joins the workers' links to the tracker of their transfers.

// takeData takes in a worker's news about its cache. The shell has checked that each attempt
// needs what it wants.
func (c *Core) takeData(w *worker, d *wire.Data) {
	for _, key := range d.Drops {
		c.swarm.Drop(w.index, key)
	}
	for _, key := range d.Holds {
		c.swarm.Hold(w.index, key)
	}
	for _, f := range d.Fetched {
		if g := c.swarm.Fetched(c.now.Mono, w.index, f); g != nil {
			c.noteFetched(w, g, f)
		}
	}
	for _, want := range d.Wants {
		if a := c.attempts.get(want.Attempt); a != nil && a.worker == w {
			a.wanted, a.staging = true, true
			c.swarm.Want(c.now.Mono, w.index, want)
		}
	}
	for _, id := range d.Staged {
		if a := c.attempts.get(id); a != nil && a.worker == w && a.staging {
			if a.staging, a.since = false, c.now.Mono; a.started {
				a.unrecall()
			}
			if j := a.job; j.plan != nil && a.wanted && j.mindsData() && j.profile.Inputs.shares(a.Task) {
				j.plan.restocked = true
			}
			c.notify(a.job)
		}
	}
}

func (c *Core) noteFetched(w *worker, g *swarm.Grant, f wire.Fetched) {
	if a := c.attempts.get(g.Attempt); a != nil && a.worker == w && f.Bytes > 0 {
		a.moved = a.moved.Plus(wire.Moved(g.Source != swarm.Server, f.Bytes))
		if j := a.job; c.now.Mono >= j.progressAt {
			j.progressAt = c.now.Mono + progressEvery
			c.notify(j)
		}
	}
	if f.Fault == wire.Corrupt && g.Source != swarm.Server && c.workers[g.Source].linked {
		orders := c.ordersFor(c.workers[g.Source])
		orders.Doubt = append(orders.Doubt, g.Content)
	}
}

// progressEvery is how often transfers alone count as a change of a job's status.
const progressEvery = 250 * time.Millisecond

// grantPieces tells workers what to fetch next. The shell adds the tickets.
func (c *Core) grantPieces() {
	c.wake = min(c.wake, c.Grant(func(worker string, grant wire.Grant) {
		orders := c.ordersFor(c.named[worker])
		orders.Grants = append(orders.Grants, grant)
	}))
}

// Grant gives out the grants that a round would, and returns when there may next be some. It is
// for a shell that schedules only at intervals, whose transfers must go on in between.
func (c *Core) Grant(give func(worker string, grant wire.Grant)) time.Duration {
	grants, due := c.swarm.Step(c.now.Mono)
	for _, g := range grants {
		grant := wire.Grant{ID: g.ID, Attempt: g.Attempt, Content: g.Content, Pieces: g.Pieces}
		if g.Source != swarm.Server {
			grant.Source = c.workers[g.Source].Name
		}
		give(c.workers[g.Worker].Name, grant)
	}
	return due
}

// Peer is where a worker serves others, and the time on its own clock when it last reported.
func (c *Core) Peer(name string) (wire.Peer, time.Duration) {
	w := c.named[name]
	return w.peer, w.echo
}

// transfer is what has been moved for a job, also by the attempts that are under way, and how
// many of its running tasks still wait for their inputs.
func (j *job) transfer() (moved wire.Transfer, fetching int64) {
	moved = j.Transfer
	if !j.Spec.HasInputs() {
		return moved, 0
	}
	for _, r := range j.live {
		waits := r.running()
		for _, a := range r.attempts {
			moved, waits = moved.Plus(a.moved), waits && a.staging
		}
		if waits {
			fetching++
		}
	}
	return moved, fetching
}
