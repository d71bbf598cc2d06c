//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"sheaf/client"
)

// window is `sheaf shell` on a terminal of its own.
type window struct {
	*process
	master, tty *os.File
	record      string
	usual       unix.Termios
}

func (g *grid) openWindow(args ...string) *window {
	g.t.Helper()
	master, tty, err := pty.Open()
	g.must(err)
	g.t.Cleanup(func() { _, _ = master.Close(), tty.Close() })
	g.must(pty.Setsize(master, &pty.Winsize{Rows: 30, Cols: 100}))
	record, err := os.CreateTemp(g.root, "screen-")
	g.must(err)
	cmd := g.command(append([]string{"shell"}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = tty, tty, tty, append(cmd.Env, "TERM=vt220", "SHELL=/bin/sh")
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	w := &window{process: &process{g: g}, master: master, tty: tty, record: record.Name()}
	w.usual = w.modes()
	w.process = g.launch(cmd)
	go func() {
		_, _ = io.Copy(record, master) // a terminal ends with an error
		_ = record.Close()
	}()
	return w
}

func (w *window) modes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(w.tty.Fd()), unix.TCGETS)
	w.g.must(err)
	return *modes
}

func (w *window) untilRaw() {
	w.g.t.Helper()
	w.g.until("a raw terminal", func() bool { return w.modes().Lflag&unix.ICANON == 0 })
}

func (w *window) press(keys string) {
	_, err := w.master.WriteString(keys)
	w.g.must(err)
}

func (w *window) shows(text string) {
	w.g.t.Helper()
	shown := false
	defer func() {
		if !shown {
			w.g.t.Logf("the screen:\n%s", tail(contentOf(w.record)))
		}
	}()
	w.g.until(text+" on the screen", func() bool { return strings.Contains(contentOf(w.record), text) })
	shown = true
}

func (w *window) closes(status int) {
	w.g.t.Helper()
	w.exits(status)
	equal(w.g.t, "the terminal's modes", w.modes(), w.usual)
}

// piped starts `sheaf shell` with some input.
func (g *grid) piped(stdin io.Reader, args ...string) *process {
	g.t.Helper()
	cmd := g.command(append([]string{"shell"}, args...)...)
	cmd.Stdin = stdin
	return g.launch(cmd)
}

func TestShellHasATerminal(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2, "--listen", "off")
	w := g.openWindow("--cpus", "2")
	w.shows("job 1 runs on w")
	w.untilRaw()
	w.press("echo $TERM $SHEAF_CPUS $(stty size </dev/tty) $PWD\r")
	w.shows("vt220 2 30 100 " + g.dir)
	g.must(pty.Setsize(w.master, &pty.Winsize{Rows: 40, Cols: 132}))
	w.press("until [ \"$(stty size)\" = '40 132' ]; do sleep 0.05; done; echo re''sized\r")
	w.shows("resized")

	w.press("sh -c 'echo $$ > pid; exec sleep 300'\r")
	pid := g.untilPids("pid", 1)[0]
	w.press("\x1a") // Ctrl-Z
	w.shows("Stopped")
	w.press("fg\r")
	g.until("the command to go on", func() bool { return statField(pid, 3) == "S" })
	w.press("\x03") // Ctrl-C
	g.untilGone(pid)

	w.press("setsid sh -c 'echo $$ > left; exec sleep 300' &\r")
	left := g.untilPids("left", 1)
	w.press("exit 42\r")
	w.closes(42)
	g.untilGone(left...)
	equal(t, "the exit code", *g.tasks("1")[0].ExitCode, 42)
	g.run("retry", "1").exits(1, "was interactive")
}

func TestShellUsesPipes(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 4)
	data := make([]byte, 5<<20)
	rand.Read(data)
	copied := g.piped(bytes.NewReader(data), sh("cat /dev/stdin; echo aside >/dev/stderr; exit 3")...).exits(3)
	equal(t, "whether stdout is stdin", copied.stdout() == string(data), true)
	equal(t, "stderr", copied.stderr(), "aside\n")
	equal(t, "a script's output", g.piped(strings.NewReader("echo $SHEAF_WORKER")).exits(0).stdout(), "w\n")
	g.piped(nil, sh("kill -KILL $$")...).exits(137)
	g.piped(nil, "--", "no-such-command").exits(127, "command not found: no-such-command")
	g.piped(nil, "--time-limit", "1s", "--", "sleep", "300").exits(1, "reached its time limit")

	g.write("in", "sent\n")
	g.piped(nil, sh("cp in out", "--input", "in", "--output", "out")...).exits(0)
	equal(t, "the output", g.read("out"), "sent\n")

	trapping := g.piped(nil, sh("trap 'echo caught; exit 9' INT; echo ready; "+gate("never"))...)
	trapping.prints("ready\n")
	trapping.signal(syscall.SIGINT)
	equal(t, "stdout", trapping.exits(9).stdout(), "ready\ncaught\n")

	g.run("shell", "--range", "1-3").exits(2, "--range does not apply")
	g.elsewhere().run("shell").exits(3)
}

func TestShellEndsWithItsReader(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	reader, writer, err := os.Pipe()
	g.must(err)
	cmd := g.command(append([]string{"shell"}, sh("echo $$ > pid; exec yes")...)...)
	cmd.Stdout = writer
	shell := g.launch(cmd)
	g.must(writer.Close())
	_, err = io.CopyN(io.Discard, reader, 3<<20)
	g.must(err)
	g.must(reader.Close())
	shell.exits(141)
	g.untilGone(g.untilPids("pid", 1)...)
}

func TestShellSaysWhyItWaits(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	w := g.openWindow("--gpus", "1")
	w.shows("GPU")
	w.press("\x03")
	w.closes(130)
	equal(t, "the state", g.status("1").State, client.Cancelled)
}

func TestShellOutlastsTheServer(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	w := g.openWindow(sh("echo ready; " + gate("go") + "; seq 20000; touch said; read word; echo got $word")...)
	w.shows("ready")
	g.stopServer(syscall.SIGKILL)
	g.open("go")
	w.shows("lost the connection to job 1")
	equal(t, "the terminal's modes meanwhile", w.modes(), w.usual)
	g.startServer()
	w.shows("connected again")
	w.untilRaw()
	w.press("it\r")
	w.shows("got it")
	w.closes(0)
	contains(t, "the screen", strings.ReplaceAll(contentOf(w.record), "\r", ""), numbers(20000)[2:])
}

func TestShellEndsWithItsClient(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 3)
	script := sh("printf '\\033[?1049h'; echo $$ >> pids; exec sleep 300")
	var windows []*window
	for i, flags := range [][]string{{"--reconnect", "3s"}, nil, nil} {
		windows = append(windows, g.openWindow(slices.Concat(flags, script)...))
		g.untilPids("pids", i+1)
		windows[i].shows("\x1b[?1049h")
	}
	unattached := g.openWindow(slices.Concat([]string{"--reconnect", "1s"}, script)...)
	unattached.shows("job 4")
	unattached.kill()

	windows[0].kill()
	windows[1].signal(syscall.SIGHUP)
	windows[1].closes(130)
	g.ok("cancel", "3")
	windows[2].closes(1)
	windows[2].shows("\x1b[?1049l")
	windows[2].shows("job 3 was cancelled")
	g.untilGone(g.untilPids("pids", 3)...)
	g.run("wait", "1").exits(1, "its client was gone for 3s")
	g.run("wait", "4").exits(1, "nobody attached")
	equal(t, "the commands that ran", len(g.words("pids")), 3)
}

func TestShellIsNotRunAgain(t *testing.T) {
	g := startGrid(t)
	first := g.startWorker("first", 1)
	shell := g.piped(nil, sh("echo $$ >> pids; exec sleep 300")...)
	pids := g.untilPids("pids", 1)
	g.startWorker("second", 1)
	first.stop()
	shell.exits(1, "job 1 failed", "shut down")
	g.untilGone(pids...)
	equal(t, "the attempts", g.tasks("1")[0].Attempts, 1)
}

func TestShellFallsBackToASandbox(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	c, err := client.New(g.token("owner"))
	g.must(err)
	defer c.Close()
	var stdout, notices strings.Builder
	status, err := c.Shell(t.Context(), client.JobSpec{Command: client.Texts("pwd"), Dir: client.Text(g.dir), Host: "another machine"},
		client.ShellOptions{Stdout: &stdout, Notice: func(text string) { notices.WriteString(text) }})
	g.must(err)
	equal(t, "the status", status, 0)
	contains(t, "the directory", stdout.String(), g.workerDir("w"))
	contains(t, "the notices", notices.String(), "runs in a sandbox")
	equal(t, "the jobs that are listed", len(report[client.Job](g, "status")), 1)
}
