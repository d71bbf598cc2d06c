//go:build linux && heavy

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/pilot/fleet"
)

// The accounts of a batch system's user, and of another one.
const (
	batchUser = 65534
	otherUser = 1
)

// batchHost is a machine of the test's own, with only a loopback network and a real batch system.
// The grid's commands run there, as batchUser.
type batchHost struct {
	*grid
	enter []string
}

func startBatchHost(t *testing.T, system string) *batchHost {
	h := &batchHost{grid: newGrid(t)}
	// Not under the test's directory, whose name is too long for a socket's.
	state, err := os.MkdirTemp("", "batch-")
	h.must(err)
	t.Cleanup(func() { h.close(); *h.processes, _ = nil, os.RemoveAll(state) })
	self, err := exec.LookPath("sheaf")
	h.must(err)
	for _, dir := range []string{state, filepath.Dir(h.root), h.root, filepath.Dir(self), filepath.Dir(filepath.Dir(self))} {
		h.must(os.Chmod(dir, 0o755))
	}
	h.must(os.Chown(h.root, batchUser, batchUser))
	h.must(os.Chown(h.dir, batchUser, batchUser))

	// Slurm resolves no name on a host that has no address but 127.0.0.1.
	host := h.program("unshare", "--net", "--uts", "--mount", "sh", "-ec", `hostname head; ip link set lo up; ip address add 127.0.0.2/8 dev lo
		echo 127.0.0.1 head localhost >"$0/hosts"; mount --bind "$0/hosts" /etc/hosts; echo up >&2; exec sleep infinity`, state)
	host.says("up")
	h.enter = []string{"nsenter", fmt.Sprint("--target=", host.cmd.Process.Pid), "--net", "--uts", "--mount",
		"env", "--chdir=" + h.dir, "SLURM_CONF=" + state + "/slurm.conf", "SGE_ROOT=" + state}
	script, err := filepath.Abs("testdata/pilot/" + system + ".sh")
	h.must(err)
	// The daemons and their jobs all end with the first process of their namespace.
	h.program(slices.Concat(h.enter, []string{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", script, state})...).says("the batch system is up")
	h.launcher = h.as(batchUser)
	h.startServer()
	return h
}

func (h *batchHost) as(uid int) []string {
	return slices.Concat(h.enter, []string{"setpriv", fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), "--clear-groups", "--pdeathsig=KILL"})
}

// program starts one other than sheaf.
func (h *batchHost) program(args ...string) *process {
	cmd, like := exec.Command(args[0], args[1:]...), h.command()
	cmd.Env, cmd.SysProcAttr = slices.Concat(like.Env, []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}), like.SysProcAttr
	return h.launch(cmd)
}

func (h *batchHost) shell(uid int, script string) string {
	h.t.Helper()
	return h.program(append(h.as(uid), "sh", "-c", script)...).exits(0).stdout()
}

// runOnPilots shows a job finishing on two pilots, which then leave. Stored is shell that prints all that the
// batch system keeps of its jobs, and queue shell that lists them.
func (h *batchHost) runOnPilots(kind, stored, queue string, flags ...string) {
	job := h.submit(sh(`echo $SHEAF_WORKER >>ran; `+gate("go")+`; env`, "--range", "1-8")...)
	p := h.startPilots(kind, slices.Concat([]string{"--slots", "2", "--max-pilots", "3", "--shared", h.dir, "--poll", "500ms"}, flags)...)
	equal(h.t, "the pilots that run tasks", len(slices.Compact(slices.Sorted(slices.Values(h.untilWords("ran", 4))))), 2)
	h.untilPilots(fleet.Running, fleet.Running, fleet.Queued) // the node has four slots

	kept := h.shell(0, stored)
	contains(h.t, "what the batch system keeps", kept, "--ephemeral", h.fleet().Pilots[2].Name)
	equal(h.t, "whether that, or a command line, has a token", strings.Contains(kept+h.shell(0, `grep -has `+h.fleet().Prefix+` /proc/*/cmdline; true`), "sheaf1_"), false)
	token := filepath.Join(h.fleet().Dir, h.fleet().Pilots[2].Name+".token")
	contains(h.t, "the token's file", contentOf(token), "sheaf1_")
	contains(h.t, "what another user gets of it", h.shell(otherUser, "! cat "+token+" 2>&1"), "Permission denied")

	h.open("go")
	h.ok("wait", job)
	for line := range strings.Lines(h.ok("logs", job)) {
		if slices.ContainsFunc([]string{"SLURM_", "SGE_", "JOB_ID", "SHEAF_JOIN"}, func(name string) bool { return strings.HasPrefix(line, name) }) {
			h.t.Errorf("a task has its pilot's %s", line)
		}
	}
	h.untilPilotsHaveLeft()
	h.until("the batch system to be empty", func() bool { return h.shell(batchUser, queue) == "" })
	p.stop()
	equal(h.t, "the last error", h.fleet().LastError, nil)
}

// refused shows the batch system's own words for a submission that it rejects.
func (h *batchHost) refused(kind, words string, options ...string) {
	h.submit("--sandbox", "--", "true")
	p := h.startPilots(kind, append([]string{"--"}, options...)...)
	p.says(words)
	p.stop()
}

func TestPilotsUnderSlurm(t *testing.T) {
	h := startBatchHost(t, "slurm")
	h.runOnPilots("slurm", `cat "${SLURM_CONF%/*}"/controller/hash.*/job.*/*; scontrol show jobs`, "squeue --noheader", "--", "--partition", "batch")

	// A pilot offers the memory that it was granted, and its task outlives its cancellation.
	job := h.submit(sh(`[ "$SHEAF_ATTEMPT" = 2 ] || { echo $SHEAF_WORKER >first; sleep 1000; }`)...)
	p := h.startPilots("slurm", "--shared", h.dir, "--poll", "500ms")
	first := h.untilWords("first", 1)[0]
	equal(t, "the pilot's memory", h.worker(first).Memory, 512<<20)
	h.shell(batchUser, "scancel --name sheaf-"+first)
	h.ok("wait", job)
	h.untilPilotsHaveLeft()
	p.stop()

	h.refused("slurm", "Invalid partition name specified", "--partition", "none")
}

func TestPilotsUnderGridEngine(t *testing.T) {
	h := startBatchHost(t, "gridengine")
	h.ok("gridengine", "install", h.path("bin")) // which comes first on the pilots' PATH
	h.runOnPilots("gridengine", `cat "$SGE_ROOT"/node/*/job_scripts/* "$SGE_ROOT"/node/*/active_jobs/*/environment; qstat -j '*'`, "qstat", "--", "-V")
	h.refused("gridengine", "unknown queue", "-q", "missing.q")

	// A job that cannot start stays in the queue, in an error state.
	p := h.startPilots("gridengine", "--poll", "500ms", "--", "-i", "/missing")
	p.says("a pilot has failed")
	p.stop()
	contains(t, "the last error", h.fleet().LastError.Message, "cannot start it", "/missing")
	equal(t, "the jobs", h.shell(batchUser, "qstat"), "")
}
