//go:build linux

package main

import (
	"syscall"
	"testing"
)

// With --keep-order, tasks succeed long before their output can be printed.
func TestResumeDeliversWhatAnEarlierRunOwes(t *testing.T) {
	g := newGrid(t)
	args := append([]string{"run"}, sh("[ {} != 3 ] || "+gate(g.path("go"))+"; echo {} >> "+g.path("ran")+"; echo {}; echo {} > out-{}",
		"--resume", "state", "--keep-order", "--slots", "2", "--range", "1-8", "--output", "out-{}", "--replicate", "off")...)
	first := g.start(args...)
	g.untilWords("ran", 7)
	g.until("the first outputs", func() bool { return g.read("out-2") != "" })
	first.signal(syscall.SIGINT)
	first.exits(130)

	second := g.start(args...)
	second.says("resuming")
	second.kill()

	g.open("go")
	equal(t, "the output of all runs", first.stdout()+second.stdout()+g.ok(args...), numbers(8))
	equal(t, "a file that was owed", g.read("out-7"), "7\n")
	equal(t, "the output of one run more", g.ok(args...), "")
}

func TestResumeRedoesAnItemWhoseDirectoryHasMoved(t *testing.T) {
	g := newGrid(t)
	run := func(output string) *process {
		return g.run("run", "--resume", "state", "--each", "list", "--output", output, "--into", "r", "--", "sh", "-c", "echo $1 > o", "sh", "{}")
	}
	g.write("list", "a\nb\n")
	run("o").exits(0)
	g.write("list", "c\nb\na\n")
	run("o").exits(0, "1 of 3 tasks already succeeded")
	equal(t, "the files", g.listing("r"), "1/o=c\n2/o=b\n3/o=a\n")
	run("p").exits(2, "the outputs have changed")
}

func TestLogoutKeepsTheRunningServersLogin(t *testing.T) {
	g := startGrid(t)
	g.run("logout").exits(1, "stop the server first")
	g.ok("status")
	g.stopServer(syscall.SIGTERM)
	g.run("logout").exits(0, "logged out")
	equal(t, "a run on this machine", g.ok("run", "--range", "09-10", "--keep-order", "--", "echo", "{}"), "09\n10\n")
}

func TestFailuresAreGroupedByTheirLastWords(t *testing.T) {
	g := newGrid(t)
	g.run(append([]string{"run"}, sh(`if [ {} -le 2 ]; then echo "no file in-{}.txt"; else echo "pid $$ ran dry"; fi >&2; exit 1`, "--range", "1-5")...)...).
		exits(1, "3 tasks (3-5): exit code 1", "2 tasks (1-2): exit code 1")
}
