package core

import (
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// This file shows jobs, tasks and workers to policies.

// A job that declares no category is one of memory from heavyMemory for each CPU on, and one of
// storage if its tasks deliver heavyOutput each, or compute for under lightCPU of their time.
const (
	heavyMemory = 2 << 30
	heavyOutput = 100 << 20
	lightCPU    = 0.25
)

// use is what a job's finished tasks have used.
type use struct {
	tasks, peak, output int64
	cpu, wall           time.Duration
}

func (u *use) add(r *wire.Result) {
	u.tasks, u.peak, u.output = u.tasks+1, max(u.peak, r.PeakMemory), u.output+r.Outputs.Len()
	if r.CPU > 0 && r.Duration > time.Second {
		u.cpu, u.wall = u.cpu+r.CPU, u.wall+r.Duration
	}
}

func (j *job) category() policy.Category {
	needs, u := j.Spec.Run.Needs, &j.use
	switch {
	case j.Spec.Category != "":
		declared, _ := policy.ParseCategory(j.Spec.Category)
		return declared
	case needs.GPUs > 0:
		return policy.GPU
	case max(needs.Memory, u.peak) >= heavyMemory*int64(needs.CPUs):
		return policy.Memory
	case u.output > heavyOutput*u.tasks, u.cpu.Seconds() < lightCPU*u.wall.Seconds():
		return policy.Storage
	}
	return policy.Compute
}

func (j *job) view() policy.Job {
	s := j.Spec
	v := policy.Job{
		ID: j.ID, User: s.Owner, Priority: s.Priority, Deadline: s.Deadline, Turn: j.turn, Needs: s.Run.Needs, MeanDuration: j.Mean, Work: j.profile.total * j.profile.unit,
		Category: j.category(), PeakMemory: j.use.peak,
		Repeatable: s.Repeatable, Sized: j.profile.Sizes != nil, Powered: j.profile.Powers != nil, Matched: s.Category != "" || s.Weights != nil,
	}
	w := spec.EvenWeights
	copy(w[:], s.Weights)
	v.Weights = policy.Weights{Compute: w[policy.Compute], Memory: w[policy.Memory], Storage: w[policy.Storage], GPU: w[policy.GPU]}
	if v.Work == 0 {
		v.Work = float64(j.indices.Count()) * max(s.Run.TimeLimit.Seconds(), 1)
	}
	if s.Run.Snapshot != nil {
		v.SnapshotEvery = s.Run.Snapshot.Every
	}
	return v
}

func (j *job) viewTask(task uint32) policy.Task {
	return policy.Task{Position: int(task), Size: j.profile.size(task), Power: j.profile.power(task)}
}

func (c *Core) viewWorker(j *job, w *worker, room int) policy.Worker {
	m := &w.Machine
	own := float64(m.Capacity.CPUs-w.free.CPUs) / float64(max(m.Cores, 1))
	view := policy.Worker{
		Name: w.Name, Site: w.site, Sequence: w.sequence, Capacity: m.Capacity, Free: w.free, Room: room,
		Benchmark: m.Benchmark, Speed: c.speed(j, w), Load: max(w.vitals.Load-own, 0),
		FreeMemory: w.vitals.FreeMemory, FreeDisk: w.vitals.FreeDisk, Cache: m.Cache,
		Queued: len(w.attempts), Labels: w.labels, Stay: c.stayOf(w),
	}
	if j.mindsData() {
		view.Fetch = c.fetchCommon(j, w)
	}
	return view
}

func (c *Core) viewRace(j *job, task uint32) policy.Running {
	r := j.live[task]
	view := policy.Running{Task: j.viewTask(task), Saved: j.Snapshots[task].Effort / c.cost(j), Following: j.profile.following(task)}
	view.Reached = j.pace.reached[task] / c.cost(j)
	for _, a := range r.attempts {
		view.Attempts = append(view.Attempts, policy.Attempt{
			Worker: a.Worker, Speed: c.attemptSpeed(j, task, a.worker), Stay: c.stayOf(a.worker),
			Elapsed: c.ran(a), Resumed: a.before().Seconds() * c.speed(j, a.worker), Yielding: a.worker.owner != "", Fetch: c.fetchLeft(a),
		})
	}
	return view
}

// attemptSpeed is a worker's speed at one task, which is its own only if run times are known.
func (c *Core) attemptSpeed(j *job, task uint32, w *worker) float64 {
	return j.sizeOf(task) / max(c.expected(j, task, w), leastSize)
}
