//go:build linux && heavy

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sheaf/client"
)

// trio has three servers on hosts of their own, 10.9.0.1 to 3, and its users and workers on a fourth.
type trio struct {
	*sites
	net   *network
	hosts [][]string
	// nats has the separate NATS server of each host, if there are any.
	nats []*process
}

func newTrio(t *testing.T) *trio {
	g := newGrid(t)
	c := &trio{sites: &sites{grid: g}, net: newSwitch(g)}
	for i := range 3 {
		c.hosts = append(c.hosts, c.net.addHost(hostName(i)))
	}
	g.launcher = c.net.addHost("users")
	return c
}

func hostName(i int) string { return fmt.Sprint("s", i+1) }

// startOn runs any program on the host of a launcher.
func (c *trio) startOn(launcher []string, args ...string) *process {
	cmd, args := c.command(), slices.Concat(launcher, args)
	cmd.Args = args
	return c.launch(cmd)
}

// leaderFaults each befall the leader's host, and return what heals it.
var leaderFaults = []struct {
	name   string
	befall func(c *trio, i int) (heal func())
}{
	{"killed", func(c *trio, i int) func() {
		if c.all[i].server.kill(); c.nats != nil {
			c.nats[i].kill()
		}
		return func() {
			if c.nats != nil {
				c.nats[i] = c.startOn(nil, c.nats[i].cmd.Args...)
			}
			c.all[i].restart()
		}
	}},
	{"frozen", func(c *trio, i int) func() {
		c.all[i].server.signal(syscall.SIGSTOP)
		return func() { c.all[i].server.signal(syscall.SIGCONT) }
	}},
	{"cut off", func(c *trio, i int) func() { return c.net.unplug(i) }},
	// Users and workers still reach it, and must not be served by it.
	{"cut off from the other servers", func(c *trio, i int) func() { return c.net.part(i, (i+1)%3, (i+2)%3) }},
}

// load submits until it is told to stop. Each attempt's output is its own, so a result that was
// replaced would show.
const load = `while [ ! -e stop ]; do
	head -c 600000 /dev/urandom >input
	sum=$(cksum <input)
	id=$(sheaf submit --range 1-4 --input input --output 'out{}' -- sh -c 'cksum <input >out{}; cat /proc/sys/kernel/random/uuid') &&
		echo "$id $sum" >>acknowledged
	sleep 0.3
done`

func (c *trio) fight(rounds int) {
	t := c.t
	c.settled(2)
	c.startWorker("w1", 3, "--allow-root")
	c.startWorker("w2", 3, "--allow-root")
	steady := c.submit(sh("echo $$ >>ran; " + gate("stop"))...)
	c.untilWords("ran", 1)
	watched := c.start(runOf(sh("[ -e stop ] || sleep 0.2; echo {} $(cat /proc/sys/kernel/random/uuid)",
		"--range", fmt.Sprint("1-", 200*rounds), "--max-running", "2", "--name", "watched"))...)
	submitter := c.startOn(c.launcher, "sh", "-c", load)
	c.untilWords("acknowledged", 1)

	for round := range rounds {
		fault, leader := leaderFaults[round%len(leaderFaults)], c.settled(2)
		began := time.Now()
		heal := fault.befall(c, slices.Index(c.all, leader))
		equal(t, "the output", c.ok("run", "--priority", "1", "--", "echo", "resumed"), "resumed\n")
		took := time.Since(began).Round(100 * time.Millisecond)
		t.Logf("round %d: the leader was %s, and a new job had run after %v", round+1, fault.name, took)
		if took > 20*time.Second && os.Getenv("SHEAF_LONG") == "1" {
			t.Error("that is over 20 s")
		}
		heal()
	}
	c.settled(2)
	c.open("stop")
	submitter.exits(0)
	c.ok("wait", steady)
	equal(t, "the runs of the task that ran throughout", len(c.words("ran")), 1)
	c.checkResults(watched.exits(0).stdout())
}

// checkResults compares what the grid has now with what it told its users on the way.
func (c *trio) checkResults(watched string) {
	t := c.t
	accepted, tasks := map[[2]int64]int{}, int64(0)
	for _, a := range report[client.Attempt](c.grid, "usage", "--attempts") {
		accepted[[2]int64{a.Job, a.Task}] += int(a.Succeeded)
	}
	for task, times := range accepted {
		if times != 1 {
			t.Errorf("task %v was accepted %d times", task, times)
		}
	}
	seen := map[string]bool{}
	for line := range strings.Lines(c.read("acknowledged")) {
		id, sum, _ := strings.Cut(line, " ")
		if seen[id] {
			t.Errorf("job %s was acknowledged twice", id)
		}
		seen[id] = true
		c.ok("fetch", "--into", "of"+id, id)
		for task := 1; task <= 4; task++ {
			equal(t, "an output of job "+id, c.read(fmt.Sprintf("of%s/out%d", id, task)), sum)
		}
	}
	for _, job := range report[client.Job](c.grid, "status", "--all") {
		if tasks += job.Tasks.Succeeded; job.Name == "watched" {
			sorted := func(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }
			equal(t, "what the watcher was told", sorted(watched), sorted(c.ok("logs", fmt.Sprint(job.ID))))
		}
	}
	equal(t, "the tasks that succeeded", tasks, int64(len(accepted)))
	t.Logf("%d jobs were acknowledged, and %d tasks accepted once each", len(seen), tasks)
}

func rounds(usual int) int {
	if os.Getenv("SHEAF_LONG") == "1" {
		return 20
	}
	return usual
}

func TestFailoverOnEmbeddedNATS(t *testing.T) {
	c := newTrio(t)
	for i, host := range c.hosts {
		c.addSite(hostName(i)+":7433", host, "--listen", ":7433")
	}
	c.fight(rounds(len(leaderFaults)))
}

const natsConfig = `server_name: %[1]s
listen: %[2]s:4222
http: %[2]s:8222
authorization { user: grid, password: secret }
jetstream { store_dir: %[3]q, sync_interval: %[4]s }
cluster { name: c, listen: %[2]s:6222, routes: [nats://10.9.0.1:6222, nats://10.9.0.2:6222, nats://10.9.0.3:6222] }
`

func TestFailoverOnSeparateNATS(t *testing.T) {
	c := newTrio(t)
	program := filepath.Join(c.root, "nats-server")
	if out, err := exec.Command("go", "build", "-o", program, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		t.Fatalf("building nats-server: %v: %s", err, out)
	}
	var urls, monitors []string
	start := func(i int, sync string) *process {
		name := hostName(i)
		c.write(name+".conf", fmt.Sprintf(natsConfig, name, hostAddress(i), filepath.Join(c.root, name), sync))
		return c.startOn(c.hosts[i], program, "-c", name+".conf")
	}
	for i, sync := range []string{"always", "always", "2m"} {
		c.nats = append(c.nats, start(i, sync))
		urls, monitors = append(urls, "nats://grid:secret@"+hostAddress(i)), append(monitors, "http://"+hostAddress(i)+":8222")
	}
	c.until("NATS to elect a leader", func() bool {
		return slices.ContainsFunc(c.nats, func(p *process) bool { return strings.Contains(p.stderr(), "new metadata leader") })
	})
	flags := []string{"--nats", strings.Join(urls, ","), "--nats-monitor", strings.Join(monitors, ",")}
	c.elsewhere().run(append([]string{"server", "start"}, flags...)...).exits(1, "10.9.0.3", "sync_interval: always")
	c.elsewhere().run("server", "start", "--nats", "nats://10.9.0.1").exits(1, "Authorization")
	c.nats[2].stop()
	c.nats[2] = start(2, "always")
	c.nats[2].says("Server is ready")

	for i, host := range c.hosts {
		c.addSite(hostAddress(i)+":7433", host, flags...)
		flags = nil // the others are told
	}
	c.fight(rounds(3))
}

func TestFailoverFromAFullDisk(t *testing.T) {
	c := &sites{grid: newGrid(t)}
	c.prepare = func(s *site) { c.smallDisk(filepath.Join(s.home, "server"), "160m") }
	for range 3 {
		c.addSite(onLoopback(), nil)
	}
	c.startWorker("w", 2)
	leader := c.settled(2)
	job := c.submit(sh("echo {} >>ran; "+gate("go")+"; seq 30000", "--range", "1-6")...)
	c.untilWords("ran", 2)
	free := c.fill(filepath.Join(leader.home, "server"))
	c.open("go")
	c.ok("wait", job)
	equal(t, "the logs", c.ok("logs", job), strings.Repeat(numbers(30000), 6))
	c.ranOnce(6)
	leader.server.says("disk is full")
	leader.server.kill()
	leader.restart().says("disk is full") // and waits for space
	free()
	if next := c.settled(2); next != leader {
		next.server.kill()
	}
	equal(t, "the logs with the replica that was full", c.ok("logs", job), strings.Repeat(numbers(30000), 6))
}
