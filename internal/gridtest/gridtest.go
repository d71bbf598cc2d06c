//go:build linux

// Package gridtest runs a real server and workers, for the tests of programs that use a grid.
// It builds sheaf rather than importing it, which keeps those programs small.
package gridtest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is there to end a hang, not to measure.
const patience = 90 * time.Second

// Build puts sheaf, and the other commands named, into dir.
func Build(t testing.TB, dir string, packages ...string) {
	t.Helper()
	build := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s", "-o", dir + "/", "sheaf/cmd/sheaf"}, packages...)...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, output)
	}
	// The cache of test results watches only the files that the test itself has looked at.
	module, err := exec.Command("go", "env", "GOMOD").Output()
	must(t, err)
	must(t, filepath.WalkDir(filepath.Dir(string(module)), func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		} else if strings.HasSuffix(path, ".go") {
			_, _ = os.Stat(path)
		}
		return nil
	}))
}

// Grid is a server with its workers. It is for the test's goroutine only.
type Grid struct {
	t           testing.TB
	sheaf, root string
	server      *Process
}

// Start runs a server from the directory given to [Build], and makes it the only login of
// the test and of the processes that it starts.
func Start(t testing.TB, dir string) *Grid {
	t.Helper()
	g := &Grid{t: t, sheaf: filepath.Join(dir, "sheaf"), root: t.TempDir()}
	t.Setenv("SHEAF_HOME", filepath.Join(g.root, "home"))
	t.Setenv("SHEAF_LOCAL", "")
	g.StartServer("--listen", "127.0.0.1:0")
	return g
}

// StartServer starts the server again, after [Grid.KillServer].
func (g *Grid) StartServer(flags ...string) {
	g.t.Helper()
	g.server = g.start("INFO serving", append([]string{"server", "start"}, flags...)...)
}

// KillServer keeps the server's port bound, though refusing connections, so that no other
// test is given it.
func (g *Grid) KillServer() {
	g.t.Helper()
	g.server.Kill()
	port, err := strconv.Atoi(regexp.MustCompile(`serving address=127\.0\.0\.1:(\d+)`).FindStringSubmatch(g.server.log())[1])
	must(g.t, err)
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(g.t, err)
	g.t.Cleanup(func() { _ = syscall.Close(socket) })
	must(g.t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(g.t, syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}))
}

// StartWorker returns once the worker has connected.
func (g *Grid) StartWorker(name string, slots int) *Process {
	g.t.Helper()
	token, err := exec.Command(g.sheaf, "token", "worker").Output()
	must(g.t, err)
	return g.start("connected to the server", "worker", "start", "--name", name, "--dir", filepath.Join(g.root, name),
		"--slots", strconv.Itoa(slots), "--join", strings.TrimSpace(string(token)), "--env", "GORACE=halt_on_error=1")
}

// Process is a server or a worker.
type Process struct {
	cmd     *exec.Cmd
	logPath string
}

// start runs sheaf until the test ends, and waits for a phrase in its log.
func (g *Grid) start(ready string, args ...string) *Process {
	g.t.Helper()
	log, err := os.CreateTemp(g.root, "log-")
	must(g.t, err)
	defer log.Close()
	p := &Process{exec.Command(g.sheaf, args...), log.Name()}
	p.cmd.Stderr = log
	// A test binary that times out runs no cleanups.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(g.t, p.cmd.Start())
	g.t.Cleanup(func() {
		if p.Kill(); g.t.Failed() {
			g.t.Logf("the log of a %s:\n%s", args[0], p.log())
		}
	})
	Until(g.t, "a "+args[0]+" to start", func() bool { return strings.Contains(p.log(), ready) })
	return p
}

// Kill ends the process without warning, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func (p *Process) log() string {
	data, _ := os.ReadFile(p.logPath)
	return string(data)
}

// Until polls a condition.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
