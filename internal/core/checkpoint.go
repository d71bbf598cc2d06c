package core

import (
	"fmt"
	"slices"

	"sheaf/internal/wire"
)

// State is all of a core's durable state, as a checkpoint stores it.
type State struct {
	Jobs        []JobState     `cbor:"1,keyasint,omitempty"`
	Workers     []WorkerState  `cbor:"2,keyasint,omitempty"`
	Attempts    []AttemptState `cbor:"3,keyasint,omitempty"`
	LastJob     int64          `cbor:"4,keyasint,omitempty"`
	LastAttempt wire.AttemptID `cbor:"5,keyasint,omitempty"`
	LastRecord  uint64         `cbor:"6,keyasint,omitempty"`
	Users       []UserState    `cbor:"7,keyasint,omitempty"`
}

// State returns the durable state between rounds. It shares memory with the
// core, so encode it before the next event.
func (c *Core) State() State {
	s := State{LastJob: c.lastJob, LastAttempt: c.lastAttempt, LastRecord: c.lastRecord}
	s.Workers, s.Attempts = slices.Grow(s.Workers, len(c.workers)), slices.Grow(s.Attempts, c.attempts.count)
	s.Jobs = make([]JobState, len(c.jobs))
	for i, j := range c.jobs {
		s.Jobs[i] = j.JobState
		for _, set := range s.Jobs[i].sets() {
			if (*set).IsEmpty() {
				*set = nil
			}
		}
	}
	for _, u := range c.users {
		if u.saved.At > 0 {
			s.Users = append(s.Users, u.saved)
		}
	}
	for _, w := range c.workers {
		s.Workers = append(s.Workers, w.WorkerState)
		for _, a := range w.attempts {
			s.Attempts = append(s.Attempts, a.AttemptState)
		}
	}
	return s
}

// Restore returns a core in a stored state, which it takes over.
func Restore(config Config, s State) (*Core, error) {
	c := New(config)
	c.lastJob, c.lastAttempt, c.lastRecord = s.LastJob, s.LastAttempt, s.LastRecord
	c.applyUsed(s.Users)
	for _, state := range s.Jobs {
		c.addJob(state)
	}
	for _, state := range s.Workers {
		c.addWorker(state, false)
	}
	for _, state := range s.Attempts {
		j, w := c.job(state.Job), c.named[state.Worker]
		if j == nil || w == nil {
			return nil, fmt.Errorf("attempt %d has no job or no worker", state.Attempt)
		}
		c.addAttempt(state, j, w)
	}
	for _, j := range c.jobs {
		if c.requeue(j, j.Ended); j.class != nil && j.unsupplied() {
			c.reassess(j) // which asks again if it is due
		}
	}
	c.settleTouched()
	c.endRound()
	return c, nil
}
