// Package fleet decides when to submit pilots, and when to give one up. It is pure: a shell tells it
// the time and what the grid and the batch system say, and carries out its actions.
package fleet

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A pilot is gone once so many listings in a row have lacked it. A batch system may be slow to show a new job.
	maxMisses = 3
	// startPatience is how long a pilot's job may run before its worker connects, and leavePatience
	// how long after that has left.
	startPatience = 15 * time.Minute
	leavePatience = time.Minute
	// lostPatience is how long a worker that has fallen silent is waited for, unless its job has ended.
	lostPatience = 10 * time.Minute
	// The pause after trouble doubles so many times at most. A rejection costs the batch system less than a pilot that fails.
	rejectionDoublings = 6
	failureDoublings   = 9
	// maxEnded is how many pilots are remembered after their end.
	maxEnded = 10
)

// Rules are the limits within which pilots are submitted.
type Rules struct {
	// MaxPilots bounds all pilots, and MaxQueued those that have yet to connect.
	MaxPilots, MaxQueued int
	// MaxWait is how long one may wait in the batch system's queue.
	MaxWait time.Duration
	// Idle is how long queued pilots are kept while no work waits.
	Idle time.Duration
	// Poll is the time between observations, and the unit of pauses.
	Poll time.Duration
}

// State is how far a pilot has got. The words are stored.
type State string

// The states.
const (
	Queued   State = "queued"
	Starting State = "starting" // its job runs, and its worker has yet to connect
	Running  State = "running"
	Leaving  State = "leaving" // its worker has left, and its job has yet to end
	Lost     State = "lost"
	// A pilot ends in one of these.
	Finished  State = "finished"
	Cancelled State = "cancelled"
	Failed    State = "failed"
)

// Pilot is one batch job, and the worker in it.
type Pilot struct {
	// Name is the worker's. ID is the batch system's, and empty until that has answered.
	Name  string `json:"name"`
	ID    string `json:"id,omitempty"`
	State State  `json:"state"`
	// Reason is why it waits, or how it ended.
	Reason    string    `json:"reason,omitempty"`
	Submitted time.Time `json:"submitted"`
	Since     time.Time `json:"since"`
	Host      string    `json:"host,omitempty"`
	// Attempts counts those that have run on it and ended.
	Attempts int64 `json:"attempts"`
	// Lingers is set from its end until its job has been cancelled, or is gone.
	Lingers bool `json:"lingers,omitempty"`

	misses int
	listed bool // the batch system has shown it
}

func (p *Pilot) pending() bool { return p.State == Queued || p.State == Starting }

func (p *Pilot) enter(now time.Time, state State) {
	if p.State != state {
		p.State, p.Since, p.Reason = state, now, ""
	}
}

// Fleet is the pilots of one shape. What it encodes is all that a restart needs.
type Fleet struct {
	// Prefix starts the name of each of its pilots, and of no other job. Submissions numbers them.
	Prefix      string  `json:"prefix"`
	Submissions int     `json:"submissions"`
	Pilots      []Pilot `json:"pilots"`
	// Ended has the last few and those that linger, the latest last.
	Ended []Pilot `json:"ended"`
	// Rejections counts the submissions since one was accepted, and Failures the times that pilots
	// have failed since one did some work. Nothing is submitted before PausedUntil.
	Rejections  int       `json:"rejections"`
	Failures    int       `json:"failures"`
	PausedUntil time.Time `json:"paused_until,omitzero"`

	unwantedSince time.Time
}

// Actions are what an observation asks of the shell, in this order.
type Actions struct {
	// Ended lists the pilots that have, whose workers and tokens the grid should forget.
	Ended []Ending
	// Strays lists the fleet's jobs that are still there although their pilots have ended. They should be cancelled.
	Strays []Job
	// Submit is how many pilots to add, stopping at a rejection.
	Submit int
}

// Ending is a pilot that has ended. If it lingers, its job should be cancelled. Sure is set if that is known to be there.
type Ending struct {
	Pilot
	Sure bool
}

// Observe brings the fleet up to date.
func (f *Fleet) Observe(now time.Time, r Rules, o Observation) (a Actions) {
	if o.Wanted > 0 {
		f.unwantedSince = time.Time{}
	} else if f.unwantedSince.IsZero() {
		f.unwantedSince = now
	}
	a.Strays = f.strays(o)
	failed, worked := false, false
	for i := range f.Pilots {
		p := &f.Pilots[i]
		before := p.Attempts
		job := p.update(now, o)
		worked = worked || before == 0 && p.Attempts > 0 && p.State != Lost
		if state, reason := f.fate(now, r, o, p, job); state != "" {
			p.enter(now, state)
			p.Reason, failed = reason, failed || state == Failed
			sure := job != nil && !job.Ended
			// A listing that has never shown the job may be late, or call it something else.
			p.Lingers = sure || !o.Listed || !p.listed
			a.Ended = append(a.Ended, Ending{*p, sure})
		}
	}
	for _, e := range a.Ended {
		f.retire(e.Pilot)
	}
	if worked && f.Failures > 0 {
		f.Failures, f.PausedUntil = 0, time.Time{}
	}
	if failed { // pilots that were submitted together fail together, which is one failure
		f.Failures++
		f.pause(now, r)
	}
	a.Submit = f.shortfall(now, r, o.Wanted)
	return a
}

func (f *Fleet) retire(p Pilot) {
	f.Pilots = slices.DeleteFunc(f.Pilots, func(other Pilot) bool { return other.Name == p.Name })
	p.misses = 0
	f.Ended = append(f.Ended, p)
	excess := len(f.Ended) - maxEnded
	f.Ended = slices.DeleteFunc(f.Ended, func(old Pilot) bool {
		excess--
		return excess >= 0 && !old.Lingers
	})
}

// Pause is how long nothing is submitted after the latest trouble.
func (f *Fleet) Pause(r Rules) time.Duration {
	return r.Poll << max(min(f.Rejections, rejectionDoublings), min(f.Failures, failureDoublings))
}

func (f *Fleet) pause(now time.Time, r Rules) { f.PausedUntil = now.Add(f.Pause(r)) }

// shortfall is how many pilots to submit now. After a failure they go one at a time, until one has worked.
func (f *Fleet) shortfall(now time.Time, r Rules, wanted int) int {
	if f.PausedUntil.Sub(now) > f.Pause(r) { // the clock went back
		f.pause(now, r)
	}
	if now.Before(f.PausedUntil) {
		return 0
	}
	f.PausedUntil = time.Time{}
	pending, most := 0, r.MaxQueued
	for _, p := range f.Pilots {
		if p.pending() {
			pending++
		}
	}
	if f.Failures > 0 {
		most = 1
	}
	return max(min(min(wanted, most)-pending, r.MaxPilots-f.Held()), 0)
}

// Add names a new pilot. The shell stores the fleet before it submits that, so that a crash loses no job.
func (f *Fleet) Add(now time.Time) (name string) {
	f.Submissions++
	name = fmt.Sprint(f.Prefix, f.Submissions)
	f.Pilots = append(f.Pilots, Pilot{Name: name, State: Queued, Submitted: now, Since: now})
	return name
}

// Accepted says that the batch system has taken the pilot that was last added.
func (f *Fleet) Accepted(id string) { f.Pilots[len(f.Pilots)-1].ID, f.Rejections = id, 0 }

// Rejected says that it has not. Should the job turn up all the same, it is a stray.
func (f *Fleet) Rejected(now time.Time, r Rules) {
	f.Pilots = f.Pilots[:len(f.Pilots)-1]
	f.Rejections++
	f.pause(now, r)
}

// Stop ends the pilots that have yet to connect. The others leave by themselves.
func (f *Fleet) Stop(now time.Time) (ended []Ending) {
	for _, p := range slices.Clone(f.Pilots) {
		if p.pending() {
			p.enter(now, Cancelled)
			p.Reason, p.Lingers = "`sheaf pilot start` was stopped", true
			ended = append(ended, Ending{p, true})
			f.retire(p)
		}
	}
	return ended
}
