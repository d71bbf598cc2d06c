//go:build linux && heavy

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/internal/broker/market"
)

// federation is a broker, three grids of one CPU that are its providers, and a user who is logged in to all four.
// Of the providers, far has the highest bandwidth and near the lowest.
type federation struct {
	// The grid is the user's home.
	*grid
	hub    *grid
	broker *process
	sites  map[string]*provider
}

type provider struct {
	*grid
	worker, publisher *process
}

// startBroker returns a federation that has nothing else yet.
func startBroker(t *testing.T, flags ...string) *federation {
	t.Helper()
	f := &federation{grid: newGrid(t), sites: map[string]*provider{}}
	f.hub = f.elsewhere()
	f.restartBroker(flags...)
	return f
}

func (f *federation) restartBroker(flags ...string) {
	f.t.Helper()
	f.broker = f.hub.start(append([]string{"broker", "start"}, flags...)...)
	f.broker.says("INFO brokering")
}

func (f *federation) populate() *federation {
	f.t.Helper()
	f.ok("broker", "login", "--broker", "campus", f.hub.ok("broker", "token", "user", "alice"))
	for i, name := range []string{"near", "mid", "far"} {
		p := &provider{grid: f.elsewhere()}
		p.startServer()
		p.worker = p.startWorker(name, 1, "--allow-root")
		p.ok("broker", "login", f.hub.ok("broker", "token", "provider", name))
		p.publisher = p.start("broker", "provide", "--price", fmt.Sprint(i+1), "--bandwidth", fmt.Sprint(i+1, "00MB"), "--contact", "root@"+name)
		p.publisher.says("INFO providing")
		f.ok("login", "--grid", name, p.token("user", "alice"))
		f.sites[name] = p
	}
	return f
}

func (f *federation) untilProvider(name, what string, holds func(market.Provider) bool) {
	f.t.Helper()
	f.until(name+" to be "+what, func() bool {
		return slices.ContainsFunc(report[market.Provider](f.grid, "broker", "providers"), func(p market.Provider) bool { return p.Name == name && holds(p) })
	})
}

func (f *federation) untilState(name, state string) {
	f.t.Helper()
	f.untilProvider(name, state, func(p market.Provider) bool { return p.State == state })
}

func brokered(verb, kind, script string, flags ...string) []string {
	return append([]string{verb, "--broker", "campus", "--type", kind}, sh(script, flags...)...)
}

// runsAt checks where a job of some type runs, and what is said of that.
func (f *federation) runsAt(kind, want string, phrases ...string) {
	f.t.Helper()
	equal(f.t, "where "+kind+" ran", f.run(brokered("run", kind, "echo $SHEAF_WORKER")...).exits(0, phrases...).stdout(), want+"\n")
}

// spoil has a job fail at a provider, and waits until the broker knows.
func (f *federation) spoil(name string) {
	f.t.Helper()
	f.sites[name].run("run", "--", "false").exits(1)
	f.untilProvider(name, "failing", func(p market.Provider) bool { return p.FailureRate > 0 })
}

func TestBrokerBreaksTiesAndRemembersTypes(t *testing.T) {
	f := startBroker(t).populate()
	f.runsAt("blast", "far", "highest bandwidth")
	f.spoil("far")
	f.runsAt("fold", "mid", "highest bandwidth of those that fail least")
	f.spoil("mid")
	f.runsAt("render", "near", "lowest failure rate")
	f.runsAt("blast", "far", "chosen for blast before")

	f.broker.kill()
	f.run(brokered("run", "blast", "true")...).exits(3, "cannot reach the broker")
	f.restartBroker()
	f.untilState("far", "ready")
	f.runsAt("blast", "far", "chosen for blast before")
	blast := report[market.Type](f.grid, "broker", "types")[0]
	equal(t, "the matches and searches of blast", fmt.Sprint(blast.Name, blast.Matches, blast.Searches), "blast3 1")

	f.run("broker", "forget", "blast").exits(1, "token for its owner")
	f.hub.ok("broker", "forget", "blast")
	f.runsAt("blast", "near", "lowest failure rate")
}

func TestBrokerDropsAProviderThatDies(t *testing.T) {
	f := startBroker(t).populate()
	f.runsAt("blast", "far")

	// The user finds it dead before the broker does, as when a whole site loses its network.
	far := f.sites["far"]
	f.until("far's publisher to be frozen after a report of room", func() bool {
		far.publisher.signal(syscall.SIGCONT)
		f.untilState("far", "ready")
		far.publisher.signal(syscall.SIGSTOP)
		return report[market.Provider](f.grid, "broker", "providers")[0].State == "ready"
	})
	far.stopServer(syscall.SIGKILL)
	f.runsAt("blast", "mid", "passing over far: cannot reach the server")
	far.publisher.signal(syscall.SIGCONT)
	f.untilState("far", "lost")
	f.runsAt("blast", "mid", "highest bandwidth")

	f.sites["mid"].stopServer(syscall.SIGKILL)
	f.broker.says(`provider dropped name=mid reason="its grid is out of service"`)
	f.runsAt("blast", "near", "no other suits")
	f.runsAt("blast", "near", "chosen for blast before")

	f.sites["near"].publisher.stop()
	f.run(brokered("run", "blast", "true")...).exits(1, "no provider can take", "far: it is lost", "mid: it is lost", "near: it is lost")
	f.sites["mid"].startServer()
	f.untilState("mid", "ready")
	f.runsAt("blast", "mid")
}

func TestBrokerMovesOnlyWorkThatIsSafeToRepeat(t *testing.T) {
	f := startBroker(t).populate()
	script := fmt.Sprintf("[ $SHEAF_WORKER-{} != far-2 ] || { echo > %s; sleep 600; }; echo {} $SHEAF_WORKER | tee {}.txt", f.path("stuck"))
	safe := f.start(brokered("run", "safe", script, "--range", "1-2", "--output", "{}.txt", "--keep-order", "--provider-timeout", "1s")...)
	f.until("the first task to be printed, and the second to begin", func() bool { return safe.stdout() != "" && f.read("stuck") != "" })
	f.sites["far"].stopServer(syscall.SIGKILL)
	safe.exits(0, "far has been silent", "sheaf cancel 1 --grid far", "starting again at mid")
	equal(t, "the output", safe.stdout(), "1 far\n2 mid\n")
	equal(t, "the delivered files", f.read("1.txt")+f.read("2.txt"), "1 mid\n2 mid\n")

	unsafe := f.start(brokered("run", "unsafe", "echo $SHEAF_WORKER >> ran; "+gate("go")+"; echo done", "--provider-timeout", "1s")...)
	f.untilWords("ran", 1)
	f.sites["mid"].stopServer(syscall.SIGKILL)
	unsafe.says("not known to be safe to run twice")
	f.open("go")
	f.sites["mid"].startServer()
	equal(t, "the output", unsafe.exits(0).stdout(), "done\n")

	once := f.start(brokered("run", "unsafe", "echo $SHEAF_WORKER >> ran; sleep 600", "--on-lost", "fail", "--provider-timeout", "1s")...)
	at := f.untilWords("ran", 2)[1]
	f.sites[at].stopServer(syscall.SIGKILL)
	once.exits(3, "--on-lost fail", "is not cancelled")
	equal(t, "where the unsafe jobs ran", f.read("ran"), "mid\n"+at+"\n")
}

// failAfter makes the user's login at a provider lead through a link that breaks for good once one
// connection has sent some bytes over it.
func (f *federation) failAfter(name string, bytes int64) {
	f.t.Helper()
	p := f.sites[name]
	server := "127.0.0.1:" + servingPort.FindStringSubmatch(p.server.stderr())[1]
	link, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.t.Cleanup(func() { _ = link.Close() })
	broken, cut := context.WithCancel(f.t.Context())
	carry := func(near net.Conn) {
		context.AfterFunc(broken, func() { _ = near.Close() })
		if far, err := new(net.Dialer).DialContext(broken, "tcp", server); err == nil {
			defer func() { _ = far.Close() }()
			go func() { _, _ = io.Copy(near, far) }()
			if _, err := io.CopyN(far, near, bytes); err == nil {
				cut()
			}
		}
	}
	go func() {
		for near, err := link.Accept(); err == nil; near, err = link.Accept() {
			go carry(near)
		}
	}()
	f.ok("login", "--grid", name, p.token("user", "alice", "--advertise", link.Addr().String()))
}

func TestBrokerProviderLostDuringSubmission(t *testing.T) {
	f := startBroker(t).populate()
	bulk := strings.Repeat("x", 100_000)
	f.write("input", bulk)
	f.failAfter("far", 50_000)
	run := f.run(brokered("run", "a", "echo $SHEAF_WORKER", "--input", "input", "--provider-timeout", "1s")...)
	equal(t, "where it ran", run.exits(0, "passing over far: it was lost while the inputs were being sent").stdout(), "mid\n")

	// The user cannot tell a job that never arrived from an answer that never came back.
	f.failAfter("far", 50_000)
	unsafe := brokered("submit", "a", "true", "--env", "BULK="+bulk, "--provider-timeout", "1s")
	f.run(unsafe...).exits(3, "may have accepted the job: see `sheaf status --grid far`")
	equal(t, "the jobs at the next provider", len(report[struct{}](f.grid, "status", "--grid", "mid")), 1)
}

func TestBrokerQueueIsMaxMinMax(t *testing.T) {
	f := startBroker(t).populate()
	for name, p := range f.sites {
		p.submit(sh(gate("free-" + name))...)
		f.untilState(name, "full")
	}
	var runs []*process
	enqueue := func(duration string) *process {
		p := f.start(brokered("run", "t"+duration, "echo "+duration+" >> ran; "+gate("go"), "--duration", duration)...)
		p.says("waiting in the broker's queue for room at far, mid, near")
		return p
	}
	for _, duration := range []string{"10", "29", "3", "7", "12"} {
		runs = append(runs, enqueue(duration))
	}
	quitter := enqueue("1")
	quitter.signal(syscall.SIGINT)
	quitter.exits(130)
	var listed []float64
	for _, row := range report[market.Queued](f.grid, "broker", "queue") {
		listed = append(listed, row.Duration)
	}
	equal(t, "the queue", fmt.Sprint(listed), "[3 29 7 12 10]")

	f.open("free-mid")
	f.untilWords("ran", 1)
	runs = append(runs, enqueue("2")) // it is the shortest, but the round has begun
	f.open("go")
	for _, p := range runs {
		p.exits(0, "the broker chose mid")
	}
	equal(t, "the order in which they ran", strings.Join(f.words("ran"), " "), "3 29 7 12 10 2")
}

func TestBrokerQueueOutlastsItsRestart(t *testing.T) {
	f := startBroker(t).populate()
	for _, name := range []string{"mid", "far"} {
		f.ok("logout", "--grid", name)
	}
	f.sites["near"].submit(sh(gate("free"))...)
	f.untilState("near", "full")
	waiting := f.start(brokered("run", "blast", "echo $SHEAF_WORKER")...)
	waiting.says("far has room, but you have no login there: ask root@far")
	f.broker.stop()
	waiting.says("waiting for it to come back")
	f.restartBroker()
	f.open("free")
	equal(t, "where it ran", waiting.exits(0).stdout(), "near\n")
}

func TestBrokerHeedsCostAndAdmission(t *testing.T) {
	f := startBroker(t, "--max-cost", "100").populate()
	submit := func(kind string, flags ...string) *process {
		return f.run(brokered("submit", kind, "echo {} $SHEAF_WORKER", append(flags, "--range", "1-2")...)...)
	}
	submit("a", "--duration", "51h").exits(1, "near: it would cost 102 (102 h of CPU at 1), and the broker accepts up to 100")
	submit("a", "--time-limit", "30m", "--max-cost", "0.5").exits(1, "near: it would cost 1 (1 h of CPU at 1), which is over your --max-cost of 0.5")
	submit("a", "--cpus", "2").exits(1, "far: it has no worker with 2 CPUs")
	for name := range f.sites {
		equal(t, "the jobs at "+name, f.ok("status", "--grid", name, "--json"), "")
	}

	job := submit("a", "--duration", "30m", "--max-cost", "2.5").exits(0, "chose mid, at a cost of about 2", "`sheaf wait 1 --grid mid`")
	equal(t, "what submit printed", job.stdout(), "1\n")
	f.ok("wait", "1", "--grid", "mid")
	equal(t, "its output", f.ok("logs", "1", "--grid", "mid"), "1 mid\n2 mid\n")

	// The broker hears nothing of conditions, so it is the providers that turn this one away.
	picky := submit("b", "--require", `name == "near"`, "--json").exits(0, "passing over far", "passing over mid")
	contains(t, "what submit printed", picky.stdout(), `"id":1,`, `"grid":"near","provider":"near","cost":2}`)

	f.sites["far"].ok("user", "rm", "alice")
	f.runsAt("c", "mid", "passing over far", "revoked")
	f.ok("logout", "--grid", "mid")
	f.ok("logout", "--grid", "near")
	submit("c").exits(1, "far: this grid does not know the token", "mid: it would fit, but you have no login there: ask root@mid")

	f.hub.ok("broker", "token", "revoke", report[struct{ ID string }](f.hub, "broker", "token", "list")[2].ID)
	f.sites["near"].publisher.exits(1, "revoked")
	f.untilState("near", "lost")
}

func TestBrokerCountsOpenWorkersAndEachJobsOwnCPUs(t *testing.T) {
	f := startBroker(t).populate()
	f.sites["near"].startWorker("closed", 16, "--grid-owner-only")
	f.sites["near"].startWorker("wide", 8, "--allow-root")
	f.untilProvider("near", "to have 9 CPUs", func(p market.Provider) bool { return p.CPUs == 9 })
	f.write("flow.yaml", "command: 'true'\njobs:\n  many: {range: 1-100}\n  wide: {cpus: 8}\n")
	f.run("submit", "--type", "flow", "--max-cost", "100", "-f", "flow.yaml").exits(1, "near: it would cost 108 ")
}
