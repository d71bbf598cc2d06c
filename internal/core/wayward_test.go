package core

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"sheaf/policy"
)

// wayward is every kind of policy at once. It answers at random, and scribbles on all it is shown.
type wayward struct{ *rand.Rand }

func (p wayward) number() float64 {
	return pick(p.Rand, math.NaN(), math.Inf(1), math.Inf(-1), 0, -1, p.Float64())
}

func (p wayward) choices(tasks, workers int) (choices []policy.Choice) {
	for range p.IntN(3 * (tasks + 1)) {
		choices = append(choices, policy.Choice{Task: p.IntN(tasks+2) - 1, Worker: p.IntN(workers+2) - 1})
	}
	return choices
}

func (p wayward) Rank(w policy.Workload) []float64 {
	for i := range w.Sizes {
		w.Sizes[i] = p.number()
	}
	clear(w.Powers)
	clear(w.Parents)
	return pick(p.Rand, w.Sizes, w.Sizes, w.Sizes[1:], nil)
}

func (p wayward) Plan(r policy.Round) []policy.Choice {
	for i := range r.Tasks {
		clear(r.Tasks[i].Parents)
		r.Tasks[i] = policy.Task{Position: p.Int(), Size: p.number()}
	}
	for i := range r.Workers {
		for slot := range r.Workers[i].Slots {
			r.Workers[i].Slots[slot] = p.number()
		}
		r.Workers[i] = policy.Worker{Room: math.MaxInt}
	}
	return p.choices(len(r.Tasks), len(r.Workers))
}

func (p wayward) Place(r policy.Round) []policy.Choice { return p.Plan(r) }

func (p wayward) Search(r policy.Round) policy.Search { return endless(p.Plan(r)) }

func (wayward) PlansGraphs() {}

func (wayward) Picks() {}

func (p wayward) Choose(policy.Situation) (string, string) {
	return pick(p.Rand, "auto", "fcfs", "heft", "none"), ""
}

func (p wayward) Copy(t policy.Tail) policy.Copies {
	clear(t.Tasks)
	clear(t.Workers)
	clear(t.Samples)
	wait := func() time.Duration { return pick(p.Rand, -1, 0, time.Second, math.MaxInt64) }
	return policy.Copies{Choices: p.choices(len(t.Tasks), len(t.Workers)), Again: wait(), Rest: wait()}
}

func (p wayward) Compare(policy.Job, policy.Job) int { return p.IntN(3) - 1 }

func (wayward) Backfill() policy.Backfill { return -1 }

func (p wayward) Arrange(jobs []policy.Job) {
	for i := range jobs {
		jobs[i] = policy.Job{ID: p.Int64N(6)}
	}
}

type endless []policy.Choice

func (endless) Advance(int64) bool      { return false }
func (s endless) Best() []policy.Choice { return s }

// TestWaywardPolicies demands that a wrong policy make a grid slow at worst.
func TestWaywardPolicies(t *testing.T) {
	for seed := range uint64(100) {
		w := newWorld(seed, map[string]int{})
		p := wayward{rand.New(rand.NewPCG(seed, 4))}
		for i, builtin := range w.config.Policies {
			w.config.Policies[i] = policy.Policy{Name: builtin.Name, Ranking: p, Placement: p, Replication: p}
			if seed%2 > 0 && i%2 == 0 {
				w.config.Policies[i].Trigger = p
			}
			if seed%3 > 0 {
				w.config.Policies[i].Planner = p
			}
		}
		if seed%5 == 0 {
			w.config.Order = p
		}
		w.wayward = true
		w.boot()
		if err := w.run(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}
