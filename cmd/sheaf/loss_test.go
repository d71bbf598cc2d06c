//go:build linux

package main

import (
	"fmt"
	"strconv"
	"testing"

	"sheaf/client"
)

func TestEvictionsCostNoRetry(t *testing.T) {
	g := startGrid(t)
	job := g.submit(sh("echo {} >> started; "+gate("go")+"; echo {}", "--range", "1-100")...)
	// More than the number of losses that would stop a task.
	for round := 1; round <= 7; round++ {
		w := g.startWorker("w", 2)
		g.untilWords("started", 2*round)
		w.stop()
		equal(t, "the tasks after an eviction", g.status(job).Tasks, client.Counts{Total: 100, Waiting: 100})
	}
	g.open("go")
	g.startWorker("w", 2)
	g.ok("wait", job)
	equal(t, "the logs", g.ok("logs", job), numbers(100))
}

func TestTaskThatKillsItsWorkerIsStopped(t *testing.T) {
	g := startGrid(t)
	job := g.submit(sh(`if [ {} = 3 ]; then
			until [ -s "$PID_FILE" ]; do sleep 0.1; done
			echo $SHEAF_ATTEMPT >> crashes; kill -9 $(cat "$PID_FILE"); sleep 300
		fi`, "--range", "1-100")...)
	// Each start has a file of its own, so that no stale id is ever signalled.
	for start := 1; !g.status(job).State.Ended(); start++ {
		if start > 7 {
			t.Fatalf("the task is not stopped after attempts %v", g.words("crashes"))
		}
		file := fmt.Sprint("pid", start)
		w := g.start(g.workerArgs("w", 1, "--env", "PID_FILE="+file)...)
		g.write(file, strconv.Itoa(w.cmd.Process.Pid))
		g.until("a crash or the job's end", func() bool { return w.ended() || g.status(job).State.Ended() })
	}
	g.run("wait", job).exits(1, "task 3: stopped because 5 workers were lost while running it")
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 100, Succeeded: 99, Failed: 1})
	// The first crash is not counted if it came before the start was reported.
	if crashes := len(g.words("crashes")); crashes != 5 && crashes != 6 {
		t.Errorf("the task crashed its worker %d times", crashes)
	}
}

func TestOnLost(t *testing.T) {
	g := startGrid(t)
	first := g.startWorker("first", 3)
	jobs := map[string]string{}
	for _, choice := range []string{"rerun", "wait", "fail"} {
		jobs[choice] = g.submit(sh("echo $SHEAF_WORKER >> "+choice+"; "+gate("go"), "--on-lost", choice)...)
		g.untilWords(choice, 1)
	}
	first.kill()
	g.startWorker("second", 3)
	g.untilWorker("first", "lost")
	g.open("go")

	g.ok("wait", jobs["rerun"])
	equal(t, "where rerun ran", g.read("rerun"), "first\nsecond\n")
	g.run("wait", jobs["fail"]).exits(1, "its worker was lost")
	equal(t, "where fail ran", g.read("fail"), "first\n")
	equal(t, "the state of wait", g.status(jobs["wait"]).State, client.Running)
	equal(t, "where wait ran", g.read("wait"), "first\n")

	// Only the worker itself can tell that the task no longer runs.
	g.startWorker("first", 3)
	g.ok("wait", jobs["wait"])
	equal(t, "the runs of wait", len(g.words("wait")), 2)
}
