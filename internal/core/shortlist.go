package core

import (
	"cmp"
	"slices"

	"sheaf/policy"
)

// This file chooses the workers that a placement is shown. That is all with room, until a round has
// served so many jobs that it would take too long. Later ones are then shown the best few.

const (
	// A round is hurried once placements have been shown maxOffered workers.
	maxOffered = 8192
	// A job is then shown workers with room for its tasks, and spareOffered more.
	spareOffered = 2
)

func (c *Core) hurried() bool { return c.offered > maxOffered }

// candidates lists workers with room for a job, by falling score. It is valid until the next call. A
// choosy job may turn any of them down, and so is always shown all.
func (c *Core) candidates(j *job, choosy bool, room roomRule) []*worker {
	k, list := j.class, c.scratch.candidates[:0]
	if _, picks := j.policy.Placement.(policy.Picker); c.hurried() && !choosy && !picks {
		tasks, spare := min(j.readySoon(), j.allowance()), spareOffered
		for _, w := range c.shortlist(j) {
			if n := room(j, w); n > 0 && k.score(w) != unfit {
				if list, tasks = append(list, w), tasks-n; tasks <= 0 {
					if spare--; spare < 0 {
						break
					}
				}
			}
		}
	} else {
		for i := range c.idle.EachSet() {
			if w := c.workers[i]; k.score(w) != unfit && room(j, w) > 0 {
				list = append(list, w)
			}
		}
		c.offered += len(list)
		k.sortByScore(list)
	}
	c.scratch.candidates = list
	return list
}

func (k *class) sortByScore(workers []*worker) {
	if k.tiered {
		slices.SortStableFunc(workers, func(a, b *worker) int { return cmp.Compare(k.score(b), k.score(a)) })
	}
}

// shortlist has the workers that were idle when the round became hurried, the best first, from the
// first that still has room for a job's class.
func (c *Core) shortlist(j *job) []*worker {
	if len(c.scratch.ranked) == 0 {
		for i := range c.idle.EachSet() {
			c.scratch.ranked = append(c.scratch.ranked, c.workers[i])
		}
		slices.SortStableFunc(c.scratch.ranked, func(a, b *worker) int { return cmp.Compare(b.Machine.Benchmark, a.Machine.Benchmark) })
	}
	k := j.class
	if k.rankedIn != c.round {
		if k.ranked, k.rankedIn = c.scratch.ranked, c.round; k.tiered {
			k.ranked = slices.Clone(k.ranked)
			k.sortByScore(k.ranked)
		}
	}
	if k.listedIn != c.round {
		k.shortlist, k.listedIn = k.ranked, c.round
	}
	for len(k.shortlist) > 0 && (c.holds(j, k.shortlist[0]) == 0 || k.score(k.shortlist[0]) == unfit) {
		k.shortlist = k.shortlist[1:]
	}
	return k.shortlist
}
