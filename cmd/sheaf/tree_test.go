//go:build linux

package main

import (
	"slices"
	"syscall"
	"testing"
)

// family starts a background child, one in a session of its own and one that
// ignores SIGTERM. All hold stdout open. The file "pids" gets their ids and the
// script's, and "keeper" that of its parent.
const family = `
echo $PPID > keeper
sleep 300 & echo $! >> pids
setsid sh -c 'echo $$ >> pids; exec sleep 300' &
sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 300' &
echo $$ >> pids
`

// startFamily runs family and then a script, and returns the job and the ids.
func (g *grid) startFamily(then string, flags ...string) (job string, pids []int) {
	g.t.Helper()
	job = g.submit(sh(family+then, flags...)...)
	return job, g.untilPids("pids", 4)
}

// slotIsClean checks that the next task in the only slot finds none of a family.
func (g *grid) slotIsClean() {
	g.t.Helper()
	left := g.ok(append([]string{"run"}, sh(`for pid in $(cat pids); do if [ -e /proc/$pid ]; then echo $pid; fi; done`)...)...)
	equal(g.t, "the processes that outlived their slot", left, "")
}

func TestCancelKillsWholeTree(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job, _ := g.startFamily("wait")
	g.ok("cancel", job)
	g.slotIsClean()
	g.run("wait", job).exits(1, "1 cancelled")
}

func TestTimeLimitKillsWholeTree(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job, _ := g.startFamily("wait", "--time-limit", "5s")
	g.slotIsClean()
	g.run("wait", job).exits(1, "time limit of 5s")
}

func TestNormalExitKillsLeftovers(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job, _ := g.startFamily(gate("go") + "; echo done")
	g.open("go")
	g.slotIsClean()
	g.ok("wait", job)
	equal(t, "the log", g.ok("logs", job), "done\n")
}

func TestKilledWorkerLeavesNoProcess(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 1)
	_, pids := g.startFamily("wait")
	w.kill()
	g.untilGone(append(pids, g.untilPids("keeper", 1)...)...)
}

func TestRestartedWorkerKillsWhatItsKeeperLeft(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 1)
	job, pids := g.startFamily("wait", "--on-lost", "fail")
	// Frozen first, so that neither can clean up after the other.
	w.signal(syscall.SIGSTOP)
	keeper := g.untilPids("keeper", 1)[0]
	g.must(syscall.Kill(keeper, syscall.SIGKILL))
	w.kill()
	g.untilGone(keeper)
	if !slices.ContainsFunc(pids, alive) {
		t.Fatal("nothing was left for the restart to kill")
	}
	g.startWorker("w", 1)
	g.untilGone(pids...)
	g.run("wait", job).exits(1, "its worker crashed")
}
