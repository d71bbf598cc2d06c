//go:build linux

package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// benchBlackHole runs a job on a good worker and on one that fails everything, until
// the latter is in quarantine. The good one waits until there is evidence enough.
func benchBlackHole(g *grid) (good, bad *process) {
	g.t.Helper()
	good, bad = g.startWorker("good", 2), g.startWorker("bad", 1, "--env", "BAD=1")
	job := g.submit(g.reaching(`[ -z "$BAD" ] || { echo {} >>"$D/failed"; exit 1; }; `+gate(`"$D/go"`)+"; echo {}", "--range", "1-100", "--sandbox")...)
	g.untilWords("failed", 3)
	g.open("go")
	g.ok("wait", job)
	equal(g.t, "the logs", g.ok("logs", job), numbers(100))
	g.untilWorker("bad", "quarantined")
	return good, bad
}

func TestBlackHoleCostsNoTaskAndIsBenchedUntilResumed(t *testing.T) {
	g := startGrid(t)
	good, _ := benchBlackHole(g)
	if n := len(g.words("failed")); n > 50 {
		t.Errorf("the black hole swallowed %d of 100 tasks", n)
	}
	equal(t, "the good worker's state", g.worker("good").State, "ready")
	contains(t, "the reason", g.worker("bad").Reason, "fail")
	equal(t, "where a later job ran", g.ok(runOf(sh("echo $SHEAF_WORKER", "--range", "1-6"))...), strings.Repeat("good\n", 6))

	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.untilWorker("bad", "quarantined")
	g.ok("worker", "resume", "bad")
	g.untilWorker("bad", "ready")
	good.stop()
	equal(t, "where the last job ran", g.ok(runOf(sh("echo $SHEAF_WORKER"))...), "bad\n")
}

func TestRestartedWorkerIsProbedAtOnce(t *testing.T) {
	g := startGrid(t)
	good, bad := benchBlackHole(g)
	good.stop()
	bad.stop()
	g.start(g.workerArgs("bad", 1)...).says("connected to the server")
	// Short of the first regular probe, which would end the quarantine too.
	g.patience /= 2
	equal(t, "the output", g.ok(runOf(sh(`[ -z "$BAD" ] && echo {}`, "--range", "1-3", "--sandbox", "--keep-order"))...), numbers(3))
	equal(t, "the mended worker's state", g.worker("bad").State, "ready")
}

func TestJobThatFailsEverywhereBenchesNobody(t *testing.T) {
	g := startGrid(t)
	for _, name := range []string{"a", "b", "c"} {
		g.startWorker(name, 1)
	}
	for _, args := range [][]string{sh("exit 1", "--sandbox"), sh("exit 1"), {"--", "no-such-command"}} {
		job := g.submit(append([]string{"--range", "1-40"}, args...)...)
		g.run("wait", job).exits(1)
		equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 40, Failed: 40})
		g.ok("run", "--range", "1-6", "--", "true")
		for _, w := range report[client.Worker](g, "worker", "list") {
			equal(t, "the state of "+w.Name, w.State, "ready")
		}
	}
}

func TestCommandMissingOnOneWorkerRunsElsewhereForFree(t *testing.T) {
	g := startGrid(t)
	g.create("bin/tool", 0o700, "#!/bin/sh\necho $1 >>ran\n"+gate("go")+"\n")
	g.startWorker("good", 1, "--env", "PATH="+g.path("bin")+":/usr/bin:/bin")
	g.startWorker("bare", 1)
	submit := g.command("submit", "--range", "1-20", "--", "tool", "{}")
	// The submitter's PATH would replace the workers'.
	submit.Env = slices.DeleteFunc(submit.Env, func(pair string) bool { return strings.HasPrefix(pair, "PATH=") })
	job := strings.TrimSpace(g.launch(submit).exits(0).stdout())
	g.until("a task that could not start", func() bool {
		return slices.ContainsFunc(g.tasks(job), func(task client.Task) bool { return task.Outcome == client.OutcomeNotStarted })
	})
	g.open("go")
	g.ok("wait", job)
	g.ranOnce(20)
}
