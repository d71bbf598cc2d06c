package core

import (
	"math"
	"slices"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/swarm"
	"sheaf/internal/wire"
)

// Report takes a message from the named worker, which the shell has
// authenticated. It may be late, repeated or out of order: see package wire.
func (c *Core) Report(name string, r *wire.Report) {
	w := c.named[name]
	var link uint64
	if w != nil {
		link = w.Link
	}
	current := w != nil && w.Session == r.Session
	switch {
	case r.Hello != nil && r.Link > link:
		w = c.greet(name, r)
	case current && (r.Link < link || r.Link == link && w.linked && r.Seq <= w.received):
		return
	case !current || r.Link != link || !w.linked || r.Seq != w.received+1:
		c.effects.Orders = append(c.effects.Orders, Addressed{name, &wire.Orders{Session: r.Session, Link: max(link, r.Link)}})
		return
	}
	if owned := r.Owner != ""; owned != w.Owned {
		c.emit(Fact{Yielded: &Yielded{Worker: name, At: c.now.Wall, Owned: owned}})
	}
	if w.owner != r.Owner || r.Hello != nil {
		c.stirred = c.stirred || w.owner != r.Owner
		c.swarm.Pause(w.index, r.Owner != "")
	}
	if r.WantsAnswer() {
		w.echo = r.Sent
		c.ordersFor(w)
	}
	w.received, w.expiry, w.leaving, w.owner = r.Seq, c.now.Mono+wire.Lease, r.Leaving, r.Owner
	w.answerBy, c.nextExpiry = 0, min(c.nextExpiry, w.expiry)
	if c.noteTerm(w, r); r.Vitals != nil {
		w.vitals, w.skew = *r.Vitals, time.Duration(r.Vitals.Clock-c.now.Wall)*time.Microsecond
		w.stamp++
	}
	c.takeNews(w, r)
}

func (c *Core) takeNews(w *worker, r *wire.Report) {
	c.unsettle(w)
	for _, id := range r.Started {
		if a := c.attempts.get(id); a != nil && a.worker == w {
			a.started = true
			if c.claim(a, true); !a.staging {
				a.unrecall()
			}
		}
	}
	if r.Data != nil {
		c.takeData(w, r.Data)
	}
	for i := range r.Results {
		result := &r.Results[i]
		// Any other result is a repeat, or comes from an attempt that was given
		// up: one result per task is accepted.
		if a := c.attempts.get(result.Attempt); a != nil && a.worker == w {
			w.progressed = w.progressed || result.Outcome != wire.Returned
			if !c.takeResult(a, *result) {
				continue
			}
		}
		c.ordersFor(w).Done = append(c.ordersFor(w).Done, result.Attempt)
	}
	if r.Gone {
		for _, a := range slices.Clone(w.attempts) {
			if !a.ended {
				c.giveUp(a)
			}
		}
		c.emit(Fact{Disconnected: &Disconnected{Worker: w.Name, At: c.now.Wall}})
	}
}

// greet opens a link, and brings the server's picture of the worker into line
// with what the worker says that it holds.
func (c *Core) greet(name string, r *wire.Report) *worker {
	holding := make(map[wire.AttemptID]bool, len(r.Hello.Holding))
	for _, id := range r.Hello.Holding {
		holding[id] = true
	}
	if w := c.named[name]; w != nil {
		if w.Connected && !w.linked {
			c.returning = c.now.Mono + returnGap
		}
		c.reconcile(w, holding, w.Session != r.Session)
	}
	c.emit(Fact{Connected: &Connected{Worker: name, At: c.now.Wall, Session: r.Session, Link: r.Link, Machine: r.Hello.Machine}})
	w := c.named[name]
	w.linked, w.sent, w.orders, w.peer = true, 0, nil, r.Hello.Peer
	w.forgetGains()
	c.swarm.Join(w.index, swarm.Place{Host: w.Machine.Host, Site: w.labels["site"], Peer: w.peer})
	orders := c.ordersFor(w)
	for _, id := range r.Hello.Holding {
		if a := c.attempts.get(id); a != nil && a.worker == w {
			a.staging, a.wanted = false, false // until it says again what it wants
			a.unrecall()
			if c.restrain(a); a.frozen() {
				orders.Freeze = append(orders.Freeze, id)
			}
		} else {
			orders.Kill = append(orders.Kill, id)
			// After a repair the journal may not know an id that is still in use.
			c.attemptFloor = max(c.attemptFloor, min(id, c.lastAttempt+math.MaxUint32))
		}
	}
	return w
}

func (c *Core) reconcile(w *worker, holding map[wire.AttemptID]bool, restarted bool) {
	c.settle(w)
	for _, a := range slices.Clone(w.attempts) {
		switch {
		case holding[a.Attempt] || a.ended:
		case restarted:
			c.lose(a, "its worker crashed", false)
		default:
			c.giveUp(a) // the assignment never arrived
		}
	}
	for _, stray := range w.Strays {
		if holding[stray.Attempt] && c.job(stray.Job).canResume(stray) && c.withinLimits(c.job(stray.Job).class, stray.Queue) {
			c.emit(Fact{Resumed: &Resumed{Worker: w.Name, Attempt: stray.Attempt}})
		}
	}
}

// canResume reports whether a stray's task is just as its loss left it.
func (j *job) canResume(stray Stray) bool {
	attempts := stray.Number
	if !stray.Counted {
		attempts--
	}
	waits := j.Ready.Contains(stray.Task) || j.Held.Contains(stray.Task) && j.raceOf(stray.Task) == nil
	return waits && j.allowance() > 0 && j.Attempts.get(stray.Task) == attempts
}

// RenewLeases gives every worker a whole lease from now. The shell calls it when
// the silence was the server's own: after a restart or a stall.
func (c *Core) RenewLeases() {
	c.nextExpiry = c.now.Mono + wire.Lease
	for _, w := range c.workers {
		w.expiry = c.nextExpiry
	}
}

func (c *Core) expireLeases() {
	if c.config.NoLeases {
		c.nextExpiry = never
	}
	heard := c.now.Mono - c.lag
	if heard < c.nextExpiry {
		return
	}
	c.nextExpiry = never
	for _, w := range c.workers {
		switch {
		case !w.Connected:
		case w.expiry > heard:
			c.nextExpiry = min(c.nextExpiry, w.expiry)
		case !w.linked && c.returning > heard:
			c.nextExpiry = min(c.nextExpiry, c.returning)
		default:
			c.settle(w)
			c.emit(Fact{Disconnected: &Disconnected{Worker: w.Name, At: c.now.Wall}})
			for _, a := range slices.Clone(w.attempts) {
				if !a.ended && (a.job.Spec.OnLost != spec.Wait || a.Doomed || !a.alone() && !a.member()) {
					c.lose(a, "its worker was lost", true)
				}
			}
		}
	}
}
