//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sheaf/client"
)

// ownerCheck has the owner present while the file "owner" exists.
var ownerCheck = []string{"--owner-check", "test -e owner"}

// waiter is a task that tells where it runs, and ends at the gate "go".
var waiter = "echo $SHEAF_WORKER >> starts; echo $$ >> pids; " + gate("go")

// withPauses starts a command that keeps pauses in the test's own directory.
func (g *grid) withPauses(args ...string) *process {
	g.t.Helper()
	cmd := g.command(args...)
	cmd.Env = append(cmd.Env, "SHEAF_PAUSE_DIR="+g.dir)
	return g.launch(cmd)
}

// startHarvester starts a worker of one slot that yields to its owner. It does not
// wait for the worker to be ready, which it may never be.
func (g *grid) startHarvester(name string, flags ...string) *process {
	g.t.Helper()
	p := g.withPauses(g.workerArgs(name, 1, flags...)...)
	p.says("connected to the server")
	return p
}

func onOwner(action string, flags ...string) []string {
	return slices.Concat(ownerCheck, []string{"--on-owner", action}, flags)
}

func (g *grid) ownerLeaves() {
	g.t.Helper()
	g.must(syscall.Unlink(g.path("owner")))
}

// statField is a field of /proc/PID/stat, numbered as in proc(5).
func statField(pid, n int) string {
	stat := contentOf(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > n-3 {
		return fields[n-3]
	}
	return ""
}

// untilStopped accepts a shell that waits in vfork for a stopped child.
func (g *grid) untilStopped(pid int) {
	g.t.Helper()
	g.until("the task to stop", func() bool {
		var child int
		_, _ = fmt.Sscan(contentOf(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)), &child)
		return statField(pid, 3) == "T" || statField(pid, 3) == "D" && statField(child, 3) == "T"
	})
}

func (g *grid) finishWaiting(job, starts string) {
	g.t.Helper()
	g.open("go")
	g.ok("wait", job)
	equal(g.t, "where the task ran", strings.Join(g.words("starts"), " "), starts)
}

func TestOwnerEvictionsCostNoRetry(t *testing.T) {
	g := startGrid(t)
	g.startHarvester("desk", ownerCheck...)
	job := g.submit(sh(waiter)...)
	// More than the number of losses that would stop a task.
	for round := 1; round <= 6; round++ {
		pids := g.untilPids("pids", round)
		g.open("owner")
		g.untilGone(pids...)
		g.until("the task to wait", func() bool { return g.status(job).Tasks.Waiting == 1 })
		equal(t, "the worker", g.worker("desk").Reason, "the owner check says so")
		if round < 6 {
			g.ownerLeaves()
		}
	}
	g.startWorker("other", 1)
	g.finishWaiting(job, strings.Repeat("desk ", 6)+"other")
}

func TestOwnerSuspendsATaskAndItsTimeLimit(t *testing.T) {
	g := startGrid(t)
	g.startHarvester("desk", onOwner("suspend")...)
	job := g.submit(sh(waiter, "--time-limit", "15s")...)
	pid := g.untilPids("pids", 1)[0]
	g.open("owner")
	g.untilStopped(pid)
	// A later task with the same limit is the clock.
	g.startWorker("other", 1)
	g.run("run", "--time-limit", "15s", "--", "sleep", "300").exits(1, "time limit")
	g.untilStopped(pid)
	g.ownerLeaves()
	g.finishWaiting(job, "desk")
}

func TestSuspendedTaskMovesOn(t *testing.T) {
	for name, patience := range map[string]string{"in time": "3s", "on a drain": "1h"} {
		t.Run(name, func(t *testing.T) {
			g := startGrid(t)
			g.startHarvester("desk", onOwner("suspend", "--suspend-for", patience)...)
			job := g.submit(g.saving(counter("trap save USR1", ""), "--snapshot-signal", "USR1", "--snapshot-grace", "50m")...)
			g.countTo(4)
			g.open("owner")
			g.untilWorker("desk", "owner")
			if name == "on a drain" {
				g.untilStopped(g.untilPids("pids", 1)[0])
				g.ok("worker", "drain", "desk")
			}
			g.startWorker("other", 1)
			g.finishCounting(job, "desk:0", "other:4")
		})
	}
}

func TestOwnerSendsATaskToTheBackground(t *testing.T) {
	g := startGrid(t)
	g.startHarvester("desk", onOwner("background")...)
	job := g.submit(sh(waiter)...)
	pid := g.untilPids("pids", 1)[0]
	g.open("owner")
	g.until("niceness 19", func() bool { return statField(pid, 19) == "19" })
	g.untilWorker("desk", "owner")
	g.finishWaiting(job, "desk")
}

func TestOwnerSuspendsWhatMustNotBeRepeated(t *testing.T) {
	g := startGrid(t)
	g.startHarvester("desk", ownerCheck...)
	job := g.submit(sh(waiter, "--on-lost", "fail")...)
	pid := g.untilPids("pids", 1)[0]
	g.open("owner")
	g.untilStopped(pid)
	g.untilWorker("desk", "owner")
	g.ownerLeaves()
	g.finishWaiting(job, "desk")
}

func TestBrokenOwnerCheckCountsAsInUse(t *testing.T) {
	for fault, reason := range map[string]string{"sleep 300": "does not answer", "./absent": "failed: exit code 127"} {
		t.Run(reason, func(t *testing.T) {
			g := startGrid(t)
			w := g.startHarvester("desk", "--owner-check", "test -e owner && "+fault)
			g.submit(sh(waiter)...)
			pids := g.untilPids("pids", 1)
			g.open("owner")
			g.untilGone(pids...)
			g.untilWorker("desk", "owner")
			contains(t, "the list", g.ok("worker", "list"), "unknown, because the owner check "+reason)
			w.stop()
		})
	}
}

func TestOwnerPause(t *testing.T) {
	g := startGrid(t)
	g.startHarvester("desk", ownerCheck...)
	job := g.submit(sh(waiter)...)
	pids := g.untilPids("pids", 1)
	stranger := g.elsewhere()
	stranger.withPauses("worker", "pause", "--for", "2h").exits(0, "pause until")
	g.untilGone(pids...)
	g.untilWorker("desk", "owner")
	contains(t, "the reason", g.worker("desk").Reason, "paused until")
	for range 2 {
		stranger.withPauses("worker", "unpause").exits(0)
	}
	g.finishWaiting(job, "desk desk")
}

func TestOwnerHours(t *testing.T) {
	g := startGrid(t)
	// Three days on is neither today nor tomorrow in any time zone.
	later := time.Now().AddDate(0, 0, 3).Format("Mon") + " 0-24"
	g.startHarvester("busy", "--owner-check", "false", "--owner-hours", later, "--owner-hours", "0-24")
	equal(t, "the reason", g.worker("busy").Reason, "working hours, 0-24")
	job := g.submit(sh(waiter)...)
	g.startHarvester("free", "--owner-check", "false", "--owner-hours", later)
	g.finishWaiting(job, "free")
}

func TestBadOwnerFlags(t *testing.T) {
	g := newGrid(t)
	for flags, phrase := range map[string]string{
		"--on-owner suspend":                 "need --harvest or --owner-check",
		"--harvest --on-owner flee":          "migrate",
		"--harvest --suspend-for 1m":         "needs --on-owner suspend",
		"--owner-check true --owner-idle 1m": "--owner-idle is for the built-in sensing",
		"--harvest --owner-hours 9-25":       "is not a span of hours",
	} {
		g.withPauses(strings.Fields("worker start "+flags)...).exits(2, phrase)
	}
}

func TestDrainLetsTasksFinishAndOutlastsRestarts(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 1)
	job := g.submit(sh(waiter, "--range", "1-2")...)
	g.untilWords("starts", 1)
	g.ok("worker", "drain", "w")
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.untilWorker("w", "draining")
	g.open("go")
	g.until("the running task's end", func() bool { return g.status(job).Tasks.Succeeded > 0 })
	w.stop()
	g.start(g.workerArgs("w", 1)...).says("connected to the server")
	equal(t, "the worker", g.worker("w").State, "draining")
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 2, Succeeded: 1, Waiting: 1})
	g.ok("worker", "resume", "w")
	g.finishWaiting(job, "w w")
	g.run("worker", "drain", "nobody").exits(1, "nobody")
}

func TestDrainNowEvicts(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job := g.submit(sh(waiter)...)
	pids := g.untilPids("pids", 1)
	g.ok("worker", "drain", "w", "--now")
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.untilGone(pids...)
	g.until("the task to wait", func() bool { return g.status(job).Tasks.Waiting == 1 })
	g.untilWorker("w", "draining")
	g.ok("worker", "resume", "w")
	g.finishWaiting(job, "w w")
}
