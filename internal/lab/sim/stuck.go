package sim

import (
	"fmt"
	"time"
)

// This file ends a run that would never end by itself.

const (
	// A run is in doubt once this many events have passed, and so many more for each machine,
	// while no task has ended or saved its progress.
	patience        = 2_000_000
	patiencePerHost = 1000
	// A round counts for several events, since it takes that much longer, and a machine's loss of
	// its attempts for many, since it is the surest sign.
	roundCost, lossCost = 10, 200
	// hopefulSpells is how many more such spells a steady attempt may need.
	hopefulSpells = 100
	// maxUndone is how many attempts may be killed in the moment of their start, besides one for
	// each slot, before the clock moves.
	maxUndone = 1000
)

// progressed begins a new spell of patience.
func (r *run) progressed() { r.fruitless, r.spell = 0, r.now }

// hopeless says whether patience has run out. It is renewed while the pool only waits for a job,
// or an attempt has lasted much of the spell and is on its way to its end.
func (r *run) hopeless() bool {
	if r.fruitless <= patience+patiencePerHost*len(r.machines) {
		return false
	}
	coming := 0
	for _, j := range r.world.Jobs[len(r.jobs):] {
		coming += len(j.Work)
	}
	hope := coming == r.left && span(r.world.Jobs[len(r.jobs)].At) != never
	for _, m := range r.machines {
		for _, a := range m.held {
			a.catchUp()
			gain := a.done - max(a.resumed, a.noted)
			hope = hope || r.now-a.started >= (r.now-r.spell)/2 && gain*hopefulSpells > a.whole-a.done
			a.noted = a.done
		}
	}
	if hope {
		r.progressed()
	}
	return !hope
}

// checkCircles keeps a fault of the scheduler from hanging a run: where round trips take no
// time, a scheduler that undoes its own choices stops the clock.
func (r *run) checkCircles() error {
	if r.undone <= maxUndone+r.meter.slots {
		return nil
	}
	return fmt.Errorf("after %s the scheduler starts and kills the same copies for ever, which is a fault of Sheaf's: --replicate off avoids it",
		r.now.Round(time.Second))
}

// stuck explains a run that has given up, or in which nothing more will happen.
func (r *run) stuck(endless bool) error {
	why := "no machine that could run them will ever be there again, or have any speed"
	const tooLate = "simulated time ends after 95 years"
	if len(r.jobs) < len(r.world.Jobs) && span(r.world.Jobs[len(r.jobs)].At) == never {
		why = tooLate
	}
	for _, m := range r.machines {
		if len(m.held) > 0 && m.rate() == 0 {
			why = m.Name + " holds one, and will never again have any speed for it"
		} else if len(m.held) > 0 {
			why = tooLate
		}
	}
	if endless {
		why = "none ends or saves its progress, because machines leave or stall too often for tasks this long"
	}
	return fmt.Errorf("the pool never finishes the work: after %s, %d of %d tasks are left, and %s",
		r.spell.Round(time.Second), r.left, r.meter.Tasks, why)
}
