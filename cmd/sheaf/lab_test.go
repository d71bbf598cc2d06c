//go:build linux

package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"

	"sheaf/internal/lab/sim"
)

func TestLabCopiesOnlyWhatARealJobCould(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	for replicate, copyable := range map[string]bool{"on": true, "off": false} {
		job := g.submit("--replicate", replicate, "--", "sleep", "0.1")
		g.ok("wait", job)
		args := []string{"lab", "simulate", "--job", job, "--policy", "replica", "--slots", "2"}
		equal(t, "a note under --replicate "+replicate, strings.Contains(g.run(args...).exits(0).stderr(), "could not be copied"), !copyable)
		equal(t, "copies under --replicate "+replicate, report[sim.Result](g, args...)[0].Copies > 0, copyable)
	}
}

// The runs are far too long to end while the test watches.
func TestLabShowsProgressBeforeARunEnds(t *testing.T) {
	g := newGrid(t)
	master, tty, err := pty.Open()
	g.must(err)
	defer func() { _ = master.Close() }()
	cmd := g.command("lab", "compare", "--tasks", "2000000", "--length", "exponential(1m)", "--slots", "64", "--policy", "fcfs", "--seeds", "1000")
	cmd.Stdout, cmd.Stderr, cmd.Env = tty, tty, append(cmd.Env, "TERM=xterm", "NO_COLOR=1", "GOMAXPROCS=1")
	run := g.launch(cmd)
	defer run.kill()
	g.must(tty.Close())
	record, err := os.Create(g.path("screen"))
	g.must(err)
	go func() {
		_, _ = io.Copy(record, master) // a terminal ends with an error
		_ = record.Close()
	}()
	g.until("the bar", func() bool { return strings.Contains(g.read("screen"), " 0/1000 runs · ") })
}
