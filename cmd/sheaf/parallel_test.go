//go:build linux

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// onEach is shell that launches a script on every host at once, and waits.
func onEach(script string) string {
	return `for host in $(cut -d' ' -f1 "$SHEAF_HOSTFILE"); do "$SHEAF_LAUNCHER" -n $host '` + script + `' & done; wait`
}

// stayer leaves a process outside its session, and stays.
const stayer = `setsid sleep 300 & echo $SHEAF_WORKER $SHEAF_NODE >> places; echo $$ $! >> pids; exec sleep 300`

func (g *grid) startWorkers(slots int, names ...string) map[string]*process {
	g.t.Helper()
	workers := map[string]*process{}
	for _, name := range names {
		workers[name] = g.startWorker(name, slots)
	}
	return workers
}

// inPlace names the worker that the file "places" has in some place of a task.
func (g *grid) inPlace(place string) string {
	words := g.words("places")
	return words[slices.Index(words, place)-1]
}

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func TestLauncherIsLikeRsh(t *testing.T) {
	g := startGrid(t)
	for _, name := range []string{"a", "b", "c.example"} {
		g.startWorker(name, 2, "--env", "OWN="+name, "--gpus", "1")
	}
	nodes := []string{"run", "--nodes", "3", "--cpus", "2", "--gpus", "1"}
	equal(t, "what ran", sortedLines(g.ok(append(nodes, sh(onEach("echo $OWN $SHEAF_NODES $SHEAF_CPUS $CUDA_VISIBLE_DEVICES"))...)...)),
		"a 3 2 0\nb 3 2 0\nc.example 3 2 0\n")

	run := g.run(append(nodes, sh(`grep -c ' slots=2$' $SHEAF_HOSTFILE; dirname $SHEAF_HOSTFILE > dir
		head -c 3000000 /dev/urandom > data
		$SHEAF_LAUNCHER b cat '; echo $OWN >&2; exit 5' < data > copy; echo $?; cmp data copy
		$SHEAF_LAUNCHER c.example yes | head -1
		$SHEAF_LAUNCHER elsewhere true; echo $?`)...)...).exits(0, "b\n", "elsewhere is not one of this task's hosts")
	equal(t, "stdout", run.stdout(), "3\n5\ny\n255\n")
	if _, err := os.Stat(g.words("dir")[0]); err == nil {
		t.Error("the host file's directory is left")
	}
	g.run(append(nodes, "--", "no-such-command")...).exits(1, "command not found: no-such-command")
	equal(t, "on one worker", g.ok(append([]string{"run"}, sh(onEach("echo $SHEAF_NODES"), "--nodes", "1")...)...), "1\n")
	equal(t, "an interactive one", g.piped(strings.NewReader("$SHEAF_LAUNCHER -n b 'echo $OWN'"), "--nodes", "3").exits(0).stdout(), "b\n")
}

func TestMembersHaveSandboxes(t *testing.T) {
	g := startGrid(t)
	g.startWorkers(1, "a", "b")
	g.write("in", "sent")
	got := sortedLines(g.ok(append([]string{"run"}, sh("echo $PWD > out; "+onEach("echo $(pwd -P) $(cat in)"), "--nodes", "2", "--input", "in", "--output", "out")...)...))
	for i, name := range []string{"a", "b"} {
		if line := strings.Split(got, "\n")[i]; !strings.HasPrefix(line, filepath.Join(g.workerDir(name), "sandboxes")) || !strings.HasSuffix(line, " sent") {
			t.Errorf("on %s: %s", name, line)
		}
	}
	if _, err := os.Lstat(g.words("out")[0]); err == nil {
		t.Error("the sandbox's alias is left")
	}
}

func TestLaunchedEndsWithTheLeader(t *testing.T) {
	g := startGrid(t)
	g.startWorkers(1, "a", "b")
	run := g.start(append([]string{"run"}, sh("("+onEach(stayer)+") & "+gate("go"), "--nodes", "2")...)...)
	pids := g.untilPids("pids", 4)
	g.open("go")
	run.exits(0)
	g.untilGone(pids...)
}

// saver takes a moment to save when it is asked to end. Its argument names it in the file "saved".
const saver = `trap 'sleep 0.5; echo saving; echo $1 >> saved; exit' TERM
echo $SHEAF_WORKER $SHEAF_NODE >> places
sleep 300 & wait
`

func TestMembersHaveTimeToEnd(t *testing.T) {
	t.Parallel()
	for cause, want := range map[string]string{
		"cancelled": "aside1 aside2 aside3 launched1 launched2 launched3",
		"broken":    "aside1 aside2 launched1 launched2",
	} {
		t.Run(cause, func(t *testing.T) {
			g := startGrid(t)
			workers := g.startWorkers(1, "a", "b", "c")
			g.write("saver", saver)
			job := g.submit(sh(onEach("setsid sh saver aside$SHEAF_NODE >/dev/null & exec sh saver launched$SHEAF_NODE"), "--nodes", "3", "--on-lost", "fail")...)
			g.untilWords("places", 12)
			if cause == "broken" {
				workers[g.inPlace("3")].kill()
			} else {
				g.ok("cancel", job)
			}
			g.until("all to have saved", func() bool {
				saved := g.words("saved")
				return !slices.ContainsFunc(strings.Fields(want), func(name string) bool { return !slices.Contains(saved, name) })
			})
		})
	}
}

func TestLaunchOutlastsTheServer(t *testing.T) {
	g := startGrid(t)
	g.startWorkers(1, "a", "b")
	job := g.submit(sh(onEach("echo up >> ran; "+gate("go")+"; echo $SHEAF_WORKER"), "--nodes", "2")...)
	g.untilWords("ran", 2)
	g.stopServer(syscall.SIGKILL)
	g.open("go")
	g.startServer()
	g.ok("wait", job)
	equal(t, "the log", sortedLines(g.ok("logs", job)), "a\nb\n")
	equal(t, "the launches", len(g.words("ran")), 2)
}

func TestLosingAMember(t *testing.T) {
	t.Parallel()
	for _, onLost := range []string{"rerun", "fail"} {
		t.Run(onLost, func(t *testing.T) {
			g := startGrid(t)
			workers := g.startWorkers(1, "a", "b", "c")
			run := g.start(append([]string{"run"}, sh("if [ $SHEAF_ATTEMPT = 1 ]; then "+onEach(stayer)+"; else "+onEach("echo again")+"; fi",
				"--nodes", "2", "--on-lost", onLost)...)...)
			pids := g.untilPids("pids", 4)
			member := g.inPlace("2")
			workers[member].kill()
			if onLost == "rerun" {
				equal(t, "stdout", run.exits(0).stdout(), "again\nagain\n")
			} else {
				run.exits(1, "on "+member)
			}
			g.untilGone(pids...)
		})
	}
}

func TestOwnerEvictsAMember(t *testing.T) {
	g := startGrid(t)
	g.startHarvester("a", onOwner("suspend")...)
	g.untilWorker("a", "ready")
	g.startWorker("b", 1)
	run := g.start(append([]string{"run"}, sh(onEach(stayer), "--nodes", "2", "--on-lost", "fail")...)...)
	pids := g.untilPids("pids", 4)
	g.write("owner", "")
	run.exits(1, "owner came back")
	g.untilGone(pids...)
}

func TestLaunchedSharesItsMembersMemory(t *testing.T) {
	g := startGrid(t)
	g.startWorkers(1, "a", "b")
	// Each holds 150 MB, which only together is too much.
	const hog = `$SHEAF_LAUNCHER -n $member 'dd if=/dev/zero bs=150M count=1 2>/dev/null | sleep 300'`
	g.run(append([]string{"run"}, sh(`member=$(tail -1 $SHEAF_HOSTFILE | cut -d' ' -f1); `+hog+" & "+hog+"; wait", "--nodes", "2", "--memory", "250M")...)...).
		exits(1, "out of memory")
}
