//go:build linux

package main

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// fates lists the attempts of a job, sorted.
func (g *grid) fates(job string) string {
	g.t.Helper()
	var fates []string
	for _, a := range report[client.Attempt](g, "usage", "--attempts", "--job", job) {
		fates = append(fates, fmt.Sprintf("%s:%s", a.Worker, a.Fate))
	}
	return strings.Join(slices.Sorted(slices.Values(fates)), " ")
}

func TestUsageOutlivesJobsAndCrashes(t *testing.T) {
	g := startGrid(t)
	g.run("usage").exits(0, "no task has run yet")
	g.startWorker("w", 2)
	g.run(runOf(sh("[ {} != 2 ]", "--range", "1-3", "--cpus", "2", "--name", "=SUM(1,2)"))...).exits(1)
	g.ok("run", "--range", "1-6", "--batch", "6", "--", "echo", "{}")
	equal(t, "the attempts", g.fates("1"), "w:failed w:useful w:useful")

	table, err := csv.NewReader(strings.NewReader(g.ok("usage", "--by", "job,queue", "--csv"))).ReadAll()
	g.must(err)
	for i, want := range []string{"job name user queue attempts succeeded", "1 '=SUM(1,2) owner default 3 2", "2 echo owner default 1 6"} {
		equal(t, "a row of CSV", strings.Join(table[i][:6], " "), want)
	}
	contains(t, "the table", strings.Join(strings.Fields(g.ok("usage")), " "), "USER ATTEMPTS RESERVED USED FAILED", "owner 4 ", "total 4 ")
	g.run("usage", "--until", "2020-01").exits(0, "no attempt matches")
	g.run("usage", "--since", "soon").exits(2, "is not a time")
	g.run("usage", "--by", "colour").exits(2, "choose from")
	g.run("usage", "--by", "job", "--attempts").exits(2, "choose one")

	before := g.ok("usage", "--attempts", "--json")
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.ok("forget", "1", "2")
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	equal(t, "the attempts of forgotten jobs", g.ok("usage", "--attempts", "--json"), before)
}

func TestUsageShowsWasteApart(t *testing.T) {
	g := startGrid(t)
	slow := g.startWorker("slow", 1, "--env", "SLOW=1")
	job := g.submit(g.reaching(stall, "--sandbox", "--policy", "replica")...)
	g.untilPids("stuck", 1)
	equal(t, "the attempt under way", g.fates(job), "slow:running")
	slow.kill()
	g.startWorker("slow", 1, "--env", "SLOW=1")
	g.untilPids("stuck", 2)
	g.ok("worker", "drain", "slow", "--now")
	g.until("the eviction", func() bool { return g.status(job).Tasks.Waiting == 1 })
	g.ok("worker", "resume", "slow")
	g.untilPids("stuck", 3)
	g.startWorker("fast", 1)
	g.until("the end of the race", func() bool { return g.fates(job) == "fast:useful slow:evicted slow:lost_copy slow:lost_worker" })

	s := report[client.Usage](g, "usage", "--worker", "slow")[0].Spent
	if s.Useful+s.Failed+s.Running != 0 || min(s.Evicted, s.LostCopy, s.LostWorker) <= 0 {
		t.Errorf("the slow worker spent %+v", s)
	}
}

func TestUsageCountsASavedEvictionAsUseful(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	job := g.submit(g.saving(counter("trap 'save; exit 0' TERM", ""))...)
	g.countTo(2)
	g.ok("worker", "drain", "w")
	g.until("the eviction", func() bool { return g.fates(job) == "w:evicted" })
	if s := report[client.Usage](g, "usage")[0].Spent; s.Useful <= 0 {
		t.Errorf("it spent %+v", s)
	}
}
