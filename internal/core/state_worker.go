package core

import (
	"time"

	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// Stray is an attempt that was adrift when its worker was lost.
type Stray struct {
	Assigned `cbor:"1,keyasint"`
	// Counted is set if it was recorded as lost, and not as never started.
	Counted bool `cbor:"2,keyasint,omitempty"`
}

// WorkerState is the durable state of a worker.
type WorkerState struct {
	Name      string       `cbor:"1,keyasint"`
	Machine   wire.Machine `cbor:"2,keyasint"`
	Session   uint64       `cbor:"3,keyasint"`
	Link      uint64       `cbor:"4,keyasint"`
	Connected bool         `cbor:"5,keyasint,omitempty"`
	// Since is when it last connected or disconnected.
	Since       int64       `cbor:"6,keyasint"`
	Strays      []Stray     `cbor:"7,keyasint,omitempty"`
	Restriction Restriction `cbor:"8,keyasint,omitzero"`
	// Streak counts its failures since its last success, and Strikes those of them
	// whose tasks then succeeded elsewhere.
	Streak  int `cbor:"9,keyasint,omitempty"`
	Strikes int `cbor:"10,keyasint,omitempty"`
	// Presence has the times at which it became available and ceased to be, by turns. It is
	// available while it is connected and not Owned.
	Presence []int64 `cbor:"11,keyasint,omitempty"`
	Owned    bool    `cbor:"12,keyasint,omitempty"`
	// Ran counts the attempts that have run on it and ended.
	Ran int64 `cbor:"13,keyasint,omitempty"`
}

// worker has first what every task touches, so that this takes few lines of the processor's cache.
type worker struct {
	index    int
	attempts []*attempt // in the order assigned
	free     policy.Resources
	queued   int // attempts that are not claimed
	// copies counts the attempts that began as copies, and dying those that were dropped.
	copies, dying int
	stamp         uint64 // rises when what conditions see of the worker changes

	linked     bool // its link is open, which no link is after a restart
	leaving    bool
	probing    bool // it may try a task, in quarantine
	touched    bool // it is in Core.touched
	unsettled  bool
	progressed bool   // it finished or was given a task in this round
	owner      string // why it counts as in use by its owner

	received, sent uint64
	echo, expiry   time.Duration
	answerBy       time.Duration // when it is late with a recall, or 0 if it has spoken since
	ends           time.Duration // when its time runs out, or 0 if it never does
	orders         *wire.Orders  // to send at the end of the round
	reserved       reservation
	// cpus and freeCPUs are its parts of the core's.
	cpus, freeCPUs int

	WorkerState

	labels   map[string]string // a copy, for policies
	site     string
	sequence int
	promise  promise
	// seat holds while seatStamp is its stamp.
	seat      layout.Seat
	seatStamp uint64
	gpus      []sharedGPU
	vitals    wire.Vitals
	peer      wire.Peer
	// gained lists the content that it has lately got, after so many others that are no longer listed.
	gained       []spec.Key
	gainedBefore int
	skew         time.Duration
	probeAt      time.Duration // when it may next be probing
	failedAt     time.Duration // when it last failed a task
}

// available reports whether the worker is there and willing, in quarantine or not.
func (w *worker) available() bool {
	return w.linked && !w.leaving && w.owner == "" && w.Restriction.Drain == 0
}

func (w *worker) trusted() bool { return w.Restriction.Quarantine == 0 }

func (w *worker) takesWork() bool {
	return w.available() && (w.trusted() || w.probing && len(w.attempts) == 0)
}

func (c *Core) workerNamed(name string) *worker {
	if c.latest != nil && c.latest.Name == name {
		return c.latest
	}
	return c.named[name]
}

// unsettle notes that a worker's attempts, or what they may use, have changed.
func (c *Core) unsettle(w *worker) {
	w.unsettled = true
	c.touch(w)
}

func (c *Core) touch(w *worker) {
	if !w.touched {
		w.touched = true
		c.touched = append(c.touched, w)
	}
}

func (c *Core) settleTouched() {
	for _, w := range c.touched {
		c.settle(w)
	}
}

// settle works out which of a worker's attempts hold its resources, by the rule
// that the worker itself follows: those that have started, and then each in
// turn that fits.
func (c *Core) settle(w *worker) {
	if !w.unsettled {
		return
	}
	w.unsettled = false
	if w.free.CPUs < 0 || w.free.Memory < 0 || w.free.GPUs < 0 {
		// The worker has started others than were expected.
		for _, a := range w.attempts {
			c.claim(a, a.started)
		}
	}
	for i := 0; i < len(w.attempts) && w.queued > 0 && w.free.CPUs > 0; i++ {
		if a := w.attempts[i]; !a.claimed && w.free.Holds(a.job.Spec.Run.Needs) > 0 {
			c.claim(a, true)
		}
	}
	c.markIdle(w)
}

// claim counts an attempt as running, or as queued.
func (c *Core) claim(a *attempt, claimed bool) {
	if claimed == a.claimed {
		return
	}
	w, needs, change := a.worker, a.job.Spec.Run.Needs, 1
	if a.claimed = claimed; claimed {
		w.free, a.took, a.since = w.free.Minus(needs), c.now.Mono, c.now.Mono
	} else {
		w.free, change = w.free.Plus(needs), -1
	}
	u := a.job.user
	c.accrue(u)
	u.held, u.lastHeld = u.held+change*needs.CPUs, c.now.Wall
	if a.Dropped {
		u.leaving += change * needs.CPUs
	}
	if w.queued, c.queued = w.queued-change, c.queued-change; a.race != nil {
		a.job.running += change
		c.notify(a.job)
	}
}

func (c *Core) markIdle(w *worker) {
	c.cpus, c.freeCPUs, w.cpus, w.freeCPUs = c.cpus-w.cpus, c.freeCPUs-w.freeCPUs, 0, 0
	if w.takesWork() {
		w.cpus, w.freeCPUs = w.Machine.Capacity.CPUs, max(w.free.CPUs, 0)
	}
	c.cpus, c.freeCPUs = c.cpus+w.cpus, c.freeCPUs+w.freeCPUs
	idle := w.freeCPUs > 0
	c.stirred = c.stirred || idle && !c.idle.Test(uint(w.index))
	c.idle.SetTo(uint(w.index), idle)
}

// claimed yields the attempts that hold resources. Those are mostly its first, so this spends next to
// nothing on the prefetched.
func (w *worker) claimed(yield func(*attempt) bool) {
	for i, left := 0, len(w.attempts)-w.queued; left > 0; i++ {
		if a := w.attempts[i]; a.claimed {
			if left--; !yield(a) {
				return
			}
		}
	}
}

// claimedBy lists a job's attempts that hold resources, also those that no longer count.
func (c *Core) claimedBy(j *job) []*attempt {
	if len(j.live)+j.dropped == 0 {
		return nil
	}
	attempts := make([]*attempt, 0, j.running)
	for _, w := range c.workers {
		for a := range w.claimed {
			if a.job == j {
				attempts = append(attempts, a)
			}
		}
	}
	return attempts
}
