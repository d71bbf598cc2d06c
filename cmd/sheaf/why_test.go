//go:build linux

package main

import (
	"fmt"
	"syscall"
	"testing"

	"sheaf/client"
)

func TestWhyNamesTheCause(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1, "--memory", "1G", "--gpus", "0")
	first := g.submit(sh("echo x >>starts; "+gate("go"), "--range", "1-3")...)
	g.untilWords("starts", 1)
	contains(t, "why a task runs", g.ok("why", first+".1"), "runs on w")
	huge := g.submit("--memory", "2G", "--gpus", "1", "--", "true")
	contains(t, "why nothing fits", g.ok("why", huge), "1 of 1: ", "memory", "GPU")
	ahead := report[client.Explanation](g, "why", g.submit("--", "true"))[0].Ahead
	if len(ahead) != 1 || fmt.Sprint(ahead[0].Job) != first {
		t.Errorf("the jobs ahead are %v, want job %s", ahead, first)
	}
}

func TestStatusPredictsWithinItsRange(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	id := g.submit(sh("[ $SHEAF_TASK -lt 12 ] || "+gate("go"), "--range", "1-20")...)
	var job client.Job
	g.until("a prediction", func() bool { job = g.status(id); return job.ETA != nil })
	if job.InForce == nil || *job.ETALow > *job.ETA || *job.ETA > *job.ETAHigh {
		t.Errorf("in force is %v, with %v left (%v to %v)", job.InForce, *job.ETA, *job.ETALow, *job.ETAHigh)
	}
}

func TestTriggerIsUsedAndRemembered(t *testing.T) {
	g := newGrid(t)
	g.write("bad.yaml", "triggers:\n  - {when: 'tasks > 0', use: nonesuch}\n")
	g.start("server", "start", "--listen", "127.0.0.1:0", "--config", "bad.yaml").exits(2, "bad.yaml: line 2")
	g.write("good.yaml", "triggers: [{when: 'tasks > 0', use: fcfs, because: we say so}]\n")
	g.startServer("--config", "good.yaml")
	g.stopServer(syscall.SIGTERM)
	g.startServer()
	g.startWorker("w", 1)
	job := g.submit(sh("echo x >>starts; "+gate("go"), "--range", "1-3")...)
	g.untilWords("starts", 1)
	contains(t, "the status", g.ok("status", job), "auto: fcfs", "because we say so")
}

func TestHintsChooseTheWorkerOrAreWarnedOf(t *testing.T) {
	g := startGrid(t)
	for _, kind := range []string{"memory", "storage"} {
		g.startWorker(kind, 1, "--label", "category="+kind)
	}
	for _, kind := range []string{"memory", "storage"} {
		equal(t, "the worker", g.ok(runOf(sh("echo $SHEAF_WORKER", "--category", kind))...), kind+"\n")
	}
	g.start("submit", "--category", "tape", "--", "true").exits(2, `"tape"`)
	g.start("submit", "--weight", "memory=-1", "--", "true").exits(2, "memory=-1")
	g.start("submit", "--policy", "fcfs", "--weight", "memory=2", "--", "true").exits(0, "--weight changes nothing")
}
