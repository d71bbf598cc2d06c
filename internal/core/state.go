package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// JobState is the durable state of a job. Tasks are sets of positions, so a job
// of ten million tasks takes a few kilobytes.
//
// Each task is in exactly one of: Ready, Blocked, Succeeded, Failed, Cancelled, assigned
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

	Copies CopyCounts `cbor:"23,keyasint,omitzero"`
	// Recent holds the latest successes of a job that may be copied.
	Recent    []Sample            `cbor:"24,keyasint,omitempty"`
	Snapshots map[uint32]Snapshot `cbor:"25,keyasint,omitempty"`
	// Blamed has, for each task that is to run again after a failure, the worker
	// that it failed on. Checked holds the tasks that have had their free try.
	Blamed  map[uint32]string `cbor:"26,keyasint,omitempty"`
	Checked *roaring.Bitmap   `cbor:"27,keyasint"`
	// Conduct is each worker's record with this job, until the job ends.
	Conduct map[string]*Conduct `cbor:"28,keyasint,omitempty"`
	// Blocked holds the tasks that wait for other tasks or jobs, and Stranded the part of Failed
	// that waited in vain.
	Blocked  *roaring.Bitmap `cbor:"29,keyasint"`
	Stranded *roaring.Bitmap `cbor:"30,keyasint"`
	// Transfer is what the attempts that have ended took to get their inputs.
	Transfer wire.Transfer `cbor:"31,keyasint,omitzero"`
	Supplied bool          `cbor:"32,keyasint,omitempty"`
	Batches  BatchCounts   `cbor:"33,keyasint,omitzero"`
	// Calls has the arguments of a resident job's unfinished tasks.
	Calls map[uint32]spec.Call `cbor:"34,keyasint,omitempty"`
}

// CopyCounts is what came of a job's copies.
type CopyCounts struct {
	Made int `cbor:"1,keyasint,omitempty"`
	// Won and Lost count the races that a copy won, and that the first attempt won.
	Won  int `cbor:"2,keyasint,omitempty"`
	Lost int `cbor:"3,keyasint,omitempty"`
	// Waste is the CPU-time reserved by copies that did not win.
	Waste time.Duration `cbor:"4,keyasint,omitempty"`
}

// Sample is a success: which task, where, and how long it took.
type Sample struct {
	Duration time.Duration `cbor:"1,keyasint"`
	Worker   string        `cbor:"4,keyasint"`
	Task     uint32        `cbor:"3,keyasint,omitempty"`
	// Batch is its number of tasks, if the job runs in batches.
	Batch int `cbor:"5,keyasint,omitempty"`
}

// race is the attempts that count for one task, the oldest first.
type race struct {
	attempts []*attempt
	spoiled  bool // one of them failed, so more would only fail too
	first    [1]*attempt
}

type job struct {
	JobState
	indices   spec.Range
	user      *user
	class     *class // nil once the job has ended
	live      map[uint32]*race
	copies    int            // attempts in live beyond the first of each task
	dropped   int            // attempts that no longer count, and have yet to end
	running   int            // attempts in live that hold resources; the rest are prefetched
	wary      roaring.Bitmap // the tasks in Blamed
	rethinkAt time.Duration  // when its replication is asked again
	recalls   int            // live attempts that have been asked back
	changed   uint64         // the last round in which its status changed
	// parents are the jobs that it waits for, and children those that wait for it.
	parents, children []edge
	supplying         bool // the shell has been asked for the outputs that it takes
	callBytes         int

	// What policies go by. All of it is dropped when the job ends.
	// own is the policy that it names, and policy the one in force.
	own, policy       *policy.Policy
	regime            Regime
	switchedAt        time.Duration
	survey, chosenFor survey
	predicted         prediction
	// finished counts the tasks that have ended, and finishedSize adds up their sizes.
	finished     int
	finishedSize float64
	counted      int // its part of Core.backlog
	use          use
	// high is its part of the high queue, or nil. While that is served, quota bounds live.
	high      *roaring.Bitmap
	quota     int
	pressed   bool
	restUntil time.Duration // its replication is not asked before
	profile   *Profile
	line      *roaring.Bitmap // the places in profile.order of the ready tasks, and of some that were
	pace      pace
	batcher   batcher
	// leastCost is what running tasks have shown of the cost, before any has ended.
	leastCost float64
	plan      *plan
	asked     bool   // a search for its plan is under way
	askedAt   uint64 // one more than its successes at the last search
	links     *graph
	turn      int64
	rating    float64
	keptIn    uint64 // the last round in which it tried to keep room
	// stocks has what each worker has of its inputs, by index, and rescued the tasks that were moved for them.
	stocks  []stock
	rescued roaring.Bitmap
	// tight is the least space that a worker has for a task's own inputs. It holds until tightUntil,
	// or until a worker comes or goes.
	tight      int64
	tightUntil time.Duration
	tightMoves int
	progressAt time.Duration // when transfers may next change its status
}

func (j *job) ended() bool {
	return len(j.live) == 0 && j.Ready.IsEmpty() && j.Held.IsEmpty() && j.Blocked.IsEmpty()
}

func (j *job) prefetched() int { return len(j.live) + j.copies - j.running }

// leeway is how many more attempts the job may have now.
func (j *job) leeway() int {
	n := spec.MaxTasks
	if j.Spec.MaxRunning > 0 {
		n = j.Spec.MaxRunning - len(j.live) - j.copies - j.dropped
	}
	if j.quota > 0 {
		n = min(n, j.quota-len(j.live))
	}
	return max(n, 0)
}

// allowance is how many of those it may start before it is another user's turn.
func (j *job) allowance() int {
	if u := j.user; u.ration > 0 {
		return min(j.leeway(), max(u.ration-u.held+j.Spec.CPUs()-1, 0)/j.Spec.CPUs())
	}
	return j.leeway()
}

// liveAttempts lists the job's attempts in task order.
func (j *job) liveAttempts() []*attempt {
	var attempts []*attempt
	for _, task := range slices.Sorted(maps.Keys(j.live)) {
		attempts = append(attempts, j.live[task].attempts...)
	}
	return attempts
}

// runningTasks counts tasks and not attempts.
func (j *job) runningTasks() int {
	if j.copies == 0 && j.Spec.Batch == nil {
		return j.running
	}
	n := 0
	for _, r := range j.live {
		if r.running() {
			n += r.attempts[0].count()
		}
	}
	return n
}

func (r *race) running() bool {
	return slices.ContainsFunc(r.attempts, func(a *attempt) bool { return a.claimed })
}

// submission identifies a request, so that repeating it makes no second job.
type submission struct{ owner, key string }

// AttemptState is the durable state of an attempt.
type AttemptState struct {
	Assigned `cbor:"1,keyasint"`
	// Doomed is set once the attempt's task has been cancelled.
	Doomed  bool `cbor:"2,keyasint,omitempty"`
	Dropped bool `cbor:"3,keyasint,omitempty"`
	// From is the snapshot that it began with, if any.
	From *Snapshot `cbor:"4,keyasint,omitempty"`
	// Cancelled has the tasks of a batch that have been cancelled. It is Doomed once all are.
	Cancelled *roaring.Bitmap `cbor:"5,keyasint,omitempty"`
	Breach    *Breach         `cbor:"6,keyasint,omitempty"`
}

type attempt struct {
	AttemptState
	job    *job
	worker *worker
	race   *race   // until it is dropped; a member has none
	size   float64 // its tasks', kept here to save a trip to memory
	reason string
	since  time.Duration // when it was claimed, or got its inputs if that was later

	started  bool // its worker has said so
	claimed  bool // it has started, or there is room for it to start
	recalled bool
	ended    bool
	// staging is set while it waits for notable inputs, and wanted once it has asked for any.
	staging, wanted bool
	moved           wire.Transfer
	// failure is a leader's result, while its members are being accounted for.
	failure *wire.Result

	founded race // if it is its task's first, which saves an allocation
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
	orders         *wire.Orders // to send at the end of the round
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

func (c *Core) job(id int64) *job {
	i, found := slices.BinarySearchFunc(c.jobs, id, func(j *job, id int64) int { return cmp.Compare(j.ID, id) })
	if !found {
		return nil
	}
	return c.jobs[i]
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
		w.free, a.since = w.free.Minus(needs), c.now.Mono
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
