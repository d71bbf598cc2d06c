package core

import (
	"maps"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
)

// AttemptView is the oldest of a task's attempts that are under way.
type AttemptView struct {
	Assigned
	// Running is false while it is prefetched.
	Running, Suspended bool
	Reason             string
	// Copies names the workers of the task's other attempts.
	Copies []string
	// Members names the other workers of a task that spans several.
	Members []string
	// Batch is the number of its tasks, if there are several. Follows is set for all but the first.
	Batch   int
	Follows bool
}

// TasksView is the state of each of a job's tasks at one moment.
type TasksView struct {
	Spec                               *spec.Job
	Succeeded, Failed, Cancelled, Held *roaring.Bitmap
	Blocked, Halted                    *roaring.Bitmap
	Live                               map[uint32]AttemptView
	Snapshots                          map[uint32]Snapshot
	// Causes divides the stranded tasks.
	Causes []Cause
	// LastRecord is the newest record at that moment.
	LastRecord uint64
	// Retries rises whenever tasks that had failed may run again. It is not durable.
	Retries int
}

// Outcomes is Tasks without Live, which on a large pool takes nearly all the time. It is right
// about the tasks that have ended.
func (c *Core) Outcomes(id int64) (*TasksView, error) {
	j := c.job(id)
	if j == nil {
		return nil, ErrNoJob
	}
	return &TasksView{
		Spec: j.Spec, Succeeded: j.Succeeded.Clone(), Failed: j.Failed.Clone(), Cancelled: j.Cancelled.Clone(),
		Held: j.Held.Clone(), LastRecord: c.lastRecord, Retries: j.retries,
		Snapshots: maps.Clone(j.Snapshots), Causes: j.strandedBy(), Blocked: j.Blocked.Clone(), Halted: roaring.And(j.Halted, j.Held),
	}, nil
}

// Tasks describes a job's tasks.
func (c *Core) Tasks(id int64) (*TasksView, error) { return c.TasksAmong(id, nil, "", math.MaxInt) }

// TasksAmong is Tasks for a listing of those in a set, and in a state unless that is empty, that ends after
// so many entries. It takes tasks that such a listing cannot reach out of the set, and is right about the
// rest. A nil set stands for all, and allows no limit.
func (c *Core) TasksAmong(id int64, among *roaring.Bitmap, state Status, most int) (*TasksView, error) {
	v, err := c.Outcomes(id)
	if err != nil || state.Final() {
		return v, err
	}
	j, last := c.job(id), uint32(math.MaxUint32)
	if among == nil {
		v.Live = make(map[uint32]AttemptView, len(j.live))
	} else if v.Live = map[uint32]AttemptView{}; most < int(among.GetCardinality()) {
		last = j.nthLive(among, state, most)
		among.RemoveRange(uint64(last)+1, 1<<32)
	}
	j.eachLive(among, &last, func(task uint32, r *race) { v.Live[task] = c.viewAttempt(task, r) })
	return v, nil
}

// eachLive visits, in no order, the tasks of a set that have an attempt, up to one which visit may lower.
func (j *job) eachLive(among *roaring.Bitmap, last *uint32, visit func(uint32, *race)) {
	if among != nil && j.Spec.Batch == nil && int(among.GetCardinality()) < len(j.live)/4 {
		for task := range roaring.Values(among) {
			if r := j.live[task]; r != nil && task <= *last {
				visit(task, r)
			}
		}
		return
	}
	offer := func(task uint32, r *race) {
		if task <= *last && (among == nil || among.Contains(task)) {
			visit(task, r)
		}
	}
	for task, r := range j.live {
		if offer(task, r); j.Spec.Batch != nil {
			for _, task := range r.attempts[0].More {
				offer(task, r)
			}
		}
	}
}

// nthLive finds the nth of a set's tasks that have an attempt and are in a state. With fewer, it is beyond all tasks.
func (j *job) nthLive(among *roaring.Bitmap, state Status, n int) uint32 {
	last := uint32(math.MaxUint32)
	var first []uint32
	trim := func() {
		if slices.Sort(first); len(first) >= n {
			first, last = first[:n], first[n-1]
		}
	}
	j.eachLive(among, &last, func(task uint32, r *race) {
		if state == "" || state == j.liveStatus(task, r) {
			if first = append(first, task); len(first) == 2*n {
				trim()
			}
		}
	})
	trim()
	return last
}

func (j *job) liveStatus(task uint32, r *race) Status {
	if r.running() {
		return IsRunning
	} else if j.Held.Contains(task) {
		return IsHeld
	}
	return IsWaiting
}

func (c *Core) viewAttempt(task uint32, r *race) AttemptView {
	a := r.attempts[0]
	view := AttemptView{Assigned: a.Assigned, Running: r.running(), Suspended: r.running() && a.frozen(), Reason: a.reason}
	for _, other := range r.attempts[1:] {
		view.Copies = append(view.Copies, other.Worker)
	}
	for _, m := range c.members(a) {
		view.Members = append(view.Members, m.Worker)
	}
	if a.More != nil {
		view.Batch = a.count()
	}
	if task != a.Task {
		view.Task, view.Number, view.Follows = task, a.job.Attempts.get(task)+1, true
	}
	return view
}

// SucceededView is enough of a view for looking up some tasks that had succeeded by a record. It takes
// no time in proportion to the job.
func SucceededView(job *spec.Job, tasks *roaring.Bitmap, lastRecord uint64) *TasksView {
	return &TasksView{Spec: job, Succeeded: tasks, LastRecord: lastRecord}
}

// Cancelled returns a job's cancelled tasks.
func (c *Core) Cancelled(id int64) (*roaring.Bitmap, error) {
	j := c.job(id)
	if j == nil {
		return nil, ErrNoJob
	}
	return j.Cancelled.Clone(), nil
}

// Status is the state of one task.
func (v *TasksView) Status(task uint32) Status {
	switch {
	case v.Succeeded.Contains(task):
		return IsSucceeded
	case v.Failed.Contains(task):
		return IsFailed
	case v.Cancelled.Contains(task):
		return IsCancelled
	case v.Live[task].Running:
		return IsRunning
	case v.Held.Contains(task):
		return IsHeld
	}
	return IsWaiting
}

// With returns the tasks that are in a state.
func (v *TasksView) With(status Status) *roaring.Bitmap {
	running := roaring.New()
	for task, a := range v.Live {
		if a.Running {
			running.Add(task)
		}
	}
	switch status {
	case IsSucceeded:
		return v.Succeeded.Clone()
	case IsFailed:
		return v.Failed.Clone()
	case IsCancelled:
		return v.Cancelled.Clone()
	case IsRunning:
		return running
	case IsHeld:
		return roaring.AndNot(v.Held, running)
	default:
		others := roaring.FastOr(v.Succeeded, v.Failed, v.Cancelled, v.Held, running)
		return roaring.Flip(others, 0, uint64(v.Spec.Sources.Count()))
	}
}
