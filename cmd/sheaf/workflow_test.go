//go:build linux

package main

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
	"sheaf/internal/jobgraph"
)

// ranSorted is what tasks have added to the file "ran".
func (g *grid) ranSorted() string {
	return strings.Join(slices.Sorted(slices.Values(g.words("ran"))), " ")
}

func TestWorkflowExampleCountsThePrimes(t *testing.T) {
	g := newGrid(t)
	example, err := filepath.Abs("../../examples/workflow/primes.yaml")
	g.must(err)
	const answer = "78498 primes; the widest gap is 114, after 492113\n"
	equal(t, "the output", g.run("run", "-f", example).exits(0, "3 jobs succeeded").stdout(), answer)
	equal(t, "the files", g.listing(""), "primes.txt="+answer)
}

func TestWorkflowOutputsTravelBetweenWorkers(t *testing.T) {
	g := startGrid(t)
	g.startWorker("a", 1, "--label", "side=a")
	g.startWorker("b", 1, "--label", "side=b")
	g.write("flow.yaml", `jobs:
  all:
    require: labels.side == "a"
    input-from: copy
    command: grep . */copy > all
    output: all
  make:
    require: labels.side == "a"
    param: {word: [x, y z]}
    command: echo {word} $SHEAF_WORKER > made
    output: made
  copy:
    require: labels.side == "b"
    after-each: make
    input-from: make
    command: echo $(cat made) {word} $SHEAF_WORKER > copy
    output: copy
`)
	equal(t, "the ids, in the file's order", g.submit("-f", "flow.yaml"), "3\n1\n2")
	g.ok("wait", "3")
	g.ok("fetch", "3", "--into", "results")
	equal(t, "the files", g.listing("results"), "all=1/copy:x a x b\n2/copy:y z a y z b\n")
	equal(t, "a later job's inputs", g.ok("run", "--input-from", "1", "--", "cat", "2/made"), "y z a\n")
}

func TestWorkflowFailureIsNamedAndRetryResumes(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	g.write("flow.yaml", `env: [D]
replicate: off
jobs:
  first:
    range: 1-3
    command: echo first{} >> "$D/ran"; echo {} > in; test {} != 2 || cat "$D/mended"
    output: in
  second:
    after-each: first
    input-from: first
    command: echo second{} >> "$D/ran"; cp in out{}
    output: out{}
  last:
    input-from: second
    command: echo last >> "$D/ran"; cat out*
  tidy:
    after-any: last
    command: echo tidy >> "$D/ran"
`)
	g.run("run", "--env", "D="+g.dir, "-f", "flow.yaml").exits(1, "1 of 4 jobs succeeded", "mended: No such file", "`sheaf retry 1`")
	equal(t, "what ran", g.ranSorted(), "first1 first2 first3 second1 second3 tidy")
	for _, target := range []string{"2.2", "3"} {
		task := g.tasks(target)[0]
		equal(t, "the outcome of "+target, task.Outcome, client.OutcomeStranded)
		contains(t, "the error of "+target, task.Error, "job 1 (first)")
	}
	contains(t, "why", g.ok("why", "3"), "job 1 (first)", "sheaf retry 1")
	contains(t, "the graph", g.ok("graph", "2"), "1 (first)", "stranded", "after-any 3 (last)")
	g.run("retry", "3").exits(0, "`sheaf retry 1`")

	g.open("mended")
	g.ok("retry", "1")
	g.ok("wait", "1", "2", "3", "4")
	equal(t, "the last job's output", g.ok("logs", "3"), numbers(3))
	equal(t, "what ran", g.ranSorted(), "first1 first2 first2 first3 last second1 second2 second3 tidy")
}

func TestDependencyFlags(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	first := g.submit(sh("[ {} = 1 ] || "+gate("go"), "--range", "1-2")...)
	whole := g.submit(sh("echo whole >> ran", "--after", first)...)
	ended := g.submit(sh("echo any >> ran", "--after-any", first)...)
	each := g.submit(sh("echo each{} >> ran", "--after-each", first, "--range", "1-2")...)
	g.ok("wait", each+".1")
	equal(t, "what ran", g.ranSorted(), "each1")
	contains(t, "the list of jobs", g.ok("status"), "waiting for job 1")

	g.ok("cancel", first)
	g.ok("wait", ended)
	g.run("wait", whole).exits(1, "stranded", "cancelled", "`sheaf retry --cancelled 1`")
	contains(t, "why", g.ok("why", whole), "`sheaf retry --cancelled 1`")
	g.open("go")
	g.ok("retry", "--cancelled", first)
	g.ok("wait", whole, each)
	equal(t, "what ran", g.ranSorted(), "any each1 each2 whole")

	g.run("submit", "--after", "99", "--", "true").exits(2, "there is no job 99")
	g.run("submit", "--after-each", first, "--range", "1-3", "--", "true").exits(2, "a task of the same index")
	g.run("submit", "--input-from", first, "--", "true").exits(2, "job 1 has no --output")
	g.run("submit", "--input-from", first, "--after-any", first, "--", "true").exits(2, "cannot go with --after-any")
	g.run("submit", "--after-each", first, "--", "true").exits(0, "has one task where job 1 has 2")
	g.write("one.yaml", "command: echo\ntag: true\n")
	g.run("submit", "-f", "one.yaml").exits(0, "only `sheaf run` heeds tag")
}

// gatedFlow stops in its second job, at the gate "go".
var gatedFlow = `replicate: off
jobs:
  first:
    command: echo first >> "$D/ran"; echo kept > a
    output: a
  second:
    input-from: first
    command: echo second >> "$D/ran"; ` + gate(`"$D/go"`) + `; cp a b
    output: b
  third:
    input-from: [first, second]
    command: echo third >> "$D/ran"; cat a b
  tidy:
    after-any: third
    command: echo tidy >> "$D/ran"
`

func (g *grid) startGatedFlow() (run, worker *process) {
	g.t.Helper()
	worker = g.startWorker("w", 1)
	g.write("flow.yaml", gatedFlow)
	run = g.start("run", "--env", "D="+g.dir, "-f", "flow.yaml")
	g.untilWords("ran", 2)
	return run, worker
}

func TestWorkflowOutlastsServerRestart(t *testing.T) {
	g := startGrid(t)
	run, _ := g.startGatedFlow()
	g.stopServer(syscall.SIGKILL)
	run.says("waiting for it to come back")
	g.open("go")
	g.startServer()
	equal(t, "the output", run.exits(0, "4 jobs succeeded").stdout(), "kept\nkept\n")
	equal(t, "what ran", g.ranSorted(), "first second third tidy")
}

// The first job's output must outlast the worker that made it.
func TestWorkflowOutlastsItsWorker(t *testing.T) {
	g := startGrid(t)
	run, worker := g.startGatedFlow()
	worker.kill()
	g.startWorker("other", 1)
	g.untilWords("ran", 3)
	g.open("go")
	equal(t, "the output", run.exits(0, "4 jobs succeeded").stdout(), "kept\nkept\n")
	equal(t, "what ran", g.ranSorted(), "first second second third tidy")
}

func TestWorkflowInterruptCancelsEveryJob(t *testing.T) {
	g := startGrid(t)
	run, _ := g.startGatedFlow()
	run.signal(syscall.SIGINT)
	run.exits(130, "cancelled jobs 1 to 4")
	var states []string
	for _, node := range report[jobgraph.Node](g, "graph", "1") {
		states = append(states, string(node.State))
	}
	equal(t, "the states", strings.Join(states, " "), "succeeded cancelled cancelled cancelled")

	g.open("go")
	g.ok("retry", "--cancelled", "2", "3", "4")
	g.ok("wait", "4")
	equal(t, "what ran", g.ranSorted(), "first second second third tidy")
}
