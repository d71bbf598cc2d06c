//go:build linux

package main

import (
	"os"
	"syscall"
	"testing"
	"time"

	"sheaf/client"
)

func TestBadTokensAreRefusedByName(t *testing.T) {
	g := startGrid(t)
	stranger := g.elsewhere()
	stranger.startServer()
	address := report[client.Token](g, "token", "worker")[0].Addresses[0]
	visitor := g.elsewhere()
	for kind, use := range map[string][]string{"worker": {"worker", "start", "--join"}, "owner": {"login"}} {
		good, brief := g.token(kind), report[client.Token](g, "token", kind, "--expires", "1ms")[0]
		g.until("the token to expire", func() bool { return time.Since(brief.Expires) > time.Second })
		for token, cause := range map[string]string{
			"nonsense":         "not a Sheaf token",
			good[:len(good)-5]: "cut short or mistyped",
			brief.Token:        "expired",
			stranger.token(kind, "--advertise", address): "another grid",
		} {
			refused := visitor.run(append(use, token)...)
			contains(t, "the refusal", refused.stderr(), cause)
			if refused.wait() == 0 {
				t.Errorf("%s succeeded", refused)
			}
		}
	}
	visitor.run("login", g.token("worker")).exits(1, "this needs")
	visitor.run("worker", "start", "--join", g.token("owner")).exits(1, "this needs")
	visitor.run("worker", "start").exits(2, "has not joined")
	visitor.run("status").exits(3, "not logged in")
	equal(t, "the workers", g.ok("worker", "list", "--json"), "")
}

func TestSecondServerOnOneHomeIsRefused(t *testing.T) {
	g := startGrid(t)
	g.run("server", "start", "--listen", "127.0.0.1:0").exits(1, "already running", g.home)
	g.run("server", "repair").exits(1, "already running")
	equal(t, "the first server's first job", g.submit("--", "true"), "1")
}

func TestWorkerNameIsNotShared(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	g.run(g.workerArgs("w", 1)...).exits(1, "already running")
	g.elsewhere().run("worker", "start", "--name", "w", "--join", g.token("worker")).exits(1, "another worker has joined")
	equal(t, "the first worker", g.worker("w").State, "ready")
}

func TestLoginAndLogout(t *testing.T) {
	g := startGrid(t)
	g.startWorker("remote", 1)
	laptop, where := g.elsewhere(), append([]string{"run"}, sh("echo $SHEAF_WORKER")...)
	laptop.run("login", g.token("owner"), "--grid", "lab").exits(0, "logged in to lab")
	equal(t, "where it ran", laptop.ok(where...), "remote\n")
	laptop.run("run", "--slots", "2", "--", "true").exits(2, "--local")
	laptop.run("status", "--grid", "other").exits(1, `no login named "other"`, "lab")

	kept := g.elsewhere()
	g.must(os.CopyFS(kept.home, os.DirFS(laptop.home)))
	laptop.run("logout").exits(0, "logged out of lab")
	laptop.run("status").exits(3, "not logged in")
	kept.run("status").exits(1, "revoked")
	laptop.ok(where...)
	equal(t, "the grid's jobs", len(report[client.Job](g, "status")), 1)
}

func TestServerThatIsDownIsNotWorkedAround(t *testing.T) {
	g := startGrid(t)
	g.stopServer(syscall.SIGTERM)
	run := g.run("run", "--", "echo", "ran").exits(3, "cannot reach the server", "--local")
	equal(t, "the output", run.stdout(), "")
	equal(t, "the output with --local", g.ok("run", "--local", "--", "echo", "ran"), "ran\n")
}
