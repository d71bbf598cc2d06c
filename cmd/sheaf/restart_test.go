//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

func TestServerKilledMidJob(t *testing.T) {
	g := startGrid(t)
	g.startWorker("a", 2)
	g.startWorker("b", 2)
	// Another grid's lease is the clock: once it has run out, so has this one's.
	clock := g.elsewhere()
	clock.startServer()
	silent := clock.startWorker("silent", 1)

	run := g.start(append([]string{"run"}, sh(`
		if [ {} -gt 100 ]; then echo {} >> blocked; `+gate("go")+`; echo {} >> unblocked; fi
		echo {} >> ran; echo {}`, "--range", "1-200", "--keep-order")...)...)
	g.untilWords("blocked", 4)
	g.stopServer(syscall.SIGKILL)
	run.says("waiting for it to come back")
	g.run("status").exits(3, "cannot reach the server")
	g.open("go")
	g.untilWords("unblocked", 4)
	silent.kill()
	clock.untilWorker("silent", "lost")

	g.startServer()
	run.exits(0, "the server is back", "200 tasks succeeded")
	equal(t, "the output", run.stdout(), numbers(200))
	g.ranOnce(200)
	g.untilWorker("a", "ready")
	g.untilWorker("b", "ready")
}

func TestWaitOutlastsServerRestart(t *testing.T) {
	g := startGrid(t)
	first, second := g.submit("--", "true"), g.submit(sh("echo up > started; "+gate("go")+"; exit 1")...)
	waiter := g.start("wait", first, second)
	g.startWorker("w", 2)
	waiter.says("job 1: 1 task succeeded")
	g.untilWords("started", 1)
	g.stopServer(syscall.SIGKILL)
	g.open("go")
	g.startServer()
	waiter.exits(1, "job 2: 1 failed")
}

// compacted runs a job whose output makes the server cut its journal, and returns
// the job and that output. Each task adds its number to the file "ran".
func (g *grid) compacted() (job, output string) {
	g.t.Helper()
	const tasks, size = 320, 30_000
	filler := strings.Repeat("x", size) + "\n"
	g.write("filler", filler)
	job = g.submit(sh("echo {} >> ran; echo {}; cat filler", "--range", "1-320")...)
	g.ok("wait", job)
	g.until("the journal to be cut", func() bool {
		info, err := os.Stat(g.journalCopy())
		return err == nil && info.Size() < tasks*size/2
	})
	return job, strings.ReplaceAll(numbers(tasks), "\n", "\n"+filler)
}

func (g *grid) journalCopy() string { return filepath.Join(g.home, "server", "journal", "copy") }

func TestFinishedTasksNeverRunAgain(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 2)
	job, output := g.compacted()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		w.signal(signal)
		w.wait()
		w = g.startWorker("w", 2)
		g.stopServer(signal)
		g.startServer()
		// Anything still owed would go before a later job of lower priority.
		g.ok("run", "--priority", "-1", "--cpus", "2", "--", "true")
		equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 320, Succeeded: 320})
		g.ranOnce(320)
	}
	equal(t, "the logs", g.ok("logs", job), output)
}

func TestStaleAttemptCannotReplaceAcceptedResult(t *testing.T) {
	g := startGrid(t)
	frozen := g.startWorker("frozen", 2)
	// On the frozen worker, task 1 ends meanwhile and task 2 never does.
	job := g.submit(sh(`echo $SHEAF_WORKER
		if [ $SHEAF_WORKER = frozen ]; then echo $$ > pid{}; `+gate("go{}")+`; fi`, "--range", "1-2")...)
	ends, lingers := g.untilPids("pid1", 1), g.untilPids("pid2", 1)
	g.until("both tasks to run", func() bool { return g.status(job).Tasks.Running == 2 })
	frozen.signal(syscall.SIGSTOP)
	g.startWorker("other", 2)
	g.open("go1")
	g.untilGone(ends...)
	g.ok("wait", job)
	equal(t, "the frozen worker", g.worker("frozen").State, "lost")

	frozen.signal(syscall.SIGCONT)
	g.untilGone(lingers...)
	g.ok("run", "--require", `name == "frozen"`, "--cpus", "2", "--", "true")
	equal(t, "the logs", g.ok("logs", job), "other\nother\n")
	for _, task := range g.tasks(job) {
		equal(t, "the accepted worker", task.Worker, "other")
	}
}

func TestResultsSurviveWorkerRestartWhileServerIsDown(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 2)
	// A short log travels inside its result, and a long one in a file.
	long := numbers(20_000)
	g.write("log1", "short\n")
	g.write("log2", long)
	job := g.submit(sh("echo {} >> ran; "+gate("go")+"; cat log{}; echo kept-{}-kept >&2", "--range", "1-2")...)
	g.untilWords("ran", 2)
	g.stopServer(syscall.SIGKILL)
	g.open("go")
	g.until("both results to be on the worker's disk", func() bool {
		spools, _ := filepath.Glob(filepath.Join(g.workerDir("w"), "results-*", "results"))
		return len(spools) == 1 && strings.Count(contentOf(spools[0]), "-kept") == 2
	})
	w.kill()
	g.start(g.workerArgs("w", 2)...).says("cannot reach the server")

	g.startServer()
	g.ok("wait", job)
	g.ranOnce(2)
	equal(t, "the logs", g.ok("logs", job), "short\n"+long)
}
