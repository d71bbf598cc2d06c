package core

import (
	"container/heap"
	"fmt"
	"testing"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// pool is a core with workers that never fail, and whose benchmarks go 100, 110 ... 190 by turns.
type pool struct {
	*Core
	tb    testing.TB
	takes func(*attempt) time.Duration
	ends  endings
}

func newPool(tb testing.TB, config Config, workers, cpus int) *pool {
	config.NoPrefetch, config.NoLeases = true, true
	p := &pool{Core: New(config), tb: tb}
	p.SetTime(Time{Wall: 1})
	p.takes = func(a *attempt) time.Duration {
		return time.Duration(a.job.profile.size(a.Task) * float64(time.Minute) * 100 / a.worker.benchmark())
	}
	for i := range workers {
		machine := wire.Machine{Capacity: policy.Resources{CPUs: cpus}, Benchmark: float64(100 + i%10*10)}
		p.Report(fmt.Sprint("w", i), &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: machine}})
	}
	return p
}

func (p *pool) submit(job *spec.Job, sizes ...float64) *job {
	id, err := p.Submit(job, "", nil)
	if err != nil {
		p.tb.Fatal(err)
	}
	p.Inform(id, p.config.Prepare(job, Hints{Sizes: sizes}))
	return p.job(id)
}

func (p *pool) flush() Effects {
	effects := p.Flush()
	for _, o := range effects.Orders {
		for _, assigned := range o.Orders.Assign {
			a := p.attempts.get(assigned.Attempt)
			heap.Push(&p.ends, ending{a, p.now.Mono + p.takes(a)})
		}
	}
	return effects
}

// step runs the next round: one that the core has asked for, or else one with a result.
func (p *pool) step() {
	switch {
	case len(p.ends) > 0 && p.ends[0].at < p.wake:
		next := heap.Pop(&p.ends).(ending)
		p.SetTime(Time{next.at, 1})
		result := wire.Result{Attempt: next.Attempt, Outcome: wire.Succeeded, Duration: next.at - next.since}
		p.Report(next.Worker, &wire.Report{Link: 1, Seq: next.worker.received + 1, Results: []wire.Result{result}})
	case p.wake == never:
		p.tb.Fatal("the grid has stalled")
	default:
		p.SetTime(Time{max(p.wake, p.now.Mono), 1})
	}
	p.flush()
}

type ending struct {
	*attempt
	at time.Duration
}

// endings is a heap with the earliest on top.
type endings []ending

func (h endings) Len() int           { return len(h) }
func (h endings) Less(i, j int) bool { return h[i].at < h[j].at }
func (h endings) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *endings) Push(x any)        { *h = append(*h, x.(ending)) }

func (h *endings) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
