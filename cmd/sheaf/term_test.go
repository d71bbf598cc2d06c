//go:build linux

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

func TestAWorkerKeepsToItsTimeLimit(t *testing.T) {
	g := startGrid(t)
	long := g.submit("--time-limit", "1h", "--", "true")
	saving := g.submit(sh(`if [ -e saved ]; then cat saved; exit; fi
		trap 'echo "saved on $SHEAF_WORKER" >saved; exit 0' TERM; while :; do sleep 0.1; done`,
		"--snapshot", "saved", "--time-limit", "1h", "--replicate", "off")...)
	plain := g.submit(sh(`[ "$SHEAF_WORKER" = lasting ] || sleep 1000`)...)
	brief := g.start(g.workerArgs("brief", 3, "--time-limit", "16s")...)
	g.until("the explanation", func() bool { return strings.Contains(g.ok("why", long), "time runs out before a task would end") })
	brief.exits(0, "the time limit is near")
	equal(t, "the attempts of a task that could not fit", g.tasks(long)[0].Attempts, 0)

	g.startWorker("lasting", 1)
	g.ok("wait", long, saving, plain) // none of them has a retry
	equal(t, "what was resumed from", g.ok("logs", saving), "saved on brief\n")
	equal(t, "the attempts of a task that was cut short", g.tasks(plain)[0].Attempts, 2)
}

func TestAnEphemeralWorkerLeavesWhenIdleAndKeepsNothing(t *testing.T) {
	g := startGrid(t)
	job := g.submit("--sandbox", "--", "echo", "done")
	g.run(g.workerArgs("once", 1, "--ephemeral", "--idle-timeout", "3s")...).exits(0, "no task to run")
	equal(t, "the output", g.ok("logs", job), "done\n")
	files, err := os.ReadDir(g.workerDir("once"))
	g.must(err)
	equal(t, "the number of files left", len(files), 0)
	w := g.worker("once")
	equal(t, "whether it has left, having run the task", w.Ephemeral && w.Left && w.Attempts == 1, true)
}

// A batch system that ends a job signals all its processes, in any order.
func TestASignalToAWholePilotCostsNoRetry(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("pilot", 1, "--ephemeral")
	job := g.submit(sh(`[ "$SHEAF_ATTEMPT" = 2 ] || { echo $$ >pid; exec sleep 1000; }`)...)
	g.must(syscall.Kill(g.untilPids("pid", 1)[0], syscall.SIGTERM))
	w.stop()
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 1, Waiting: 1})
	g.startWorker("other", 1)
	g.ok("wait", job)
}
