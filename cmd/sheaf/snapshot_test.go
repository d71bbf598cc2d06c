//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// counter is a script that prints the numbers as far as the test allows, and
// ends after the ninth. The test thus decides where it stands when it is interrupted.
// It notes each start in "starts" and each step in "steps", and runs step after each.
func counter(setup, step string) string {
	return `i=0; [ ! -e state ] || read i < state
		save() { echo $i > state; echo $i >> "$OUT/saves"; }
		` + setup + `
		echo $$ >> "$OUT/pids"; echo "$SHEAF_WORKER:$i" >> "$OUT/starts"
		while [ $i -lt 9 ]; do
			if [ -e "$OUT/limit$((i+1))" ]; then
				i=$((i+1)); echo $i; ` + step + `
				echo $i >> "$OUT/steps"
			else sleep 0.1; fi
		done`
}

// saving is the command line of a script that keeps its progress in "state", and
// reaches the test's directory as $OUT. Copies are off unless the flags say otherwise.
func (g *grid) saving(script string, flags ...string) []string {
	return sh(script, slices.Concat([]string{"--snapshot", "state", "--replicate", "off", "--env", "OUT=" + g.dir}, flags)...)
}

// allow lets counters count to n.
func (g *grid) allow(n int) {
	g.t.Helper()
	for i := range n {
		g.open(fmt.Sprint("limit", i+1))
	}
}

// countTo is allow, and waits until a counter is there.
func (g *grid) countTo(n int) {
	g.t.Helper()
	g.allow(n)
	g.until(fmt.Sprint("step ", n), func() bool { return slices.Contains(g.words("steps"), strconv.Itoa(n)) })
}

func (g *grid) untilSnapshot(job string) {
	g.t.Helper()
	g.until("a snapshot at the server", func() bool { return !g.tasks(job)[0].Snapshot.IsZero() })
}

// finishCounting checks where a counter was started, and that its log is whole.
func (g *grid) finishCounting(job string, starts ...string) {
	g.t.Helper()
	g.untilWords("starts", len(starts))
	g.allow(9)
	g.ok("wait", job)
	equal(g.t, "the starts", strings.Join(g.words("starts"), " "), strings.Join(starts, " "))
	equal(g.t, "the log", g.ok("logs", job), numbers(9))
}

func TestSnapshotOnEviction(t *testing.T) {
	for name, c := range map[string]struct {
		by, setup, step string
		flags           []string
	}{
		"drain of a task that saves unasked": {by: "drain", step: "save"},
		"drain of one that goes on":          {by: "drain", setup: "trap save USR1", flags: []string{"--snapshot-signal", "USR1"}},
		"shutdown with an exit on TERM":      {by: "shutdown", setup: "trap 'save; exit 0' TERM"},
		"owner with an exit on USR1":         {by: "owner", setup: "trap 'save; exit 85' USR1", flags: []string{"--snapshot-signal", "USR1"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := startGrid(t)
			first := g.startHarvester("first", ownerCheck...)
			run := g.start(append([]string{"run"}, g.saving(counter(c.setup, c.step), c.flags...)...)...)
			g.countTo(4)
			g.until("live output", func() bool { return run.stdout() == numbers(4) })
			contains(t, "the status", strings.Join(strings.Fields(g.ok("status", "1")), " "), "snapshots none")
			switch c.by {
			case "drain":
				g.ok("worker", "drain", "first")
			case "shutdown":
				first.stop()
			case "owner":
				g.open("owner")
			}
			g.until("the eviction", func() bool { return g.status("1").Tasks.Waiting == 1 })
			contains(t, "the status", g.ok("status", "1"), "of 1 task; the oldest is ")
			g.startWorker("second", 1)
			g.finishCounting("1", "first:0", "second:4")
			equal(t, "the live output", run.exits(0).stdout(), numbers(9))
		})
	}
}

// The task prints on between its save and the snapshot. Those lines are printed again
// after the move, so the snapshot's log must end where the save was made.
func TestSnapshotLeavesOutLaterOutput(t *testing.T) {
	g := startGrid(t)
	g.startWorker("first", 1)
	job := g.submit(g.saving(counter("trap 'save; sleep 0.8; echo $((i+1))' USR1", ""), "--snapshot-signal", "USR1")...)
	g.countTo(4)
	g.ok("worker", "drain", "first")
	g.startWorker("second", 1)
	g.finishCounting(job, "first:0", "second:4")
}

func TestPeriodicSnapshotOutlivesItsWorker(t *testing.T) {
	g := startGrid(t)
	first := g.startWorker("first", 1)
	g.allow(4)
	job := g.submit(g.saving(counter("", "[ $i != 4 ] || save"), "--snapshot-every", "200ms")...)
	g.untilSnapshot(job)
	g.countTo(6)
	first.kill()
	g.startWorker("second", 1)
	g.finishCounting(job, "first:0", "second:4")
}

func TestPeriodicSignalToATaskThatGoesOn(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	// It ends in its second save, where an end is most easily taken for an interruption.
	job := g.submit(g.saving(`n=0; trap 'n=$((n+1)); echo $n > state' USR1; echo start >> "$OUT/starts"
		until [ $n = 2 ]; do sleep 0.1; done; echo done`, "--snapshot-signal", "USR1", "--snapshot-every", "2s")...)
	g.until("an end or a new start", func() bool { return g.status(job).State.Ended() || len(g.words("starts")) > 1 })
	equal(t, "the starts", g.read("starts"), "start\n")
	equal(t, "the log", g.ok("logs", job), "done\n")
}

func TestExitAfterAPeriodicSaveIsNoSuccess(t *testing.T) {
	signal := []string{"--snapshot-signal", "USR1"}
	for name, c := range map[string]struct {
		setup string
		flags []string
	}{
		"signal":                     {"trap 'save; exit 0' USR1", signal},
		"signal that leaves a child": {`trap 'save; (trap "" TERM; sleep 2) & exit 0' USR1`, signal},
		"command that kills":         {"", []string{"--snapshot-save", "echo 4 > state; kill -9 $SHEAF_PID"}},
		"command that ends it":       {"trap 'exit 0' USR2", []string{"--snapshot-save", "echo 4 > state; kill -USR2 $SHEAF_PID; sleep 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := startGrid(t)
			g.startWorker("w", 1)
			g.allow(4)
			job := g.submit(g.saving(counter(c.setup, ""), append([]string{"--snapshot-every", "3s"}, c.flags...)...)...)
			g.until("an end or a new start", func() bool { return len(g.words("starts")) > 1 || g.status(job).State.Ended() })
			g.allow(9)
			g.ok("wait", job)
			equal(t, "the log", g.ok("logs", job), numbers(9))
		})
	}
}

func TestHalfWrittenSnapshotIsNeverUsed(t *testing.T) {
	for _, end := range []string{"task killed", "worker killed", "grace over"} {
		t.Run(end, func(t *testing.T) {
			g := startGrid(t)
			first := g.startWorker("first", 1)
			g.allow(4)
			// The child keeps the attempt alive for a while after the task's death has
			// closed the file.
			job := g.submit(g.saving(counter("", `[ $i != 4 ] || save
				if [ $i$SHEAF_ATTEMPT = 61 ]; then trap '' TERM; sleep 3 & exec 3> state; printf half >&3; fi`),
				"--snapshot-every", "100ms", "--snapshot-grace", "1s", "--retries", "1")...)
			g.untilSnapshot(job)
			g.countTo(6)
			next := "second"
			switch end {
			case "task killed":
				g.must(syscall.Kill(g.untilPids("pids", 1)[0], syscall.SIGKILL))
				next = "first"
			case "worker killed":
				first.kill()
				g.startWorker(next, 1)
			case "grace over":
				g.ok("worker", "drain", "first")
				g.startWorker(next, 1)
			}
			g.finishCounting(job, "first:0", next+":4")
		})
	}
}

func TestKillDuringASignalledSave(t *testing.T) {
	g := startGrid(t)
	g.startWorker("first", 1)
	job := g.submit(g.saving(counter(`trap 'printf half > state; kill -9 $$' USR1`, "save"), "--snapshot-signal", "USR1")...)
	g.countTo(4)
	g.ok("worker", "drain", "first")
	g.startWorker("second", 1)
	g.finishCounting(job, "first:0", "second:4")
}

func TestCopyStartsFromTheSnapshot(t *testing.T) {
	g := startGrid(t)
	g.startWorker("first", 1)
	g.allow(4)
	job := g.submit(g.saving(counter("", `[ $i != 4 ] || { save; sleep 300; }`),
		"--snapshot-every", "200ms", "--replicate", "on", "--policy", "replica")...)
	g.untilSnapshot(job)
	g.startWorker("second", 1)
	g.finishCounting(job, "first:0", "second:4")
	g.untilGone(g.untilPids("pids", 2)...)
}

func TestRestartedWorkerContinuesWithoutItsServer(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 1)
	g.allow(4)
	job := g.submit(g.saving(counter("", "[ $i != 4 ] || save"), "--snapshot-every", "200ms")...)
	g.untilSnapshot(job)
	g.stopServer(syscall.SIGKILL)
	w.kill()
	g.start(g.workerArgs("w", 1)...).says("continuing a task from its snapshot")
	g.countTo(9)
	g.startServer()
	g.finishCounting(job, "w:0", "w:4")
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 1, Succeeded: 1})
	equal(t, "the attempts", g.tasks(job)[0].Attempts, 1)
}

func TestSaveAndRestoreCommands(t *testing.T) {
	for name, c := range map[string]struct{ save, log string }{
		"saves":           {`echo $SHEAF_PID > state`, "began\nrestored PID\n"},
		"saves and kills": {`echo $SHEAF_PID > state; kill -9 $SHEAF_PID`, "began\nrestored PID\n"},
		"fails":           {`echo half > state; exit 3`, "began\n"},
		"kills and fails": {`echo half > state; kill -9 $SHEAF_PID; sleep 1; exit 3`, "began\n"},
	} {
		t.Run(name, func(t *testing.T) {
			g := startGrid(t)
			g.startWorker("first", 1)
			job := g.submit(g.saving(`echo began; echo $$ >> "$OUT/pids"; [ $SHEAF_WORKER = second ] || exec sleep 300`,
				"--snapshot-save", c.save, "--snapshot-restore", `echo restored $(cat state)`)...)
			pid := g.untilWords("pids", 1)[0]
			g.ok("worker", "drain", "first")
			g.startWorker("second", 1)
			g.ok("wait", job)
			equal(t, "the log", g.ok("logs", job), strings.ReplaceAll(c.log, "PID", pid))
		})
	}
}

func TestRestoreCommandTakesThePlaceOfAStoredScript(t *testing.T) {
	g := startGrid(t)
	g.startWorker("first", 1)
	g.write("job.sh", "echo saved >state; echo $$ >>"+g.path("pids")+"; [ $SHEAF_WORKER = second ] || exec sleep 300")
	job := g.submit("--spool", "--snapshot", "state", "--snapshot-restore", "cat state", "--", "job.sh")
	g.untilWords("pids", 1)
	g.ok("worker", "drain", "first")
	g.startWorker("second", 1)
	g.ok("wait", job)
	equal(t, "the log", g.ok("logs", job), "saved\n")
}

func TestFailedPeriodicSaveLeavesTheTaskRunning(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job := g.submit(g.saving(counter("", ""), "--snapshot-every", "200ms", "--snapshot-save", `echo half > state; echo try >> "$OUT/tries"; exit 3`)...)
	g.untilWords("tries", 2)
	equal(t, "the lack of a snapshot", g.tasks(job)[0].Snapshot.IsZero(), true)
	g.finishCounting(job, "w:0")
	contains(t, "the task's stderr", g.ok("logs", job, "--stderr"), "the save command failed (exit code 3)")
}

// The grace time is far beyond the grid's patience.
func TestCancelCutsASnapshotsGraceShort(t *testing.T) {
	for _, flags := range [][]string{{"--snapshot-signal", "USR1"}, {"--snapshot-save", `echo $$ >> "$OUT/asked"; exec sleep 3000`}} {
		t.Run(flags[0], func(t *testing.T) {
			g := startGrid(t)
			g.startWorker("w", 1)
			job := g.submit(g.saving(counter(`trap 'echo $$ >> "$OUT/asked"' USR1`, ""), append(flags, "--snapshot-grace", "50m")...)...)
			task := g.untilPids("pids", 1)
			g.ok("worker", "drain", "w")
			asked := g.untilPids("asked", 1)
			g.ok("cancel", job)
			g.untilGone(append(task, asked...)...)
			g.run("wait", job).exits(1)
			equal(t, "the state", g.status(job).State, client.Cancelled)
		})
	}
}

func TestUnhandledSnapshotSignal(t *testing.T) {
	g := newGrid(t)
	g.run(append([]string{"run"}, g.saving("exec sleep 300", "--snapshot-signal", "USR1", "--snapshot-every", "200ms")...)...).
		exits(1, "killed by SIGUSR1, its --snapshot-signal, which it must handle")
}

func TestBadSnapshotFlags(t *testing.T) {
	g := startGrid(t)
	for flags, phrase := range map[string]string{
		"--snapshot-every 1s":                                   "need --snapshot PATH",
		"--snapshot-restore x":                                  "need --snapshot PATH",
		"--snapshot s --snapshot-every 1ms":                     "every 100ms at most",
		"--snapshot s --snapshot-every soon":                    "--snapshot-every",
		"--snapshot s --snapshot-grace 2h":                      "at most 1h",
		"--snapshot s --snapshot-signal KILL":                   "must be one of USR1",
		"--snapshot s --snapshot-signal USR1 --snapshot-save x": "not by both",
		"--snapshot ../s":                                       "../s",
	} {
		g.run(strings.Fields("submit "+flags+" -- true")...).exits(2, phrase)
	}
	equal(t, "the jobs", g.ok("status", "--json"), "")
}

func TestRestoreKeepsTheOrderOfAgeAndWhatWasRemoved(t *testing.T) {
	g := startGrid(t)
	g.startWorker("first", 1)
	g.create("todo/a", 0o600, "")
	g.create("todo/b", 0o600, "")
	job := g.submit(g.saving(`if [ $SHEAF_WORKER = second ]; then { ls todo; ls -t state; } | tr '\377' X; exit; fi
		mkdir state; rm todo/a; touch -d '2020-01-01 00:00:00.1' state/9; touch -d '2020-01-01 00:00:00.2' "state/10$(printf '\377')"
		echo $$ >>"$OUT/pids"; exec sleep 300`, "--input", "todo", "--snapshot", "todo")...)
	g.untilWords("pids", 1)
	g.ok("worker", "drain", "first")
	g.startWorker("second", 1)
	g.ok("wait", job)
	equal(t, "the files", g.ok("logs", job), "b\n10X\n9\n")
}
