//go:build linux

package main

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a command that a grid has started. Its output goes to files: pipes
// would be held open by the keepers that outlive a killed worker.
type process struct {
	g      *grid
	cmd    *exec.Cmd
	output string
	done   chan struct{}
}

// command prepares sheaf to run in the grid's working directory and home. Append
// to its Env to change either's variables.
func (g *grid) command(args ...string) *exec.Cmd {
	args = slices.Concat(g.launcher, []string{"sheaf"}, args)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = g.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.root, "SHEAF_HOME=" + g.home, "GORACE=" + raceOptions(g.root)}
	if dir := os.Getenv("GOCOVERDIR"); dir != "" {
		cmd.Env = append(cmd.Env, "GOCOVERDIR="+dir)
	}
	// A test binary that times out runs no cleanups.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// launch starts a command, capturing the streams that are not set.
func (g *grid) launch(cmd *exec.Cmd) *process {
	g.t.Helper()
	stdout, err := os.CreateTemp(g.root, "output-")
	g.must(err)
	stderr, err := os.Create(stdout.Name() + ".err")
	g.must(err)
	defer func() { _, _ = stdout.Close(), stderr.Close() }()
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = stderr
	}
	g.must(cmd.Start())
	p := &process{g: g, cmd: cmd, output: stdout.Name(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		close(p.done)
	}()
	*g.processes = append(*g.processes, p)
	return p
}

// start runs sheaf in the background.
func (g *grid) start(args ...string) *process {
	g.t.Helper()
	return g.launch(g.command(args...))
}

// run runs sheaf to its end, whatever its status.
func (g *grid) run(args ...string) *process {
	g.t.Helper()
	p := g.start(args...)
	p.wait()
	return p
}

// ok runs sheaf, which must succeed, and returns its stdout.
func (g *grid) ok(args ...string) string {
	g.t.Helper()
	return g.start(args...).exits(0).stdout()
}

func (p *process) String() string { return strings.Join(p.cmd.Args, " ") }
func (p *process) stdout() string { return contentOf(p.output) }
func (p *process) stderr() string { return contentOf(p.output + ".err") }

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// wait returns the exit status, which is -1 after a fatal signal.
func (p *process) wait() int {
	p.g.t.Helper()
	select {
	case <-p.done:
	case <-time.After(p.g.patience):
		p.g.t.Fatalf("gave up waiting for the end of: %s", p)
	}
	return p.cmd.ProcessState.ExitCode()
}

// exits waits for the process to end with a status, and with each phrase on stderr.
func (p *process) exits(status int, phrases ...string) *process {
	p.g.t.Helper()
	if got := p.wait(); got != status {
		p.g.t.Fatalf("%s\nexited with %d, want %d; stderr:\n%s", p, got, status, tail(p.stderr()))
	}
	contains(p.g.t, "stderr of "+p.String(), p.stderr(), phrases...)
	return p
}

// says waits for a phrase on the stderr of a process that is meant to go on.
func (p *process) says(phrase string) {
	p.g.t.Helper()
	p.g.until(strconv.Quote(phrase)+" from "+p.String(), func() bool {
		ended := p.ended()
		said := strings.Contains(p.stderr(), phrase)
		if ended && !said {
			p.g.t.Fatalf("%s\nended without saying %q; stderr:\n%s", p, phrase, tail(p.stderr()))
		}
		return said
	})
}

func (p *process) signal(signal syscall.Signal) {
	p.g.t.Helper()
	p.g.must(p.cmd.Process.Signal(signal))
}

// kill ends the process as a crash would.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}

// stop ends a server or a worker in good order.
func (p *process) stop() {
	p.g.t.Helper()
	p.signal(syscall.SIGTERM)
	p.exits(0)
}

// alive does not count a zombie, which a container's init may never reap.
func alive(pid int) bool {
	stat := contentOf("/proc/" + strconv.Itoa(pid) + "/stat")
	return stat != "" && !strings.HasPrefix(stat[strings.LastIndexByte(stat, ')'):], ") Z")
}

func stopped(pid int) bool {
	return strings.Contains(contentOf("/proc/"+strconv.Itoa(pid)+"/stat"), ") T ")
}

// contentOf is empty for a file that is not there.
func contentOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func tail(text string) string { return text[max(len(text)-2000, 0):] }
