package sim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"sheaf/internal/core"
	"sheaf/internal/lab/model"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// job is a job that has been submitted.
type job struct {
	*model.Job
	index int
	tasks []task
	// copied has the tasks that have had a copy.
	copied   map[int]bool
	prophecy *prophecy
	needs
}

// task is what became of one.
type task struct {
	// started is when its first attempt did, or never. The others are set once it has ended, if
	// it has copies or its job has a graph or a matrix.
	started, ended time.Duration
	machine        *machine
	// work is the job's, kept here to save a trip to memory.
	work float64
}

// work is what a task takes on a machine, at speed 1.
func (j *job) work(task int, m *machine) float64 {
	if j.Times != nil {
		return j.Times[task][m.index]
	}
	return j.tasks[task].work
}

func (j *job) noteCopy(task int) {
	if j.copied == nil {
		j.copied = map[int]bool{}
	}
	j.copied[task] = true
}

// ready is when a task could first have started.
func (j *job) ready(task int) time.Duration {
	at := span(j.At)
	if j.Parents != nil {
		for _, edge := range j.Parents[task] {
			at = max(at, j.tasks[edge.Parent].ended)
		}
	}
	return at
}

// submitNext submits the jobs that are due.
func (r *run) submitNext() {
	for len(r.jobs) < len(r.world.Jobs) {
		next := &r.world.Jobs[len(r.jobs)]
		if span(next.At) > r.now {
			r.at(next.At, r.submitNext)
			return
		}
		j := &job{Job: next, index: len(r.jobs), tasks: make([]task, len(next.Work))}
		for i, work := range next.Work {
			j.tasks[i] = task{started: never, work: work}
		}
		r.jobs, j.needs = append(r.jobs, j), r.catalogue.needs(next)
		s, hints := r.specify(next), r.hints(next)
		j.describe(s, &hints.Inputs)
		id, err := r.core.Submit(s, "", nil)
		if err != nil {
			r.meter.err, r.left = fmt.Errorf("%s is refused: %w", describe(next), err), 0
			return
		}
		if hints.Sizes != nil || hints.Powers != nil || s.Parents != nil || s.HasInputs() {
			r.core.Inform(id, r.config.Prepare(s, hints))
		}
		r.dirty = true
	}
}

func (r *run) specify(j *model.Job) *spec.Job {
	s := &spec.Job{
		Typed: []string{"task"}, Policy: r.policy, OnLost: spec.Rerun, Repeatable: r.copies, Priority: j.Priority, MaxRunning: j.MaxRunning,
		Sources: spec.Sources{{Range: &spec.Range{First: 1, Last: int64(len(j.Work)), Step: 1}}},
		Run:     spec.Run{Needs: policy.Resources{CPUs: j.CPUs, Memory: j.Memory}, TimeLimit: span(min(j.Requested, horizon-1)), MaxOutput: 1},
	}
	if j.Snapshot != nil {
		s.Run.Snapshot = &spec.Snapshot{Every: span(j.Snapshot.Every)}
	}
	for _, edges := range j.Parents {
		parents := make([]uint32, len(edges))
		for i, edge := range edges {
			parents[i] = uint32(edge.Parent)
		}
		s.Parents = append(s.Parents, parents)
	}
	return s
}

func (r *run) hints(j *model.Job) core.Hints {
	h := core.Hints{Sizes: slices.Clone(j.Sizes), Powers: core.PowerLevels(j.Powers)}
	if j.Times != nil {
		h.Sizes, h.Times = make([]float64, len(j.Times)), map[string][]float64{}
		for _, m := range r.machines {
			times := make([]float64, len(j.Times))
			for task := range times {
				times[task] = j.Times[task][m.index] / cmp.Or(m.Speed, 1)
				h.Sizes[task] += times[task] / float64(len(r.machines))
			}
			h.Times[m.Name] = times
		}
	}
	if rate := r.edgeRate(); j.Parents != nil && !math.IsInf(rate, 1) {
		for _, edges := range j.Parents {
			transfers := make([]float64, len(edges))
			for i, edge := range edges {
				transfers[i] = edge.Bytes / rate
			}
			h.Transfers = append(h.Transfers, transfers)
		}
	}
	return h
}

// edgeRate is the speed of a parent's data on its way to a child, when nothing else is moving.
func (r *run) edgeRate() float64 {
	n := r.world.Network
	if n.Push {
		return cmp.Or(n.Link, n.Server, math.Inf(1))
	}
	return min(cmp.Or(n.Link, math.Inf(1)), cmp.Or(n.Server, math.Inf(1)))
}
