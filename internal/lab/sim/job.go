package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"sheaf/internal/core"
	"sheaf/internal/lab/model"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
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
	// gangs has those whose leaders have not ended, by the leader.
	gangs map[wire.AttemptID]*gang
	// account is nil in a run without users.
	account *account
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
		r.meter.users.submitted(j, r.userOf(next))
		s, _ := r.admit(next) // checkFit has tried that
		hints := r.hints(next)
		s.Parents = parentsOf(next)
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

// anonymous is the user of a job that names none.
const anonymous = "anonymous"

func (r *run) userOf(j *model.Job) string {
	if j.User == "" || j.Logged && !r.logged {
		return anonymous
	}
	return j.User
}

// admit specifies a job, but for its graph and inputs, and holds it against the layout as a server would.
func (r *run) admit(j *model.Job) (*spec.Job, error) {
	s := &spec.Job{
		Typed: []string{"task"}, Policy: r.policy, OnLost: spec.Rerun, Repeatable: r.copies, Priority: j.Priority, MaxRunning: j.MaxRunning,
		Owner: r.userOf(j), Queues: j.Queues,
		Sources: spec.Sources{{Range: &spec.Range{First: 1, Last: int64(len(j.Work)), Step: 1}}},
		Run:     spec.Run{Needs: policy.Resources{CPUs: j.CPUs, Memory: j.Memory}, TimeLimit: span(min(j.Requested, horizon-1)), MaxOutput: 1},
	}
	if j.Snapshot != nil {
		s.Run.Snapshot = &spec.Snapshot{Every: span(j.Snapshot.Every)}
	}
	if j.Nodes > 1 {
		s.Nodes, s.Repeatable = j.Nodes, false
	}
	if j.Deadline > 0 {
		s.Deadline = wall(r.world.Start + j.At + j.Deadline)
	}
	if j.Resources != nil {
		for _, name := range slices.Sorted(maps.Keys(j.Resources)) {
			s.Resources = append(s.Resources, spec.Amount{Name: name, Count: j.Resources[name]})
		}
	}
	_, err := r.config.Layout.Admit(s)
	return s, err
}

func parentsOf(j *model.Job) (all [][]uint32) {
	for _, edges := range j.Parents {
		parents := make([]uint32, len(edges))
		for i, edge := range edges {
			parents[i] = uint32(edge.Parent)
		}
		all = append(all, parents)
	}
	return all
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
