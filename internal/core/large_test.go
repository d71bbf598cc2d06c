package core

import (
	"fmt"
	"math"
	"testing"
	"time"

	"sheaf/internal/wire"
	"sheaf/policy"
)

// busyPool has workers of 8 slots that have each finished one task of every job that they hold, which took some time.
func busyPool(t *testing.T, workers, jobs int, took time.Duration) *Core {
	c := New(DefaultConfig())
	c.SetTime(Time{Wall: 1})
	for i := range workers {
		machine := wire.Machine{Capacity: policy.Resources{CPUs: 8}, Labels: map[string]string{"part": fmt.Sprint(i % jobs)}}
		c.Report(fmt.Sprint("w", i), &wire.Report{Link: 1, Seq: 1, Hello: &wire.Hello{Machine: machine}})
	}
	for part := range jobs {
		job := testJob(10_000_000)
		job.Require = []string{fmt.Sprintf("labels.part == '%d'", part)}
		if _, err := c.Submit(job, "", nil); err != nil {
			t.Fatal(err)
		}
	}
	c.Flush()
	for _, w := range c.workers {
		result := wire.Result{Attempt: w.attempts[0].Attempt, Outcome: wire.Succeeded, Duration: took}
		c.Report(w.Name, &wire.Report{Link: 1, Seq: 2, Results: []wire.Result{result}})
	}
	c.Flush()
	return c
}

func TestPrefetchIsBoundedOnALargePool(t *testing.T) {
	if c := busyPool(t, 100, 1, time.Millisecond); c.queued != 100*8*maxPrefetchPerSlot {
		t.Errorf("a small pool has %d tasks queued", c.queued)
	}
	const workers = 2000
	for _, jobs := range []int{1, 20} {
		c := busyPool(t, workers, jobs, time.Millisecond)
		if c.queued > maxPrefetched+8*workers {
			t.Errorf("%d jobs have %d tasks queued", jobs, c.queued)
		}
		for _, w := range c.workers {
			if w.queued < 8 || jobs == 1 && w.queued != c.workers[0].queued {
				t.Fatalf("of %d jobs, %s has %d tasks queued, and the first worker %d", jobs, w.Name, w.queued, c.workers[0].queued)
			}
		}
	}
}

func TestSampleOfLiveTasksPredictsAsAllDo(t *testing.T) {
	c := busyPool(t, 2000, 1, time.Second)
	c.SetTime(Time{Mono: 700 * time.Millisecond, Wall: 1})
	j := c.job(1)
	sample, all := j.sampleLive(), liveSample{j.liveAttempts(), 1}
	if n := len(sample.attempts); n < maxSampled/2 || n > 2*maxSampled || len(all.attempts) < 10*maxSampled {
		t.Fatalf("%d of %d attempts are in the sample", n, len(all.attempts))
	}
	c.surveyed(j)
	figures := func(live liveSample) [2]float64 {
		cost, _ := c.fairCost(j, live, 0.5)
		return [2]float64{cost, c.addRunning(&stragglers{width: 0.7}, j, live, cost, 0)}
	}
	got, want := figures(sample), figures(all)
	for i, name := range []string{"the cost", "the running tasks' work"} {
		if math.Abs(got[i]/want[i]-1) > 0.1*float64(1+i) {
			t.Errorf("%s is %v by the sample, and %v by all", name, got[i], want[i])
		}
	}
}

func TestStartsAloneAreNotAnswered(t *testing.T) {
	c := busyPool(t, 1, 1, time.Minute)
	a := c.workers[0].attempts[0]
	c.Report("w0", &wire.Report{Link: 1, Seq: 3, Sent: time.Second, Started: []wire.AttemptID{a.Attempt}})
	if orders := c.Flush().Orders; len(orders) > 0 || !a.started {
		t.Errorf("the orders are %+v, and started is %v", orders, a.started)
	}
	c.Report("w0", &wire.Report{Link: 1, Seq: 4, Sent: 2 * time.Second, Started: []wire.AttemptID{a.Attempt + 1}, Vitals: &wire.Vitals{}})
	if orders := c.Flush().Orders; len(orders) != 1 || orders[0].Orders.Echo != 2*time.Second || orders[0].Orders.Seq != 3 {
		t.Errorf("a heartbeat is answered with %+v", orders)
	}
}
