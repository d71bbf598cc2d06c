package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"sheaf/internal/wire"
)

func (c *Core) applyConnected(f *Connected) {
	w := c.named[f.Worker]
	if w == nil {
		w = c.addWorker(WorkerState{Name: f.Worker}, f.Machine.Ephemeral)
	}
	if !w.Connected || w.Session != f.Session {
		w.Since = f.At
	}
	if w.Session != f.Session {
		w.probeAt = 0 // whoever restarted it may have mended it
	}
	w.free = w.free.Plus(f.Machine.Capacity).Minus(w.Machine.Capacity)
	w.Session, w.Link, w.Connected, w.Strays = f.Session, f.Link, true, nil
	c.tally(w, -1)
	c.describeWorker(w, f.Machine)
	c.notePresence(w, f.At)
	w.stamp++
	c.unsettle(w)
}

func (c *Core) addWorker(state WorkerState, intoVacancy bool) *worker {
	w := &worker{WorkerState: state, stamp: 1, free: state.Machine.Capacity}
	if c.seatWorker(w, intoVacancy); w.vacant() {
		return w
	}
	c.named[w.Name] = w
	c.describeWorker(w, w.Machine)
	c.restrict(w, w.Restriction)
	return w
}

func (c *Core) describeWorker(w *worker, m wire.Machine) {
	w.Machine, w.site = m, cmp.Or(m.Labels["site"], m.Host, w.Name)
	w.labels = maps.Clone(m.Labels)
	w.sequence, _ = strconv.Atoi(m.Labels["sequence"])
	c.tally(w, 1)
}

// tally adds a worker to the sum of benchmarks, or takes it out. One that has never connected has none.
func (c *Core) tally(w *worker, sign float64) {
	if w.Machine.Capacity.CPUs > 0 {
		c.benchmarks, c.measured = c.benchmarks+sign*w.benchmark(), c.measured+sign
	}
}

func (c *Core) applyDisconnected(f *Disconnected) error {
	w := c.named[f.Worker]
	if w == nil {
		return fmt.Errorf("the unknown worker %s disconnects", f.Worker)
	}
	w.Connected, w.Since, w.linked = false, f.At, false
	c.swarm.Leave(w.index)
	c.notePresence(w, f.At)
	c.unsettle(w)
	return nil
}

func (c *Core) applyResumed(f *Resumed) error {
	w := c.named[f.Worker]
	i := -1
	if w != nil {
		i = slices.IndexFunc(w.Strays, func(s Stray) bool { return s.Attempt == f.Attempt })
	}
	if i < 0 {
		return fmt.Errorf("attempt %d resumes, but is not adrift", f.Attempt)
	}
	stray := w.Strays[i]
	j := c.job(stray.Job)
	j.Ready.Remove(stray.Task)
	if stray.Counted {
		j.Attempts.decrease(stray.Task)
		j.Losses.decrease(stray.Task)
	}
	c.addAttempt(AttemptState{Assigned: stray.Assigned}, j, w)
	return nil
}

func (c *Core) applyRestricted(f *Restricted) error {
	w := c.named[f.Worker]
	if w == nil {
		return fmt.Errorf("the unknown worker %s is restricted", f.Worker)
	}
	if f.Restriction.Quarantine != w.Restriction.Quarantine {
		w.Streak, w.Strikes = 0, 0
	}
	c.restrict(w, f.Restriction)
	w.Since = f.At
	return nil
}

func (c *Core) restrict(w *worker, r Restriction) {
	w.Restriction, w.probing = r, false
	c.benched = slices.DeleteFunc(c.benched, func(other *worker) bool { return other == w })
	if !w.trusted() {
		c.benched = append(c.benched, w)
		w.probeAt = c.now.Mono + min(firstProbe<<min(r.Quarantine-1, 10), longestProbe)
	}
	c.unsettle(w)
}
