//go:build linux

package main

import (
	"bufio"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"sheaf/client"
)

// onBothGrids runs a test on a private grid and on a shared one.
func onBothGrids(t *testing.T, test func(*testing.T, *grid)) {
	t.Parallel()
	t.Run("private", func(t *testing.T) { test(t, newGrid(t)) })
	t.Run("shared", func(t *testing.T) {
		g := startGrid(t)
		g.startWorker("w", 2)
		test(t, g)
	})
}

func (p *process) prints(want string) {
	p.g.t.Helper()
	p.g.until("the output "+want, func() bool { return p.stdout() == want })
}

func TestInterruptCancels(t *testing.T) {
	onBothGrids(t, func(_ *testing.T, g *grid) {
		run := g.start(append([]string{"run"}, sh("echo $$ >> pids; exec sleep 300", "--range", "1-50")...)...)
		g.untilPids("pids", 1)
		run.signal(syscall.SIGINT)
		run.exits(130, "interrupted", "0 of 50 tasks done")
		g.untilGone(g.untilPids("pids", 1)...)
		if g.server != nil {
			g.run("wait", "1").exits(1, "50 cancelled")
		}
	})
}

func TestInterruptedRunResumes(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"interrupted": syscall.SIGINT, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			g := newGrid(t)
			args := append([]string{"run"}, sh("if [ {} = 4 ]; then echo $$ > pid; "+gate("go")+"; fi; echo {} >> ran; echo {}",
				"--range", "1-6", "--slots", "1", "--resume", "state")...)
			run := g.start(args...)
			run.prints(numbers(3))
			pids := g.untilPids("pid", 1)
			run.signal(signal)
			run.wait()
			g.untilGone(pids...)
			g.open("go")
			g.run(args...).exits(0, "3 of 6 tasks already succeeded")
			g.ranOnce(6)
		})
	}
}

func TestHangUpDetaches(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	run := g.start(append([]string{"run"}, sh("echo first; "+gate("go")+"; echo last")...)...)
	run.prints("first\n")
	run.signal(syscall.SIGHUP)
	run.exits(130, "job 1 goes on", "sheaf wait 1")
	g.open("go")
	g.ok("wait", "1")
	equal(t, "the log", g.ok("logs", "1"), "first\nlast\n")
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		reader, writer, err := os.Pipe()
		g.must(err)
		cmd := g.command("run", "--range", "1-1000000", "--keep-order", "--", "echo", "{}")
		cmd.Stdout = writer
		run := g.launch(cmd)
		g.must(writer.Close())
		g.must(reader.SetReadDeadline(time.Now().Add(g.patience)))
		line, err := bufio.NewReader(reader).ReadString('\n')
		g.must(err)
		g.must(reader.Close())
		equal(t, "the first line", line, "1\n")
		equal(t, "stderr", run.exits(141).stderr(), "")
		if g.server != nil {
			g.run("wait", "1").exits(1)
			equal(t, "the state", g.status("1").State, client.Cancelled)
		}
	})
}

func TestOnlyTaskStreamsLive(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		run := g.start(append([]string{"run"}, sh("printf 'no newline'; echo aside >&2; "+gate("go")+"; echo ' yet'")...)...)
		run.prints("no newline")
		run.says("aside")
		g.open("go")
		equal(t, "stdout", run.exits(0).stdout(), "no newline yet\n")
		equal(t, "stderr", run.stderr(), "aside\n")
	})
}

func TestLineBufferStreamsWholeLines(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		run := g.start(append([]string{"run"}, sh("printf 'line\\nhal'; "+gate("go")+"; echo f", "--range", "1-2", "--line-buffer", "--max-running", "1")...)...)
		run.prints("line\n")
		g.open("go")
		equal(t, "stdout", run.exits(0).stdout(), "line\nhalf\nline\nhalf\n")
	})
}

func TestLogsFollow(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	job := g.submit(sh("echo {} begins; "+gate("go")+"; echo {} ends", "--range", "1-2")...)
	follow := g.start("logs", job, "--follow")
	follow.prints("1 begins\n")
	g.until("the logs of running tasks", func() bool { return g.ok("logs", job) == "1 begins\n2 begins\n" })
	g.open("go")
	equal(t, "stdout", follow.exits(0).stdout(), "1 begins\n1 ends\n2 begins\n2 ends\n")
}

func TestProgressBarOnTerminal(t *testing.T) {
	g := newGrid(t)
	master, tty, err := pty.Open()
	g.must(err)
	defer func() { _ = master.Close() }()
	g.must(pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 100}))
	cmd := g.command(append([]string{"run"}, sh("[ {} != 2 ] || exit 1; if [ {} = 4 ]; then "+gate("go")+"; fi; echo out{}",
		"--range", "1-5", "--slots", "1")...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = tty, tty, append(cmd.Env, "TERM=xterm", "NO_COLOR=1")
	run := g.launch(cmd)
	g.must(tty.Close())
	record, err := os.Create(g.path("screen"))
	g.must(err)
	go func() {
		_, _ = io.Copy(record, master) // a terminal ends with an error
		_ = record.Close()
	}()

	g.until("the bar", func() bool { return strings.Contains(screen(g.read("screen")), "3/5 · 1 failed · 1 running") })
	contains(t, "the screen", screen(g.read("screen")), "█", "╳", "▒", "░")
	g.open("go")
	run.exits(1)
	g.until("the summary", func() bool { return strings.Contains(g.read("screen"), "exit code 1") })
	final := screen(g.read("screen"))
	if !strings.HasPrefix(final, "out1\nout3\nout4\nout5\nsheaf: 4 succeeded, 1 failed") || strings.Contains(final, "█") {
		t.Errorf("the bar left traces:\n%s", final)
	}
}

var terminalToken = regexp.MustCompile(`(?s)\x1b\[[0-9;?]*[A-Za-z]|.`)

// screen is what a terminal shows after some output. It knows of returning and of
// erasing the line, and ignores other escapes.
func screen(output string) string {
	var done string
	var line []string
	column := 0
	for _, token := range terminalToken.FindAllString(output, -1) {
		switch {
		case token == "\n":
			done, line, column = done+strings.Join(line, "")+"\n", nil, 0
		case token == "\r":
			column = 0
		case token == "\x1b[K" || token == "\x1b[J":
			line = line[:column]
		case token[0] == '\x1b':
		case column < len(line):
			line[column], column = token, column+1
		default:
			line, column = append(line, token), column+1
		}
	}
	return done + strings.Join(line, "")
}
