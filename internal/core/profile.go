package core

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
	"sheaf/policy"
)

// Hints are what is known of a job's tasks before they run, by position. Any may be missing.
// They steer policies and nothing else, so they are not journalled.
type Hints struct {
	// Sizes has one for each task, or one for all.
	Sizes  []float64
	Powers []policy.Level
	// Times has each task's seconds on a worker, by the worker's name.
	Times map[string][]float64
	// Transfers has the seconds that each of a task's parents' data takes between workers.
	Transfers [][]float64
}

// PowerLevels splits the range of the speeds that tasks ask for into thirds. A task that asks
// for 0 asks for none, and counts as medium.
func PowerLevels(powers []float64) []policy.Level {
	if powers == nil {
		return nil
	}
	low, high := math.Inf(1), 0.0
	for _, power := range powers {
		if power > 0 {
			low, high = min(low, power), max(high, power)
		}
	}
	levels, third := make([]policy.Level, len(powers)), policy.Thirds(low, high)
	for task, power := range powers {
		if power > 0 {
			levels[task] = third(power)
		}
	}
	return levels
}

// leastSize stands for a size of 0.
const leastSize = 1e-9

// Profile is a job's hints, made ready for the core.
type Profile struct {
	Hints
	total, largest float64
	// order lists the tasks as the job's policy ranks them, and places is its inverse. Both
	// are nil if that is the order of position.
	order, places []uint32
}

// Prepare takes time in proportion to the job, so a shell calls it outside its rounds. It
// takes over the hints.
func (c Config) Prepare(job *spec.Job, hints Hints) *Profile {
	p, count := &Profile{Hints: hints}, int(job.Sources.Count())
	for i := range p.Sizes {
		p.Sizes[i] = max(p.Sizes[i], leastSize)
		p.total, p.largest = p.total+p.Sizes[i]*float64(count/len(p.Sizes)), max(p.largest, p.Sizes[i])
	}
	ranking := c.complete(job.Policy).Ranking
	if ranking == nil || len(p.Sizes) < 2 && p.Powers == nil && job.Parents == nil {
		return p
	}
	ranks := ranking.Rank(p.workload(job))
	if len(ranks) != count || slices.IsSortedFunc(ranks, func(a, b float64) int { return cmp.Compare(b, a) }) {
		return p
	}
	type ranked struct {
		rank float64
		task uint32
	}
	line := make([]ranked, count)
	for task, rank := range ranks {
		line[task] = ranked{rank, uint32(task)}
	}
	slices.SortFunc(line, func(a, b ranked) int {
		if a.rank == b.rank {
			return cmp.Compare(a.task, b.task)
		}
		return cmp.Compare(b.rank, a.rank)
	})
	p.order, p.places = make([]uint32, count), make([]uint32, count)
	for place, r := range line {
		p.order[place], p.places[r.task] = r.task, uint32(place)
	}
	return p
}

func (p *Profile) workload(job *spec.Job) policy.Workload {
	w := policy.Workload{Sizes: make([]float64, job.Sources.Count()), Powers: slices.Clone(p.Powers)}
	for task := range w.Sizes {
		w.Sizes[task] = p.size(uint32(task))
	}
	for task, parents := range job.Parents {
		w.Parents = append(w.Parents, make([]policy.Parent, len(parents)))
		for i, parent := range parents {
			w.Parents[task][i] = policy.Parent{Task: int(parent), Transfer: p.transfer(uint32(task), i)}
		}
	}
	return w
}

// unknown is the profile of a job that has none.
var unknown = &Profile{}

func (p *Profile) size(task uint32) float64 {
	switch len(p.Sizes) {
	case 0:
		return 1
	case 1:
		return p.Sizes[0]
	}
	return p.Sizes[task]
}

func (p *Profile) transfer(task uint32, parent int) float64 {
	if p.Transfers == nil {
		return 0
	}
	return p.Transfers[task][parent]
}

// Inform gives an unfinished job its profile. A shell does so in the round of its submission,
// and again when [Effects.Uninformed] asks.
func (c *Core) Inform(id int64, p *Profile) {
	j := c.job(id)
	if j == nil || j.class == nil {
		return
	}
	j.profile, j.line, j.plan, j.pace = p, nil, nil, pace{}
	if p.order != nil {
		j.line = roaring.Flip(roaring.New(), 0, uint64(len(p.order)))
	}
}

// askForProfiles names the jobs that have lost theirs, by a restart or by ending.
func (c *Core) askForProfiles() {
	for _, j := range c.uninformed {
		if j.class != nil && j.profile == unknown {
			c.effects.Uninformed = append(c.effects.Uninformed, j.ID)
		}
	}
	c.uninformed = c.uninformed[:0]
}

// makeReady is the one way by which a single task comes to be ready.
func (j *job) makeReady(task uint32) {
	if j.Ready.Add(task); j.line != nil {
		j.line.Add(j.profile.places[task])
	}
}

func (j *job) makeAllReady(tasks *roaring.Bitmap) {
	if j.Ready.Or(tasks); j.line != nil {
		for task := range roaring.Values(tasks) {
			j.line.Add(j.profile.places[task])
		}
	}
}

// inLine yields the ready tasks as the job's policy ranks them. They may be assigned meanwhile.
func (j *job) inLine() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if j.line == nil {
			for next := j.Ready.NextValue(0); next >= 0 && yield(uint32(next)); {
				next = j.Ready.NextValue(uint32(next + 1))
			}
			return
		}
		for next := j.line.NextValue(0); next >= 0; next = j.line.NextValue(uint32(next + 1)) {
			if task := j.profile.order[next]; !j.Ready.Contains(task) {
				j.line.Remove(uint32(next))
			} else if !yield(task) {
				return
			}
		}
	}
}
