package core

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"sheaf/internal/layout"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// BenchmarkThousandWorkers has 1,000 workers of 8 slots report one task at a time.
// A server's round takes all the reports that arrived during its last write to the
// journal, so one report a round is the worst case.
func BenchmarkThousandWorkers(b *testing.B) {
	for _, took := range []time.Duration{100 * time.Millisecond, time.Minute} {
		for _, batch := range []int{1, 100} {
			b.Run(fmt.Sprintf("task=%v/reports=%d", took, batch), func(b *testing.B) { benchmarkWorkers(b, 1000, took, batch) })
		}
	}
}

func benchmarkWorkers(b *testing.B, count int, took time.Duration, batch int) {
	type fake struct {
		seq  uint64
		held []wire.AttemptID
	}
	c, names, fakes := New(DefaultConfig()), make([]string, count), map[string]*fake{}
	flush := func() {
		for _, o := range c.Flush().Orders {
			for _, a := range o.Orders.Assign {
				fakes[o.Worker].held = append(fakes[o.Worker].held, a.Attempt)
			}
		}
	}
	for i := range names {
		names[i] = fmt.Sprint("w", i)
		fakes[names[i]] = &fake{seq: 1}
		c.Report(names[i], &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: 8}}}})
	}
	id, err := c.Submit(testJob(100_000_000), "", nil)
	if err != nil {
		b.Fatal(err)
	}
	flush()
	b.ReportAllocs()
	report := &wire.Report{Link: 1, Results: []wire.Result{{Outcome: wire.Succeeded, Duration: took}}}
	for i := 0; b.Loop(); i++ {
		name := names[i*7%count]
		f := fakes[name]
		f.seq++
		report.Seq, report.Results[0].Attempt = f.seq, f.held[0]
		c.Report(name, report)
		f.held = f.held[1:]
		if i%batch == 0 {
			flush()
		}
	}
	flush()
	if view, _ := c.Job(id); view.Succeeded != int64(b.N) || view.Running != int64(8*count) {
		b.Fatalf("after %d results: %+v", b.N, view)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
}

// BenchmarkManyTails has 1,000 one-task jobs that may be copied, 1,000 idle slots, and
// a task of another job ending in every round.
func BenchmarkManyTails(b *testing.B) {
	c := New(DefaultConfig())
	for i := range 1000 {
		c.Report(fmt.Sprint("w", i), &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: 2}}}})
		job := testJob(1)
		job.Repeatable = true
		_, _ = c.Submit(job, "", nil)
	}
	c.Flush()
	for i := 1; b.Loop(); i++ {
		c.SetTime(Time{Mono: time.Duration(i) * time.Millisecond})
		c.RenewLeases()
		_, _ = c.Submit(testJob(1), "", nil)
		o := c.Flush().Orders[0]
		result := wire.Result{Attempt: o.Orders.Assign[0].Attempt, Outcome: wire.Succeeded}
		c.Report(o.Worker, &wire.Report{Link: 1, Seq: c.named[o.Worker].received + 1, Results: []wire.Result{result}})
		c.Flush()
	}
}

// BenchmarkPlanners has each planner dispatch uneven tasks to 100 uneven workers of 4 slots,
// one result in each round.
func BenchmarkPlanners(b *testing.B) {
	for _, planner := range policy.Builtin() {
		if planner.Planner == nil && planner.Name != policy.Default {
			continue
		}
		b.Run(planner.Name, func(b *testing.B) { benchmarkPolicy(b, planner.Name, nil) })
	}
}

// BenchmarkGraphs does the same for 300 long chains, so some slots are always idle.
func BenchmarkGraphs(b *testing.B) {
	parents := make([][]uint32, benchmarkTasks)
	for task := 300; task < len(parents); task++ {
		parents[task] = []uint32{uint32(task - 300)}
	}
	for _, name := range []string{policy.Default, "mct", "heft"} {
		b.Run(name, func(b *testing.B) { benchmarkPolicy(b, name, parents) })
	}
}

const benchmarkTasks = 200_000

func benchmarkPolicy(b *testing.B, name string, parents [][]uint32) {
	p, r := newPool(b, DefaultConfig(), 100, 4), rand.New(rand.NewPCG(1, 1))
	var j *job
	for b.Loop() {
		if j == nil || j.ended() {
			b.StopTimer()
			job, sizes := testJob(benchmarkTasks), make([]float64, benchmarkTasks)
			for i := range sizes {
				sizes[i] = 1 + r.Float64()
			}
			job.Policy, job.Parents = name, parents
			j = p.submit(job, sizes...)
			b.StartTimer()
			p.flush()
		}
		for done := j.Succeeded.GetCardinality(); j.Succeeded.GetCardinality() == done; {
			p.step()
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
}

// BenchmarkManyUsers times the one pass that finds 10,000 jobs of 100 users waiting, and all 8,000 slots of
// 1,000 workers free, and then the passes that each follow one result.
func BenchmarkManyUsers(b *testing.B) {
	queues := &layout.Layout{
		Groups: []layout.Group{{Name: "half", Members: layout.Members{Workers: []string{"*[02468]"}}}},
		Queues: []*layout.Queue{{Name: "first", Members: layout.Members{Groups: []string{"half"}}, MaxCPUsPerUser: 64}, {Name: "rest", Sequence: 1}},
	}
	for _, c := range []struct {
		order  string
		layout *layout.Layout
		tasks  int64
	}{{"fair-share", nil, 1}, {"fair-share", nil, 100}, {"fair-share", queues, 1}, {"gridengine", nil, 1}, {"techila", nil, 1}, {"max-min-max", nil, 1}, {"fifo", nil, 1}} {
		config, _ := Configure(policy.Builtin(), "", c.order)
		config.Layout = c.layout
		fill := func() *pool {
			p, r := newPool(b, config, 1000, 8), rand.New(rand.NewPCG(1, 1))
			for range 10_000 {
				job := testJob(c.tasks)
				job.Owner, job.Priority, job.Run.Needs.CPUs = fmt.Sprint("user", r.IntN(100)), r.IntN(3), 1<<max(r.IntN(8)-4, 0)
				p.submit(job)
			}
			return p
		}
		name := fmt.Sprintf("%s/queues=%v/tasks=%d", c.order, c.layout != nil, c.tasks)
		b.Run(name+"/empty", func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				p := fill()
				runtime.GC()
				b.StartTimer()
				if p.Flush(); p.freeCPUs > 80 {
					b.Fatalf("%d slots are left free", p.freeCPUs)
				}
			}
		})
		b.Run(name+"/busy", func(b *testing.B) {
			var p *pool
			for i := 0; b.Loop(); i++ {
				if i%2000 == 0 {
					b.StopTimer()
					p = fill()
					p.flush()
					b.StartTimer()
				}
				p.step()
			}
		})
	}
}
