//go:build linux

package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// configure changes the file that the server watches, and waits until that is in force.
func (g *grid) configure(text string) {
	g.t.Helper()
	show := func() (c client.Config) { // which exits with 1 while the file is unusable
		g.must(json.Unmarshal([]byte(g.run("config", "show", "--json").stdout()), &c))
		return c
	}
	g.must(os.WriteFile(show().File, []byte(text), 0o600))
	g.until("the configuration to be in force", func() bool { c := show(); return string(c.Text) == text && c.Error == "" })
}

func (g *grid) untilRunning(job string, tasks int64) {
	g.t.Helper()
	g.until("tasks of job "+job+" to run", func() bool { return g.status(job).Tasks.Running == tasks })
}

func TestQueuesFollowTheFileLive(t *testing.T) {
	g := startGrid(t)
	g.startWorker("node1", 2)
	g.startWorker("pc", 2, "--label", "room=b2")
	equal(t, "the only queue", report[client.Queue](g, "queues")[0].Slots, 4)
	const groups = "groups:\n  cluster: {workers: node*}\n  class: {rule: labels.room == 'b2'}\n  all: {groups: [cluster, class]}\n"
	g.configure(groups + "queues:\n  main: {groups: cluster, max-cpus: 1}\n  night: {groups: all, sequence: 5, on-request: true, time-limit: 1h}\n")
	equal(t, "the groups of pc", strings.Join(g.worker("pc").Groups, " "), "class all")

	job := g.submit(sh(gate("go"), "--range", "1-3")...)
	g.untilRunning(job, 1)
	equal(t, "the first task", g.tasks(job)[0].Worker+" "+g.tasks(job)[0].Queue, "node1 main")
	contains(t, "why", g.ok("why", job), "the queue main may run 1 CPU at once")
	contains(t, "the queues", g.ok("queues"), "1/2", "only with --queue; tasks of up to 1h")
	g.run("run", "--queue", "nihgt", "--", "true").exits(2, `no queue named "nihgt" (there are: main, night)`)
	g.run("run", "--queue", "night", "--", "true").exits(0, "time limit of 1h")

	file := report[client.Config](g, "config", "show")[0].File
	g.must(os.WriteFile(file, []byte(groups+"queues:\n  main: {groups: clutser}\n"), 0o600))
	g.server.says("there is no group named clutser")
	g.run("config", "show").exits(1, "line 6: there is no group named clutser")
	contains(t, "the JSON", g.run("config", "show", "--json").exits(1).stdout(), `"error":`)
	g.run("config", "check", file).exits(2, "line 6")
	equal(t, "the queues that stay", len(report[client.Queue](g, "queues")), 2)

	g.configure(groups + "queues:\n  main: {groups: all}\n")
	g.untilRunning(job, 3)
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	equal(t, "the CPUs in the queue", report[client.Queue](g, "queues")[0].SlotsUsed, 3)
	g.open("go")
	g.ok("wait", job)
}

func TestCountableResources(t *testing.T) {
	g := startGrid(t)
	g.configure("resources: {matlab: 3}\n")
	g.startWorker("a", 4, "--resource", "fpga=1")
	g.startWorker("b", 4)
	licensed := g.submit(sh(gate("go"), "--range", "1-5", "--resource", "matlab=1")...)
	own := g.submit(sh("echo $SHEAF_WORKER >>where; "+gate("go"), "--range", "1-2", "--resource", "fpga")...)
	g.untilRunning(licensed, 3)
	g.untilRunning(own, 1)
	want := []client.Resource{{Name: "fpga", Count: 1, Used: 1}, {Name: "matlab", GridWide: true, Count: 3, Used: 3}}
	if got := report[client.Resource](g, "resources"); !slices.Equal(got, want) {
		t.Errorf("the resources are %+v", got)
	}
	contains(t, "why", g.ok("why", licensed), "3 of the grid's 3 are in use")
	g.run("submit", "--resource", "matlab=4", "--", "true").exits(2, "the grid has 3")
	g.run("submit", "--resource", "matlob=1", "--", "true").exits(0, "1 of matlob")
	g.ok("run", "--range", "1-9", "--", "true") // the other slots are not kept from it
	g.open("go")
	g.ok("wait", licensed, own)
	equal(t, "the workers", g.read("where"), "a\na\n")
}

func TestPartsOfAGPU(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 8, "--gpus", "2")
	const tell = "echo $CUDA_VISIBLE_DEVICES >>devices; "
	thirds := g.submit(sh(tell+gate("go"), "--range", "1-3", "--gpus", "1/3")...)
	whole := g.submit(sh(tell+gate("go"), "--range", "1-2", "--gpus", "1")...)
	equal(t, "the devices", strings.Join(slices.Sorted(slices.Values(g.untilWords("devices", 4))), " "), "0 0 0 1")
	equal(t, "the tasks with a whole GPU", g.status(whole).Tasks.Running, 1)
	g.run("submit", "--gpus", "1.5", "--", "true").exits(2, "a whole number, or a part of one GPU")
	g.open("go")
	g.ok("wait", thirds, whole)
}

func TestPolicyGroupSetsTheReactionToOwners(t *testing.T) {
	g := startGrid(t)
	g.configure("policy-groups:\n  polite: {workers: [pc], on-owner: suspend}\n")
	g.startHarvester("pc", ownerCheck...)
	job := g.submit(sh(waiter)...)
	pid := g.untilPids("pids", 1)[0]
	g.open("owner")
	g.untilStopped(pid)
	g.ownerLeaves()
	g.open("go")
	g.ok("wait", job)
	equal(t, "the starts", g.read("starts"), "pc\n")
}

func TestDeadlineMovesAJobAhead(t *testing.T) {
	g := startGrid(t)
	jobs := []string{"wait"}
	for _, flags := range [][]string{nil, {"--deadline", "2h"}, {"--deadline", "1h"}} {
		jobs = append(jobs, g.submit(sh("echo $SHEAF_JOB >>ran", flags...)...))
	}
	contains(t, "the status", g.ok("status", "3"), "deadline")
	g.run("submit", "--deadline", "18:00:00", "--", "true").exits(2, "a time such as 18:00")
	g.startWorker("w", 1)
	g.ok(jobs...)
	equal(t, "the order", g.read("ran"), "3\n2\n1\n")
	g.configure("order: fifo\n")
	g.run("submit", "--deadline", "1h", "--", "true").exits(0, "does not go by deadlines")
}

// Pitfall 11. The small tasks end one at a time, so the worker never empties by itself. A few may
// still start while it drains: those that are expected to end before the ones in the way.
func TestSmallTasksDoNotStarveAWideOne(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 4, "--gpus", "1")
	small := g.submit(sh("echo {} >>ran; "+gate("go-{}"), "--range", "1-100")...)
	g.untilWords("ran", 4)
	wide := g.submit(sh("echo wide >>ran; "+gate("go-wide"), "--cpus", "4", "--priority", "1")...)
	for ended := 0; ; ended++ {
		task := g.untilWords("ran", ended+1)[ended]
		if task == "wide" {
			break
		} else if ended == 50 {
			t.Fatal("half of the small tasks started before the wide one")
		}
		g.open("go-" + task)
		g.ok("wait", small+"."+task)
	}
	g.ok("cancel", small, wide)

	g.untilRunning(g.submit(sh(gate("never"), "--range", "1-9", "--gpus", "1", "--priority", "1")...), 1)
	g.untilRunning(g.submit(sh(gate("never"), "--range", "1-9")...), 3)
}
