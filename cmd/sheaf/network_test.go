//go:build linux && heavy

package main

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// network is some hosts on one switch. Each is a namespace, as is the switch.
type network struct {
	*grid
	prefix string
	// hosts has their names. Methods take a host by its place here.
	hosts []string
}

func hostAddress(host int) string { return fmt.Sprint("10.9.0.", host+1) }

// newSwitch returns a network without hosts.
func newSwitch(g *grid) *network {
	n := &network{grid: g, prefix: "sheaf-" + rand.Text()[:8] + "-"}
	n.addNamespace("switch")
	n.in("switch", "ip link add hub type bridge && ip link set hub up")
	return n
}

// newNetwork moves a grid's server and commands onto the first host, whose link sends at some rate.
func newNetwork(g *grid, rate string) *network {
	n := newSwitch(g)
	g.launcher = n.addHost("server")
	n.in("server", "tc qdisc add dev eth0 root tbf burst 256kb latency 50ms rate "+rate)
	g.startServer("--listen", "10.9.0.1:0")
	return n
}

func (n *network) ip(args ...string) {
	n.t.Helper()
	if out, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
		n.t.Fatalf("ip %s: %v: %s", args, err, out)
	}
}

func (n *network) in(host, script string) { n.ip("netns", "exec", n.prefix+host, "sh", "-c", script) }

func (n *network) addNamespace(name string) {
	n.ip("netns", "add", n.prefix+name)
	n.t.Cleanup(func() { n.ip("netns", "delete", n.prefix+name) })
}

// addHost returns what runs a command there.
func (n *network) addHost(name string) []string {
	host := len(n.hosts)
	n.hosts = append(n.hosts, name)
	n.addNamespace(name)
	n.in("switch", fmt.Sprintf("ip link add port%d type veth peer name eth0 netns %s && ip link set port%[1]d master hub up", host, n.prefix+name))
	n.in(name, fmt.Sprintf("ip address add %s/24 dev eth0 && ip link set eth0 up && ip link set lo up", hostAddress(host)))
	return []string{"ip", "netns", "exec", n.prefix + name, "unshare", "--uts", "sh", "-c", `hostname "$0" && exec "$@"`, name}
}

// unplug takes a host off the switch, unknown to it.
func (n *network) unplug(host int) (heal func()) {
	n.in("switch", fmt.Sprintf("ip link set port%d nomaster", host))
	return func() { n.in("switch", fmt.Sprintf("ip link set port%d master hub", host)) }
}

// part makes a host's packets to some others vanish, as at a firewall.
func (n *network) part(host int, others ...int) (heal func()) {
	forEach := func(command string) {
		for _, other := range others {
			n.in(n.hosts[host], fmt.Sprintf(command, hostAddress(other)))
		}
	}
	forEach("ip neighbour replace %s lladdr 02:00:00:00:00:01 dev eth0")
	return func() { forEach("ip neighbour delete %s dev eth0") }
}

func (n *network) addWorker(name string, flags ...string) *process {
	there := *n.grid
	args := n.workerArgs(name, 1, append(flags, "--allow-root")...)
	there.launcher = n.addHost(name)
	p := there.start(args...)
	p.says("connected to the server")
	n.untilWorker(name, "ready")
	return p
}

func TestPeersAcrossANetwork(t *testing.T) {
	n := newNetwork(makeGrid(t), "1gbit") // alone, since the server stands in for a peer that stalls
	var text strings.Builder
	for i := 0; text.Len() < 16*mib; i++ {
		fmt.Fprintf(&text, "%d,a line of a table that compresses well,%d\n", i, i%7)
	}
	n.write("table", text.String())
	n.addWorker("a")
	n.addWorker("b")
	first := n.summed("table", "a").Transfer
	if first.FromServer == 0 || first.FromServer > 4*mib {
		t.Errorf("16 MiB of text took %+v", first)
	}
	moved(t, n.summed("table", "b"), 0, first.FromServer)

	walled := n.addWorker("walled")
	n.part(3, 1, 2)
	moved(t, n.summed("table", "walled"), first.FromServer, 0)
	walled.says("cannot fetch from another worker")
}

func TestAFullDiskMovesATaskOrExplainsTheWait(t *testing.T) {
	g := startGrid(t)
	g.smallDisk(g.workerDir("tight"), "64m")
	g.startWorker("tight", 4, "--cache", "1GiB")
	for i := 1; i <= 6; i++ {
		g.writeNoise(fmt.Sprint(i, ".in"), i, 15*mib)
	}
	// Not all four slots have space at once, and old inputs must go.
	equal(t, "the output", g.ok(runOf(sh("wc -c <{}.in", "--range", "1-6", "--input", "{}.in"))...), strings.Repeat("15728640\n", 6))

	free := g.fill(g.workerDir("tight"))
	g.writeNoise("big", 9, 20*mib)
	job := g.submit("--input", "big", "--", "sh", "-c", "echo $SHEAF_WORKER")
	g.until("the explanation", func() bool { return strings.Contains(g.ok("why", job), "of disk in the cache and the sandbox") })
	free()
	g.ok("wait", job)
	equal(t, "the attempts", g.tasks(job)[0].Attempts, 1)

	g.fill(g.workerDir("tight"))
	g.writeNoise("big", 10, 20*mib)
	g.startWorker("roomy", 1)
	equal(t, "the worker", g.ok("run", "--input", "big", "--prefer", `name == "tight"`, "--", "sh", "-c", "echo $SHEAF_WORKER"), "roomy\n")
}

func TestTheBLASTExample(t *testing.T) {
	script, err := filepath.Abs("../../examples/blast/run.sh")
	if err != nil {
		t.Fatal(err)
	}
	onBothGrids(t, func(t *testing.T, g *grid) {
		cmd := g.command()
		cmd.Path, cmd.Args = script, []string{script, "2000", "8"}
		contains(t, "the output", g.launch(cmd).exits(0).stdout(), "for 8 queries, the same as in a sequential run")
		for q := 1; q <= 8; q++ {
			contains(t, "the hits", g.read("hits.tsv"), fmt.Sprintf("q%d\ts%d\t", q, 250*q))
		}
	})
}

// BenchmarkPeerTransfer times a 714 MB input's way to 8 workers, from a server that sends 200 Mbit/s.
func BenchmarkPeerTransfer(b *testing.B) {
	for name, flags := range map[string][]string{"peers": nil, "none": {"--listen", "off"}} {
		b.Run(name, func(b *testing.B) {
			n := newNetwork(makeGrid(b), "200mbit")
			n.patience = 20 * time.Minute
			processes := []*process{n.server}
			for i := range 8 {
				processes = append(processes, n.addWorker(fmt.Sprint("w", i), flags...))
			}
			for round := 0; b.Loop(); round++ {
				n.writeNoise("db", round, 714e6)
				// The tasks wait for each other, so that every worker runs one.
				id := n.submit(n.reaching(fmt.Sprintf(`echo >>"$D/%d"; until [ $(wc -l <"$D/%[1]d") = 8 ]; do sleep 0.1; done`, round),
					"--range", "1-8", "--input", "db")...)
				n.ok("wait", id)
				job := n.status(id)
				b.ReportMetric(job.Ended.Sub(job.Submitted).Seconds(), "s-to-deliver")
				b.ReportMetric(float64(job.Transfer.FromServer)/714e6, "copies-from-server")
			}
			var worker int64
			for _, p := range processes[1:] {
				worker = max(worker, p.peakMemory())
			}
			b.ReportMetric(float64(n.server.peakMemory())/1e6, "server-MB")
			b.ReportMetric(float64(worker)/1e6, "worker-MB")
		})
	}
}
