package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file follows one pilot from its submission to its end.

// Observation is what the batch system said, and then the grid. In that order, a pilot that neither
// knows has really ended without connecting.
type Observation struct {
	// Listed is set if the batch system has said which Jobs it has, and Unlistable if it never does.
	Listed, Unlistable bool
	Jobs               []Job
	// Workers has those that have ever connected, by name.
	Workers map[string]Worker
	// Wanted is how many more workers the waiting tasks would fill.
	Wanted int
}

// Job is one of the batch system's. Its Name is its pilot's, and either that or its ID may be empty.
type Job struct {
	ID, Name string
	// A job that is Broken waits for nothing but to be cancelled.
	Started, Ended, Broken bool
	// Reason is the batch system's word on why it waits or has ended.
	Reason string
}

func (j Job) is(p Pilot) bool { return j.Name == p.Name || j.Name == "" && j.ID == p.ID }

// Worker is one of the grid's.
type Worker struct {
	// One that is not Connected has Left in good order, or has been lost.
	Connected, Left bool
	Host            string
	Attempts        int64
}

// update takes in what is said of a pilot, and returns its job if that is listed.
func (p *Pilot) update(now time.Time, o Observation) (job *Job) {
	if i := slices.IndexFunc(o.Jobs, func(j Job) bool { return j.is(*p) }); i >= 0 {
		job = &o.Jobs[i]
		p.ID, p.misses, p.listed = cmp.Or(p.ID, job.ID), 0, true
	} else if o.Listed {
		p.misses++
	}
	w, known := o.Workers[p.Name]
	if known {
		p.Host, p.Attempts = w.Host, w.Attempts
	}
	switch {
	case w.Connected:
		p.enter(now, Running)
	case w.Left:
		p.enter(now, Leaving)
	case known && p.State != Leaving: // the server forgets at a restart how a worker went
		p.enter(now, Lost)
	case !p.pending(): // the grid has forgotten it, so it went a while ago, and nobody can say how
		if p.State != Lost {
			p.enter(now, Leaving)
		}
	case job != nil && job.Started:
		p.enter(now, Starting)
	case job != nil && !job.Ended:
		p.enter(now, Queued)
		p.Reason = job.Reason
	}
	return job
}

// fate is the state in which a pilot ends now, if it does, and why.
func (f *Fleet) fate(now time.Time, r Rules, o Observation, p *Pilot, job *Job) (State, string) {
	gone, age, said := job != nil && job.Ended || p.misses >= maxMisses, now.Sub(p.Since), ""
	if job != nil && job.Reason != "" {
		said = " (" + job.Reason + ")"
	}
	switch p.State {
	case Running: // its worker has the last word, whatever became of the listing
	case Leaving:
		if job != nil && !job.Ended && age < leavePatience {
			break
		} else if _, known := o.Workers[p.Name]; known && p.Attempts == 0 && o.Wanted > 0 {
			return Failed, "it left without having been given a task, although tasks wait"
		}
		return Finished, ""
	case Lost:
		if gone {
			return Failed, "its job ended while its worker was running" + said
		} else if age >= lostPatience {
			return Failed, fmt.Sprintf("its worker has been silent for %v", lostPatience)
		}
	default:
		switch {
		case job != nil && job.Broken:
			return Failed, "the batch system cannot start it" + said
		case gone && !p.listed:
			return Failed, "its job is unknown to the batch system, and its worker never connected"
		case gone:
			return Failed, "its job ended before its worker connected" + said
		case p.State == Starting && age >= startPatience:
			return Failed, fmt.Sprintf("its job has run for %v, and its worker has not connected", startPatience)
		case p.State == Queued && now.Sub(p.Submitted) >= r.MaxWait:
			return Failed, fmt.Sprintf("it did not start within --start-timeout %v%s", r.MaxWait, said)
		case p.State == Queued && o.Wanted == 0 && now.Sub(f.unwantedSince) >= r.Idle:
			return Cancelled, "no task waits for it any more"
		}
	}
	return "", ""
}
