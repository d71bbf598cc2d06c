//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/trust"
)

// site is one of a grid's servers, with a home of its own.
type site struct {
	*grid
	address string
}

// sites is a grid with several servers. Its own home is a user's, with the owner's login.
type sites struct {
	*grid
	all []*site
	// prepare, if set, comes before a server's first start.
	prepare func(*site)
}

// addSite starts a server on the host that a launcher stands for.
func (c *sites) addSite(address string, launcher []string, flags ...string) *site {
	c.t.Helper()
	s := &site{c.elsewhere(), address}
	if c.prepare != nil {
		c.prepare(s)
	}
	if s.launcher = launcher; len(c.all) > 0 {
		flags = append(flags, "--join", c.token("server"))
	}
	s.restart(append([]string{"--listen", address}, flags...)...).says(" state=")
	if c.all = append(c.all, s); len(c.all) == 1 {
		c.ok("login", s.token("owner"))
	}
	return s
}

// restart does not wait, since a server is ready only once its cluster has a leader.
func (s *site) restart(flags ...string) *process {
	s.server = s.start(append([]string{"server", "start"}, flags...)...)
	return s.server
}

// onLoopback is an address that nothing else is given, so that its ports stay free while its server is down.
func onLoopback() string {
	return fmt.Sprintf("127.%d.%d.%d:5000", 1+rand.N(250), rand.N(250), 2+rand.N(250))
}

// settled waits for so many servers to stand by, and returns the leader.
func (c *sites) settled(standbys int) (leader *site) {
	c.t.Helper()
	c.until(fmt.Sprint(standbys, " servers to stand by"), func() bool {
		p := c.run("server", "list")
		for _, s := range c.all {
			if slices.ContainsFunc(strings.Split(p.stdout(), "\n"), func(line string) bool {
				return strings.HasPrefix(line, s.address) && strings.Contains(line, " leader ")
			}) {
				leader = s
			}
		}
		return leader != nil && strings.Count(p.stdout(), " standby ") == standbys
	})
	return leader
}

func (c *sites) drop(s *site) {
	c.all = slices.DeleteFunc(c.all, func(other *site) bool { return other == s })
}

// A lone server with a past grows into a cluster, and then each of its servers is replaced.
func TestClusterOutlivesAllItsServers(t *testing.T) {
	c := &sites{grid: newGrid(t)}
	c.write("grid.yaml", "resources:\n  licence: 3\n")
	first := c.addSite(onLoopback(), nil, "--config", "grid.yaml", "--policy", "mct", "--slots", "1")
	worker := c.startWorker("w", 2)
	alice := c.elsewhere()
	alice.ok("login", c.token("user", "alice"))
	c.writeNoise("input", 1, 3*mib)
	old := c.submit(sh("cp input out; seq 50000", "--input", "input", "--output", "out")...)
	c.ok("wait", old)
	running := c.submit(sh("echo $$ >>ran; "+gate("go"), "--require", `name == "w"`)...)
	c.untilWords("ran", 1)

	second := c.addSite(onLoopback(), nil)
	contains(t, "the servers", c.ok("server", "list"), "waiting")
	second.ok("status", old)
	c.addSite(onLoopback(), nil, "--approve-workers")
	c.settled(2)
	alice.ok("status")
	c.elsewhere().run("server", "start", "--listen", onLoopback(), "--join", c.token("server")).exits(1, "has its 3 servers")
	second.write("home.yaml", "resources:\n  licence: 4\n")
	c.must(os.Rename(c.path("home.yaml"), filepath.Join(second.home, "server", "config.yaml")))
	c.until("the other server's file", func() bool { return strings.Contains(c.ok("config", "show"), "licence: 4") })

	// One is lost, one is removed while it runs, and one comes back blank at its old address.
	original := slices.Clone(c.all)
	first.server.kill()
	c.drop(first)
	c.addSite(onLoopback(), nil)
	c.settled(2)
	alice.ok("status")
	first.restart().exits(1, "removed from its cluster")
	for c.settled(2) == original[1] {
		c.run("server", "remove", original[1].address).exits(1, "it leads")
		original[1].server.stop()
		c.settled(1)
		original[1].restart()
	}
	c.ok("server", "remove", original[1].address)
	original[1].server.exits(1, "removed from its cluster")
	c.drop(original[1])
	newest := c.addSite(onLoopback(), nil)
	c.settled(2)
	c.until("the worker to save the new server's address", func() bool {
		var identity struct{ Token string }
		c.must(json.Unmarshal([]byte(contentOf(filepath.Join(c.workerDir("w"), "identity.json"))), &identity))
		token, err := trust.ParseToken(identity.Token)
		return err == nil && slices.Contains(token.Addresses, newest.address)
	})
	original[2].server.stop()
	c.drop(original[2])
	c.addSite(original[2].address, nil)
	c.settled(2)

	c.open("go")
	c.ok("wait", running)
	equal(t, "the runs of the task that ran throughout", len(c.words("ran")), 1)
	equal(t, "the old log", c.ok("logs", old), numbers(50000))
	c.ok("fetch", old)
	equal(t, "the old output", c.read("out") == c.read("input"), true)
	contains(t, "the configuration", c.ok("config", "show"), "licence: 4")
	contains(t, "the audit log", c.ok("audit"), "server.join", "in place of "+first.address, "server.remove", "approve-workers")
	equal(t, "the default policy", c.status(c.submit("--", "true")).Policy, "mct")
	alice.ok("status")
	c.start(c.workerArgs("new", 1)...).says("waiting for approval")

	// A cluster comes back from a stop of all, and the worker finds it by the one address that is left.
	worker.stop()
	for _, s := range c.all {
		s.server.kill()
	}
	for _, s := range c.all[:2] { // both at new ports, which each learns from the journal
		s.address += "1"
		s.restart("--listen", s.address)
	}
	c.all[1].server.says(" state=")
	c.all[0].server.says(" state=")
	c.ok("login", c.all[0].token("owner"))
	c.settled(1)
	c.all[2].restart()
	c.startWorker("w", 2)
	equal(t, "the output", c.ok("run", "--", "echo", "still"), "still\n")

	c.ok("server", "backup", "grid.tar")
	lone := c.elsewhere()
	lone.run("server", "restore", "grid.tar").exits(1, "would split in two")
	lone.ok("server", "restore", "--force", "grid.tar")
	lone.startServer()
	equal(t, "the log from a cluster's backup", lone.ok("logs", old), numbers(50000))
	contains(t, "its configuration", lone.ok("config", "show"), "licence: 4")
}

func TestOnlyABlankServerJoinsAndOnlyByTheOwnersLeave(t *testing.T) {
	g := startGrid(t)
	admin, other := g.elsewhere(), g.elsewhere()
	admin.ok("login", g.token("user", "ada", "--role", "admin"))
	admin.run("token", "server").exits(1, "only the grid's owner")
	admin.run("server", "backup", "x.tar").exits(1, "only the grid's owner")
	other.run("server", "start", "--join", g.token("worker")).exits(1, "needs a token for servers")
	other.run("server", "start", "--join", "nonsense").exits(2, "not a Sheaf token")
	other.run("server", "start", "--nats-ca", "x").exits(2, "need --nats")
	other.startServer()
	other.server.stop()
	other.run("server", "start", "--join", g.token("server")).exits(2, "only a blank server")
	servers := report[client.Server](g, "server", "list")
	if len(servers) != 1 || servers[0].State != "leader" {
		t.Errorf("the servers are %+v", servers)
	}
	g.run("server", "remove", "nowhere:1").exits(1, "no server at")
}

func TestServersThatAreMisconfiguredAreToldSo(t *testing.T) {
	c := &sites{grid: newGrid(t)}
	c.addSite(onLoopback(), nil)
	second := c.addSite(onLoopback(), nil, "--advertise", onLoopback())
	second.server.says("the leader cannot reach this server")
	contains(t, "the servers", c.ok("server", "list"), "unreachable")
	second.server.stop()
	twin := c.elsewhere()
	c.must(os.CopyFS(twin.home, os.DirFS(second.home)))
	second.restart("--advertise", second.address)
	c.until("the second to be reached", func() bool { return strings.Contains(c.ok("server", "list"), "waiting") })
	twin.run("server", "start", "--listen", onLoopback()).exits(1, "a copy of this one's directory")
}

func TestBackupOfALiveGrid(t *testing.T) {
	g := newGrid(t)
	g.startServer("--keep", "90d", "--approve-workers=false")
	g.startWorker("w", 2)
	g.writeNoise("input", 1, mib)
	old := g.submit(sh("cp input out; seq 50000", "--input", "input", "--output", "out")...)
	g.ok("wait", old)
	running := g.submit(sh("echo $$ >>ran; " + gate("go"))...)
	g.untilWords("ran", 1)
	busy := g.submit("--range", "1-300", "--max-running", "1", "--", "echo", "{}")
	g.run("server", "backup", "input").exits(2, "not an earlier backup")
	g.ok("server", "backup", "grid.tar")
	g.run("server", "backup", "grid.tar").exits(0, "saved")
	g.ok("wait", busy)
	later := g.submit(sh("echo $$ >later; " + gate("never"))...)
	orphan := g.untilPids("later", 1)
	if info, err := os.Stat(g.path("grid.tar")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}

	g.run("server", "restore", "grid.tar").exits(1, "already running")
	g.stopServer(syscall.SIGKILL)
	g.run("server", "restore", "grid.tar").exits(1, "--replace")
	whole := g.read("grid.tar")
	for name, content := range map[string]string{
		"not a backup": "some text", "cut short": whole[:len(whole)-2048], "damaged in": strings.Replace(whole, "49999", "49990", 1),
	} {
		g.write("bad.tar", content)
		g.run("server", "restore", "--replace", "bad.tar").exits(2, name)
	}
	g.run("server", "restore", "--replace", "grid.tar").exits(0, "restored 3 jobs", "is now in")
	g.startServer()

	g.untilGone(orphan...)
	g.run("status", later).exits(1, "no job")
	g.open("go")
	g.ok("wait", running)
	equal(t, "the runs of the task that ran throughout", len(g.words("ran")), 1)
	g.ok("wait", busy)
	equal(t, "the job that was under way", g.ok("logs", busy), numbers(300))
	equal(t, "the old log", g.ok("logs", old), numbers(50000))
	g.ok("fetch", old)
	equal(t, "the old output", g.read("out") == g.read("input"), true)
	contains(t, "the settings", contentOf(filepath.Join(g.home, "server", "settings.json")), `"keep":7776000`)
}

// BenchmarkCluster runs a million tasks through three servers, and then kills the leader.
func BenchmarkCluster(b *testing.B) {
	const tasks = 1_000_000
	c := &sites{grid: makeGrid(b)}
	c.patience = 10 * time.Minute
	for range 3 {
		c.addSite(onLoopback(), nil)
	}
	c.server = c.settled(2).server
	workers := joinCrowd(c.grid, 100, 8, 0)
	workers.connect()
	for b.Loop() {
		c.ok("wait", workers.submitTasks(tasks))
	}
	b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "tasks/s")
	began := time.Now()
	c.settled(2).server.kill()
	c.ok("wait", workers.submitTasks(1))
	b.ReportMetric(time.Since(began).Seconds(), "failover-s")
}
