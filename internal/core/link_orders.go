package core

import (
	"time"

	"sheaf/internal/wire"
)

// This file gathers the orders that each worker is sent at the end of a round.

// restrain tells a worker to stop an attempt that should not run, or not start.
// A worker without a link is told when it opens one.
func (c *Core) restrain(a *attempt) {
	w, run := a.worker, &a.job.Spec.Run
	switch drain := w.Restriction.Drain; {
	case !w.linked:
	case a.Dropped && a.Leader == 0:
		c.ordersFor(w).Abort = append(c.ordersFor(w).Abort, a.Attempt)
	case a.Doomed, a.Dropped, a.Breach != nil, a.member() && c.attempts.get(a.Leader).failure != nil:
		c.ordersFor(w).Kill = append(c.ordersFor(w).Kill, a.Attempt)
	case !run.Once && (drain == DrainNow || drain == DrainGently && run.Snapshot != nil):
		c.ordersFor(w).Evict = append(c.ordersFor(w).Evict, a.Attempt)
	case drain != 0 || !w.trusted() || a.job.Stopped || a.Cancelled != nil || a.among(a.job.Held):
		c.recall(a)
	}
}

// recall asks for an attempt back. It stays its worker's until that answers.
func (c *Core) recall(a *attempt) {
	if a.recallable() {
		a.recalled = true
		a.job.recalls++
		orders := c.ordersFor(a.worker)
		orders.Recall = append(orders.Recall, a.Attempt)
	}
}

func (a *attempt) recallable() bool {
	return a.worker.linked && (!a.started || a.staging) && !a.recalled && a.race != nil
}

func (a *attempt) unrecall() {
	if a.recalled {
		a.recalled = false
		a.job.recalls--
	}
}

func (c *Core) ordersFor(w *worker) *wire.Orders {
	if w.orders == nil {
		if last := len(c.scratch.orders) - 1; last >= 0 {
			w.orders, c.scratch.orders = c.scratch.orders[last], c.scratch.orders[:last]
		} else {
			w.orders = &wire.Orders{}
		}
		c.touch(w)
	}
	return w.orders
}

// Recycle takes back orders that nothing refers to any more. A shell need not.
func (c *Core) Recycle(o *wire.Orders) {
	*o = wire.Orders{Assign: o.Assign[:0], Done: o.Done[:0]}
	c.scratch.orders = append(c.scratch.orders, o)
}

func (c *Core) sendOrders() {
	for _, w := range c.touched {
		if orders := w.orders; orders != nil {
			w.sent++
			orders.Session, orders.Link, orders.Seq, orders.Echo = w.Session, w.Link, w.sent, w.echo
			if orders.Skew = w.skew.Truncate(time.Minute); c.config.Layout.PolicyGroups != nil {
				orders.Stance = c.seat(w).Stance
			}
			c.effects.Orders = append(c.effects.Orders, Addressed{w.Name, orders})
			w.orders = nil
		}
	}
}
