//go:build linux

package main

import (
	"math"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
	"sheaf/internal/lab/sim"
	"sheaf/policy"
)

// sizes is a table whose rows, longest first, are b d a c.
const sizes = "name,cost\na,20\nb,2m\nc,1.5\nd,90s\n"

func (g *grid) startsWere(what, want string) {
	g.t.Helper()
	equal(g.t, "the order of starts "+what, strings.Join(g.words("starts"), " "), want)
	g.write("starts", "")
}

func TestEveryPolicyFinishesASizedJob(t *testing.T) {
	g := startGrid(t)
	g.startWorker("one", 1)
	g.startWorker("two", 2)
	g.startWorker("three", 1)
	for _, p := range policy.Builtin() {
		args := []string{"run", "--range", "1-9", "--size", "{}", "--policy", p.Name, "--keep-order", "--", "echo", "{}"}
		if p.GridOnly {
			g.start(args...).exits(2, p.Name+" decides which job is next", "start the server with --policy "+p.Name)
		} else {
			equal(t, "the output under "+p.Name, g.ok(args...), numbers(9))
		}
	}
}

func TestLongestTasksStartFirst(t *testing.T) {
	g := startGrid(t)
	g.write("sizes.csv", sizes)
	note := func(flags ...string) []string {
		return sh("echo $0 >>starts; [ ! -e fail ]", append([]string{"--table", "sizes.csv", "--policy", "lsfn"}, flags...)...)
	}
	job := g.submit(append(note("--size", "cost"), "{name}")...)
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	g.write("fail", "")
	g.startWorker("w", 1)
	g.start("wait", job).exits(1)
	g.startsWere("after a restart", "b d a c")
	g.ok("retry", job)
	g.start("wait", job).exits(1)
	g.startsWere("after a retry", "b d a c")

	for size, want := range map[string]string{"cost": "b d a c", "{cost}": "b d a c", "{#}0": "d c b a", "5": "a b c d"} {
		g.start(runOf(append(note("--size", size), "{name}"))...).exits(1)
		g.startsWere("with --size "+size, want)
	}
	for policy, want := range map[string]string{"pf": "high medium low", "midsfn": "medium high low"} {
		g.ok("run", "--param", "p=low,medium,high", "--power", "p", "--policy", policy, "--shell", "--", "echo {p} >>starts")
		g.startsWere("under "+policy, want)
	}
}

func TestBadHintsAreRefused(t *testing.T) {
	g := startGrid(t)
	for _, c := range [][3]string{
		{"--size", "big", `--size, for task 2: "big" is not a size`},
		{"--size", "-1", `--size, for task 2: "-1" is not a size`},
		{"--size", "NaN", `--size, for task 2: "NaN" is not a size`},
		{"--size", "-5s", `--size, for task 2: "-5s" is not a size`},
		{"--power", "huge", `--power, for task 2: "huge" is not a power`},
		{"--power", "Inf", `--power, for task 2: "Inf" is not a power`},
	} {
		g.start("submit", "--param", "x=1,"+c[1], c[0], "x", "--", "echo", "{x}").exits(2, c[2])
	}
	g.start("submit", "--param", "x=1,2", "--size", "y", "--", "echo", "{x}").exits(2, "--size", `"y"`)
	g.start("submit", "--policy", "nonesuch", "--", "true").exits(2, `no policy named "nonesuch"`)
	equal(t, "the first job that is accepted", g.submit("--", "true"), "1")
}

func TestServerKeepsItsPolicyAndOrder(t *testing.T) {
	g := newGrid(t)
	g.start("server", "start", "--listen", "127.0.0.1:0", "--order", "lsfn").exits(2, `no job order named "lsfn"`)
	g.startServer("--policy", "ssfn", "--order", "max-min-max")
	g.stopServer(syscall.SIGTERM)
	g.startServer()
	g.server.says("policy=ssfn order=max-min-max")

	var jobs []string
	for _, size := range []string{"10", "29", "3", "7", "12"} {
		jobs = append(jobs, g.submit(sh("echo "+size+" >>starts", "--size", size)...))
	}
	g.startWorker("w", 1)
	g.ok(append([]string{"wait"}, jobs...)...)
	g.startsWere("of jobs", "3 29 7 12 10")
	g.write("sizes.csv", sizes)
	g.ok("run", "--table", "sizes.csv", "--size", "cost", "--shell", "--", "echo {name} >>starts")
	g.startsWere("of tasks", "c a d b")

	g.stopServer(syscall.SIGTERM)
	g.startServer("--policy", "easy")
	g.server.says("policy=easy order=easy")
	equal(t, "the policy of an earlier job", g.status(jobs[0]).Policy, "ssfn")
	equal(t, "the output of a job under it", g.ok("run", "--", "echo", "hello"), "hello\n")
}

// One slot is held throughout, so the narrow tasks could have the other for ever.
func TestWideTaskIsNotStarved(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	g.submit(sh("echo holder >>starts; " + gate("go"))...)
	g.untilWords("starts", 1)
	wide := g.submit(sh("echo wide >>starts", "--cpus", "2")...)
	narrow := g.submit(sh("echo narrow >>starts", "--range", "1-3")...)
	equal(t, "the narrow tasks", g.status(narrow).Tasks, client.Counts{Total: 3, Waiting: 3})
	g.open("go")
	g.ok("wait", wide, narrow)
	g.startsWere("", "holder wide narrow narrow narrow")
}

func TestLabReplaysARealJob(t *testing.T) {
	g := startGrid(t)
	job := g.submit("--param", "s=0.1,0.3,0.2,x", "--policy", "fcfs", "--", "sleep", "{s}")
	g.start("lab", "simulate", "--job", job).exits(1, "has not ended")
	g.start("lab", "simulate", "--job", "99").exits(1, "99")
	g.startWorker("w", 1)
	g.start("wait", job).exits(1)

	var sum, longest float64
	for _, task := range g.tasks(job + ".1-3") {
		sum, longest = sum+float64(task.Duration), max(longest, float64(task.Duration))
	}
	g.start("lab", "simulate", "--job", job).exits(0, "job 1 really took", "under fcfs on 1 worker", "leaves out 1 task")
	for want, flags := range map[float64][]string{sum: nil, longest: {"--slots", "3"}} {
		got := report[sim.Result](g, append([]string{"lab", "simulate", "--job", job}, flags...)...)[0]
		if got.Policy != "fcfs" || got.Tasks != 3 || math.Abs(got.Makespan-want) > 1e-3 {
			t.Errorf("with %v the result is %+v, want a makespan of %v", flags, got, want)
		}
	}
	contains(t, "the comparison", g.ok("lab", "compare", "--job", job), "fcfs", "auto", "heft")

	failed := g.submit("--", "false")
	g.start("wait", failed).exits(1)
	g.start("lab", "simulate", "--job", failed).exits(1, "no task of job 2 succeeded")
}

func TestMaxWaitPassesAJobAhead(t *testing.T) {
	g := startGrid(t)
	first := g.submit(sh("echo first >>starts")...)
	urgent := g.submit(sh("echo urgent >>starts", "--max-wait", "1ms")...)
	g.startWorker("w", 1)
	g.ok("wait", first, urgent)
	g.startsWere("", "urgent first")
}
