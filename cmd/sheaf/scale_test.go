//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sheaf/client"
)

// peakMemory is the most that a running process has had resident, in bytes.
func (p *process) peakMemory() int64 {
	p.g.t.Helper()
	_, rest, _ := strings.Cut(contentOf(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)), "VmHWM:")
	var kib int64
	_, err := fmt.Sscan(rest, &kib)
	p.g.must(err)
	return kib << 10
}

// diskUse counts the files under directories, and their bytes.
func (g *grid) diskUse(dirs ...string) (files int, bytes int64) {
	g.t.Helper()
	for _, dir := range dirs {
		g.must(filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				files, bytes = files+1, bytes+info.Size()
			}
			return err
		}))
	}
	return files, bytes
}

func TestHugeArrayCostsLittle(t *testing.T) {
	const total = 10_000_000
	g := startGrid(t)
	g.ok("cancel", g.submit("--", "true")) // so that one-off costs are in the baseline
	before := g.server.peakMemory()
	job := g.submit("--range", "1-10000000", "--", "true")
	contains(t, "the listing", g.ok("tasks", job), "1-10000000", "10,000,000 tasks")
	g.ok("hold", job+".5000001-10000000")
	if grown := g.server.peakMemory() - before; grown > 20<<20 {
		t.Errorf("the server grew by %d bytes", grown)
	}

	g.stopServer(syscall.SIGKILL)
	g.startServer()
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: total, Waiting: total})
	contains(t, "the listing", g.ok("tasks", job), "1-5000000 ", "5000001-10000000 ")
	g.ok("cancel", job)
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: total, Cancelled: total})
	g.stopServer(syscall.SIGTERM)
	if _, bytes := g.diskUse(g.home); bytes > 1<<20 {
		t.Errorf("the server keeps %d bytes", bytes)
	}
}

func TestRangeFarFromZero(t *testing.T) {
	g := newGrid(t)
	g.startServer("--slots", "2")
	got := g.ok(append([]string{"run"}, sh("echo {} $SHEAF_TASK", "--range", "2000000000-5000000000:3000000000", "--keep-order")...)...)
	equal(t, "the output", got, "2000000000 2000000000\n5000000000 5000000000\n")
	equal(t, "one task's log", g.ok("logs", "1.5000000000"), "5000000000 5000000000\n")
}

func TestManyTasksMakeFewFiles(t *testing.T) {
	g, n := startGrid(t), 3000
	if os.Getenv("SHEAF_LONG") == "1" {
		n, g.patience = 100_000, 20*time.Minute
	}
	w := g.startWorker("w", 4)
	job := g.submit("--range", fmt.Sprint("1-", n), "--", "echo", "{}")
	g.ok("wait", job)
	one := strconv.Itoa(n - 7)
	equal(t, "one task's log", g.ok("logs", job+"."+one), one+"\n")
	equal(t, "all logs", g.ok("logs", job), numbers(n))
	w.stop()
	g.stopServer(syscall.SIGTERM)
	if files, _ := g.diskUse(g.home, g.workerDir("w"), g.dir); files > 100 {
		t.Errorf("%d tasks left %d files", n, files)
	}
}

func TestEndlessOutputIsCappedAndNamed(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	g.write("chunk", strings.Repeat("y\n", 50_000))
	job := g.submit(sh("while :; do cat chunk; done", "--max-output", "2M")...)
	g.run("wait", job).exits(1, "output limit of 2.0 MiB", "--max-output")
	equal(t, "the log", g.ok("logs", job), strings.Repeat("y\n", 1<<20))
	contains(t, "the task's error", g.tasks(job)[0].Error, "output limit")
}

// BenchmarkWorkflow runs real processes in four stages, task by task, and then one that waits for them all.
func BenchmarkWorkflow(b *testing.B) {
	for _, tasks := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(tasks), func(b *testing.B) {
			g := makeGrid(b)
			g.patience = time.Hour
			g.startServer()
			g.startWorker("w", 4)
			g.write("flow.yaml", fmt.Sprintf(`
jobs:
  a: {range: 1-%d, command: [/bin/true]}
  b: {after-each: a, command: [/bin/true]}
  c: {after-each: a, command: [/bin/true]}
  d: {after-each: [b, c], command: [/bin/true]}
  e: {after: d, command: [/bin/true]}`, tasks/4))
			for b.Loop() {
				g.ok("run", "--quiet", "-f", "flow.yaml")
			}
			b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "tasks/s")
			b.ReportMetric(float64(g.server.peakMemory())/1e6, "server-MB")
		})
	}
}
