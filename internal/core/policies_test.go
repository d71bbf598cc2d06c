package core

import (
	"math/rand/v2"
	"testing"
	"time"

	"sheaf/policy"
)

func TestAdviseTakesAQuestionThatWasNeverAdvanced(t *testing.T) {
	p := newPool(t, DefaultConfig(), 2, 1)
	job := testJob(6)
	job.Policy = "sa"
	j := p.submit(job, 50, 40, 30, 20, 10, 10)
	questions, plan := p.flush().Questions, j.plan
	if p.Advise(questions[0]); j.plan != plan || j.asked {
		t.Error("the question changed the plan, or is still open")
	}
}

// TestWideJobIsNotStarved puts a job that needs a whole worker before an endless supply of
// narrow tasks, on workers that are never all free by chance.
func TestWideJobIsNotStarved(t *testing.T) {
	const longest = 100
	for seed, narrow := range policy.Builtin() {
		for _, order := range []string{"fifo", "easy", "fcfs", "max-min-max"} {
			r := rand.New(rand.NewPCG(uint64(seed), 5))
			config, _ := Configure(policy.Builtin(), "", order)
			p, job := newPool(t, config, 1+r.IntN(3), 4), testJob(1000)
			p.takes = func(*attempt) time.Duration { return between(r, time.Second, longest*time.Second) }
			job.Policy, job.Run.TimeLimit = narrow.Name, pick(r, 0, longest*time.Second)
			p.submit(job)
			p.flush()
			for range 20 {
				p.step()
			}
			job = testJob(1)
			job.Run.Needs.CPUs, job.Priority, job.Policy = 4, 1, pick(r, policy.Builtin()...).Name
			wide, since := p.submit(job), p.now.Mono
			for p.flush(); !wide.Ready.IsEmpty(); p.step() {
				// Estimates may be wrong, so what fills a gap can overstay it.
				if p.now.Mono > since+3*longest*time.Second {
					t.Fatalf("under %s, a job of %s starves one of %s", order, narrow.Name, job.Policy)
				}
			}
		}
	}
}

// TestPoliciesNeedNoPolling gives the core only the rounds that it asks for, where heartbeats
// would hide a missing wake-up. Sizes are unrelated to run times, in any unit.
func TestPoliciesNeedNoPolling(t *testing.T) {
	const tasks = 60
	for _, named := range policy.Builtin() {
		for seed := range uint64(6) {
			r := rand.New(rand.NewPCG(seed, 6))
			p, job, sizes := newPool(t, DefaultConfig(), 2+r.IntN(4), 1+r.IntN(3)), testJob(tasks), make([]float64, tasks)
			p.takes = func(*attempt) time.Duration { return pick(r, time.Second, time.Minute, time.Minute, time.Hour) }
			for task := range sizes {
				sizes[task] = (1 + 9*r.Float64()) * []float64{1e-6, 1, 1e9}[seed%3]
			}
			if job.Policy = named.Name; seed%2 == 0 {
				job.Parents = make([][]uint32, tasks)
				for task := 8; task < tasks; task++ {
					job.Parents[task] = []uint32{uint32(r.IntN(task)), uint32(r.IntN(task))}
				}
			}
			j, rounds := p.submit(job, sizes...), 0
			for p.flush(); !j.ended(); p.step() {
				if rounds++; rounds > 10*tasks {
					t.Fatalf("%s, seed %d: %d rounds have finished %d tasks", named.Name, seed, rounds, j.Succeeded.GetCardinality())
				}
				if err := p.check(); err != nil {
					t.Fatalf("%s, seed %d: %v", named.Name, seed, err)
				}
			}
		}
	}
}

// counted is a planner that counts the pairs of a task and a slot that it is offered.
type counted struct {
	policy.Planner
	cells *int
}

func (p counted) Plan(r policy.Round) []policy.Choice {
	for _, w := range r.Workers {
		*p.cells += len(r.Tasks) * len(w.Slots)
	}
	return p.Planner.Plan(r)
}

func TestPlanningIsBounded(t *testing.T) {
	const workers, tasks = 1000, 1_000_000
	for i, planner := range policy.Builtin() {
		if planner.Planner == nil || testing.Short() && planner.Name != "mct" {
			continue
		}
		t.Run(planner.Name, func(t *testing.T) {
			config, cells := DefaultConfig(), 0
			config.Policies[i].Planner = counted{planner.Planner, &cells}
			p, job := newPool(t, config, workers, 1), testJob(tasks)
			job.Policy = planner.Name
			j, most, total := p.submit(job), 0, 0
			for rounds := 0; j.Succeeded.GetCardinality() < workers/4; rounds++ {
				if p.step(); rounds > workers {
					t.Fatalf("%d rounds have finished %d tasks", rounds, j.Succeeded.GetCardinality())
				}
				most, total, cells = max(most, cells), total+cells, 0
				if j.plan != nil && len(j.plan.planned) > maxPlanned+maxWindow {
					t.Fatalf("the plan has %d tasks", len(j.plan.planned))
				}
			}
			if most > planningPerRound+windowCells || total > 4*maxPlanned*workers {
				t.Errorf("it was offered %d pairs in one round, and %d in all", most, total)
			}
		})
	}
}
