//go:build linux && heavy

package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// What a daemon's memory may gain between two stretches of the job, and its open files over all of it.
// For a minute or more, a server's heap is higher by a store's worth when it comes to lead or opens its
// store again, and by several of NATS's buffers of 8 MiB.
const (
	serverHeapSlack   = 40 * mib
	workerMemorySlack = 4 * mib
	openFilesSlack    = 24
)

const (
	// restingHeap has room for all that a server keeps of its journal until the next checkpoint.
	restingHeap = 32 * mib
	// A job of fewer tasks leaves too little behind to be worth the wait for restingHeap.
	tasksToShowALeak = 20_000
)

// reading is what a daemon holds after so many runs of tasks.
type reading struct{ runs, memory, heap, files, disk int }

// gauges follow each life of each daemon.
type gauges struct {
	*campaign
	next     int
	before   map[*machine]int // its open files
	readings map[*process][]reading
}

// memory is what is resident, without the files that are mapped.
func (m *machine) memory() int { return statusField(m.daemon().cmd.Process.Pid, "RssAnon") << 10 }

// traceHeap has a program report each garbage collection. A server's resident memory swings by half with
// NATS's caches, which would hide a leak.
var traceHeap, liveHeap = []string{"env", "GODEBUG=gctrace=1"}, regexp.MustCompile(`(?s).*->(\d+) MB, `)

// heap is what the last collection left, or 0 without traceHeap.
func (m *machine) heap() int {
	log, live := m.daemon().stderr(), 0
	if found := liveHeap.FindStringSubmatch(log[max(len(log)-8000, 0):]); found != nil {
		live, _ = strconv.Atoi(found[1])
	}
	return live * mib
}

func (m *machine) openFiles() int {
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.daemon().cmd.Process.Pid))
	return len(files)
}

func (c *campaign) startGauges() *gauges {
	g := &gauges{campaign: c, before: map[*machine]int{}, readings: map[*process][]reading{}}
	for _, m := range c.machines() {
		g.before[m] = m.openFiles()
	}
	return g
}

// sample takes up to 200 readings in all. It leaves out the ballast of a full disk.
func (g *gauges) sample(runs int) {
	if runs < g.next {
		return
	}
	g.next = runs + g.tasks/200
	for _, m := range g.machines() {
		if p := m.daemon(); !p.ended() {
			sizes, disk := stored(m.disk)
			g.readings[p] = append(g.readings[p], reading{runs, m.memory(), m.heap(), m.openFiles(), disk - sizes["ballast"]})
		}
	}
}

// check is for when the grid is at rest again.
func (g *gauges) check() {
	g.untilNone("files stay open", func() (left []string) {
		for _, m := range g.machines() {
			if now := m.openFiles(); now > g.before[m]+openFilesSlack {
				left = append(left, fmt.Sprintf("%s has %d, and had %d before the job", m.name, now, g.before[m]))
			}
		}
		return left
	})
	server, worker := g.servers[0], g.workers[0]
	memory := func(r reading) int { return r.memory }
	g.describe(server)
	g.trend(server, "resident memory", memory)
	if gain := g.trend(server, "live heap", func(r reading) int { return r.heap }); gain > serverHeapSlack {
		g.t.Errorf("the server's heap grows")
	}
	if g.tasks >= tasksToShowALeak {
		g.checkRestingHeap(server)
	}
	g.describe(worker)
	if gain := g.trend(worker, "resident memory", memory); gain > workerMemorySlack && !underRace() {
		g.t.Errorf("the worker's memory grows")
	}
}

// checkRestingHeap waits for three collections if need be. An idle Go program has one every two minutes,
// and NATS's pooled buffers outlast the first.
func (g *gauges) checkRestingHeap(server *machine) {
	defer func(usual time.Duration) { g.patience = usual }(g.patience)
	g.patience = 7 * time.Minute
	g.untilNone("memory is left", func() []string {
		if heap := server.heap(); heap == 0 || heap > restingHeap { // 0: no collection is in sight
			return []string{fmt.Sprintf("%s has a live heap of %.0f MB at rest", server.name, megabytes(heap))}
		}
		return nil
	})
	g.t.Logf("%s's live heap at rest: %.0f MB", server.name, megabytes(server.heap()))
}

func (g *gauges) describe(m *machine) {
	all := g.readings[m.daemon()]
	if len(all) < 3 {
		g.t.Fatalf("%s lived through too little of the job to be measured", m.name)
	}
	var most reading
	for _, r := range all {
		most = reading{memory: max(most.memory, r.memory), files: max(most.files, r.files), disk: max(most.disk, r.disk)}
	}
	g.t.Logf("%s, from run %d on: at most %.0f MB resident, %.1f MB on disk and %d open files, of which it had %d before the job and has %d now",
		m.name, all[0].runs, megabytes(most.memory), megabytes(most.disk), most.files, g.before[m], m.openFiles())
}

// trend takes a figure's lower quartile in each third of a daemon's last life, and returns the gain from the
// second to the last. The first is for its caches to fill.
func (g *gauges) trend(m *machine, what string, figure func(reading) int) (gain int) {
	all := g.readings[m.daemon()]
	var levels [3]int
	for i := range levels {
		var third []int
		for _, r := range all[len(all)*i/3 : len(all)*(i+1)/3] {
			third = append(third, figure(r))
		}
		levels[i] = slices.Sorted(slices.Values(third))[len(third)/4]
	}
	g.t.Logf("%s's %s by thirds: %.0f, %.0f and %.0f MB", m.name, what, megabytes(levels[0]), megabytes(levels[1]), megabytes(levels[2]))
	if levels[2] == 0 {
		g.t.Errorf("the %s of %s could not be read", what, m.name)
	}
	return levels[2] - levels[1]
}
