//go:build linux

package main

import (
	"slices"
	"strings"
	"testing"

	"sheaf/client"
)

func TestHoldAndRelease(t *testing.T) {
	g := startGrid(t)
	job := g.submit(sh("echo {} >> ran", "--range", "1-6")...)
	g.run("hold", job+".4-6").exits(0, "held 3 tasks")
	g.startWorker("w", 2)
	g.ok("wait", job+".1-3")
	equal(t, "the state", g.status(job).State, client.Held)
	g.ranOnce(3)
	g.run("release", job).exits(0, "released 3 tasks")
	g.ok("wait", job)
	g.ranOnce(6)
}

func TestRetryRunsOnlyFailedTasks(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job := g.submit(sh("echo {} >> ran; echo {}.$SHEAF_ATTEMPT; [ {} != 2 ] || [ -e fixed ] || exit 7", "--range", "1-3")...)
	g.run("wait", job).exits(1, "task 2: exit code 7", "sheaf retry "+job)
	equal(t, "the exit code", *g.tasks(job + ".2")[0].ExitCode, 7)
	g.write("fixed", "")
	g.run("retry", job).exits(0, "retrying 1 task")
	g.ok("wait", job)
	equal(t, "the runs", g.read("ran"), "1\n2\n3\n2\n")
	equal(t, "the logs", g.ok("logs", job), "1.1\n2.2\n3.1\n")
}

func TestCancelSomeTasks(t *testing.T) {
	g := startGrid(t)
	job := g.submit("--range", "1-5", "--", "echo", "{}")
	g.run("cancel", "99", job+".2-4").exits(1, "there is no job 99", "cancelled 3 tasks")
	g.startWorker("w", 1)
	g.run("wait", job).exits(1, "2 succeeded, 3 cancelled")
	equal(t, "the logs", g.ok("logs", job), "1\n5\n")
	g.ok("retry", "--cancelled", job)
	g.ok("wait", job)
	equal(t, "the logs", g.ok("logs", job), numbers(5))
}

func TestHigherPriorityGoesFirst(t *testing.T) {
	g := startGrid(t)
	for _, priority := range []string{"0", "-5", "9"} {
		g.submit(sh("echo "+priority+" >> order", "--range", "1-2", "--priority", priority)...)
	}
	g.startWorker("w", 1)
	g.ok("wait", "1", "2", "3")
	equal(t, "the order", strings.Join(g.words("order"), " "), "9 9 0 0 -5 -5")
}

func TestRequireAndPrefer(t *testing.T) {
	g := startGrid(t)
	g.startWorker("a", 1, "--label", "room=a1")
	g.startWorker("b", 1, "--label", "room=b2")
	where := func(flags ...string) string {
		return g.ok(append([]string{"run"}, sh("echo $SHEAF_WORKER", flags...)...)...)
	}
	equal(t, "required", where("--range", "1-6", "--require", `os == "linux" && labels.room == "b2"`), strings.Repeat("b\n", 6))
	equal(t, "preferred", where("--prefer", `labels.room == "a1"`), "a\n")
	equal(t, "preferred", where("--prefer", `labels.room == "b2"`), "b\n")
	equal(t, "preferred in vain", where("--require", `name == "a"`, "--prefer", `labels.room == "b2"`), "a\n")
}

func TestGPUsAreAssigned(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 4, "--gpus", "2")
	job := g.submit(sh("echo $CUDA_VISIBLE_DEVICES >> devices; "+gate("go"), "--range", "1-3", "--gpus", "1")...)
	g.untilWords("devices", 2)
	devices := sh(`echo "[${CUDA_VISIBLE_DEVICES-unset}]"`)
	equal(t, "what a task without GPUs sees", g.ok(append([]string{"run"}, devices...)...), "[]\n")
	equal(t, "the devices in use", strings.Join(slices.Sorted(slices.Values(g.words("devices"))), " "), "0 1")
	g.open("go")
	g.ok("wait", job)
	equal(t, "what a task with both sees", g.ok(append([]string{"run", "--gpus", "2"}, devices...)...), "[0,1]\n")

	g.startWorker("none", 1, "--gpus", "0")
	equal(t, "what a task sees of withheld ones", g.ok(append([]string{"run", "--require", `name == "none"`}, devices...)...), "[]\n")
	greedy := g.command(g.workerArgs("greedy", 1, "--gpus", "2")...)
	greedy.Env = append(greedy.Env, "CUDA_VISIBLE_DEVICES=1")
	g.launch(greedy).exits(1, "--gpus 2 is more than CUDA_VISIBLE_DEVICES=1 allows")
}

func TestSubmitWarnsWhenNothingFits(t *testing.T) {
	g := startGrid(t)
	g.run("submit", "--", "true").exits(0, "warning:", "no worker is connected")
	g.startWorker("small", 1, "--memory", "1G", "--gpus", "0")
	jobs := []string{"wait"}
	for flag, cause := range map[string]string{
		"--cpus=4":                "needs 4 CPUs",
		"--memory=2G":             "needs 2.0 GiB of memory",
		"--gpus=1":                "needs 1 GPU",
		`--require=name == "big"`: `'name == "big"' is not met`,
	} {
		job := strings.TrimSpace(g.run("submit", flag, "--", "true").exits(0, "warning:", cause).stdout())
		contains(t, "the status", g.ok("status", job), "waiting", cause)
		jobs = append(jobs, job)
	}
	equal(t, "the warnings for a job that fits", g.run("submit", "--", "true").exits(0).stderr(), "")
	g.startWorker("big", 4, "--memory", "4G", "--gpus", "1")
	g.ok(jobs...)
}

func TestRunSaysThatATaskIsHeld(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w1", 1)
	run := g.start(append([]string{"run"}, sh("test -e mended || exit 3", "--hold-on", "3")...)...)
	g.until("run to speak of the hold", func() bool { return strings.Contains(run.stderr(), "sheaf release 1") })
	g.write("mended", "")
	g.ok("release", "1")
	if run.exits(0); strings.Contains(run.stderr(), "trying again") {
		t.Errorf("it claimed to try a held task again:\n%s", run.stderr())
	}
}
