//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
	"sheaf/internal/spec"
)

const mib = 1 << 20

// summed runs a task on each of some workers, which checks an input, and returns the job's status.
// The tasks wait for each other, so that no worker runs two.
func (g *grid) summed(input string, workers ...string) client.Job {
	g.t.Helper()
	return g.finishSum(g.startSum(input, workers...), input)
}

func (g *grid) startSum(input string, workers ...string) (job string) {
	g.t.Helper()
	_ = os.Remove(g.path("arrived"))
	script := fmt.Sprintf(`sha256sum %s; echo >>"$D/arrived"; until [ $(wc -l <"$D/arrived") -ge %d ]; do sleep 0.05; done`, input, len(workers))
	return g.submit(g.reaching(script, "--range", fmt.Sprint("1-", len(workers)), "--input", input,
		"--require", fmt.Sprintf(`name in ["%s"]`, strings.Join(workers, `", "`)))...)
}

func (g *grid) finishSum(job, input string) client.Job {
	g.t.Helper()
	g.ok("wait", job)
	tasks := g.tasks(job)
	equal(g.t, "what the tasks read", g.ok("logs", job), strings.Repeat(g.blobOf(input)+"  "+input+"\n", len(tasks)))
	for _, task := range tasks {
		equal(g.t, "the attempts of a task", task.Attempts, 1)
	}
	return g.status(job)
}

func moved(t testing.TB, job client.Job, fromServer, fromPeers int64) {
	t.Helper()
	if got := job.Transfer; got.FromServer != fromServer || got.FromPeers != fromPeers {
		t.Errorf("job %d moved %+v, want %d from the server and %d from peers", job.ID, got, fromServer, fromPeers)
	}
}

// cached lists the notable files in a worker's cache.
func (g *grid) cached(worker string) (paths []string, bytes int64) {
	names, _ := filepath.Glob(filepath.Join(g.workerDir(worker), "cache", "*"))
	for _, name := range names {
		if info, err := os.Stat(name); err == nil && info.Size() >= spec.Notable {
			paths, bytes = append(paths, name), bytes+info.Size()
		}
	}
	return paths, bytes
}

func TestALargeInputLeavesTheServerOnce(t *testing.T) {
	g := startGrid(t)
	const size = 12 * mib
	g.writeNoise("db", 1, size)
	first := g.startWorker("a", 1)
	g.startWorker("b", 1)
	g.startWorker("c", 1)
	job := g.summed("db", "a", "b", "c")
	// A transfer that is late may be made twice, as on a busy machine.
	if sent := job.Transfer; sent.FromServer+sent.FromPeers != 3*size || sent.FromServer > 2*size {
		t.Errorf("moved %+v for three workers", sent)
	}
	contains(t, "the status", g.ok("status", fmt.Sprint(job.ID)), "MiB from the server and", "from other workers")
	if w := g.worker("a"); w.Bandwidth == 0 || !strings.HasPrefix(w.Serves, "127.0.0.1:") {
		t.Errorf("the worker is %+v", w)
	}

	first.stop()
	g.startWorker("a", 1)
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.startWorker("d", 1, "--listen", "off")
	moved(t, g.summed("db", "a", "b", "c"), 0, 0)
	moved(t, g.summed("db", "d"), 0, size)
	moved(t, g.status(fmt.Sprint(job.ID)), job.Transfer.FromServer, job.Transfer.FromPeers)

	g.write("db", g.read("db")[:5*mib]+"an insertion"+g.read("db")[5*mib:])
	if sent := g.summed("db", "a").Transfer; sent.FromServer == 0 || sent.FromServer > size/3 {
		t.Errorf("a small change moved %+v", sent)
	}
}

func TestWorkersThatDoNotListenUseTheServer(t *testing.T) {
	g := startGrid(t)
	g.writeNoise("db", 1, 6*mib)
	g.startWorker("a", 1, "--listen", "off")
	g.startWorker("b", 1, "--listen", "off")
	moved(t, g.summed("db", "a", "b"), 12*mib, 0)
	equal(t, "the address", g.worker("a").Serves, "")
	g.run(g.workerArgs("c", 1, "--listen", "9000")...).exits(2, "write HOST:PORT, :PORT or off")
}

// Pitfall 9.
func TestABadPeerCostsNoRetry(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(g *grid, peer *process){
		"refuses": func(_ *grid, peer *process) { peer.kill() },
		"stalls":  func(_ *grid, peer *process) { peer.signal(syscall.SIGSTOP) },
		"has lost the file": func(g *grid, _ *process) {
			paths, _ := g.cached("bad")
			g.must(os.Remove(paths[0]))
		},
		"flips a byte": func(g *grid, _ *process) {
			paths, _ := g.cached("bad")
			info, err := os.Stat(paths[0])
			g.must(err)
			data := []byte(contentOf(paths[0]))
			data[3*mib] ^= 1
			g.must(os.WriteFile(paths[0], data, 0o600))
			g.must(os.Chtimes(paths[0], info.ModTime(), info.ModTime())) // so that its worker does not notice
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := startGrid(t)
			g.writeNoise("db", 1, 8*mib)
			peer := g.startWorker("bad", 1)
			g.startWorker("good", 1)
			g.summed("db", "bad")
			spoil(g, peer)
			if sent := g.summed("db", "good").Transfer; sent.FromServer == 0 {
				t.Errorf("moved %+v", sent)
			}
			if name == "flips a byte" { // it has been told, and mends its copy
				g.summed("db", "bad")
			}
		})
	}
}

func TestATransferOutlastsAServerCrash(t *testing.T) {
	g := startGrid(t)
	g.writeNoise("db", 1, 8*mib)
	frozen := g.startWorker("a", 1)
	g.startWorker("b", 1)
	g.summed("db", "a")
	frozen.signal(syscall.SIGSTOP)
	job := g.startSum("db", "b")
	g.until("the transfer to begin", func() bool { _, bytes := g.cached("b"); return bytes > 0 })
	g.stopServer(syscall.SIGKILL)
	frozen.signal(syscall.SIGCONT)
	g.startServer()
	g.finishSum(job, "db")
}

// Pitfall 8, at a tenth of its size.
func TestACacheStaysWithinItsLimit(t *testing.T) {
	g := startGrid(t)
	g.startWorker("small", 8, "--cache", "5MiB")
	for i := 1; i <= 30; i++ {
		g.writeNoise(fmt.Sprint(i, ".in"), i, mib)
	}
	g.writeNoise("0.in", 0, 10*mib)
	job := g.submit(sh(`wc -c <{}.in; du -bs "$C" 2>/dev/null | cut -f1 >&2`, "--range", "0-30", "--input", "{}.in",
		"--env", "C="+filepath.Join(g.workerDir("small"), "cache"))...)
	g.ok("wait", job+".1-30")
	for size := range strings.FieldsSeq(g.ok("logs", job+".1-30", "--stderr")) {
		var bytes int64
		// du may count a file that goes while it looks, and the one that comes in its place.
		if _, err := fmt.Sscan(size, &bytes); err != nil || bytes > 10*mib+mib/2 {
			t.Errorf("a task saw a cache of %s bytes", size)
		}
	}
	if _, bytes := g.cached("small"); bytes > 5*mib || bytes < 4*mib {
		t.Errorf("the cache has %d bytes", bytes)
	}
	contains(t, "why", g.ok("why", job), "the inputs of task 0 take at least 10 MiB", "larger --cache")
	g.run("submit", "--input", "0.in", "--", "true").exits(0, "10 MiB, which is more than the worker's cache holds")

	g.startWorker("large", 1)
	g.ok("wait", job)
	equal(t, "the output", g.ok("logs", job), "10485760\n"+strings.Repeat("1048576\n", 30))
	if slices.ContainsFunc(g.tasks(job), func(task client.Task) bool { return task.Attempts != 1 }) {
		t.Errorf("the tasks are %+v", g.tasks(job))
	}
}

func TestABundleInUseKeepsOutOnlyWhatDoesNotFitBesideIt(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 3, "--cache", "5MiB")
	for i, name := range []string{"a", "b"} {
		g.writeNoise(name+"/db", i, 3*mib+int64(i))
		g.ok("data", "put", name, name)
	}
	g.submit(g.reaching(`echo up >"$D/began"; `+gate(`"$D/go"`), "--data", "a")...)
	g.untilWords("began", 1)
	other := g.submit("--data", "b", "--", "true")
	g.until("the explanation", func() bool { return strings.Contains(g.ok("why", other), "full of inputs that running tasks use") })
	g.ok("run", "--data", "a", "--", "true")
	g.open("go")
	g.ok("wait", other)
}

func TestTheNextInputArrivesWhileTheSlotIsBusy(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	g.writeNoise("1.in", 1, mib)
	g.writeNoise("2.in", 2, mib)
	job := g.submit(g.reaching(gate(`"$D/go"`), "--range", "1-2", "--input", "{}.in")...)
	g.until("both inputs", func() bool { return g.status(job).Transfer.FromServer == 2*mib })
	equal(t, "the running tasks", g.status(job).Tasks.Running, 1)
	g.open("go")
	g.ok("wait", job)
	moved(t, g.status(job), 2*mib, 0)
}

func TestTasksGoWhereTheirInputsAre(t *testing.T) {
	g := startGrid(t)
	for i, name := range []string{"a", "b", "c"} {
		g.startWorker(name, 1)
		g.writeNoise(name+".in", i, 2*mib)
		g.summed(name+".in", name)
	}
	job := g.submit("--param", "x=c,a,b", "--input", "{x}.in", "--", "sh", "-c", "echo $SHEAF_WORKER")
	g.ok("wait", job)
	equal(t, "the workers", g.ok("logs", job), "c\na\nb\n")
	moved(t, g.status(job), 0, 0)
}

func TestABundleIsLinkedAndMended(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	g.writeNoise("kit/db", 1, 6*mib)
	g.ok("data", "put", "kit", "kit")
	const script = `stat -c '%h %a' kit/db; sha256sum <kit/db; chmod u+w kit/db; echo spoiled >>kit/db`
	p := g.run(runOf(sh(script, "--range", "1-2", "--data", "kit"))...).exits(1, "kit/db is read-only, and was changed by this task")
	equal(t, "what the tasks saw", p.stdout(), strings.Repeat("2 400\n"+g.blobOf("kit/db")+"  -\n", 2))
}
