//go:build linux && heavy

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"sheaf/client"
)

// The campaign runs one job under faults. This file has its grid and its course; the others have the
// faults, the gauges, the checks of the results, and those of what is left behind.

const (
	campaignWorkers = 4
	campaignSlots   = 3
	// Every longEvery-th task writes more than travels inside a result.
	longEvery, longLines = 100, 9000
	campaignInput        = "what every task reads"
	lateTasks            = 100
)

// campaignTask writes a stamp, which no other run of it shares, to the file "ran", to stdout and to its
// output. Some leave a process behind that would never end by itself. Those of a small job take a
// while, and the last lateTasks wait for the file "calm", so that the job outlasts the start of every fault.
const campaignTask = `set -e
read nonce </proc/sys/kernel/random/uuid
stamp="{} $SHEAF_ATTEMPT $SHEAF_WORKER $nonce"
echo "$stamp" >>"$D/ran"
[ {} -le $EARLY ] || until [ -e "$D/calm" ]; do sleep 0.2; done
[ $(({} % $STRAY)) != 1 ] || setsid sleep 86400 &
[ $EARLY -gt 5000 ] || sleep 0.1
read text <input
echo "$stamp"
echo "$stamp $text" >out/{}
[ $(({} % $LONG)) != 0 ] || { seq $LINES >>out/{}; seq -f long-%g $LINES >&2; }`

// machine is a host with a disk of its own, and the server or worker on it.
type machine struct {
	*grid
	name string
	host int
	disk string
	// args start its daemon again.
	args []string
	// lives has a process for each start. The last is the daemon.
	lives []*process
	// ailing has the parts of it that a fault has hold of.
	ailing map[part]bool
}

func (m *machine) daemon() *process { return m.lives[len(m.lives)-1] }
func (m *machine) restart()         { m.lives = append(m.lives, m.start(m.args...)) }

// campaign is a grid in which each server and worker has a machine, and the user has one more.
type campaign struct {
	*sites
	net              *network
	servers, workers []*machine
	tasks            int
	// watcher is the `sheaf run` that follows the job throughout.
	watcher *process
	// progress counts the bytes of "ran" that have been read, and the lines in them.
	progress struct{ bytes, runs int }
}

func TestCampaignOnALoneServer(t *testing.T) { runCampaign(t, 1) }
func TestCampaignOnACluster(t *testing.T)    { runCampaign(t, 3) }

func runCampaign(t *testing.T, servers int) {
	tasks := 1000
	if os.Getenv("SHEAF_LONG") == "1" {
		tasks = 100_000
	}
	tasks = setting(t, "SHEAF_TASKS", tasks)
	seed := setting(t, "SHEAF_SEED", 1)
	c := newCampaign(t, servers, tasks)
	t.Logf("%d tasks, SHEAF_SEED=%d", tasks, seed)

	c.ok(runOf(sh("true", "--range", "1-50", "--sandbox", "--name", "warm-up"))...)
	gauges := c.startGauges()
	began := time.Now()
	c.write("input", campaignInput+"\n")
	c.watcher = c.start(runOf(sh(campaignTask, "--range", fmt.Sprint("1-", tasks), "--name", "campaign",
		"--input", "input", "--output", "out/{}", "--into", "delivered", "--retries", "3", "--env", "D="+c.dir,
		"--env", fmt.Sprint("EARLY=", tasks-lateTasks), "--env", fmt.Sprint("STRAY=", min(tasks/40, 250)),
		"--env", fmt.Sprint("LONG=", longEvery), "--env", fmt.Sprint("LINES=", longLines)))...)
	c.endure(newStorm(c, seed), gauges)
	t.Logf("the job took %v", time.Since(began).Round(time.Second))
	c.watcher.exits(0)

	c.untilWhole()
	jobs := report[client.Job](c.grid, "status", "--all")
	job := jobs[slices.IndexFunc(jobs, func(j client.Job) bool { return j.Name == "campaign" })]
	equal(t, "the tasks", job.Tasks, client.Counts{Total: int64(tasks), Succeeded: int64(tasks)})
	c.checkLeftovers()
	gauges.check()
	// What is stored is read from a server that has only its disk, or the others, to go by.
	last := c.leader()
	last.daemon().kill()
	last.restart()
	c.untilWhole()
	c.checkResults(job.ID)
	c.checkSpaceReturns(job.ID)
}

// setting is a number from the environment.
func setting(t testing.TB, name string, usual int) int {
	t.Helper()
	if os.Getenv(name) == "" {
		return usual
	}
	n, err := strconv.Atoi(os.Getenv(name))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

func newCampaign(t *testing.T, servers, tasks int) *campaign {
	g := newGrid(t)
	g.patience = 3 * time.Minute // a worker whose disk was full stays away for one
	c := &campaign{sites: &sites{grid: g}, net: newSwitch(g), tasks: tasks}
	g.launcher = c.net.addHost("user")
	t.Cleanup(c.keepLogs)
	c.prepare = func(s *site) { c.smallDisk(filepath.Join(s.home, "server"), fmt.Sprint(160*mib+tasks*12_000)) }
	for i := range servers {
		m := &machine{name: hostName(i), host: len(c.net.hosts), args: []string{"server", "start"}, ailing: map[part]bool{}}
		s := c.addSite(hostAddress(m.host)+":7433", append(c.net.addHost(m.name), traceHeap...))
		m.grid, m.disk, m.lives = s.grid, filepath.Join(s.home, "server"), []*process{s.server}
		c.servers = append(c.servers, m)
	}
	c.settled(servers - 1)
	for i := range campaignWorkers {
		there, name := *g, fmt.Sprint("w", i+1)
		m := &machine{grid: &there, name: name, host: len(c.net.hosts), disk: c.workerDir(name), ailing: map[part]bool{}}
		there.launcher = c.net.addHost(name)
		c.smallDisk(m.disk, "32m")
		m.args = c.workerArgs(name, campaignSlots, "--allow-root")
		m.restart()
		m.daemon().says("connected to the server")
		m.args = c.workerArgs(name, campaignSlots, "--allow-root") // now without a token
		c.workers = append(c.workers, m)
	}
	c.untilWhole()
	return c
}

func (c *campaign) machines() []*machine { return slices.Concat(c.servers, c.workers) }

// untilWhole waits until every server and worker is back in the grid.
func (c *campaign) untilWhole() {
	c.t.Helper()
	c.settled(len(c.servers) - 1)
	c.until("the workers to be connected and idle", func() bool {
		workers := report[client.Worker](c.grid, "worker", "list")
		return len(workers) == campaignWorkers && !slices.ContainsFunc(workers, func(w client.Worker) bool {
			return w.Running+w.Queued > 0 || w.State != "ready" && w.State != "quarantined"
		})
	})
}

// endure lets a storm blow until the job has ended and every fault is healed.
func (c *campaign) endure(s *storm, gauges *gauges) {
	for moved, runs := time.Now(), 0; !c.watcher.ended() || !s.over(); time.Sleep(20 * time.Millisecond) {
		if now := c.runs(); now > runs {
			moved, runs = time.Now(), now
		} else if time.Since(moved) > c.patience {
			c.t.Fatalf("no task has started for %v:\n%s%s", c.patience, c.run("status").stdout(), c.run("worker", "list").stdout())
		}
		if c.watcher.ended() {
			c.watcher.exits(0)
		}
		for _, m := range c.machines() {
			if m.daemon().ended() && !m.ailing[itsDaemon] {
				c.t.Fatalf("%s has ended by itself:\n%s", m.name, tail(m.daemon().stderr()))
			}
		}
		s.blow(runs)
		gauges.sample(runs)
	}
	s.report()
}

// runs counts the tasks' starts so far.
func (c *campaign) runs() int {
	file, err := os.Open(c.path("ran"))
	if err != nil {
		return 0
	}
	defer file.Close()
	buffer := make([]byte, 64<<10)
	for n := len(buffer); n == len(buffer); c.progress.bytes += n {
		n, _ = file.ReadAt(buffer, int64(c.progress.bytes))
		c.progress.runs += bytes.Count(buffer[:n], []byte("\n"))
	}
	return c.progress.runs
}

var chatter = regexp.MustCompile(`(?m)^(gc \d+ @.*|long-\d+)\n`)

// keepLogs saves what the daemons and the watcher said, for `go test -artifacts`, and shows its end after a failure.
func (c *campaign) keepLogs() {
	keep := func(name, text string) {
		if text = chatter.ReplaceAllString(text, ""); c.t.Failed() {
			c.t.Logf("%s said:\n%s", name, tail(text))
		}
		c.must(os.WriteFile(filepath.Join(c.t.ArtifactDir(), name+".log"), []byte(text), 0o600))
	}
	for _, m := range c.machines() {
		for life, p := range m.lives {
			keep(fmt.Sprint(m.name, "-", life+1), p.stderr())
		}
	}
	if c.watcher != nil {
		keep("watcher", c.watcher.stderr())
	}
}
