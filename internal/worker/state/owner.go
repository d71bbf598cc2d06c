package state

import (
	"cmp"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// SetHarvest says how to react to the owner.
func (w *Worker) SetHarvest(h Harvest) { w.harvest = h }

// Harvest is how the worker now reacts to the owner.
func (w *Worker) Harvest() Harvest {
	if w.harvest.Chosen || w.stance.Reaction == "" {
		return w.harvest
	}
	return Harvest{Reaction: Reaction(w.stance.Reaction), Patience: cmp.Or(w.stance.Patience, w.harvest.Patience)}
}

// SetOwner says why the machine counts as in use by its owner, or with the empty
// string that it does not. The shell repeats it about every second.
func (w *Worker) SetOwner(now time.Duration, why string) {
	if w.owner == "" {
		w.ownerSince = now
	}
	w.owner, w.pressing, w.yieldDue = why, w.pressing || why != w.owner, w.yieldDue || why+w.owner != ""
}

// freeze notes which attempts their users have suspended.
func (w *Worker) freeze(orders *wire.Orders) {
	thawed := orders.Thaw
	if orders.Seq == 1 {
		thawed = w.holding()
	}
	for i, ids := range [][]wire.AttemptID{thawed, orders.Freeze} {
		for _, id := range ids {
			if a, frozen := w.held[id], i == 1; a != nil && a.frozen != frozen {
				a.frozen, w.yieldDue = frozen, true
			}
		}
	}
}

// yield brings the running attempts into line with the owner's presence, and with their users' wishes. One whose
// task would fail if it were interrupted is suspended for as long as it takes. One
// that spans workers never is, since it would hold all the others idle.
func (w *Worker) yield(now time.Duration) {
	if !w.yieldDue {
		return
	}
	w.yieldDue = false
	harvest := w.Harvest()
	reaction := harvest.Reaction
	if w.owner == "" {
		reaction = ""
	} else if reaction == Suspend && now-w.ownerSince >= harvest.Patience {
		reaction = Migrate
	}
	for _, id := range w.holding() {
		a, wanted := w.held[id], reaction
		if a.phase != running {
			continue
		}
		if len(a.Members) > 1 && wanted == Suspend {
			wanted = Migrate
		} else if len(a.Members) < 2 && wanted == Migrate && a.Run.Once {
			wanted = Suspend
		}
		if a.frozen && wanted != Migrate {
			wanted = Suspend
		}
		if wanted != a.yield {
			a.yield = wanted
			w.actions.Yield = append(w.actions.Yield, Yield{id, wanted})
		}
		if wanted == Migrate {
			w.stop(now, a, wire.Evicted)
		}
	}
}

// Continue starts an attempt that an earlier run of the worker left a snapshot of,
// without waiting for a lease, and reports whether there was room. If the task has
// moved on meanwhile, the server kills the attempt when it hears of it.
func (w *Worker) Continue(now time.Duration, assignment wire.Assignment, run *spec.Run) bool {
	a := &Attempt{Assignment: assignment, Run: run, since: now}
	if w.held[assignment.Attempt] != nil || w.owner != "" || w.free.Holds(w.needs(a)) == 0 {
		return false
	}
	w.held[a.Attempt] = a
	w.start(now, a)
	return true
}
