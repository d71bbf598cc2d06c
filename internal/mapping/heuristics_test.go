package mapping_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"sheaf/internal/mapping"
)

// unrelated has times that owe nothing to each other but the size of their task.
func unrelated(seed uint64, tasks, machines int) *mapping.Problem {
	random, p := rand.New(rand.NewPCG(seed, 1)), &mapping.Problem{Tasks: tasks, Machines: machines}
	for range tasks {
		size := 1 + 99*random.Float64()
		for range machines {
			p.Times = append(p.Times, size*(1+9*random.Float64()))
		}
	}
	return p
}

// related is like a live pool: tasks of so many sizes, on busy machines of a few speeds.
func related(seed uint64, tasks, machines, sizes int) *mapping.Problem {
	random, p := rand.New(rand.NewPCG(seed, 2)), &mapping.Problem{Tasks: tasks, Machines: machines}
	speeds := make([]float64, machines)
	for m := range speeds {
		speeds[m], p.Ready = 1+0.7*float64(random.IntN(5)), append(p.Ready, 30*random.Float64())
	}
	for range tasks {
		size := 100 * float64(1+random.IntN(sizes)) / float64(sizes)
		for _, speed := range speeds {
			p.Times = append(p.Times, size/speed)
		}
	}
	return p
}

// tiny has whole times, so that ties and zeros are common, and may have sites and ready
// times, one of them far off.
func tiny(seed uint64) *mapping.Problem {
	random := rand.New(rand.NewPCG(seed, 3))
	p := &mapping.Problem{Tasks: random.IntN(9), Machines: 1 + random.IntN(4)}
	most := 1 + random.IntN(30)
	for range p.Tasks * p.Machines {
		p.Times = append(p.Times, float64(random.IntN(most)))
	}
	for m := range p.Machines {
		if seed%2 == 0 {
			p.Sites = append(p.Sites, random.IntN(m+1))
		}
		if seed%3 > 0 {
			p.Ready = append(p.Ready, float64(random.IntN(most)))
		}
	}
	if seed%3 == 2 {
		p.Ready[random.IntN(p.Machines)] = 1000
	}
	return p
}

// byTheBook maps the task with the highest score in each round, and caches nothing.
func byTheBook(p *mapping.Problem, sites []int, score func(task int, best, second float64) float64) []mapping.Pair {
	free, mapped := make([]float64, p.Machines), make([]bool, p.Tasks)
	copy(free, p.Ready)
	var pairs []mapping.Pair
	for range p.Tasks {
		winner, top := mapping.Pair{}, math.Inf(-1)
		for t := range p.Tasks {
			ends := slices.Clone(free)
			for m := range ends {
				ends[m] += p.Times[t*p.Machines+m]
			}
			best, second := slices.Index(ends, slices.Min(ends)), math.Inf(1)
			for m, end := range ends {
				if m != best && (sites == nil || sites[m] != sites[best]) {
					second = min(second, end)
				}
			}
			if math.IsInf(second, 1) {
				second = ends[best]
			}
			if s := score(t, ends[best], second); !mapped[t] && s > top {
				winner, top = mapping.Pair{Task: t, Machine: best}, s
			}
		}
		free[winner.Machine] += p.Times[winner.Task*p.Machines+winner.Machine]
		pairs, mapped[winner.Task] = append(pairs, winner), true
	}
	return pairs
}

func TestHeuristicsFollowTheirDefinitions(t *testing.T) {
	problems := []*mapping.Problem{unrelated(1, 60, 7), related(1, 60, 7, 3), related(2, 20, 40, 100)}
	for seed := range uint64(1000) {
		problems = append(problems, tiny(seed))
	}
	gap := func(_ int, best, second float64) float64 { return second - best }
	for _, p := range problems {
		for name, want := range map[string][]mapping.Pair{
			"mct":        byTheBook(p, nil, func(task int, _, _ float64) float64 { return -float64(task) }),
			"min-min":    byTheBook(p, nil, func(_ int, best, _ float64) float64 { return -best }),
			"max-min":    byTheBook(p, nil, func(_ int, best, _ float64) float64 { return best }),
			"sufferage":  byTheBook(p, nil, gap),
			"xsufferage": byTheBook(p, p.Sites, gap),
		} {
			if got := heuristics[name](p); !slices.Equal(got, want) {
				t.Fatalf("%s on %+v:\n got %v\nwant %v", name, p, got, want)
			}
		}
	}
}

func TestUDAHeedsOnlyReadinessAndMETOnlySpeed(t *testing.T) {
	p := &mapping.Problem{Tasks: 3, Machines: 2, Times: []float64{1, 4, 1, 4, 1, 4}, Ready: []float64{8, 0}}
	for name, want := range map[string][]int{"uda": {1, 1, 0}, "met": {0, 0, 0}} {
		if got := mapping.Assignment(heuristics[name](p)); !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func TestMakespanCountsOnlyMachinesWithTasks(t *testing.T) {
	p := &mapping.Problem{Tasks: 2, Machines: 2, Times: []float64{3, 0, 4, 0}, Ready: []float64{1, 100}}
	if idle, used := p.Makespan([]int{0, 0}), p.Makespan([]int{0, 1}); idle != 8 || used != 100 {
		t.Errorf("makespans %v and %v, want 8 and 100", idle, used)
	}
}
