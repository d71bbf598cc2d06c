//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sheaf/client"
)

// grid is one test's world: real sheaf processes, with directories of their own.
// It is for the test's goroutine only.
type grid struct {
	t testing.TB
	// root holds everything. Commands run in dir, with home as SHEAF_HOME.
	root, dir, home string
	// patience bounds every wait. It is there to end a hang, not to measure.
	patience time.Duration
	server   *process
	// launcher, if set, is put before every command, to run it on another host.
	launcher  []string
	processes *[]*process
}

// newGrid makes the test parallel, and returns a grid in which nothing runs yet.
func newGrid(t *testing.T) *grid {
	t.Helper()
	t.Parallel()
	return makeGrid(t)
}

// makeGrid is newGrid for a benchmark, or a test that runs alone.
func makeGrid(t testing.TB) *grid {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	g := &grid{
		t: t, root: root, dir: filepath.Join(root, "work"), home: filepath.Join(root, "home"),
		patience: 90 * time.Second, processes: new([]*process),
	}
	g.must(err)
	g.must(os.Mkdir(g.dir, 0o700))
	t.Cleanup(g.close)
	return g
}

// startGrid is newGrid with a server.
func startGrid(t *testing.T) *grid {
	t.Helper()
	g := newGrid(t)
	g.startServer()
	return g
}

// elsewhere is the same world as seen from a new, empty SHEAF_HOME.
func (g *grid) elsewhere() *grid {
	g.t.Helper()
	home, err := os.MkdirTemp(g.root, "home-")
	g.must(err)
	other := *g
	other.home, other.server = home, nil
	return &other
}

// close kills what still runs. The keepers of a killed worker end its tasks.
func (g *grid) close() {
	for _, p := range slices.Backward(*g.processes) {
		running := !p.ended()
		p.kill()
		if g.t.Failed() && (running || slices.Contains(p.cmd.Args, "start")) {
			g.t.Logf("stderr of %.100s:\n%s", p, tail(p.stderr()))
		}
	}
	if reports := raceReports(g.root); reports != "" {
		g.t.Errorf("a subprocess raced:\n%s", reports)
	}
}

func (g *grid) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// until polls a condition. It slows down, since most conditions start a process.
func (g *grid) until(what string, holds func() bool) {
	g.t.Helper()
	deadline := time.Now().Add(g.patience)
	for pause := 10 * time.Millisecond; !holds(); pause = min(pause*3/2, 500*time.Millisecond) {
		if time.Now().After(deadline) {
			g.t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// startServer starts the server, or starts it again where it listened before.
func (g *grid) startServer(flags ...string) {
	g.t.Helper()
	if g.server == nil {
		flags = append([]string{"--listen", "127.0.0.1:0"}, flags...)
	}
	g.server = g.start(append([]string{"server", "start"}, flags...)...)
	g.server.says("INFO serving")
}

var servingPort = regexp.MustCompile(`serving address=127\.0\.0\.1:(\d+)`)

// stopServer ends the server with a signal. Its port stays bound, though refusing
// connections, so that no other test is given it before the restart.
func (g *grid) stopServer(signal syscall.Signal) {
	g.t.Helper()
	if signal == syscall.SIGKILL {
		g.server.kill()
	} else {
		g.server.signal(signal)
		g.server.exits(0)
	}
	port, err := strconv.Atoi(servingPort.FindStringSubmatch(g.server.stderr())[1])
	g.must(err)
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	g.must(err)
	g.t.Cleanup(func() { _ = syscall.Close(socket) })
	g.must(syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	g.must(syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}))
}

// token makes a token of the kind worker or owner.
func (g *grid) token(kind string, flags ...string) string {
	g.t.Helper()
	return strings.TrimSpace(g.ok(append([]string{"token", kind}, flags...)...))
}

// workerDir is where the named worker keeps its state.
func (g *grid) workerDir(name string) string { return filepath.Join(g.root, "worker-"+name) }

// workerArgs has a token only if the worker has not joined, so that one that has
// can start while the server is down.
func (g *grid) workerArgs(name string, slots int, flags ...string) []string {
	g.t.Helper()
	args := []string{"worker", "start", "--name", name, "--dir", g.workerDir(name), "--slots", strconv.Itoa(slots)}
	if contentOf(filepath.Join(g.workerDir(name), "identity.json")) == "" {
		args = append(args, "--join", g.token("worker"))
	}
	return append(args, flags...)
}

// startWorker starts or restarts a worker, and waits until it is ready.
func (g *grid) startWorker(name string, slots int, flags ...string) *process {
	g.t.Helper()
	p := g.start(g.workerArgs(name, slots, flags...)...)
	p.says("connected to the server")
	g.untilWorker(name, "ready")
	return p
}

func (g *grid) untilWorker(name, state string) {
	g.t.Helper()
	g.until("worker "+name+" to be "+state, func() bool { return g.worker(name).State == state })
}

// report runs a command with --json, and decodes each object that it prints.
func report[T any](g *grid, args ...string) (values []T) {
	g.t.Helper()
	for line := range strings.Lines(g.ok(append(args, "--json")...)) {
		var v T
		g.must(json.Unmarshal([]byte(line), &v))
		values = append(values, v)
	}
	return values
}

// worker is the zero value for a name that is not listed.
func (g *grid) worker(name string) client.Worker {
	g.t.Helper()
	for _, w := range report[client.Worker](g, "worker", "list") {
		if w.Name == name {
			return w
		}
	}
	return client.Worker{}
}

// submit returns the new job's id.
func (g *grid) submit(args ...string) string {
	g.t.Helper()
	return strings.TrimSpace(g.ok(append([]string{"submit"}, args...)...))
}

func (g *grid) status(job string) client.Job {
	g.t.Helper()
	return report[client.Job](g, "status", job)[0]
}

// tasks lists JOB or JOB.TASKS.
func (g *grid) tasks(target string) []client.Task {
	g.t.Helper()
	return report[client.Task](g, "tasks", target)
}

// sh is the end of a command line that runs a script in each task.
func sh(script string, flags ...string) []string {
	return slices.Concat(flags, []string{"--", "sh", "-c", script})
}

// gate is shell that blocks until the named file is in the task's directory.
func gate(name string) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.2; done", name)
}

// The methods on files take names in the working directory.

func (g *grid) path(name string) string    { return filepath.Join(g.dir, name) }
func (g *grid) read(name string) string    { return contentOf(g.path(name)) }
func (g *grid) words(name string) []string { return strings.Fields(g.read(name)) }

func (g *grid) write(name, content string) {
	g.t.Helper()
	g.must(os.WriteFile(g.path(name), []byte(content), 0o600))
}

// open lets the tasks through that wait at a gate.
func (g *grid) open(gate string) {
	g.t.Helper()
	g.write(gate, "")
}

// untilWords waits until a file has at least n words, and returns them.
func (g *grid) untilWords(name string, n int) (words []string) {
	g.t.Helper()
	g.until(fmt.Sprintf("%d words in %s", n, name), func() bool {
		words = g.words(name)
		return len(words) >= n
	})
	return words
}

// untilPids is untilWords for process ids.
func (g *grid) untilPids(name string, n int) (pids []int) {
	g.t.Helper()
	for _, word := range g.untilWords(name, n) {
		pid, err := strconv.Atoi(word)
		g.must(err)
		pids = append(pids, pid)
	}
	return pids
}

func (g *grid) untilGone(pids ...int) {
	g.t.Helper()
	g.until(fmt.Sprint("the end of processes ", pids), func() bool { return !slices.ContainsFunc(pids, alive) })
}

// ranOnce checks that the file "ran" lists the numbers from 1 to n, in any order.
func (g *grid) ranOnce(n int) {
	g.t.Helper()
	got, want := slices.Sorted(slices.Values(g.words("ran"))), slices.Sorted(strings.FieldsSeq(numbers(n)))
	equal(g.t, "the tasks that ran, sorted", strings.Join(got, " "), strings.Join(want, " "))
}

// numbers has a line for each number from 1 to n.
func numbers(n int) string {
	var text []byte
	for i := range n {
		text = fmt.Appendln(text, i+1)
	}
	return string(text)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.1000q\nwant %.1000q", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func contains(t testing.TB, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, tail(text))
		}
	}
}
