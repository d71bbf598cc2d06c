package core

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// Status is the state of a job or a task, by the name that users see.
type Status string

// The states of jobs and tasks.
const (
	IsWaiting   Status = "waiting"
	IsHeld      Status = "held"
	IsRunning   Status = "running"
	IsSucceeded Status = "succeeded"
	IsFailed    Status = "failed"
	IsCancelled Status = "cancelled"
)

// Final reports whether nothing more will happen without a retry.
func (s Status) Final() bool { return s == IsSucceeded || s == IsFailed || s == IsCancelled }

// JobView is a job's status. Like every view it is taken between rounds, and is
// the caller's to keep.
type JobView struct {
	ID     int64
	Spec   *spec.Job
	Status Status
	// Waiting includes Held, Succeeded includes Inherited, and Cancelled includes
	// Skipped.
	Total, Waiting, Running, Succeeded, Failed, Cancelled int64
	Held, Inherited, Skipped                              int64
	// Blocked is a part of Waiting, and Stranded of Failed.
	Blocked, Stranded int64
	// Suspended is a part of Running, and Halted of Held.
	Suspended, Halted int64
	Batches           BatchCounts
	// Startup is what a batch takes besides its tasks, on a typical worker.
	Startup time.Duration
	// Parents names the jobs of Spec.After, and Dependents lists those that wait for it.
	Parents    map[int64]string
	Dependents []int64
	Copies     CopyCounts
	// Snapshots counts the tasks that have one, of which the oldest is from OldestSnapshot.
	Snapshots      int
	OldestSnapshot int64

	// Fetching is the part of Running that still waits for inputs.
	Transfer wire.Transfer
	Fetching int64

	Submitted, Started, Ended int64
	// ETA is set only by [Core.Job].
	ETA ETA
	// Regime is empty until a trigger has chosen.
	Regime Regime
}

// Job describes one job.
func (c *Core) Job(id int64) (JobView, error) {
	j := c.job(id)
	if j == nil {
		return JobView{}, ErrNoJob
	}
	v := c.describe(j)
	if v.ETA.Known = v.Status.Final(); v.Status == IsRunning || v.Status == IsWaiting {
		v.ETA = c.eta(j)
	}
	return v, nil
}

// Jobs describes the jobs, from the newest to the oldest.
func (c *Core) Jobs() iter.Seq[JobView] {
	return c.JobsWhere(func(*spec.Job, bool) bool { return true })
}

// JobsWhere is Jobs for those that are wanted, and spends next to nothing on the others.
func (c *Core) JobsWhere(wanted func(job *spec.Job, ended bool) bool) iter.Seq[JobView] {
	return func(yield func(JobView) bool) {
		for _, j := range slices.Backward(c.jobs) {
			if wanted(j.Spec, j.class == nil) && !yield(c.describe(j)) {
				return
			}
		}
	}
}

// FirstUnfinished picks up to so many of the wanted jobs that have not ended: those that run, and then
// the others, each from the oldest on.
func (c *Core) FirstUnfinished(most int, wanted func(*spec.Job) bool) []int64 {
	var running, others []int64
	for _, j := range c.queue {
		switch {
		case !wanted(j.Spec):
		case j.running > 0:
			running = append(running, j.ID)
		default:
			others = append(others, j.ID)
		}
	}
	slices.Sort(running)
	slices.Sort(others)
	return append(running, others...)[:min(len(running)+len(others), most)]
}

// Brief is [Core.Job] without the prediction, for a job that exists.
func (c *Core) Brief(id int64) JobView { return c.describe(c.job(id)) }

func (c *Core) describe(j *job) JobView {
	size := func(set *roaring.Bitmap) int64 { return int64(set.GetCardinality()) }
	v := JobView{
		ID: j.ID, Spec: j.Spec, Total: j.indices.Count(), Running: int64(j.runningTasks()), Copies: j.Copies,
		Succeeded: size(j.Succeeded), Failed: size(j.Failed), Cancelled: size(j.Cancelled),
		Held: size(j.Held), Inherited: j.Inherited, Skipped: size(j.Skipped), Blocked: size(j.Blocked), Stranded: size(j.Stranded),
		Batches: j.Batches, Startup: duration(j.batcher.startup / c.typical()),
		Submitted: j.Submitted, Started: j.Started, Ended: j.Ended, Regime: j.regime,
	}
	v.Waiting = v.Total - v.Running - v.Succeeded - v.Failed - v.Cancelled
	if v.Dependents = c.Dependents(j.ID); j.parents != nil {
		v.Parents = map[int64]string{}
	}
	for _, e := range j.parents {
		v.Parents[e.job.ID] = e.job.Spec.Name
	}
	v.Transfer, v.Fetching = j.transfer()
	for _, s := range j.Snapshots {
		v.Snapshots, v.OldestSnapshot = v.Snapshots+1, min(cmp.Or(v.OldestSnapshot, s.At), s.At)
	}
	if v.Held > 0 {
		v.Halted = int64(j.Halted.AndCardinality(j.Held))
		for _, r := range j.live {
			for i := 0; i < r.attempts[0].count() && r.running(); i++ {
				if j.Held.Contains(r.attempts[0].task(i)) {
					v.Held--
				}
				if r.attempts[0].frozen() {
					v.Suspended++
				}
			}
		}
	}
	switch {
	case v.Running > 0:
		v.Status = IsRunning
	case v.Waiting > v.Held:
		v.Status = IsWaiting
	case v.Waiting > 0:
		v.Status = IsHeld
	case v.Cancelled > 0 && (j.Aborted || v.Failed == 0):
		v.Status = IsCancelled
	case v.Failed > 0:
		v.Status = IsFailed
	default:
		v.Status = IsSucceeded
	}
	return v
}

// Waiting counts the tasks that could run and have no slot.
func (c *Core) Waiting() (n int) {
	for _, j := range c.queue {
		n += int(j.Ready.GetCardinality()) + j.prefetched()
	}
	return n
}

// LastRecord is the sequence number of the newest record.
func (c *Core) LastRecord() uint64 { return c.lastRecord }

// Spec returns a job's specification, or nil.
func (c *Core) Spec(id int64) *spec.Job {
	if j := c.job(id); j != nil {
		return j.Spec
	}
	return nil
}

// WorkerView is a worker's status.
type WorkerView struct {
	Name        string
	Connected   bool
	Restriction Restriction
	// Owner is why it counts as in use by its owner, if it does.
	Owner   string
	Since   int64
	Machine wire.Machine
	Vitals  wire.Vitals
	Used    policy.Resources
	// Running and Queued count its attempts.
	Running, Queued int
	Skew            time.Duration
	// Serves is where other workers fetch from it, and Bandwidth 0 until it has been measured.
	Serves    string
	Bandwidth float64
	Seat      layout.Seat
	// TimeLeft is nil unless it is connected and its time is limited. Left is set if it is ephemeral, and has said that it is gone.
	TimeLeft *time.Duration
	Left     bool
	Attempts int64
}

// Presence reports whether a worker is known, and whether it is connected.
func (c *Core) Presence(name string) (known, connected bool) {
	w := c.named[name]
	return w != nil, w != nil && w.Connected
}

// Workers describes the workers, in the order in which they joined, but for ephemeral ones in the places of earlier ones.
func (c *Core) Workers() []WorkerView {
	views := make([]WorkerView, 0, len(c.named))
	for _, w := range c.workers {
		if w.vacant() {
			continue
		}
		v := WorkerView{
			Name: w.Name, Connected: w.Connected, Since: w.Since, Machine: w.Machine, Vitals: w.vitals,
			Restriction: w.Restriction, Owner: w.owner,
			Used: w.Machine.Capacity.Minus(w.free), Running: len(w.attempts) - w.queued, Queued: w.queued, Skew: w.skew,
			Serves: w.peer.Address, Bandwidth: c.swarm.Measured(w.index), Seat: *c.seat(w),
			Left: w.Machine.Ephemeral && w.leaving && !w.Connected, Attempts: w.Ran,
		}
		if w.Connected && w.ends != 0 {
			v.TimeLeft = new(c.timeLeft(w))
		}
		views = append(views, v)
	}
	return views
}

// Attempt finds an attempt that counts on a worker, and its task's best snapshot.
func (c *Core) Attempt(worker string, id wire.AttemptID) (Assigned, Snapshot, error) {
	a := c.attempts.get(id)
	if a == nil || a.Worker != worker || a.Dropped {
		return Assigned{}, Snapshot{}, ErrNoAttempt
	}
	return a.Assigned, a.job.Snapshots[a.Task], nil
}

// KeptBlobs names every snapshot and argument that is kept, in no order.
func (c *Core) KeptBlobs() []string {
	var blobs []string
	for _, j := range c.queue {
		for _, s := range j.Snapshots {
			blobs = append(blobs, s.Blob)
		}
		for _, call := range j.Calls {
			if call.Blob != "" {
				blobs = append(blobs, call.Blob)
			}
		}
	}
	return blobs
}
