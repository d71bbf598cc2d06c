package core

import (
	"cmp"
	"fmt"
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
	// Sizes and Powers have one for each task, or one for all.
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
	// spread is the sizes' deviation over their mean.
	total, largest, spread float64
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
	p, count, squares := Profile{Hints: hints}, float64(job.Sources.Count()), 0.0
	for i := range p.Sizes {
		p.Sizes[i] = max(p.Sizes[i], leastSize)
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
	return len(p.Sizes) > 1 || len(p.Powers) > 1 || job.Parents != nil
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
	w := policy.Workload{Sizes: make([]float64, job.Sources.Count())}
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
	j.pace, j.leastCost, j.survey = pace{}, 0, survey{}
	j.setProfile(p)
	for _, a := range j.liveAttempts() {
		a.size = p.size(a.Task)
	}
	j.recount()
	c.rerank(j)
}

// recount adds up the tasks that have ended, after a change to many.
func (j *job) recount() {
	ended := roaring.FastOr(j.Succeeded, j.Failed, j.Cancelled)
	j.finished = int(ended.GetCardinality())
	if j.finishedSize = float64(j.finished) * j.profile.size(0); len(j.profile.Sizes) > 1 {
		j.finishedSize = 0
		for task := range roaring.Values(ended) {
			j.finishedSize += j.profile.Sizes[task]
		}
	}
}

func (j *job) finish(size float64) {
	j.finished, j.finishedSize = j.finished+1, j.finishedSize+size
}

func (j *job) unfinished() int { return int(j.indices.Count()) - j.finished }

// sizeLeft is the sum of the unfinished tasks' sizes.
func (j *job) sizeLeft() float64 {
	return max(cmp.Or(j.profile.total, float64(j.indices.Count()))-j.finishedSize, leastSize)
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

// inLine yields the ready tasks: those of the high queue, and then all as the job's policy ranks
// them. They may be assigned meanwhile.
func (j *job) inLine() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if j.high != nil {
			for task := range roaring.Values(j.high) {
				if j.Ready.Contains(task) && !yield(task) {
					return
				}
			}
		}
		for task, place := j.nextInLine(0); place >= 0; task, place = j.nextInLine(place + 1) {
			if (j.high == nil || !j.high.Contains(task)) && !yield(task) {
				return
			}
		}
	}
}

// nextInLine finds the first ready task from a place in the ranking on. Its place is -1 if there is none.
func (j *job) nextInLine(from int64) (task uint32, place int64) {
	if j.line == nil {
		place = j.Ready.NextValue(uint32(from))
		return uint32(place), place
	}
	for place = j.line.NextValue(uint32(from)); place >= 0; place = j.line.NextValue(uint32(place + 1)) {
		if task = j.profile.order[place]; j.Ready.Contains(task) {
			break
		}
		j.line.Remove(uint32(place))
	}
	return task, place
}

// lastInLine is the place in the ranking of the last ready task, of which there must be one. It
// does not depend on what earlier walks, such as those of views, have tidied away.
func (j *job) lastInLine() int64 {
	if j.line == nil {
		return int64(j.Ready.Maximum())
	}
	for !j.Ready.Contains(j.profile.order[j.line.Maximum()]) {
		j.line.Remove(j.line.Maximum())
	}
	return int64(j.line.Maximum())
}
