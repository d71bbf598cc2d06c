//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// crowd is a real server with many stand-ins for workers, which run in the test's process.
type crowd struct {
	*grid
	workers []*standIn
	// starts counts those of the server. Each worker should have connected as often.
	starts int
}

// joinCrowd starts a server unless the grid has one, and has workers join it, some dozens at a time.
func joinCrowd(g *grid, workers, slots int, taskTime time.Duration) *crowd {
	g.t.Helper()
	if g.server == nil {
		g.startServer()
	}
	c := &crowd{grid: g, starts: 1}
	token, err := trust.ParseToken(g.token("worker"))
	g.must(err)
	joining, ctx := errgroup.WithContext(g.t.Context())
	joining.SetLimit(64)
	for i := range workers {
		w := newStandIn(fmt.Sprintf("w%04d", i), slots, taskTime)
		c.workers = append(c.workers, w)
		joining.Go(func() error { return w.join(ctx, token) })
	}
	g.must(joining.Wait())
	return c
}

// connect starts all workers at once, and waits until the server has answered each.
func (c *crowd) connect() {
	c.t.Helper()
	c.work()
	c.untilLinked()
}

func (c *crowd) work() {
	var working sync.WaitGroup
	ctx, stop := context.WithCancel(c.t.Context())
	c.t.Cleanup(func() { stop(); working.Wait() })
	for _, w := range c.workers {
		working.Go(func() { w.work(ctx) })
	}
}

// untilLinked looks more often than until does, since it is timed.
func (c *crowd) untilLinked() {
	c.t.Helper()
	deadline := time.Now().Add(c.patience)
	for _, w := range c.workers {
		for links, _ := w.counts(); links < c.starts; links, _ = w.counts() {
			if time.Now().After(deadline) {
				c.t.Fatalf("gave up waiting for %s to connect", w.name)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// crash kills the server, and returns once another serves.
func (c *crowd) crash() {
	c.t.Helper()
	c.checkNoneLost()
	c.stopServer(syscall.SIGKILL)
	c.startServer()
	c.starts++
}

func (c *crowd) submitTasks(n int) string {
	c.t.Helper()
	return c.submit("--sandbox", "--range", fmt.Sprint("1-", n), "--", "simulate", "--case", "{}")
}

// checkNoneLost checks that no lease has ended under this server, and that no connection has broken by itself.
func (c *crowd) checkNoneLost() {
	c.t.Helper()
	equal(c.t, "the workers that were lost", strings.Count(c.server.stderr(), "worker gone"), 0)
	for _, w := range c.workers {
		if links, _ := w.counts(); links != c.starts {
			c.t.Fatalf("%s has connected %d times, want %d", w.name, links, c.starts)
		}
	}
}

// ready counts the workers that `sheaf worker list` has as ready.
func (c *crowd) ready() int {
	c.t.Helper()
	return strings.Count(c.ok("worker", "list"), " ready ")
}

func (c *crowd) checkListed() {
	c.t.Helper()
	equal(c.t, "the workers that are ready", c.ready(), len(c.workers))
}

// checkDone checks that all tasks of the jobs, which are all that the grid has had, succeeded, and that none
// ran twice except as a copy. It returns how many succeeded on each worker, sorted.
func (c *crowd) checkDone(tasksEach int, jobs ...string) (counts []int) {
	c.t.Helper()
	copies := 0
	for _, job := range jobs {
		status := c.status(job)
		equal(c.t, "the tasks of job "+job, status.Tasks, client.Counts{Total: int64(tasksEach), Succeeded: int64(tasksEach)})
		if status.Copies != nil {
			copies += status.Copies.Made
		}
	}
	accounted := map[string]int{}
	for _, usage := range report[client.Usage](c.grid, "usage", "--by", "worker") {
		accounted[usage.Worker] = int(usage.Succeeded)
	}
	total, surplus := 0, 0
	for _, w := range c.workers {
		_, started := w.counts()
		succeeded := accounted[w.name]
		if succeeded == 0 || succeeded > started {
			c.t.Fatalf("%s started %d attempts, and the ledger has %d successes", w.name, started, succeeded)
		}
		counts, total, surplus = append(counts, succeeded), total+succeeded, surplus+started-succeeded
	}
	equal(c.t, "the successes in the ledger", total, tasksEach*len(jobs))
	if surplus > copies {
		c.t.Errorf("%d attempts were started in vain, and there were %d copies", surplus, copies)
	}
	slices.Sort(counts)
	return counts
}

// cpuTime is what a running process has used, in the kernel's ticks of 10 ms.
func (p *process) cpuTime() time.Duration {
	p.g.t.Helper()
	stat := contentOf(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	var user, system time.Duration
	_, err := fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	p.g.must(err)
	return (user + system) * 10 * time.Millisecond
}

func TestCrowdOfWorkersOutlivesACrash(t *testing.T) {
	const workers, tasks = 48, 2000
	c := joinCrowd(newGrid(t), workers, 2, 5*time.Millisecond)
	c.connect()
	first := c.submitTasks(tasks)
	c.ok("wait", first)
	second := c.submitTasks(tasks)
	c.crash()
	c.untilLinked()
	c.ok("wait", second)
	c.checkNoneLost()
	c.checkListed()
	c.checkDone(tasks, first, second)
}

// BenchmarkFiveThousandWorkers takes a grid through its life: joining, connecting, idling, a job, and a
// crash of the server during another. Only the first job counts as the operation.
func BenchmarkFiveThousandWorkers(b *testing.B) {
	for _, shape := range []struct {
		name         string
		slots, tasks int
		taskTime     time.Duration
	}{
		{"instant", 8, 1_000_000, 0},
		{"instant-1-slot", 1, 500_000, 0},
		{"250ms-1-slot", 1, 300_000, 250 * time.Millisecond},
	} {
		b.Run(shape.name, func(b *testing.B) { measureCrowd(b, 5000, shape.slots, shape.tasks, shape.taskTime) })
	}
}

func measureCrowd(b *testing.B, workers, slots, tasks int, taskTime time.Duration) {
	g, figures := makeGrid(b), map[string]float64{}
	g.patience = 5 * time.Minute
	// timed notes how long a step takes, and returns the server's CPU time in it.
	var c *crowd
	timed := func(unit string, step func()) time.Duration {
		began, used := time.Now(), c.server.cpuTime()
		step()
		figures[unit] = time.Since(began).Seconds()
		return c.server.cpuTime() - used
	}
	began := time.Now()
	c = joinCrowd(g, workers, slots, taskTime)
	figures["join-s"], figures["join-server-s"] = time.Since(began).Seconds(), c.server.cpuTime().Seconds()
	figures["connect-server-s"] = timed("connect-s", c.connect).Seconds()
	const idle = 2 * wire.Heartbeat
	used := c.server.cpuTime()
	time.Sleep(idle)
	figures["idle-%core"] = 100 * (c.server.cpuTime() - used).Seconds() / idle.Seconds()
	timed("list-s", c.checkListed)

	var jobs []string
	used = c.server.cpuTime()
	for b.Loop() {
		jobs = append(jobs, c.submitTasks(tasks))
		c.ok("wait", jobs[len(jobs)-1])
	}
	figures["tasks/s"] = float64(b.N*tasks) / b.Elapsed().Seconds()
	figures["server-µs/task"] = float64((c.server.cpuTime() - used).Microseconds()) / float64(b.N*tasks)
	c.checkNoneLost()
	counts := c.checkDone(tasks, jobs...)
	figures["least-tasks/worker"], figures["most-tasks/worker"] = float64(counts[0]), float64(counts[workers-1])
	if mean := b.N * tasks / workers; counts[0] < mean/10 || counts[workers-1] > mean*10 {
		b.Errorf("the workers ran from %d to %d tasks each, and the mean is %d", counts[0], counts[workers-1], mean)
	}

	c.submitTasks(100 * tasks)
	peak := c.server.peakMemory()
	began = time.Now()
	c.crash()
	figures["restart-s"] = time.Since(began).Seconds()
	timed("reconnect-s", c.untilLinked)
	c.checkListed()
	c.checkNoneLost()
	figures["server-MB"] = float64(max(peak, c.server.peakMemory())) / 1e6
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}
