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
// Each task is in exactly one of: Ready, Blocked, Succeeded, Failed, Cancelled, assigned
// to a worker, or Held and not assigned. In a [State], a set that is empty is nil.
type JobState struct {
	ID        int64     `cbor:"1,keyasint"`
	Spec      *spec.Job `cbor:"2,keyasint"`
	Key       string    `cbor:"3,keyasint,omitempty"`
	Submitted int64     `cbor:"4,keyasint"`
	Started   int64     `cbor:"5,keyasint,omitempty"`
	Ended     int64     `cbor:"6,keyasint,omitempty"`

	Ready     *roaring.Bitmap `cbor:"7,keyasint,omitzero"`
	Held      *roaring.Bitmap `cbor:"8,keyasint,omitzero"`
	Succeeded *roaring.Bitmap `cbor:"9,keyasint,omitzero"`
	Failed    *roaring.Bitmap `cbor:"10,keyasint,omitzero"`
	Cancelled *roaring.Bitmap `cbor:"11,keyasint,omitzero"`
	// Skipped is the part of Cancelled that a Stop put there.
	Skipped *roaring.Bitmap `cbor:"12,keyasint,omitzero"`
	// Doubted holds tasks that were on a lost worker. See Doubt.
	Doubted *roaring.Bitmap `cbor:"13,keyasint,omitzero"`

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
	Checked *roaring.Bitmap   `cbor:"27,keyasint,omitzero"`
	// Conduct is each worker's record with this job, until the job ends.
	Conduct map[string]*Conduct `cbor:"28,keyasint,omitempty"`
	// Blocked holds the tasks that wait for other tasks or jobs, and Stranded the part of Failed
	// that waited in vain.
	Blocked  *roaring.Bitmap `cbor:"29,keyasint,omitzero"`
	Stranded *roaring.Bitmap `cbor:"30,keyasint,omitzero"`
	// Transfer is what the attempts that have ended took to get their inputs.
	Transfer wire.Transfer `cbor:"31,keyasint,omitzero"`
	Supplied bool          `cbor:"32,keyasint,omitempty"`
	Batches  BatchCounts   `cbor:"33,keyasint,omitzero"`
	// Calls has the arguments of a resident job's unfinished tasks.
	Calls map[uint32]spec.Call `cbor:"34,keyasint,omitempty"`
	// Of the Held tasks, Suspended are frozen if they run, and Halted were held by their own failure.
	// What else the two have means nothing.
	Suspended *roaring.Bitmap `cbor:"35,keyasint,omitzero"`
	Halted    *roaring.Bitmap `cbor:"36,keyasint,omitzero"`
	// Done has the tasks that Inherited counts, and is nil if there are none. It never changes.
	Done *roaring.Bitmap `cbor:"37,keyasint,omitzero"`
}

// sets are those that are never nil in a core.
func (s *JobState) sets() [12]**roaring.Bitmap {
	return [...]**roaring.Bitmap{
		&s.Ready, &s.Held, &s.Succeeded, &s.Failed, &s.Cancelled, &s.Skipped, &s.Doubted, &s.Checked, &s.Blocked, &s.Stranded, &s.Suspended, &s.Halted,
	}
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
	copies    int           // attempts in live beyond the first of each task
	dropped   int           // attempts that no longer count, and have yet to end
	running   int           // attempts in live that hold resources; the rest are prefetched
	rethinkAt time.Duration // when its replication is asked again
	recalls   int           // live attempts that have been asked back
	retries   int           // the times that it has been retried
	changed   uint64        // the last round in which its status changed
	// parents are the jobs that it waits for, and children those that wait for it.
	parents, children []edge
	supplying         bool // the shell has been asked for the outputs that it takes
	pressed           bool // it is in Core.pressed
	sealed            bool // see Core.seal
	callBytes         int
	// finished counts the tasks that have ended, and finishedSize adds up their sizes.
	finished     int
	finishedSize float64
	counted      int           // its part of Core.backlog
	progressAt   time.Duration // when transfers may next change its status

	// own is the policy that it names, and policy the one in force.
	own, policy *policy.Policy
	regime      Regime
	profile     *Profile
	*steering
}

// steering is what a job's tasks are placed by.
type steering struct {
	wary              roaring.Bitmap // the tasks in Blamed
	requeued          roaring.Bitmap // tasks that asked to run again, and let the others go first
	switchedAt        time.Duration
	survey, chosenFor survey
	predicted         prediction
	use               use
	// high is its part of the high queue, or nil. While that is served, quota bounds live.
	high      *roaring.Bitmap
	quota     int
	restUntil time.Duration   // its replication is not asked before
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
}

func (j *job) ended() bool {
	return len(j.live) == 0 && j.Ready.IsEmpty() && j.Held.IsEmpty() && j.Blocked.IsEmpty()
}

// frozen reports whether an attempt's user has suspended it.
func (a *attempt) frozen() bool { return a.among(a.job.Suspended) && a.among(a.job.Held) }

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
	Cancelled *roaring.Bitmap `cbor:"5,keyasint,omitzero"`
	Breach    *Breach         `cbor:"6,keyasint,omitempty"`
}

type attempt struct {
	AttemptState
	job    *job
	worker *worker
	race   *race   // until it is dropped; a member has none
	size   float64 // its tasks', kept here to save a trip to memory
	reason string
	// took is when it was claimed, and since that or when it got its inputs, if that was later.
	took, since time.Duration

	sent     bool // by this core, which has followed it since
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

func (c *Core) job(id int64) *job {
	i, found := slices.BinarySearchFunc(c.jobs, id, func(j *job, id int64) int { return cmp.Compare(j.ID, id) })
	if !found {
		return nil
	}
	return c.jobs[i]
}

func (c *Core) notify(j *job) {
	if j.changed != c.round {
		j.changed = c.round
		c.effects.Jobs = append(c.effects.Jobs, j.ID)
	}
}
