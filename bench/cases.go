//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

const (
	// poolSize is the number of slots in every case.
	poolSize     = 8
	startingTime = 90 * time.Second
)

// benchCase is one column of the table.
type benchCase struct {
	name, title string
	// better is "more" or "less".
	better string
	// nodes share the slots.
	nodes int
	// noisy cases are repeated. The others mostly sleep, or do not depend on time.
	noisy bool
	// loses is set if workers are killed, which a tool for one machine does not have.
	loses bool
	// repeatable is set if a tool is told that it may run a task twice.
	repeatable bool
	patience   time.Duration
	measure    func(trial) (float64, error)
}

var cases = []benchCase{
	{name: "throughput", title: "Tasks a second", better: "more", nodes: 1, noisy: true, patience: 3 * time.Minute, measure: throughput},
	{name: "latency", title: "One task, ms", better: "less", nodes: 1, noisy: true, patience: time.Minute, measure: latency},
	{name: "efficiency", title: "Efficiency, %", better: "more", nodes: 1, patience: 3 * time.Minute, measure: efficiency},
	{name: "straggler", title: "Straggler, s", better: "less", nodes: poolSize, repeatable: true, patience: time.Minute, measure: straggler},
	{name: "loss", title: "Losing workers, s", better: "less", nodes: poolSize, repeatable: true, loses: true, patience: 2 * time.Minute, measure: loss},
	{name: "memory", title: "A million queued, MB", better: "less", nodes: 1, patience: 10 * time.Minute, measure: memory},
}

// trial is a tool that is ready for work.
type trial struct {
	*site
	pool
	length time.Duration
}

// try measures a fresh pool. One that outlasts the case's patience gives infinity.
func (c benchCase) try(ctx context.Context, root string, t tool, length time.Duration) (float64, error) {
	dir, err := os.MkdirTemp(root, "")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &site{ctx: ctx, dir: dir, nodes: c.nodes, slots: poolSize / c.nodes}
	defer s.close()
	limit := time.AfterFunc(startingTime, cancel)
	defer limit.Stop()
	p, err := t.start(s, c.repeatable)
	if err == nil {
		err = p.run(poolSize, "/bin/true") // what a tool does only once is not measured
	}
	if err != nil {
		return 0, fmt.Errorf("starting: %w\n%s", err, s.lastWords())
	}
	limit.Reset(c.patience)
	value, err := c.measure(trial{s, p, length})
	if err != nil && ctx.Err() != nil {
		return math.Inf(1), nil
	} else if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, s.lastWords())
	}
	return value, nil
}

func timed(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}

// rate runs ever larger batches, and gives the tasks a second of the first that lasts long enough.
func (t trial) rate(command ...string) (float64, error) {
	for tasks := 4 * poolSize; ; {
		took, err := timed(func() error { return t.run(tasks, command...) })
		if err != nil || took >= t.length {
			return float64(tasks) / took.Seconds(), err
		}
		growth := min(1.3*t.length.Seconds()/took.Seconds(), 20)
		tasks = poolSize * int(math.Ceil(float64(tasks)*growth/poolSize))
	}
}

func throughput(t trial) (float64, error) { return t.rate("/bin/true") }

func efficiency(t trial) (float64, error) {
	rate, err := t.rate("sleep", "0.1")
	return 100 * rate * 0.1 / poolSize, err
}

// latency is the median over at least three tasks. The pool rests before each, as one that is
// used by hand does.
func latency(t trial) (float64, error) {
	var samples []float64
	for start := time.Now(); len(samples) < 3 || time.Since(start) < t.length/2; {
		time.Sleep(20 * time.Millisecond)
		took, err := timed(func() error { return t.one("/bin/true") })
		if err != nil {
			return 0, err
		}
		samples = append(samples, 1000*took.Seconds())
	}
	return median(samples), nil
}

// straggler has 20 tasks of 1 s, which take 20 s on the first worker. The ideal is 3 s.
func straggler(t trial) (float64, error) {
	return t.script(20, `case $(hostname)/$XARGS_SLOT/$PARALLEL_JOBSLOT in node1/*|*/0/|*//1) sleep 20;; *) sleep 1;; esac`)
}

// loss has 40 tasks of 1 s, and kills half of the nodes after 2.5 s. The ideal is 8 s.
func loss(t trial) (float64, error) {
	defer time.AfterFunc(2500*time.Millisecond, func() {
		for _, worker := range t.workers[poolSize/2:] {
			_ = worker.Process.Kill()
		}
	}).Stop()
	return t.script(40, "sleep 1")
}

// script times tasks of shell, and checks that as many have run to their end.
func (t trial) script(tasks int, text string) (float64, error) {
	file, ended := filepath.Join(t.dir, "task.sh"), filepath.Join(t.dir, "ended")
	if err := os.WriteFile(file, fmt.Appendf(nil, "%s\necho >>%s\n", text, ended), 0o600); err != nil {
		return 0, err
	}
	took, err := timed(func() error { return t.run(tasks, "sh", file) })
	if marks, _ := os.ReadFile(ended); err == nil && bytes.Count(marks, []byte("\n")) < tasks {
		err = errors.New("it reported success before all tasks had run")
	}
	return took.Seconds(), err
}

// memory is that of the program that holds the queue, once a task of the million is running.
func memory(t trial) (float64, error) {
	file, running := filepath.Join(t.dir, "task.sh"), filepath.Join(t.dir, "running")
	if err := os.WriteFile(file, fmt.Appendf(nil, ": >%s; exec sleep 3600\n", running), 0o600); err != nil {
		return 0, err
	} else if err := t.queue(1_000_000, "sh", file); err != nil {
		return 0, err
	} else if err := t.until(func() bool { _, err := os.Stat(running); return err == nil }); err != nil {
		return 0, err
	}
	scheduler, err := process.NewProcess(int32(t.scheduler.Process.Pid))
	if err != nil {
		return 0, err
	}
	return float64(resident(scheduler)) / 1e6, nil
}
