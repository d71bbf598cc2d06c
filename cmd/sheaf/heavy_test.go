//go:build linux && heavy

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// These tests mount file systems and make namespaces, so they need root.

// smallDisk mounts a tmpfs on a new directory.
func (g *grid) smallDisk(dir, size string) {
	g.t.Helper()
	g.must(os.Mkdir(dir, 0o700))
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		g.t.Fatalf("mounting a tmpfs, which needs root: %v", err)
	}
	g.t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			g.t.Error(err)
		}
	})
}

// fill takes the last byte of a smallDisk, and returns what gives the space back. It first shrinks the
// disk, which is quicker than writing to all of it.
func (g *grid) fill(disk string) (free func()) {
	g.t.Helper()
	resize := func(blocks uint64) error {
		return syscall.Mount("", disk, "", syscall.MS_REMOUNT, fmt.Sprint("nr_blocks=", blocks))
	}
	var was syscall.Statfs_t
	g.must(syscall.Statfs(disk, &was))
	_ = resize(min(was.Blocks, was.Blocks-was.Bfree+1024)) // it is refused if more than that has come meanwhile
	file, err := os.Create(filepath.Join(disk, "ballast"))
	g.must(err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		g.t.Fatal(err)
	}
	g.must(file.Close())
	return func() { g.must(errors.Join(os.Remove(file.Name()), resize(was.Blocks))) }
}

func TestServerDiskFull(t *testing.T) {
	g := newGrid(t)
	g.smallDisk(g.home, "96m")
	g.startServer()
	g.startWorker("w", 2)
	// The results are more than fits in the journal's last page.
	filler := strings.Repeat("x", 20_000) + "\n"
	g.write("filler", filler)
	job := g.submit(sh("echo {} >> ran; "+gate("go")+"; echo {}; cat filler", "--range", "1-20")...)
	g.untilWords("ran", 2)

	free := g.fill(g.home)
	g.run("submit", "--", "true").exits(1, "disk is full", g.home)
	g.open("go")
	g.server.says("the store failed")
	g.until("a refusal that names the disk", func() bool {
		refused := g.run("submit", "--", "true")
		equal(t, "the id of a refused job", refused.stdout(), "")
		return refused.wait() != 0 && strings.Contains(refused.stderr(), "disk is full")
	})

	free()
	g.server.says("the store is open again")
	g.until("the service to resume", func() bool { return g.run("status").wait() == 0 })
	g.ok("wait", job)
	g.ranOnce(20)
	equal(t, "the next id", g.submit("--", "true"), "2")
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	equal(t, "the logs", g.ok("logs", job), strings.ReplaceAll(numbers(20), "\n", "\n"+filler))
}

func TestDeliveryOutlastsAFullDisk(t *testing.T) {
	g := newGrid(t)
	g.smallDisk(g.home, "96m")
	g.startServer()
	g.startWorker("w", 2)
	run := g.start(runOf(g.reaching(`echo {} >>"$D/ran"; `+gate(`"$D/go{}"`)+"; seq 5000 | tee out{}", "--range", "1-2", "--output", "out{}", "--replicate", "off"))...)
	g.untilWords("ran", 2)
	// It hears of the first success only once the second has failed to be stored.
	run.signal(syscall.SIGSTOP)
	g.open("go1")
	g.ok("wait", "1.1")
	free := g.fill(g.home)
	g.open("go2")
	g.server.says("disk is full")
	run.signal(syscall.SIGCONT)
	g.run("status").exits(1, "disk is full")
	free()
	run.exits(0)
	equal(t, "the outputs", g.read("out1")+g.read("out2"), numbers(5000)+numbers(5000))
}

func TestServerStartedOnFullDiskWaitsForSpace(t *testing.T) {
	g := newGrid(t)
	g.smallDisk(g.home, "96m")
	g.startServer()
	job := g.submit("--range", "1-5", "--", "true")
	g.stopServer(syscall.SIGKILL)
	free := g.fill(g.home)
	server := g.start("server", "start")
	server.says("disk is full")
	free()
	server.says("INFO serving")
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 5, Waiting: 5})
}

func TestWorkerDiskFull(t *testing.T) {
	g := startGrid(t)
	g.smallDisk(g.workerDir("w"), "8m")
	g.startWorker("w", 1)
	long := numbers(50_000)
	g.write("long", long)

	free := g.fill(g.workerDir("w"))
	equal(t, "output that needs no file", g.ok("run", "--range", "1-500", "--keep-order", "--", "echo", "{}"), numbers(500))
	job := g.submit("--", "cat", "long")
	g.run("wait", job).exits(1, "cannot store the task's output", "no space left")

	free()
	g.ok("retry", job)
	g.ok("wait", job)
	equal(t, "the log", g.ok("logs", job), long)
}

func TestWorkerStartsOnAFullDisk(t *testing.T) {
	g := startGrid(t)
	g.smallDisk(g.workerDir("w"), "32m")
	w := g.startWorker("w", 1)
	job := g.submit(sh("echo $$ >>ran; " + gate("go") + "; seq 50000")...)
	g.untilWords("ran", 1)
	g.stopServer(syscall.SIGKILL)
	g.open("go")
	g.untilSpooled("w", 1)
	w.kill()

	free := g.fill(g.workerDir("w"))
	g.startServer()
	w = g.startWorker("w", 1, "--join", g.token("worker")) // as a service does
	g.ok("wait", job)
	equal(t, "the log that waited on the full disk", g.ok("logs", job), numbers(50_000))
	equal(t, "the runs", len(g.words("ran")), 1)
	w.stop()

	g.startWorker("w", 1)
	free()
	g.write("input", "cached")
	equal(t, "an input once there is space", g.ok("run", "--input", "input", "--", "cat", "input"), "cached")
}

func TestResultsAfterAFullDiskOutliveTheirWorker(t *testing.T) {
	g := startGrid(t)
	g.smallDisk(g.workerDir("w"), "8m")
	w := g.startWorker("w", 2)
	filler := strings.Repeat("x", 20_000) + "\n" // more than fits in the file's last page
	g.write("filler", filler)
	job := g.submit(sh("echo {} >>ran; "+gate("go{}")+"; cat filler", "--range", "1-2")...)
	g.untilWords("ran", 2)
	g.stopServer(syscall.SIGKILL)

	free := g.fill(g.workerDir("w"))
	g.open("go1")
	w.says("cannot keep a result on disk")
	free()
	g.open("go2")
	g.untilSpooled("w", 2*len(filler))
	w.kill()
	g.startServer()
	g.startWorker("w", 2)
	g.ok("wait", job)
	equal(t, "the logs", g.ok("logs", job), filler+filler)
	g.ranOnce(2)
}

// untilSpooled waits until a worker's file of results has at least so many bytes after its version.
func (g *grid) untilSpooled(worker string, bytes int) {
	g.t.Helper()
	g.until("a result on the worker's disk", func() bool {
		files, _ := filepath.Glob(filepath.Join(g.workerDir(worker), "results-*", "results"))
		return len(files) == 1 && len(contentOf(files[0])) > bytes
	})
}

// startRemoteWorker starts a worker that has a hostname and mounts of its own,
// after a script that gets the grid's working directory as $dir.
func (g *grid) startRemoteWorker(name, setup string) {
	g.t.Helper()
	cmd := g.command(g.workerArgs(name, 1, "--allow-root")...)
	unshare, err := exec.LookPath("unshare")
	g.must(err)
	script := `set -e; hostname "$0"; dir=$1; shift; ` + setup + `; exec "$@"`
	cmd.Path, cmd.Dir = unshare, g.root
	cmd.Args = slices.Concat([]string{"unshare", "--uts", "--mount", "sh", "-c", script, name, g.dir}, cmd.Args)
	g.launch(cmd).says("connected to the server")
	g.untilWorker(name, "ready")
	equal(g.t, "the worker's host", g.worker(name).Hostname, name)
}

func TestRemoteWorkerProvesThatItSharesTheDirectory(t *testing.T) {
	g := startGrid(t)
	g.startRemoteWorker("near", "true")
	run := g.run(append([]string{"run"}, sh("echo $SHEAF_WORKER > result")...)...).exits(0)
	equal(t, "the warnings", run.stderr(), "")
	equal(t, "the result", g.read("result"), "near\n")
	files, err := os.ReadDir(g.dir)
	g.must(err)
	equal(t, "the number of files, with the proof gone", len(files), 1)
}

func TestEqualPathIsNoProofOfSharing(t *testing.T) {
	g := startGrid(t)
	g.startRemoteWorker("far", `mount -t tmpfs tmpfs "$dir"`)
	submit := g.run(append([]string{"submit"}, sh("echo $SHEAF_WORKER", "--range", "1-4")...)...)
	job := strings.TrimSpace(submit.exits(0, "warning:", g.dir+" is not shared", "--sandbox").stdout())
	equal(t, "where a sandboxed task ran", g.ok(append([]string{"run"}, sh("echo $SHEAF_WORKER", "--sandbox")...)...), "far\n")
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 4, Waiting: 4})

	// A worker that comes later is asked for its proof by whoever waits.
	g.startRemoteWorker("near", "true")
	g.ok("wait", job)
	equal(t, "where the job ran", g.ok("logs", job), strings.Repeat("near\n", 4))
}
