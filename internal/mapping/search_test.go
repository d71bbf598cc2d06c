package mapping_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"sheaf/internal/mapping"
)

func bruteForce(p *mapping.Problem) float64 {
	machines, best := make([]int, p.Tasks), math.Inf(1)
	for {
		best = min(best, p.Makespan(machines))
		t := slices.IndexFunc(machines, func(m int) bool { return m < p.Machines-1 })
		if t < 0 {
			return best
		}
		machines[t]++
		clear(machines[:t])
	}
}

func minMin(p *mapping.Problem) float64 { return p.Makespan(mapping.Assignment(mapping.MinMin(p))) }

func TestSmallProblemsAgainstBruteForce(t *testing.T) {
	for seed := range uint64(300) {
		p := tiny(seed)
		switch seed % 10 {
		case 0:
			p = unrelated(seed, 9, 3)
		case 1:
			p = related(seed, 7, 4, 5)
		}
		optimum := bruteForce(p)
		if bound := p.LowerBound(); !(bound <= optimum*(1+1e-9)) {
			t.Errorf("%+v: the lower bound is %v, but %v is possible", p, bound, optimum)
		}
		for name, start := range searches {
			search := start(p, seed)
			over := search.Advance(30_000)
			if name == "astar" {
				if over = search.Advance(10_000_000); !over {
					t.Errorf("astar is not over on %+v", p)
				}
			}
			if got := p.Makespan(search.Best()); got > minMin(p) || over && got > optimum*(1+1e-9) {
				t.Errorf("%s on %+v: %v (over: %v); min-min gives %v and the optimum is %v", name, p, got, over, minMin(p), optimum)
			}
		}
	}
}

// This problem has more nodes than the frontier holds, and no bound that ends it early.
func TestAStarStaysExactPastItsFrontier(t *testing.T) {
	p, random := &mapping.Problem{Tasks: 20, Machines: 2}, rand.New(rand.NewPCG(1, 1))
	for range p.Tasks {
		time := 1 + random.Float64()
		p.Times = append(p.Times, time, time)
	}
	search := mapping.NewAStar(p, 1)
	if !search.Advance(math.MaxInt64) {
		t.Fatal("it is not over")
	}
	if got, want := p.Makespan(search.Best()), bruteForce(p); got > want*(1+1e-11) {
		t.Errorf("makespan %v, want %v", got, want)
	}
}

func TestOnlyTheSumOfStepsMatters(t *testing.T) {
	p, random := unrelated(2, 100, 6), rand.New(rand.NewPCG(1, 1))
	for name, start := range searches {
		pieces, total := start(p, 7), int64(0)
		for range 4 {
			for range 200 {
				steps := random.Int64N(1 << random.IntN(14))
				pieces.Advance(steps)
				clear(pieces.Best()) // the caller owns it
				total += steps
			}
			whole := start(p, 7)
			if whole.Advance(total); !slices.Equal(whole.Best(), pieces.Best()) {
				t.Errorf("%s: %d steps give one mapping at once and another in pieces", name, total)
			}
		}
	}
}

func TestSearchesBeatMinMin(t *testing.T) {
	busy := related(3, 100, 8, 50)
	busy.Ready[2] = 1e9
	late := unrelated(4, 100, 8)
	late.Ready = slices.Repeat([]float64{1e9}, late.Machines)
	for shape, p := range map[string]*mapping.Problem{
		"unrelated": unrelated(3, 200, 8), "related": related(3, 300, 20, 10), "wide": related(3, 30, 500, 10),
		"one machine busy": busy, "all machines busy": late,
	} {
		for name, start := range searches {
			search := start(p, 1)
			if got := p.Makespan(search.Best()); got != minMin(p) {
				t.Errorf("%s, %s: it starts from %v, not min-min's %v", name, shape, got, minMin(p))
			}
			if search.Advance(2_000_000); p.Makespan(search.Best()) >= minMin(p) {
				t.Errorf("%s, %s: no better than min-min", name, shape)
			}
		}
	}
}

func TestTrivialProblemsAreOverAtOnce(t *testing.T) {
	for shape, p := range map[string]*mapping.Problem{
		"no task": {Machines: 3}, "one task": related(1, 1, 50, 3), "one machine": related(1, 50, 1, 9),
		"no time": {Tasks: 4, Machines: 2, Times: make([]float64, 8), Ready: []float64{5, 2}},
	} {
		for name, start := range searches {
			if search := start(p, 1); !search.Advance(0) || len(search.Best()) != p.Tasks {
				t.Errorf("%s, %s: not over, with %v", name, shape, search.Best())
			}
		}
	}
}

func TestRefineNearsTheLowerBound(t *testing.T) {
	p := unrelated(5, 256, 8)
	search := mapping.NewRefine(p, 1)
	search.Advance(10_000_000)
	if gap := p.Makespan(search.Best())/p.LowerBound() - 1; gap > 0.004 {
		t.Errorf("it ends %.2f%% above the lower bound", 100*gap)
	}
}
