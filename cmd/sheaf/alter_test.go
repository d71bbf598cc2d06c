//go:build linux

package main

import (
	"syscall"
	"testing"

	"sheaf/client"
)

func TestAlteredJobRunsAsItNowIs(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	job := g.submit(sh("echo $SHEAF_CPUS $A $B; "+gate("go"), "--cpus", "8", "--env", "A=old", "--env", "B=kept", "--time-limit", "1h", "--label", "x=1")...)
	g.ok("alter", job, "--cpus", "2", "--env", "A=new", "--stdout", "out", "--name", "renamed", "--unset", "time-limit", "--label", "x=", "--label", "y=2")
	g.untilWords("out", 3)
	equal(t, "the output", g.read("out"), "2 new kept\n")
	g.run("alter", job, "--memory", "1G").exits(1, "cannot change while")
	g.run("alter", job+".1", "--priority", "1").exits(2, "only the whole")
	g.run("alter", job).exits(2, "nothing to change")
	g.run("alter", job, "--queue", "absent").exits(2, "absent")

	g.stopServer(syscall.SIGKILL)
	g.startServer()
	status := g.status(job)
	equal(t, "the job after a restart", [4]any{status.Name, status.CPUs, status.TimeLimit, len(status.Labels)}, [4]any{"renamed", 2, client.Seconds(0), 1})
	g.open("go")
	g.ok("wait", job)
	g.run("alter", job, "--priority", "1").exits(1, "has succeeded")
}

func TestOnlyItsOwnerAltersWhatAJobRuns(t *testing.T) {
	g := startGrid(t)
	job := g.user("alice").submit("--", "true")
	g.run("alter", job, "--env", "LD_PRELOAD=x").exits(1, "only its owner")
	g.run("alter", job, "--stdout", "elsewhere").exits(1, "only its owner")
	g.ok("alter", job, "--priority", "-1")
	contains(t, "the audit log", g.ok("audit"), "job.alter")
}

func TestSuspensionOutlastsARestart(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	job := g.submit(sh(`echo $$ >>pids; `+gate("go"), "--range", "1-3")...)
	pids := g.untilPids("pids", 2)
	g.ok("suspend", job)
	g.until("the suspension", func() bool { return stopped(pids[0]) && stopped(pids[1]) })
	contains(t, "the status", g.ok("status", job), "2 suspended, 1 held")
	g.open("go")
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.ok("release", job+".1")
	g.ok("wait", job+".1")
	equal(t, "whether the other is still suspended", g.tasks(job + ".2")[0].Suspended && (stopped(pids[0]) || stopped(pids[1])), true)
	g.ok("cancel", job)
	g.untilGone(pids...)
}

func TestTaskIsWarnedAndThenStoppedWithItsOwnSignals(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job := g.submit(sh(`trap 'echo warned >>signals' URG; trap 'echo stopped >>signals; exit' HUP; while :; do sleep 0.1; done`,
		"--warn-signal", "URG", "--warn-after", "2s", "--stop-signal", "sighup")...)
	g.untilWords("signals", 1)
	g.ok("cancel", job)
	g.run("wait", job).exits(1)
	equal(t, "the signals", g.read("signals"), "warned\nstopped\n")
}
