//go:build linux

package main

import (
	"os"
	"strings"
	"testing"

	"sheaf/client"
)

// stall never ends on a worker that has SLOW set, and leaves its process id in "stuck".
const stall = `[ -z "$SLOW" ] || { echo $$ >>"$D/stuck"; exec sleep 600; }; `

// lingers is a task that leaves its process id in "pids", and waits for the file "go".
var lingers = `echo $$ >>"$D/pids"; ` + gate(`"$D/go"`)

func (g *grid) copies(job string) client.Copies {
	g.t.Helper()
	copies := g.status(job).Copies
	if copies == nil {
		g.t.Fatalf("job %s may not be copied", job)
	}
	return *copies
}

func TestSlowWorkerIsRaced(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"auto", "replica"} {
		t.Run(policy, func(t *testing.T) {
			g := startGrid(t)
			g.startWorker("slow", 1, "--env", "SLOW=1")
			p := g.start(runOf(g.reaching("echo $SHEAF_WORKER >out; echo {} $SHEAF_WORKER; "+stall,
				"--range", "1-4", "--output", "out", "--into", "out", "--keep-order", "--policy", policy))...)
			g.untilPids("stuck", 1)
			g.startWorker("fast", 1)
			p.exits(0, "4 tasks succeeded", "1 of 1 copy won")
			g.untilGone(g.untilPids("stuck", 1)...)
			equal(t, "the output", p.stdout(), "1 fast\n2 fast\n3 fast\n4 fast\n")
			equal(t, "the logs", g.ok("logs", "1"), p.stdout())
			equal(t, "the files", g.listing("out"), "1/out=fast\n2/out=fast\n3/out=fast\n4/out=fast\n")
			copies := g.copies("1")
			equal(t, "the copies made and won", [2]int{copies.Made, copies.Won}, [2]int{1, 1})
			equal(t, "the winner", g.tasks("1.1")[0].Worker, "fast")
			equal(t, "the state of the loser", g.worker("slow").State, "ready")
		})
	}
}

func TestLiveOutputIsNotRepeatedByTheCopyThatWins(t *testing.T) {
	g := startGrid(t)
	g.startWorker("slow", 1, "--env", "SLOW=1")
	p := g.start(runOf(g.reaching("echo first; echo warned >&2; "+stall+"echo last", "--sandbox", "--policy", "replica"))...)
	g.until("the live output", func() bool { return p.stdout() == "first\n" })
	p.says("warned")
	g.startWorker("fast", 1)
	p.exits(0, "1 of 1 copy won")
	equal(t, "the output", p.stdout(), "first\nlast\n")
	equal(t, "the warnings", strings.Count(p.stderr(), "warned"), 1)
}

func TestOneFailureInARaceDoesNotFailTheTask(t *testing.T) {
	t.Parallel()
	for failing, surviving := range map[string]string{"copy": "first", "first": "copy"} {
		t.Run(failing, func(t *testing.T) {
			g := startGrid(t)
			g.startWorker("first", 1)
			p := g.start(runOf(g.reaching(`echo $$ >>"$D/pids"; echo begun; `+gate(`"$D/$SHEAF_WORKER"`)+
				"; echo $SHEAF_WORKER >out; [ $SHEAF_WORKER != "+failing+" ] && echo ended", "--output", "out", "--policy", "replica"))...)
			g.untilPids("pids", 1)
			g.startWorker("copy", 1)
			g.untilPids("pids", 2)
			g.open(failing)
			g.until("the failure", func() bool { return g.worker(failing).Running == 0 })
			equal(t, "the job's state", g.status("1").State, client.Running)
			g.open(surviving)
			p.exits(0)
			equal(t, "the file", g.read("out"), surviving+"\n")
			equal(t, "the output", p.stdout(), "begun\nended\n")
			equal(t, "the attempts", len(g.words("pids")), 2)
		})
	}
}

// How many copies such a task gets depends on the speeds that were measured, so the core's stories count them.
func TestCopiesOfATaskThatIsLongEverywhereEndWithIt(t *testing.T) {
	g := startGrid(t)
	for _, name := range []string{"a", "b", "c"} {
		g.startWorker(name, 1)
	}
	job := g.submit(g.reaching(`[ {} != 1 ] || { echo $$ >>"$D/pids"; `+gate(`"$D/go$SHEAF_ATTEMPT"`)+"; }", "--range", "1-8", "--sandbox")...)
	g.untilPids("pids", 2)
	g.open("go1")
	g.run("wait", job).exits(0, "won")
	g.untilGone(g.untilPids("pids", 2)...)
	if copies := g.copies(job); copies.Won >= copies.Made {
		t.Errorf("no copy lost: %+v", copies)
	}
}

func TestCopiesGiveWayToANewJob(t *testing.T) {
	g := startGrid(t)
	g.startWorker("first", 1)
	job := g.submit(g.reaching(lingers, "--sandbox", "--policy", "replica")...)
	g.untilPids("pids", 1)
	g.startWorker("spare", 1)
	pids := g.untilPids("pids", 2)
	equal(t, "the workers with copies", strings.Join(g.tasks(job)[0].Copies, " "), "spare")
	equal(t, "where the new job ran", g.ok(runOf(sh("echo $SHEAF_WORKER"))...), "spare\n")
	g.untilGone(pids[1])
	equal(t, "whether the first attempt lives", alive(pids[0]), true)
	g.open("go")
	g.ok("wait", job)
	if copies := g.copies(job); copies.Waste <= 0 {
		t.Errorf("the copy that gave way cost nothing: %+v", copies)
	}
}

// The policy replica copies at once whatever it may, so a later job that has come and
// gone shows that it had the chance.
func TestOnlySafeJobsAreCopied(t *testing.T) {
	g := startGrid(t)
	g.startWorker("a", 1)
	g.startWorker("b", 1)
	g.write("in", "")
	g.must(os.Mkdir(g.path("void"), 0o700))
	for _, c := range []struct {
		flags, dir string
		attempts   int
	}{
		{"", "", 1}, {"--input in", "", 1}, {"--input .", "void", 1}, {"--sandbox --replicate off", "", 1}, {"--sandbox --on-lost fail", "", 1},
		{"--replicate on", "", 2},
	} {
		submit := g.command(append([]string{"submit"}, g.reaching(lingers, strings.Fields(c.flags+" --policy replica")...)...)...)
		submit.Dir = g.path(c.dir)
		p := g.launch(submit).exits(0)
		job := strings.TrimSpace(p.stdout())
		equal(t, "the warning after "+c.flags, strings.Contains(p.stderr(), "will make no copies"), c.attempts == 1)
		g.untilPids("pids", c.attempts)
		if c.attempts == 1 {
			g.ok("run", "--", "true")
		}
		equal(t, "whether copies are counted after "+c.flags, g.status(job).Copies != nil, c.attempts > 1)
		equal(t, "the attempts after "+c.flags, len(g.words("pids")), c.attempts)
		g.ok("cancel", job)
		g.untilGone(g.untilPids("pids", 1)...)
		g.write("pids", "")
	}
	g.run("submit", "--replicate", "on", "--on-lost", "wait", "--", "true").exits(2, "forbids")
	g.run("submit", "--replicate", "often", "--", "true").exits(2, "auto, on or off")
	g.run("submit", "--sandbox", "--", "true").exits(0, "--replicate off")
}
