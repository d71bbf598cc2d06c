package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// JobState is the durable state of a job. Tasks are sets of positions, so a job
// of ten million tasks takes a few kilobytes.
//
// Each task is in exactly one of: Ready, Succeeded, Failed, Cancelled, assigned
// to a worker, or Held and not assigned.
type JobState struct {
	ID        int64     `cbor:"1,keyasint"`
	Spec      *spec.Job `cbor:"2,keyasint"`
	Key       string    `cbor:"3,keyasint,omitempty"`
	Submitted int64     `cbor:"4,keyasint"`
	Started   int64     `cbor:"5,keyasint,omitempty"`
	Ended     int64     `cbor:"6,keyasint,omitempty"`

	Ready     *roaring.Bitmap `cbor:"7,keyasint"`
	Held      *roaring.Bitmap `cbor:"8,keyasint"`
	Succeeded *roaring.Bitmap `cbor:"9,keyasint"`
	Failed    *roaring.Bitmap `cbor:"10,keyasint"`
	Cancelled *roaring.Bitmap `cbor:"11,keyasint"`
	// Skipped is the part of Cancelled that a Stop put there.
	Skipped *roaring.Bitmap `cbor:"12,keyasint"`
	// Doubted holds tasks that were on a lost worker. See Doubt.
	Doubted *roaring.Bitmap `cbor:"13,keyasint"`

	// The counts of each task that has not succeeded.
	Attempts Tally `cbor:"14,keyasint,omitempty"`
	Failures Tally `cbor:"15,keyasint,omitempty"`
	Losses   Tally `cbor:"16,keyasint,omitempty"`

	// Stopped is set after a Stop, and Aborted after the whole job's Cancel,
	// until a Retry.
	Stopped bool `cbor:"17,keyasint,omitempty"`
	Aborted bool `cbor:"18,keyasint,omitempty"`
	// Shared names the workers that have proved that they see the directory.
	Shared []string `cbor:"19,keyasint,omitempty"`
	// Mean is a moving average of the duration of the last Samples tasks.
	Mean    time.Duration `cbor:"20,keyasint,omitempty"`
	Samples int           `cbor:"21,keyasint,omitempty"`
	// Inherited counts the tasks that were done before the job was submitted.
	Inherited int64 `cbor:"22,keyasint,omitempty"`
}

type job struct {
	JobState
	indices spec.Range
	class   *class // nil once the job has ended
	live    map[uint32]*attempt
	running int    // live attempts that hold resources; the rest are prefetched
	recalls int    // live attempts that have been asked back
	changed uint64 // the last round in which its status changed
}

func (j *job) ended() bool { return j.Ready.IsEmpty() && j.Held.IsEmpty() && len(j.live) == 0 }

func (j *job) prefetched() int { return len(j.live) - j.running }

// allowance is how many more attempts the job may have now.
func (j *job) allowance() int {
	if j.Spec.MaxRunning == 0 {
		return spec.MaxTasks
	}
	return max(j.Spec.MaxRunning-len(j.live), 0)
}

// liveAttempts lists the job's attempts in task order.
func (j *job) liveAttempts() []*attempt {
	return slices.SortedFunc(maps.Values(j.live), func(a, b *attempt) int { return cmp.Compare(a.Task, b.Task) })
}

func (j *job) view() policy.Job {
	return policy.Job{ID: j.ID, Owner: j.Spec.Owner, Priority: j.Spec.Priority, Needs: j.Spec.Run.Needs, MeanDuration: j.Mean}
}

// submission identifies a request, so that repeating it makes no second job.
type submission struct{ owner, key string }

// AttemptState is the durable state of an attempt.
type AttemptState struct {
	Assigned `cbor:"1,keyasint"`
	// Doomed is set once the attempt's task has been cancelled.
	Doomed bool `cbor:"2,keyasint,omitempty"`
}

type attempt struct {
	AttemptState
	job    *job
	worker *worker
	reason string

	started  bool // its worker has said so
	claimed  bool // it has started, or there is room for it to start
	recalled bool
	ended    bool
}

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
	Since  int64   `cbor:"6,keyasint"`
	Strays []Stray `cbor:"7,keyasint,omitempty"`
}

type worker struct {
	WorkerState
	index    int
	attempts []*attempt // in the order assigned
	free     policy.Resources
	queued   int // attempts that are not claimed

	vitals wire.Vitals
	skew   time.Duration
	stamp  uint64 // rises when what conditions see of the worker changes

	linked         bool // its link is open, which no link is after a restart
	leaving        bool
	received, sent uint64
	echo, expiry   time.Duration
	orders         *wire.Orders // to send at the end of the round

	touched    bool // it is in Core.touched
	unsettled  bool
	progressed bool // it finished or was given a task in this round
}

func (w *worker) takesWork() bool { return w.linked && !w.leaving }

func (c *Core) job(id int64) *job {
	i, found := slices.BinarySearchFunc(c.jobs, id, func(j *job, id int64) int { return cmp.Compare(j.ID, id) })
	if !found {
		return nil
	}
	return c.jobs[i]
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

func (c *Core) notify(j *job) {
	if j.changed != c.round {
		j.changed = c.round
		c.effects.Jobs = append(c.effects.Jobs, j.ID)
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
		if a := w.attempts[i]; !a.claimed && roomFor(a.job, w) > 0 {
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
	w, needs := a.worker, a.job.Spec.Run.Needs
	if a.claimed = claimed; claimed {
		w.free, w.queued, a.job.running = w.free.Minus(needs), w.queued-1, a.job.running+1
	} else {
		w.free, w.queued, a.job.running = w.free.Plus(needs), w.queued+1, a.job.running-1
	}
	c.notify(a.job)
}

func (c *Core) markIdle(w *worker) { c.idle.SetTo(uint(w.index), w.takesWork() && w.free.CPUs > 0) }
