package sim

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"sheaf/internal/lab/model"
	"sheaf/internal/layout"
)

func spanning(nodes int, work ...float64) model.Job {
	j := bag(work...)
	j.Nodes, j.User = nodes, "ann"
	return j
}

func TestASpanningTaskGoesAtItsSlowestMembersPace(t *testing.T) {
	machines := pool(4, 2, 2)
	machines[2].Steps = model.Listed([]model.Step{{At: 10, Speed: 1}})
	r := traced(t, worldOf(machines, spanning(3, 100)), "auto")
	near(t, "the makespan", r.Makespan, 10+80)
	near(t, "the work", r.Work, 300)
	near(t, "the CPU time", r.Users[0].CPUTime, 270)
	near(t, "the bars", float64(len(bars(r, Ran))), 3)
}

func TestASpanningTaskStartsAgainWhenAMemberLeaves(t *testing.T) {
	for lost := range 2 {
		machines := pool(2, 2, 1)
		machines[lost].Up, machines[lost].Notice = during(0, 20), 5
		r := traced(t, worldOf(machines, spanning(2, 100)), "auto")
		near(t, "the makespan", r.Makespan, 25+100)
		near(t, "the waste", r.Waste, 2*40)
		near(t, "the evictions", float64(r.Evictions), 1)
	}
}

func TestSharedRandomWorldsEnd(t *testing.T) {
	worlds := uint64(120)
	if os.Getenv("SHEAF_LONG") != "" {
		worlds *= 25
	}
	for seed := range worlds {
		world, draw := randomWorld(seed), rand.New(rand.NewPCG(seed, 1))
		for i := range world.Jobs {
			j := &world.Jobs[i]
			j.User, j.Resources = fmt.Sprint("u", draw.IntN(3)), maybe(draw, map[string]int{"licence": 1 + draw.IntN(2)})
			if j.CPUs == 1 && j.Snapshot == nil && world.Machines[0].InputCache+world.Machines[len(world.Machines)-1].InputCache == 0 {
				j.Nodes = min(len(world.Machines), 2)
			}
		}
		options := Options{Order: everyOrder[seed%uint64(len(everyOrder))], Layout: &layout.Layout{Resources: map[string]int{"licence": 2}}}
		r, err := simulate(t.Context(), world, options)
		if err != nil {
			t.Fatalf("world %d: %v", seed, err)
		}
		result, cpuTime := r.meter.result(), 0.0
		for _, u := range result.Users {
			cpuTime += u.CPUTime
		}
		near(t, fmt.Sprintf("in world %d, the users' CPU time", seed), cpuTime, r.meter.busyTime)
		near(t, fmt.Sprintf("in world %d, the work", seed), result.Work, r.meter.least)
		if r.meter.users.waiting != 0 || result.Work+result.Waste > result.TPCC+1e-6 {
			t.Fatalf("world %d ends with %d users waiting, and %+v", seed, r.meter.users.waiting, result)
		}
	}
}

func TestUsersAreMeasured(t *testing.T) {
	e := under(t, "fifo", `
pool: [{slots: 1}]
jobs:
  - {user: a, tasks: 3, length: 100, deadline: 300}
  - {user: b, at: 50, deadline: 400, graph: [{name: x, length: 100}, {name: y, length: 100, after: [x]}]}`)
	a, b := e.user("a"), e.user("b")
	near(t, "the time for which both wait", e.AllWaiting, 150)
	if a.CPUTime != 300 || *a.Got != 1 || a.MeanWait != 100 || a.Missed != 0 || b.CPUTime != 200 || b.MaxWait != 250 || b.Missed != 1 {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestALogsUsersCountOnlyInARunAboutUsers(t *testing.T) {
	job := bag(1)
	job.User, job.Logged = "user7", true
	for i, o := range []Options{{}, {Policy: "fcfs"}, {Policy: "easy"}, {Policy: "fair-share"}, {Order: "fair-share"}, {Layout: &layout.Layout{}}} {
		if r, err := Run(t.Context(), worldOf(pool(1), job), o); err != nil || (r.Users != nil) != (i >= 3) {
			t.Errorf("with %+v: got %+v, %v", o, r, err)
		}
	}
}

func TestPolicyGroupsSetTheReactionUnlessOneIsChosen(t *testing.T) {
	// The owner is there from 50 s to 150 s.
	const text = `
config: {policy-groups: {office: {workers: pc, %s}}}
pool: [{name: pc, owner: {away: [50, 1000], present: 100, %s}}]
jobs: [{length: 100}]`
	for keys, want := range map[[2]string]float64{
		{"on-owner: suspend", ""}:                   200,
		{"on-owner: suspend, suspend-for: 10s", ""}: 250,
		{"on-owner: suspend", "reaction: migrate"}:  250,
		{"on-owner: background", "share: 0.5"}:      150,
	} {
		near(t, fmt.Sprint("with ", keys, " the makespan"), under(t, "", fmt.Sprintf(text, keys[0], keys[1])).Makespan, want)
	}
	if _, err := attemptScenario(t, fmt.Sprintf(text, "on-owner: background", ""), Options{}); err == nil || !strings.Contains(err.Error(), "give its owner a share") {
		t.Errorf("without a share: got %v", err)
	}
}
