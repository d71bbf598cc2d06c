package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file is the simulated server: its rounds, its disk and its network.

// tick gives the core the rounds that it asks for, and no others.
func (w *world) tick() {
	if w.core != nil && w.core.Deadline() <= w.now-w.booted {
		w.round(func() {})
	}
	w.after(500*time.Millisecond, w.tick)
}

func (w *world) time() Time {
	return Time{Mono: w.now - w.booted, Wall: 1.8e15 + w.now.Microseconds() + w.wallShift}
}

func (w *world) restore() *Core {
	var s State
	if w.checkpoint != nil {
		if err := codec.Unmarshal(w.checkpoint, &s); err != nil {
			panic(err)
		}
	}
	c, err := Restore(w.config, s)
	for _, data := range w.journal[w.cut:] {
		var facts []Fact
		if err = cmp.Or(err, codec.Unmarshal(data, &facts)); err == nil {
			_, err = c.Replay(facts)
		}
	}
	if err != nil {
		panic(err)
	}
	return c
}

func (w *world) boot() {
	w.core, w.booted = w.restore(), w.now
	w.core.SetTime(w.time())
	w.core.RenewLeases()
	for _, m := range w.machines {
		if w.net.IntN(2) == 0 { // the others learn of the restart only from the server
			w.after(between(w.net, 0, 2*time.Second), m.reconnect)
		}
	}
}

// checkReplay demands that the journal give exactly the state in memory.
func (w *world) checkReplay() {
	describe := func(c *Core) string {
		s, text := c.State(), ""
		for _, j := range s.Jobs {
			for _, name := range slices.Sorted(maps.Keys(j.Conduct)) {
				text += fmt.Sprintf("%+v", *j.Conduct[name])
			}
			j.Spec, j.Conduct = nil, nil
			text += fmt.Sprintf("%+v\n", j)
		}
		s.Jobs = nil
		for i := range s.Attempts {
			text += fmt.Sprintf("%+v%+v", s.Attempts[i].From, s.Attempts[i].Breach)
			s.Attempts[i].From, s.Attempts[i].Breach = nil, nil
		}
		return text + fmt.Sprintf("%+v", s)
	}
	if live, replayed := describe(w.core), describe(w.restore()); live != replayed {
		w.fail("replay differs:\n%s\n%s", live, replayed)
	}
}

// round runs one round of the server, and reports whether it was answered.
func (w *world) round(event func()) bool {
	if w.core == nil {
		return false
	}
	w.core.SetTime(w.time())
	event()
	effects := w.core.Flush()
	if err := w.core.checkUnder(w.wayward); err != nil {
		w.fail("%v", err)
	}
	dies := w.dieAt != 0 && len(effects.Facts) > 0
	if !dies || w.dieAt == 2 {
		w.commit(effects)
	}
	if dies {
		w.seen["server crash"]++
		w.core, w.dieAt = nil, 0
		w.after(between(w.plan, 0, 25*time.Second), w.boot)
		return false
	}
	for _, o := range effects.Orders {
		o.Orders.Runs = map[int64]*spec.Run{}
		for _, a := range o.Orders.Assign {
			w.specs[a.Job] = w.core.Spec(a.Job)
			o.Orders.Runs[a.Job] = &w.specs[a.Job].Run
		}
		m := w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == o.Worker })]
		w.transmit(m, func() { m.receive(o.Orders) })
	}
	w.servePolicies(effects)
	if w.curious != nil && w.curious.IntN(16) == 0 {
		w.inquire()
	}
	return true
}

func (w *world) commit(effects Effects) {
	if len(effects.Facts) > 0 {
		w.journal = append(w.journal, codec.Marshal(effects.Facts))
	}
	for _, name := range effects.Garbage {
		delete(w.blobs, name)
	}
	for _, name := range w.core.KeptBlobs() {
		if _, ok := w.blobs[name]; !ok {
			w.fail("the snapshot %s is kept, and its blob is garbage", name)
		}
	}
	for _, fact := range effects.Facts {
		w.count(fact)
		switch {
		case fact.Assigned != nil:
			if w.journaled[fact.Assigned.Attempt] = new(*fact.Assigned); w.accepted[taskID{fact.Assigned.Job, fact.Assigned.Task}] {
				w.fail("a task that succeeded is assigned again: %+v", fact.Assigned)
			}
			w.checkAssigned(fact.Assigned)
			w.checkTerm(fact.Assigned)
			if a := w.core.attempts.get(fact.Assigned.Attempt); a != nil && !a.claimed {
				w.seen["prefetched"]++
			}
		case fact.Saved != nil:
			a := w.journaled[fact.Saved.Attempt]
			if t := (taskID{a.Job, a.Task}); fact.Saved.Snapshot.Work < w.best[t] && !w.meddled[a.Job] {
				w.fail("task %v keeps a worse snapshot than it had", t)
			} else {
				w.best[t] = fact.Saved.Snapshot.Work
			}
		case fact.Ended != nil:
			if outcome := fact.Ended.Result.Outcome; outcome == wire.Evicted && fact.Ended.Charge != 0 {
				w.fail("an eviction is charged: %+v", fact.Ended)
			}
		}
	}
	for _, r := range effects.Records {
		t := taskID{r.Job, r.Task}
		w.checkSpan(&r)
		if w.records++; r.Verdict == Moot {
			continue
		}
		if r.Seq != w.records || w.accepted[t] {
			w.fail("record %d is out of sequence, or follows its task's success: %+v", w.records, r)
		}
		if w.accepted[t] = r.Verdict == Succeeded; w.accepted[t] && cmp.Or(string(r.Result.Outputs.Data), string(r.Result.Stdout.Data)) != fmt.Sprint(t) {
			w.fail("task %v got the output %q", t, r.Result.Stdout.Data)
		}
	}
}

// count notes what the simulation has covered.
func (w *world) count(fact Fact) {
	for what, happened := range map[string]bool{
		"resumed":      fact.Resumed != nil,
		"stopped":      fact.Changed != nil && fact.Changed.Action == Stop,
		"copy":         fact.Assigned != nil && fact.Assigned.Copy,
		"gave way":     fact.Dropped != nil && w.core.attempts.get(fact.Dropped.Attempt) != nil && w.core.attempts.get(fact.Dropped.Attempt).racing(),
		"batch":        fact.Assigned != nil && fact.Assigned.More != nil,
		"copied batch": fact.Assigned != nil && fact.Assigned.More != nil && fact.Assigned.Copy,
		"split":        fact.Ended != nil && fact.Ended.Charge == Split,
		"breach":       fact.Ended != nil && fact.Ended.Breach != nil,
		"queued":       fact.Assigned != nil && fact.Assigned.Queue != "",
		"shared GPU":   fact.Assigned != nil && fact.Assigned.GPU != 0 && fact.Assigned.GPU != fact.Assigned.Attempt,
		"snapshot":     fact.Saved != nil,
		"drained":      fact.Restricted != nil && fact.Restricted.Restriction.Drain != 0,
		"quarantined":  fact.Restricted != nil && fact.Restricted.Restriction.Quarantine == 1,
		"free try":     fact.Ended != nil && fact.Ended.Charge == Suspicion,
	} {
		if happened {
			w.seen[what]++
		}
	}
	if fact.Ended != nil {
		w.seen[map[wire.Outcome]string{
			wire.Lost: "lost", wire.Evicted: "evicted", wire.Returned: "returned", wire.Killed: "killed",
		}[fact.Ended.Result.Outcome]]++
	}
}

func (a *attempt) racing() bool { return a.job.live[a.Task] != nil }

// transmit carries a message between the server and a machine, badly until the
// faults end.
func (w *world) transmit(m *machine, deliver func()) {
	faulty, luck := w.now < faultsEnd, w.net.IntN(100)
	if w.now < m.cutUntil || faulty && luck < 2 && !w.gentle {
		w.seen["dropped"]++
		return
	}
	delay := time.Millisecond
	if faulty && luck >= 97 {
		delay = between(w.net, 0, 300*time.Millisecond)
	}
	w.after(delay, deliver)
	if faulty && luck%20 == 5 {
		w.seen["duplicate"]++
		w.after(between(w.net, 0, 30*time.Second), deliver)
	}
}
