//go:build linux

package main

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// each is the end of a command line that runs a script for each item of a batch, as $i.
func each(script string, flags ...string) []string {
	return slices.Concat(flags, []string{"--", "sh", "-c", `echo $# >>sizes; for i; do ` + script + `; done`, "sh", "{}"})
}

func TestBatchesOfAFixedSize(t *testing.T) {
	g := newGrid(t)
	got := g.ok(runOf(each("echo $i", "--batch", "4", "--range", "1-10", "--slots", "1", "--keep-order"))...)
	equal(t, "the output", got, numbers(10))
	equal(t, "the batches", g.read("sizes"), "4\n4\n2\n")
}

func TestBatchesGrowByThemselves(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	job := g.submit(each("echo $i >>ran", "--batch", "auto", "--range", "1-3000")...)
	g.ok("wait", job)
	g.ranOnce(3000)
	status := g.status(job)
	equal(t, "the tasks", status.Tasks, client.Counts{Total: 3000, Succeeded: 3000})
	if processes := len(g.words("sizes")); processes > 300 || status.Batches == nil || status.Batches.Count != int64(processes) {
		t.Errorf("there were %d processes, and the status has %+v", processes, status.Batches)
	}
	equal(t, "a task's attempts", g.tasks(job + ".1500")[0].Attempts, 1)
}

func TestBatchKeepsItemsWhole(t *testing.T) {
	g := newGrid(t)
	items := "a b\n$(touch hacked)\n*\n-n\n'\"\n"
	g.write("items", items)
	for _, command := range [][]string{{"--", "printf", `%s\n`, "{}"}, {"--shell", "--", `printf '%s\n' {} | cat`}} {
		equal(t, "the output", g.ok(runOf(append([]string{"--batch", "3", "--each", "items", "--keep-order"}, command...))...), items)
	}
}

func TestFailingBatchIsSplitToFindTheItem(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job := g.submit(each("[ $i != 11 -o -e mended ] || exit 7", "--batch", "16", "--range", "1-32", "--replicate", "on")...)
	g.run("wait", job).exits(1)
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 32, Succeeded: 31, Failed: 1})
	bad := g.tasks(job + ".11")[0]
	equal(t, "the exit code of task 11", *bad.ExitCode, 7)
	if processes := len(g.words("sizes")); processes > 12 {
		t.Errorf("halving took %d processes", processes)
	}

	g.open("mended")
	g.write("sizes", "")
	g.ok("retry", job)
	g.ok("wait", job)
	equal(t, "the batches of the retry", g.read("sizes"), "1\n")
}

func TestBatchThatMayNotBeRepeatedFailsWhole(t *testing.T) {
	g := newGrid(t)
	g.run(runOf(each("echo $i >>ran; [ $i != 8 ]", "--batch", "4", "--range", "1-8"))...).exits(1, "4 failed", "--retries")
	g.ranOnce(8)
}

func TestBatchHasInputsAndOutputsForEachItem(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	for i := 1; i <= 6; i++ {
		g.write("in-"+strconv.Itoa(i), strings.Repeat("x", i))
	}
	script := each("[ $i = 4 ] || wc -c <in-$i >out-$i", "--batch", "3", "--range", "1-6", "--input", "in-{}", "--output", "out-{}")
	g.run(runOf(script)...).exits(1, "5 succeeded", "1 failed", "out-4")
	for _, i := range []string{"1", "2", "3", "5", "6"} {
		equal(t, "an output", g.read("out-"+i), i+"\n")
	}
}

func TestBatchOutlastsItsServerAndItsWorker(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 1)
	job := g.submit(each("echo $i >>began; "+gate("go")+"; echo $i >>ran", "--batch", "5", "--range", "1-10")...)
	g.untilWords("began", 1)
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.untilWorker("w", "ready")
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 10, Running: 5, Waiting: 5})
	w.stop()
	g.open("go")
	g.startWorker("w", 1)
	g.ok("wait", job)
	g.ranOnce(10)
}

func TestBatchNeedsAPlaceForItsItems(t *testing.T) {
	g := newGrid(t)
	g.run("run", "--batch", "2", "--range", "1-4", "--", "echo", "x{}").exits(2, "whole argument")
	g.run("run", "--batch", "2", "--range", "1-4", "--", "echo").exits(2, "exactly {}")
	g.run("run", "--batch", "0", "--range", "1-4", "--", "echo", "{}").exits(2, "auto or a number")
}
