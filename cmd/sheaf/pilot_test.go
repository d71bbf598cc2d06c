//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sheaf/internal/pilot"
	"sheaf/internal/pilot/fleet"
)

// mockSlurm is sbatch, squeue and scancel. The file "mood" says what sbatch does. A job is a file under
// jobs/ with its line of the listing, and all that sbatch is given goes to "given".
var mockSlurm = map[string]string{
	"sbatch": `script=$(cat); { echo "$@" "$script"; env; } >>given
		for option; do case $option in --job-name=*) name=${option#*=} ;; --chdir=*) dir=${option#*=} ;; --output=*) log=${option#*=} ;; esac; done
		case $(cat mood) in
		reject) echo "sbatch: error: Batch job submission failed: Invalid account" >&2; exit 1 ;;
		queue) echo "$$|PENDING|$name|Priority" >"jobs/$name" ;;
		run) echo "$$|RUNNING|$name|None" >"jobs/$name"
			(printf %s "$script" | sh; rm -f "jobs/$name") >"$dir/$log" 2>&1 & ;;
		esac
		echo "$$;cluster"`,
	"squeue":  `cat jobs/* 2>/dev/null; echo "1|RUNNING|another job|None"`,
	"scancel": `rm -f "jobs/${1#--name=}"`,
}

func (g *grid) mockSlurm(mood string) {
	g.must(os.Mkdir(g.path("bin"), 0o700))
	g.must(os.Mkdir(g.path("jobs"), 0o700))
	g.write("mood", mood)
	for name, script := range mockSlurm {
		g.write(name, script)
		// A file that was just written may be open in another test's child, and then cannot be run.
		g.must(os.Symlink(mockProgram, g.path("bin/"+name)))
	}
}

var mockProgram, _ = filepath.Abs("testdata/pilot/mock")

// startPilots polls quickly, and finds programs in bin/ first. Its pilots are gone within a minute, whatever happens.
func (g *grid) startPilots(kind string, flags ...string) *process {
	cmd := g.command(slices.Concat([]string{"pilot", "start", kind, "--poll", "100ms", "--idle-timeout", "2s", "--time-limit", "1m"}, flags)...)
	cmd.Env = append(cmd.Env, "PATH="+g.path("bin")+":"+os.Getenv("PATH"), "TMPDIR="+g.root, "SHEAF_JOIN="+g.token("worker"))
	return g.launch(cmd)
}

func (g *grid) fleet() pilot.Status {
	g.t.Helper()
	return append(report[pilot.Status](g, "pilot", "status"), pilot.Status{})[0]
}

func (g *grid) untilPilots(states ...fleet.State) {
	g.t.Helper()
	g.until(fmt.Sprint("the pilots to be ", states), func() bool {
		return slices.EqualFunc(g.fleet().Pilots, states, func(p fleet.Pilot, state fleet.State) bool { return p.State == state })
	})
}

// untilPilotsHaveLeft also checks that the grid has forgotten them.
func (g *grid) untilPilotsHaveLeft() {
	g.t.Helper()
	g.untilPilots()
	equal(g.t, "the workers", g.ok("worker", "list"), "")
	tokens, _ := filepath.Glob(filepath.Join(g.fleet().Dir, "*.token"))
	equal(g.t, "the number of token files", len(tokens), 0)
}

func (g *grid) files(dir string) int {
	g.t.Helper()
	files, err := os.ReadDir(dir)
	g.must(err)
	return len(files)
}

func TestPilotsOutlastABatchSystemThatRejectsAndForgets(t *testing.T) {
	g := startGrid(t)
	g.mockSlurm("reject")
	job := g.submit("--range", "1-40", "--sandbox", "--", "true")
	p := g.startPilots("slurm", "--slots", "4", "--max-pilots", "2")
	p.says("pause=800ms")
	equal(t, "the first pauses", strings.Join(regexp.MustCompile(`pause=\S+`).FindAllString(p.stderr(), 3), " "), "pause=200ms pause=400ms pause=800ms")
	contains(t, "the status", g.ok("pilot", "status"), "last error", "sbatch: error: Batch job submission failed: Invalid account")
	// The lock and the state, and for a moment a new state or a token. The same goes for the grid's tokens.
	if files, tokens := g.files(g.fleet().Dir), strings.Count(g.ok("token", "list"), "worker"); files > 3 || tokens > 2 {
		t.Errorf("rejections have left %d files and %d tokens", files, tokens)
	}

	g.write("mood", "forget")
	g.until("the ghost to expire", func() bool { return strings.Contains(g.fleet().LastError.Message, "unknown to the batch system") })

	g.write("mood", "run")
	g.ok("wait", job)
	g.untilPilotsHaveLeft()
	equal(t, "the failures in a row", g.fleet().Failures+g.fleet().Rejections, 0)
	contains(t, "what sbatch was given", g.read("given"), "--cpus-per-task=4 --time=1")
	equal(t, "whether sbatch saw a token", strings.Contains(g.read("given")+p.stderr(), "sheaf1_"), false)
	p.stop()
}

func TestPilotsThatDieAtOnceShowTheirLastWords(t *testing.T) {
	g := startGrid(t)
	g.mockSlurm("run")
	g.submit("--range", "1-100", "--sandbox", "--", "true")
	p := g.startPilots("slurm", "--setup", `set -e; echo "module 'gcc' not found" >&2; false; echo went on`)
	p.says("pause=800ms")
	p.stop()
	s := g.fleet()
	contains(t, "the last error", s.LastError.Message, "module 'gcc' not found", "--setup has failed")
	if s.Submissions > 4+s.Failures { // --max-queued at first, and then one at a time
		t.Errorf("%d failures took %d pilots", s.Failures, s.Submissions)
	}
}

func TestPilotsAreAdoptedAfterACrashAndCancelledAtAStop(t *testing.T) {
	g := startGrid(t)
	g.mockSlurm("queue")
	g.submit("--range", "1-4", "--sandbox", "--", "true")
	g.submit("--range", "1-50", "--sandbox", "--hold", "--", "true")
	g.submit("--range", "1-60", "--sandbox", "--gpus", "1", "--", "true")
	g.submit("--range", "1-70", "--sandbox", "--time-limit", "1m", "--", "true")
	p := g.startPilots("slurm", "--slots", "2")
	g.untilPilots(fleet.Queued, fleet.Queued)
	contains(t, "the status", g.ok("pilot", "status"), "4 tasks, enough for 2", "60 tasks: a task needs 1 GPU", "70 tasks: a worker has")
	g.startPilots("slurm").exits(1, "being submitted already")
	for _, queued := range g.fleet().Pilots {
		info, err := os.Stat(filepath.Join(g.fleet().Dir, queued.Name+".token"))
		g.must(err)
		equal(t, "the mode of a token", info.Mode().Perm(), 0o600)
	}
	p.kill()
	equal(t, "whether it is active", g.fleet().Active, false)

	p = g.startPilots("slurm", "--slots", "2")
	p.says("adopting")
	g.stopServer(syscall.SIGKILL)
	p.says("cannot ask the grid")
	g.startServer()
	equal(t, "the jobs", g.files(g.path("jobs")), 2)
	p.stop()
	equal(t, "the jobs after the stop", g.files(g.path("jobs")), 0)
	equal(t, "the pilots submitted", g.fleet().Submissions, 2)
	g.untilPilotsHaveLeft()
}

func TestPilotsByCommand(t *testing.T) {
	g := newGrid(t)
	g.startServer("--approve-workers")
	const awkward = "it's $(touch injected) \"\n;"
	// Only a real pilot can tell that it has the memory.
	job := g.submit(sh(`printf %s "$TEXT$SHEAF_JOIN"`, "--sandbox", "--memory", "50M", "--require", `labels.pilot == "cloud"`)...)
	p := g.startPilots("command", "--name", "cloud", "--embed-token", "--env", "TEXT="+awkward, "--setup", "set -- # which must not reach the worker",
		"--submit", `s=$(cat); printf %s "$s" | sh >/dev/null 2>&1 & echo "machine of $SHEAF_PILOT"`, "--cancel", `mkdir tried || echo "$SHEAF_PILOT_ID" >>cancelled; test -e cancelled`)
	g.ok("wait", job)
	equal(t, "the task's variable", g.ok("logs", job), awkward)
	g.untilPilotsHaveLeft()
	g.until("a second try to cancel", func() bool { s := g.fleet(); return s.Held() == 0 })
	contains(t, "the machines that were ended", g.read("cancelled"), "machine of "+g.fleet().Prefix+"1\n")
	p.stop()
}

func TestPilotsRefuseWhatCannotWork(t *testing.T) {
	g := startGrid(t)
	g.mockSlurm("reject")
	for phrase, args := range map[string][]string{
		"give --time-limit before": {"slurm", "--", "-t10"},
		"come after --":            {"slurm", "batch"},
		"no option of sbatch":      {"slurm", "--", "job.sh"},
		"so that the worker knows": {"gridengine", "--", "-l", "mem=1G,h_rt=60"},
		"with --submit":            {"command"},
		"--setup:1":                {"slurm", "--setup", "echo 'open"},
		"arrays are a bash":        {"slurm", "--setup", "a=(1 2)"},
		"a number alone is":        {"slurm", "--time-limit", "4"},
		"use up to 40":             {"slurm", "--name", "../x"},
	} {
		g.startPilots(args[0], args[1:]...).exits(2, phrase)
	}
	g.user("alice").run("pilot", "start", "command", "--submit", "true", "--any-user").exits(1, "administrators")

	g.ok("gridengine", "install", g.path("own"))
	cmd := g.command("pilot", "start", "gridengine")
	cmd.Env = append(cmd.Env, "PATH="+g.path("own"))
	g.launch(cmd).exits(2, "qsub is not on PATH", "is Sheaf's own")
}

func TestPilotsTakeOtherUsersTasksOnlyIfAskedTo(t *testing.T) {
	g := startGrid(t)
	g.mockSlurm("run")
	ada := g.elsewhere()
	ada.ok("login", g.token("user", "ada", "--role", "admin"))
	ada.run("pilot", "start", "command", "--submit", "true").exits(2, "--any-user")
	hers, own := ada.submit("--sandbox", "--", "true"), g.submit("--sandbox", "--", "true")
	p := g.startPilots("slurm")
	g.ok("wait", own)
	g.untilPilotsHaveLeft()
	contains(t, "the status", g.ok("pilot", "status"), "only the owner's tasks")
	equal(t, "the attempts at her task", g.tasks(hers)[0].Attempts, 0)
	p.stop()
	contains(t, "the script", g.read("given"), "--grid-owner-only")

	g.write("mood", "queue")
	g.write("given", "")
	g.startPilots("slurm", "--any-user")
	g.untilPilots(fleet.Queued)
	equal(t, "whether its worker is confined", strings.Contains(g.read("given"), "--grid-owner-only"), false)
}
