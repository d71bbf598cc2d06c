package policy

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"sheaf/internal/tuning"
)

func withDefaults(t tuning.Reflective) tuning.Reflective {
	t.Balance, t.MaxMatch, t.QueueRoom = cmp.Or(t.Balance, 1), cmp.Or(t.MaxMatch, math.Inf(1)), cmp.Or(t.QueueRoom, 2)
	return t
}

// reflective returns the policies "reflective", "system" and "application" of the Cranfield thesis.
func reflective() []Policy {
	t := withDefaults(tuning.Reflective{})
	return []Policy{
		{Name: "reflective", Summary: "system while tasks outnumber the forecast workers, and then application", Trigger: balance(t.Balance), LostFirst: true},
		{Name: "system", Summary: "tasks in order, each to the shortest queue", Planner: matcher{t, false}, LostFirst: true},
		{Name: "application", Summary: "tasks in order, each to the best-matching worker whose queue has room", Planner: matcher{t, true}, LostFirst: true},
	}
}

type balance float64

// Tuned is for [tuning.Apply].
func (balance) Tuned(t tuning.Reflective) any { return balance(withDefaults(t).Balance) }

func (b balance) Choose(s Situation) (string, string) {
	name, comparison := "application", "fewer than"
	if float64(s.Backlog) >= float64(b)*s.Forecast {
		name, comparison = "system", "at least"
	}
	return name, fmt.Sprintf("the grid's unfinished tasks (%d) are %s %g for each forecast worker (%.1f)", s.Backlog, comparison, float64(b), s.Forecast)
}

// topRank is that of the best in the pool, for each resource.
const topRank = 10

// powerRanks is the rank of speed that each level of power asks for.
var powerRanks = map[Level]float64{Low: 0, Medium: 4, High: 7}

// ranks has a figure for each kind of resource.
type ranks [categories]float64

func (w Weights) ranks() ranks { return ranks{w.Compute, w.Memory, w.Storage, w.GPU} }

// analysis is the workers of a round as the thesis sees them.
type analysis struct {
	most       ranks
	ranks      []ranks
	categories []Category
}

func analyse(workers []Worker) analysis {
	a := analysis{ranks: make([]ranks, len(workers)), categories: make([]Category, len(workers))}
	for i := range workers {
		w := &workers[i]
		a.ranks[i] = ranks{Compute: w.Benchmark, Memory: float64(w.Capacity.Memory), Storage: float64(w.FreeDisk), GPU: float64(w.Capacity.GPUs)}
		for kind, has := range a.ranks[i] {
			a.most[kind] = max(a.most[kind], has)
		}
	}
	for i := range workers {
		a.ranks[i] = a.rank(a.ranks[i])
		category, declared := ParseCategory(workers[i].Labels["category"])
		if !declared && workers[i].Capacity.GPUs > 0 {
			category = GPU
		} else if !declared {
			for _, other := range []Category{Memory, Storage} {
				if a.ranks[i][other] > a.ranks[i][category] {
					category = other
				}
			}
		}
		a.categories[i] = category
	}
	return a
}

// rank puts amounts on a scale on which the pool's most is topRank.
func (a *analysis) rank(amounts ranks) ranks {
	for kind, most := range a.most {
		if most > 0 {
			amounts[kind] = min(math.Ceil(topRank*amounts[kind]/most), topRank)
		} else { // no worker reports it, so it tells none apart
			amounts[kind] = 0
		}
	}
	return amounts
}

// costs reads a worker's labels "cost" and "cost.KIND".
func costs(w *Worker) (c ranks) {
	for kind := range c {
		if c[kind], _ = strconv.ParseFloat(cmp.Or(w.Labels["cost."+Category(kind).String()], w.Labels["cost"]), 64); !(c[kind] > 0) {
			c[kind] = 1
		}
	}
	return c
}

// match is the matching value of a worker for some needs, and whether it meets them all.
func match(has, needs, weights, costs ranks) (value float64, meets bool) {
	meets = true
	for kind := range has {
		value, meets = value+(has[kind]-needs[kind])*weights[kind]/costs[kind], meets && has[kind] >= needs[kind]
	}
	return value, meets
}

// matcher fills workers' bounded queues: the shortest first, or else the best matching.
type matcher struct {
	tuning.Reflective
	byMatch bool
}

// Tuned is for [tuning.Apply].
func (m matcher) Tuned(t tuning.Reflective) any { return matcher{withDefaults(t), m.byMatch} }

// standing is how a worker suits a task. Its tiers count in order, and more is better.
type standing struct {
	meets, modest, ownKind bool
	value                  float64
}

func (s standing) beats(other standing) bool {
	for _, tier := range [][2]bool{{s.meets, other.meets}, {s.modest, other.modest}, {s.ownKind, other.ownKind}} {
		if tier[0] != tier[1] {
			return tier[0]
		}
	}
	return s.value > other.value
}

func (m matcher) Plan(r Round) (choices []Choice) {
	a := analyse(r.Workers)
	needs := a.rank(ranks{Memory: float64(max(r.Job.Needs.Memory, r.Job.PeakMemory)), GPU: float64(r.Job.Needs.GPUs)})
	prices := make([]ranks, len(r.Workers))
	for i := range r.Workers {
		prices[i] = costs(&r.Workers[i])
	}
	for task := range r.Tasks {
		if r.Job.Powered {
			needs[Compute] = powerRanks[r.Tasks[task].Power]
		}
		best, top, anyMeets := -1, standing{}, false
		for i := range r.Workers {
			w := &r.Workers[i]
			length := float64(w.Queued) / float64(w.Capacity.Holds(r.Job.Needs))
			s := standing{meets: true, ownKind: length < 1 && a.categories[i] == r.Job.Category, value: -length}
			if m.byMatch {
				s.value, s.meets = match(a.ranks[i], needs, r.Job.Weights.ranks(), prices[i])
				s.modest = s.value <= m.MaxMatch
			}
			// A free slot is room, however many tasks of other shapes the worker holds.
			room := w.Room > 0 || length < float64(1+m.QueueRoom)
			if anyMeets = anyMeets || s.meets; room && (best < 0 || s.beats(top)) {
				best, top = i, s
			}
		}
		if best < 0 {
			break
		}
		if top.meets || !anyMeets { // or else it waits for one that does
			r.Workers[best].Queued++
			r.Workers[best].Room--
			choices = append(choices, Choice{task, best, m.explain(top, r.Job.Category)})
		}
	}
	return choices
}

func (m matcher) explain(s standing, category Category) string {
	reason := "shortest queue"
	if m.byMatch {
		reason = fmt.Sprintf("highest matching value (%.3g)", s.value)
	}
	if s.ownKind {
		reason += " among free " + category.String() + " workers"
	}
	return reason
}
