package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
	"sheaf/policy"
)

// Hints are what is known of a job's tasks before they run, by position. Any may be missing.
// They steer policies and nothing else, so they are not journalled.
type Hints struct {
	// Sizes and Powers have one for each task, or one for all.
	Sizes  []float64
	Powers []policy.Level
	// Relative is set if the sizes are not seconds, and so say only how tasks compare.
	Relative bool
	// Times has each task's seconds on a worker, by the worker's name.
	Times map[string][]float64
	// Transfers has the seconds that each of a task's parents' data takes between workers.
	Transfers [][]float64
	Inputs    Inputs
	// Following has, for each task, the size of the longest chain in other jobs that waits for it alone.
	Following []float64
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
	// spread is the sizes' deviation over their mean.
	total, largest, spread float64
	// unit is what the sizes have been divided by, so that relative ones are 1 on average.
	unit float64
	// paths has, for a graph, the size of the longest path from each task on.
	paths   []float64
	ranking string
	// order lists the tasks as the job's policy ranks them, and places is its inverse. Both
	// are nil if that is the order of position.
	order, places []uint32
}

// Prepare takes time in proportion to the job, so a shell calls it outside its rounds. It
// takes over the hints.
func (c Config) Prepare(job *spec.Job, hints Hints) *Profile {
	p, count, squares := Profile{Hints: hints, unit: 1}, float64(job.Sources.Count()), 0.0
	p.Inputs.finish()
	if p.Relative {
		mean := 0.0
		for _, size := range p.Sizes {
			mean += size / float64(len(p.Sizes))
		}
		p.unit = cmp.Or(mean, 1)
	}
	for i := range p.Following {
		p.Following[i] /= p.unit
	}
	for i := range p.Sizes {
		p.Sizes[i] = max(p.Sizes[i]/p.unit, leastSize)
		p.total, p.largest, squares = p.total+p.Sizes[i], max(p.largest, p.Sizes[i]), squares+p.Sizes[i]*p.Sizes[i]
	}
	if len(p.Sizes) == 1 {
		p.total *= count
	} else if len(p.Sizes) > 1 {
		p.spread = math.Sqrt(max(squares*count/(p.total*p.total)-1, 0))
	}
	if usual := c.complete(policy.Default).Ranking; job.Parents != nil && usual != nil {
		p.paths = usual.Rank(p.workload(job))
		if slices.ContainsFunc(p.paths, func(size float64) bool { return math.IsNaN(size) || math.IsInf(size, 0) }) {
			p.paths = nil
		}
	}
	return p.ranked(job, c.complete(job.Policy).Ranking)
}

// ranked is the profile in the order of a ranking, which may be nil.
func (p Profile) ranked(job *spec.Job, ranking policy.Ranking) *Profile {
	count := int(job.Sources.Count())
	if p.order, p.places, p.ranking = nil, nil, identify(ranking); ranking == nil || !p.varies(job) {
		return &p
	}
	ranks := ranking.Rank(p.workload(job))
	if len(ranks) != count || slices.IsSortedFunc(ranks, func(a, b float64) int { return cmp.Compare(b, a) }) {
		return &p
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
	return &p
}

func (p *Profile) varies(job *spec.Job) bool {
	return len(p.Sizes) > 1 || len(p.Powers) > 1 || len(p.Following) > 1 || job.Parents != nil
}

// identify tells rankings apart, whatever their types.
func identify(ranking policy.Ranking) string { return fmt.Sprintf("%#v", ranking) }

// rankedInRound is the size of job up to which ranking it again does not hold up a round.
const rankedInRound = 4096

// rerank puts a job's tasks in the order of the policy that is now in force.
func (c *Core) rerank(j *job) {
	ranking, old, job := cmp.Or(j.policy.Ranking, j.own.Ranking), j.profile, j.Spec
	if !old.varies(job) || old == unknown || old.ranking == identify(ranking) {
		return
	}
	if j.indices.Count() <= rankedInRound {
		j.setProfile(old.ranked(job, ranking))
		return
	}
	var p *Profile
	c.effects.Questions = append(c.effects.Questions, &Question{
		think: func() bool { p = old.ranked(job, ranking); return false },
		conclude: func() {
			if j.profile == old {
				j.setProfile(p)
				c.rerank(j) // the policy may have changed again
			}
		},
	})
}

func (p *Profile) workload(job *spec.Job) policy.Workload {
	w := policy.Workload{Sizes: make([]float64, job.Sources.Count()), Following: slices.Clone(p.Following)}
	if len(p.Powers) == len(w.Sizes) {
		w.Powers = slices.Clone(p.Powers)
	}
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

func (p *Profile) sizeOfAll(a *Assigned) float64 {
	size := p.size(a.Task)
	for _, task := range a.More {
		size += p.size(task)
	}
	return size
}

func (p *Profile) power(task uint32) policy.Level {
	if p.Powers == nil {
		return policy.Medium
	}
	return p.Powers[min(int(task), len(p.Powers)-1)]
}

// following is the size of the longest chain of tasks that wait for one.
func (p *Profile) following(task uint32) float64 {
	if int(task) >= len(p.paths) {
		return 0
	}
	return max(p.paths[task]-p.size(task), 0)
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
	j.pace, j.leastCost, j.survey, j.stocks, j.batcher = pace{}, 0, survey{}, nil, batcher{limits: j.batcher.limits}
	j.setProfile(p)
	for _, a := range j.liveAttempts() {
		a.size = p.sizeOfAll(&a.Assigned)
	}
	j.recount()
	c.rerank(j)
}

func (j *job) setProfile(p *Profile) {
	if j.profile, j.line, j.plan = p, nil, nil; p.order != nil {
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
