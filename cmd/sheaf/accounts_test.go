//go:build linux && heavy

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/home"
)

// startRootGrid is startGrid for workers that are root. With open, other accounts can reach their directories.
func startRootGrid(t *testing.T, open bool) *grid {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can run tasks under other accounts")
	}
	g := startGrid(t)
	if open {
		g.must(os.Chmod(filepath.Dir(g.root), 0o755))
	}
	return g
}

func (g *grid) runs(script string, flags ...string) string {
	g.t.Helper()
	return g.ok(append([]string{"run"}, sh(script, flags...)...)...)
}

func TestFilesOfATaskAreMadeAsItsAccount(t *testing.T) {
	g := startRootGrid(t, true)
	g.startWorker("w", 1)
	g.must(cmp.Or(os.Chmod(g.root, 0o755), os.Chmod(g.dir, 0o777), os.Mkdir(g.path("closed"), 0o755)))
	alice := g.user("alice", "--account", "daemon")
	alice.runs(`stat -c %U $TMPDIR logs logs/out`, "--scratch", "--stdout", "logs/out")
	equal(t, "their owners", g.read("logs/out"), "daemon\ndaemon\ndaemon\n")
	alice.run("run", "--stdout", "closed/out", "--", "true").exits(1, "permission denied")
}

func TestRootWorkerChoosesTheAccount(t *testing.T) {
	g := startRootGrid(t, true)
	g.startWorker("w", 2)
	const who = `id -un; id -Gn; echo $USER $LOGNAME >/dev/stdout`
	alice, bob := g.user("alice", "--account", "daemon"), g.user("bob", "--role", "admin")
	equal(t, "the owner", g.runs("id -un", "--sandbox"), "root\n")
	equal(t, "a mapped user", alice.runs(who, "--sandbox"), "daemon\ndaemon\ndaemon daemon\n")
	for _, account := range []string{"", "root", "0", "no-such-account"} {
		g.ok("user", "set", "bob", "--account", account)
		equal(t, "a user with the account "+account, bob.runs("id -un; touch $HOME/x", "--sandbox"), "nobody\n")
	}
	private := fmt.Sprintf("cat %s/identity.json || ls %[1]s/cache || ls %[1]s/sandboxes || ls %s/server || kill -0 $PPID || echo apart", g.workerDir("w"), g.home)
	equal(t, "what a task can reach", bob.runs(private, "--sandbox"), "apart\n")

	alice.run("run", "--", "true").exits(1, "cannot enter the directory", "as daemon")
	g.must(os.Chown(g.dir, 1, 1))
	equal(t, "in place", alice.runs("touch made; stat -c %U made", "--memory", "100M"), "daemon\n")

	g.ok("worker", "drain", "w")
	g.startWorker("container", 1, "--allow-root")
	equal(t, "with --allow-root", g.user("carol").runs("id -un", "--sandbox")+alice.runs("id -un", "--sandbox"), "root\ndaemon\n")
}

func TestLentSandboxes(t *testing.T) {
	for name, open := range map[string]bool{"in the worker's directory": true, "under a private one": false} {
		t.Run(name, func(t *testing.T) {
			g := startRootGrid(t, open)
			w := g.startWorker("w", 1)
			alice := g.user("alice")
			g.must(os.Mkdir(g.path("db"), 0o700))
			g.write("db/large", strings.Repeat("x", 2<<20))
			g.write("in", "input\n")
			alice.ok("data", "put", "db", "db")
			output := alice.runs(`pwd >place; echo more >>$PWD/in; mkdir out; cp in place out; wc -c <db/large; chmod u+w db/large || echo sealed`,
				"--input", "in", "--data", "db", "--output", "out")
			equal(t, "the task's output", output+g.read("out/in"), "2097152\nsealed\ninput\nmore\n")
			place := strings.TrimSpace(g.read("out/place"))
			equal(t, "the sandbox "+place+" is the worker's own", strings.HasPrefix(place, g.workerDir("w")), open)
			w.signal(syscall.SIGTERM)
			w.exits(0)
			if _, err := os.Stat(filepath.Dir(place)); !open && err == nil {
				t.Errorf("%s is left", filepath.Dir(place))
			}
		})
	}
}

func TestRootCollectsOnlyWhatTheTaskCouldRead(t *testing.T) {
	g := startRootGrid(t, true)
	g.startWorker("w", 1)
	alice := g.user("alice")
	g.write("secret", "root's")
	alice.run(append([]string{"run"}, sh("ln -s "+g.path("secret")+" out", "--output", "out")...)...).exits(1, "leaves the sandbox")

	// Most kernels keep a task from making such a link, so the test makes it for the task.
	job := alice.submit(sh("touch ready; "+gate("out"), "--output", "out")...)
	var ready []string
	g.until("the task", func() bool { ready, _ = filepath.Glob(g.workerDir("w") + "/sandboxes/*/ready"); return len(ready) > 0 })
	g.must(os.Link(g.path("secret"), filepath.Join(filepath.Dir(ready[0]), "out")))
	alice.run("wait", job).exits(1, "belongs to another account")
}

func TestSnapshotsUnderAnotherAccount(t *testing.T) {
	g := startRootGrid(t, true)
	g.startWorker("first", 1)
	alice := g.user("alice")
	job := alice.submit(sh("echo started; "+gate("never"), "--snapshot", "state", "--snapshot-save", "id -un >state",
		"--snapshot-restore", "id -un >>state; cat state")...)
	g.until("the task", func() bool { return alice.ok("logs", job) != "" })
	g.ok("worker", "drain", "first")
	g.startWorker("second", 1)
	alice.ok("wait", job)
	equal(t, "the output", alice.ok("logs", job), "started\nnobody\nnobody\n")
}

// residentScript answers every request with one value: its process's id.
const residentScript = `#!/usr/bin/env python3
import os, socket
s = socket.socket(socket.AF_UNIX)
s.connect(os.environ["SHEAF_CALLS"])
s.sendall(b"\xa1\x01\x01")
while s.recv(4096):
    value = b"%d %d" % (os.getuid(), os.getpid())
    s.sendall(b"\xa1\x01" + bytes([0x40 + len(value)]) + value)
`

func TestResidentProgramsServeOneUser(t *testing.T) {
	g := startRootGrid(t, true)
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	g.startWorker("w", 2)
	platform := "linux-" + g.worker("w").Arch
	g.must(os.Mkdir(g.path(platform), 0o700))
	g.must(os.WriteFile(g.path(platform+"/program"), []byte(residentScript), 0o700))
	call := func(user *grid) string {
		login, err := home.Home(user.home).Login("")
		g.must(err)
		c, err := client.New(login.Token)
		g.must(err)
		defer c.Close()
		job, err := c.Submit(t.Context(), client.JobSpec{Resident: true, Command: client.Texts("program", "f"), Dir: client.Text(g.dir), Inputs: client.Texts(platform)})
		g.must(err)
		g.must(clientx.Of(c).AddCalls(t.Context(), job.ID, 1, [][]byte{{1}}))
		for r, err := range clientx.Of(c).Returns(t.Context(), job.ID) {
			g.must(err)
			return string(r.Value) + r.Error + string(r.Stderr)
		}
		return ""
	}
	alice := g.user("alice")
	first, other, again := call(alice), call(g.user("bob")), call(alice)
	if !strings.HasPrefix(first, "65534 ") || !strings.HasPrefix(other, "65534 ") || first == other || first != again {
		t.Errorf("alice was served by %q and %q, and bob by %q", first, again, other)
	}
}

func TestProofsAreLookedForAsTheUser(t *testing.T) {
	g := startRootGrid(t, true)
	elsewhere := *g
	elsewhere.launcher = []string{"unshare", "--uts", "sh", "-c", `hostname elsewhere && exec "$@"`, "sh"}
	w := elsewhere.start(g.workerArgs("w", 1)...)
	w.says("connected to the server")
	g.untilWorker("w", "ready")
	g.must(os.Chown(g.dir, 1, 1))
	g.user("bob").run("submit", "--", "true").exits(0, "not shared", "as nobody")
	equal(t, "a user who can enter it", g.user("alice", "--account", "daemon").runs("id -un"), "daemon\n")
	equal(t, "the owner, away from the server", g.runs("id -un", "--sandbox"), "nobody\n")
}
