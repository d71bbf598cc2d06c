//go:build linux

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// user is the same world as seen by a new user who has logged in.
func (g *grid) user(name string, flags ...string) *grid {
	g.t.Helper()
	other := g.elsewhere()
	other.run("login", g.token("user", append([]string{name}, flags...)...)).exits(0, "as "+name)
	return other
}

func TestUsersFromTokenToRemoval(t *testing.T) {
	g := startGrid(t)
	alice, bob, eye := g.user("alice"), g.user("bob"), g.user("eye", "--role", "viewer")
	job := alice.submit("--sandbox", "--name", "hers", "--", "true")
	bob.submit("--sandbox", "--name", "his", "--", "true")
	bob.run("cancel", job).exits(1, "there is no job")
	bob.run("user", "list").exits(1, "only the grid's administrators")
	eye.run("logs", job).exits(1, "is a viewer")
	if seen := bob.ok("status") + bob.ok("__complete", "status", ""); strings.Contains(seen, "hers") {
		t.Errorf("bob sees:\n%s", seen)
	}
	contains(t, "the viewer's listing", eye.ok("status"), "USER", "alice", "bob")

	var login client.Token
	for _, token := range report[client.Token](alice, "token", "list") {
		if token.Current {
			login = token
		}
	}
	contains(t, "the status", g.ok("status", job), "by alice, with the key "+login.Key)
	g.run("token", "revoke", login.From).exits(0, "and 1 login")
	alice.run("status").exits(1, "revoked")
	g.run("user", "set", "bob", "--account", "daemon").exits(0, "account daemon")
	g.run("user", "rm", "alice").exits(0, "cancelled 1 job")
	equal(t, "bob", report[client.User](g, "user", "list")[0], client.User{Name: "bob", Role: "user", Account: "daemon", Logins: 1, Jobs: 1})
	contains(t, "the audit log", g.ok("audit"), "user.create", "token.revoke", "user.change", "user.remove")
}

func TestWorkersWaitForApprovalUntilThatIsTurnedOff(t *testing.T) {
	g := newGrid(t)
	g.startServer("--approve-workers")
	g.stopServer(syscall.SIGTERM)
	g.startServer()
	args := g.workerArgs("w", 1)
	w := g.start(args...)
	w.says("waiting for approval")
	pending := g.worker("w")
	equal(t, "the state", pending.State, "pending")
	contains(t, "the worker's log", w.stderr(), pending.Reason[strings.LastIndex(pending.Reason, " ")+1:])
	g.run("worker", "approve", "w").exits(0, "approved")
	g.submit(sh("echo $$ >pid; " + gate("never"))...)
	pids := g.untilPids("pid", 1)

	g.run("worker", "revoke", "w").exits(0, "revoked")
	w.exits(1, "an administrator has revoked it")
	g.untilGone(pids...)
	g.run(args...).exits(1, "an administrator has revoked it")

	g.stopServer(syscall.SIGTERM)
	g.startServer("--approve-workers=false")
	g.must(os.RemoveAll(g.workerDir("w")))
	g.open("never")
	g.startWorker("w", 1)
	g.ok("wait", "1")
	contains(t, "the audit log", g.ok("audit"), "approve-workers", "worker.join", "worker.approve", "worker.revoke")
}

func TestServerOutlivesItsOwnWorker(t *testing.T) {
	g := newGrid(t)
	g.startServer("--slots", "1", "--approve-workers")
	g.server.says("worker connected")
	g.ok("worker", "revoke", report[client.Worker](g, "worker", "list")[0].Name)
	g.server.says("serving on without the worker")
	g.ok("status")
}
