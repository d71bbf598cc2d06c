package core

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/codec"
	"sheaf/internal/spec"
)

// runOne takes a job of one task from its submission to its success, in two rounds.
func (p *pool) runOne() {
	if _, err := p.Submit(testJob(1), fmt.Sprintf("%026d", p.lastJob), nil); err != nil {
		p.tb.Fatal(err)
	}
	p.flush()
	p.step()
}

func heapInUse() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

func TestSucceededJobsStaySmall(t *testing.T) {
	p := newPool(t, DefaultConfig(), 1, 1)
	p.runOne()
	p.submit(testJob(1))
	_, _ = p.Change(Change{Job: 2, Action: Cancel})
	p.flush()
	var s State
	if err := codec.Unmarshal(codec.Marshal(p.State()), &s); err != nil {
		t.Fatal(err)
	} else if j := s.Jobs[0]; j.Ready != nil || j.Failed != nil || j.Succeeded.GetCardinality() != 1 {
		t.Errorf("the checkpoint has %+v", j)
	}
	restored, err := Restore(DefaultConfig(), s)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []*Core{p.Core, restored} {
		if j := c.job(1); j.Ready != &c.noTasks || j.steering != &c.noSteering {
			t.Error("a job that has succeeded keeps memory of its own")
		}
		if n, err := c.Change(Change{Job: 2, Action: Retry, Cancelled: true}); n != 1 || err != nil {
			t.Errorf("retrying the cancelled job gives %d and %v", n, err)
		}
		if _, err := c.Replay([]Fact{{Changed: &Changed{Job: 1, Action: Hold, Tasks: roaring.BitmapOf(0)}}}); err == nil {
			t.Error("a journal can change a job that has succeeded")
		}
		if c.Flush(); c.check() != nil {
			t.Error(c.check())
		}
	}
}

// BenchmarkEndedJobs shows what the jobs that have ended cost, until they are forgotten.
func BenchmarkEndedJobs(b *testing.B) {
	for _, jobs := range []int{1000, 100_000} {
		before, p := heapInUse(), newPool(b, DefaultConfig(), 10, 8)
		for range jobs {
			p.runOne()
		}
		held, checkpoint := heapInUse()-before, codec.Marshal(p.State())
		b.Run(fmt.Sprintf("jobs=%d/checkpoint", jobs), func(b *testing.B) {
			for b.Loop() {
				codec.Marshal(p.State())
			}
			b.ReportMetric(float64(len(checkpoint))/float64(jobs), "stored-B/job")
			b.ReportMetric(held/float64(jobs), "heap-B/job")
		})
		b.Run(fmt.Sprintf("jobs=%d/restore", jobs), func(b *testing.B) {
			for b.Loop() {
				var s State
				if err := codec.Unmarshal(checkpoint, &s); err != nil {
					b.Fatal(err)
				} else if _, err := Restore(DefaultConfig(), s); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprintf("jobs=%d/unfinished", jobs), func(b *testing.B) {
			for b.Loop() {
				p.FirstUnfinished(100, func(*spec.Job) bool { return true })
			}
		})
		b.Run(fmt.Sprintf("jobs=%d/list", jobs), func(b *testing.B) {
			for b.Loop() {
				for range p.Jobs() {
				}
			}
		})
		b.Run(fmt.Sprintf("jobs=%d/one-more", jobs), func(b *testing.B) {
			for b.Loop() {
				p.runOne()
			}
		})
	}
}
