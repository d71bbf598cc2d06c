//go:build linux && heavy

package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// These tests run Open MPI. Its traffic stays in network namespaces.

// ownDisk runs a command that sees nothing of the other hosts' /tmp, or of a directory, but for sheaf itself.
func ownDisk(dir string) []string {
	const script = `sheaf=$(command -v sheaf) && exec 3<"$sheaf" && mount -t tmpfs tmpfs "$0" && mount -t tmpfs tmpfs /tmp &&
		mkdir -p "$0" "${sheaf%/*}" && { [ -e "$sheaf" ] || install /dev/fd/3 "$sheaf"; } && exec "$@" 3<&-`
	return []string{"unshare", "--mount", "sh", "-c", script, dir}
}

func (g *grid) buildPi() {
	g.t.Helper()
	if out, err := exec.Command("mpicc", "-o", g.path("pi"), "../../examples/mpi/pi.c").CombinedOutput(); err != nil {
		g.t.Fatalf("mpicc, from Debian's libopenmpi-dev: %v: %s", err, out)
	}
}

func (g *grid) runPi(flags ...string) {
	g.t.Helper()
	g.buildPi()
	out := g.ok(slices.Concat([]string{
		"run", "--nodes", "3", "--cpus", "2", "--env", "OMPI_ALLOW_RUN_AS_ROOT=1", "--env", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	}, flags, []string{"--", "mpirun", "./pi", "1000000"})...)
	contains(g.t, "the output", out, "rank 5", "pi is 3.141592654")
	for _, name := range []string{"a", "b", "server"} {
		equal(g.t, "the ranks on "+name, strings.Count(out, " ran on "+name+"\n"), 2)
	}
}

// One worker has the machine's own name, as it would by default.
func TestOpenMPIOnOneMachine(t *testing.T) {
	n := newNetwork(newGrid(t), "1gbit")
	n.startWorkers(2, "a", "b", "server")
	n.runPi()
}

func TestOpenMPIInSandboxesOnThreeMachines(t *testing.T) {
	n := newNetwork(newGrid(t), "1gbit")
	for _, name := range []string{"a", "b", "server"} {
		there := *n.grid
		there.launcher = append(n.addHost("host-"+name), ownDisk(n.root)...)
		there.start(n.workerArgs(name, 2)...).says("connected to the server")
		n.untilWorker(name, "ready")
	}
	n.runPi("--input", "pi")
	n.piped(nil, "--", "true").exits(0, "runs in a sandbox")
}

func TestAgentsRunUnderTheUsersAccount(t *testing.T) {
	g := startRootGrid(t, false)
	g.startWorkers(1, "a", "b")
	alice := g.user("alice", "--account", "daemon")
	equal(t, "what is launched", alice.runs(onEach("id -un >/dev/stdout")+"; cd $PWD", "--nodes", "2", "--sandbox"), "daemon\ndaemon\n")
	w := alice.openWindow(sh("stat -c 'owned by %U' $(tty); read never", "--sandbox")...)
	w.shows("owned by daemon")
	g.ok("user", "remove", "alice")
	w.closes(1)
}
