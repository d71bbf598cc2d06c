//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// startEngine is startGrid with Grid Engine's commands, and a worker named node1.
func startEngine(t *testing.T, slots int) *grid {
	t.Helper()
	g := startGrid(t)
	g.installEngine(slots)
	return g
}

func (g *grid) engineDir() string { return filepath.Join(g.root, "engine") }

func (g *grid) installEngine(slots int) {
	g.t.Helper()
	g.ok("gridengine", "install", g.engineDir())
	if slots > 0 {
		g.startWorker("node1", slots, "--env", "USER=user1", "--env", "LOGNAME=user1", "--env", "GORACE="+raceOptions(g.root))
	}
}

// startScript runs shell as user1, who has the commands in their PATH.
func (g *grid) startScript(script string, env ...string) *process {
	g.t.Helper()
	args, like := append(slices.Clone(g.launcher), "/bin/sh", "-c", script), g.command()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = like.Dir, like.SysProcAttr
	cmd.Env = slices.Concat(like.Env, []string{"PATH=" + g.engineDir() + ":" + os.Getenv("PATH"), "USER=user1", "LOGNAME=user1", "SHELL=/bin/bash"}, env)
	return g.launch(cmd)
}

// q runs shell that must succeed and say nothing on stderr, and returns its output.
func (g *grid) q(script string) string {
	g.t.Helper()
	p := g.startScript(script).exits(0)
	equal(g.t, "the stderr of "+script, p.stderr(), "")
	return p.stdout()
}

// states has the id, the state and any tasks of each line of qstat.
func (g *grid) states(options ...string) string {
	g.t.Helper()
	var rows []string
	for i, line := range slices.Collect(strings.Lines(g.q("qstat " + strings.Join(options, " ")))) {
		if fields := strings.Fields(line); i >= 2 {
			rows = append(rows, strings.TrimSpace(fields[0]+" "+fields[4]+" "+strings.TrimSpace(line[102:])))
		}
	}
	return strings.Join(rows, "; ")
}

func (g *grid) untilStates(want string) {
	g.t.Helper()
	g.until("qstat to show "+want, func() bool { return g.states() == want })
}

// accounted has a field of each of qacct's records.
func (g *grid) accounted(job, key string) string {
	g.t.Helper()
	var values []string
	for line := range strings.Lines(g.q("qacct -j " + job)) {
		if fields := strings.Fields(line); fields[0] == key {
			values = append(values, fields[1])
		}
	}
	return strings.Join(values, " ")
}

func TestScriptsRunAsPeopleWriteThem(t *testing.T) {
	g := startEngine(t, 2)
	const script = "#$ -cwd -j y # both here\necho $JOB_NAME \"$1\" \"$A\"\n#$ -N \"late\" -v A='x, y'\n"
	for name, text := range map[string]string{
		"plain": "#!/bin/sh\n" + script, "no shebang": script, "crlf": strings.ReplaceAll("#!/bin/sh\n"+script, "\n", "\r\n"),
		"bom": "\ufeff#!/usr/bin/env sh\n" + script, "commented out": "#$HOME/tool -x\n" + script,
	} {
		g.write("job {}.sh", text)
		id := strings.TrimSpace(g.q(`qsub -terse -h 'job {}.sh' "it's {#}" && rm 'job {}.sh'`))
		g.q("qrls " + id)
		g.ok("wait", id)
		equal(t, "the output of "+name, g.read("late.o"+id), "late it's {#} x, y\n")
	}
}

func TestJobsGetGridEnginesSurroundings(t *testing.T) {
	g := startEngine(t, 4)
	g.must(os.Mkdir(g.path("{}"), 0o700))
	g.write("in.3", "from stdin\n")
	g.write("job.sh", `read line; echo $line $SGE_TASK_ID/$SGE_TASK_LAST $NSLOTS $(cut -d' ' -f2 $PE_HOSTFILE) $(ulimit -v)
		echo $TMPDIR >tmp; mkdir $TMPDIR/locked; touch $TMPDIR/locked/file; chmod 500 $TMPDIR/locked; echo warned >&2; test -x $0`)
	g.write("{}/log.1", "before\n")
	g.write(".sge_request", "-cwd -e {}\n# a comment\n-N overridden")
	equal(t, "what qsub says", g.q(`qsub -sync y -N n -t 3 -pe any 2-8 -l h_vmem=1G,mem_free=1k -q long.q -i 'in.$TASK_ID' -o '{}/log.$JOB_ID' job.sh`),
		"Your job-array 1.3-3:1 (\"n\") has been submitted\nJob 1.3 exited with exit code 0.\n")
	equal(t, "the files", g.listing("{}"), "log.1=before\nfrom stdin 3/3 4 4 4194304\nn.e1.3=warned\n")
	if _, err := os.Stat(g.words("tmp")[0]); !os.IsNotExist(err) {
		t.Errorf("its TMPDIR is left: %v", err)
	}
	g.startScript("qsub -o missing/log job.sh").exits(1, "missing\", does not exist")
	g.startScript("qsub -a 01010000 job.sh").exits(2, "-a is not supported")
}

// Nextflow and Parsl take any state after "r" for a failure, and all read the first record.
func TestJobStaysRunningWhileItsWorkerIsReplaced(t *testing.T) {
	g := startEngine(t, 1)
	g.q(`echo 'echo $RESTARTED >>starts; ` + gate("go") + `' | qsub -cwd`)
	g.untilWords("starts", 1)
	g.ok("worker", "drain", "--now", "node1")
	g.until("the eviction", func() bool { return g.status("1").Tasks.Running == 0 })
	equal(t, "the states", g.states(), "1 r")
	g.startScript("qacct -j 1").exits(1, "not found")
	g.open("go")
	g.ok("worker", "resume", "node1")
	g.untilStates("")
	equal(t, "the starts", g.read("starts"), "0\n1\n")
	equal(t, "the statuses", g.accounted("1", "exit_status"), "0")
}

func TestErrorStateHoldsDependentsUntilItIsCleared(t *testing.T) {
	g := startEngine(t, 2)
	g.write("job.sh", `[ $SGE_TASK_ID = 1 ] && exit 5; [ $RESTARTED = 0 ] && exit 99; [ -e mended ] || exit 100`)
	g.q("qsub -cwd -N first -t 1-2 job.sh && qsub -t 1-2 -hold_jid_ad first -b y true && qsub -hold_jid 'fir*' -b y true")
	g.untilStates("1 Eqw 2; 2 hqw 2; 3 hqw")
	contains(t, "the details", g.q("qstat -j 1"), "exit_status of job start = 100", "jid_successor_list:         3", "ja_ad_successor_list:       2")
	g.q("qrls 1")
	equal(t, "the states after qrls", g.states(), "1 Eqw 2; 2 hqw 2; 3 hqw")
	g.open("mended")
	g.q("qmod -cj 1")
	g.untilStates("")
	equal(t, "the failures", g.accounted("1", "failed"), "0 25 30 0")
	equal(t, "the statuses", g.accounted("first", "exit_status"), "5 99 100 0")
	equal(t, "the dependent's status", g.accounted("3", "exit_status"), "0")
}

func TestJobThatCannotStartIsInErrorAndHoldsItsDependents(t *testing.T) {
	g := startEngine(t, 2)
	g.write("job.sh", "#!/no/such/shell\n")
	g.q("qsub -hold_jid $(qsub -terse -cwd -t 1 job.sh) -b y true && qsub -cwd -i missing -b y true")
	g.untilStates("1 Eqw 1; 3 Eqw; 2 hqw")
	equal(t, "the causes", g.read("job.sh.e1.1")+g.read("true.e3"),
		"qsub: cannot find the program /no/such/shell\nqsub: cannot read the input file "+g.path("missing")+"\n")
}

func TestLoginShellKeepsThePath(t *testing.T) {
	g := startEngine(t, 1)
	g.must(os.WriteFile(filepath.Join(g.root, ".profile"), []byte("PATH=/bin:/usr/bin; greet() { echo hello $1; }"), 0o600))
	g.write("job.sh", `greet "$1"; command -v qsub`)
	g.q("qsub -sync y -cwd -o out -S /bin/sh job.sh you && qsub -sync y -cwd -o out -S /bin/sh -b y . ./job.sh")
	equal(t, "the output", g.read("out"), "hello you\n"+g.engineDir()+"/qsub\nhello\n"+g.engineDir()+"/qsub\n")
}

func TestNotifiedJobIsSuspendedAndDeleted(t *testing.T) {
	g := startEngine(t, 1)
	g.write("job.sh", `trap 'echo USR1 >>signals' USR1; trap 'echo USR2 >>signals; exit 9' USR2; echo $$ >pid; while :; do sleep 0.1; done`)
	g.q("qsub -cwd -notify job.sh && qsub -cwd -N pending job.sh && qsub -hold_jid 2 -cwd -b y touch started")
	pid := g.untilPids("pid", 1)[0]
	g.q("qmod -sj 1")
	g.until("the suspension", func() bool { return stopped(pid) })
	g.q("qrls 1")
	equal(t, "the states", g.states(), "1 s; 2 qw; 3 hqw")
	equal(t, "what batchtools lists", g.states("-u $USER -s rs"), "1 s")
	g.q("qmod -usj 1")
	g.untilWords("signals", 1)
	g.q("qdel pending 3 && qdel 1")
	g.untilStates("")
	equal(t, "the signals", g.read("signals"), "USR1\nUSR2\n")
	// Toil deletes a job that may just have ended, and then waits for its record.
	g.q("qdel 1 2")
	equal(t, "the statuses", g.accounted("1", "exit_status")+" "+g.accounted("pending", "exit_status")+" "+g.accounted("3", "failed"), "9 137 1")
}

func TestQalterChangesWhatAPendingJobGets(t *testing.T) {
	g := startEngine(t, 2)
	g.write("job.sh", `echo $JOB_NAME $NSLOTS $A $(ulimit -v)`)
	g.q("qsub -h -b y true && qsub -cwd -v A=old -pe smp 64 -l h_vmem=1G job.sh")
	g.q("qalter -N new -pe smp 2 -l h_vmem=2G -v A=new -j y -hold_jid 1 2")
	equal(t, "the states", g.states(), "1 hqw; 2 hqw")
	g.startScript("qalter -S /bin/bash 2").exits(1, "-S cannot be changed")
	g.q("qalter -h U 1")
	g.ok("wait", "2")
	equal(t, "the output", g.read("new.o2"), "new 2 new 4194304\n")
}

func TestInterruptedSyncDeletesItsJob(t *testing.T) {
	g := startEngine(t, 1)
	p := g.startScript(`exec qsub -sync y -cwd -b y 'echo $$ >pid; exec sleep 600'`)
	pids := g.untilPids("pid", 1)
	p.signal(syscall.SIGTERM)
	p.exits(1, "Interrupted")
	g.untilGone(pids...)
}

func TestOutageIsNeverAnEmptySuccess(t *testing.T) {
	g := startEngine(t, 0)
	g.stopServer(syscall.SIGKILL)
	for _, command := range []string{"qstat", "qstat -j 1", "qacct -j 1", "qdel 1", "qsub -b y true", "qhost", "qconf -sql"} {
		if p := g.startScript(command).exits(1, "qmaster"); p.stdout() != "" || strings.Contains(p.stderr(), "not exist") {
			t.Errorf("%s says: %s%s", command, p.stdout(), p.stderr())
		}
	}
}

func TestQrshRunsACommandOnAWorker(t *testing.T) {
	g := startEngine(t, 1)
	p := g.startScript(`echo in | qrsh -cwd -N r 'cat; echo $JOB_NAME $PWD; exit 3'`).exits(3)
	equal(t, "the output", p.stdout()+p.stderr(), "in\nr "+g.dir+"\n")
	g.startScript("qrsh -pe smp 64 true").exits(1, "could not be scheduled")
	equal(t, "the start of endless output", g.q("qrsh yes | head -1"), "y\n")
	g.untilStates("")
	equal(t, "whether that job waited for its user to come back", strings.Contains(g.tasks("3")[0].Error, "--reconnect"), false)
}

func TestWishesChooseWorkers(t *testing.T) {
	g := startEngine(t, 2)
	g.startWorker("other", 2, "--label", "class=big", "--resource", "licence=1")
	for wishes, want := range map[string]string{
		"-l h='!node*'": "other", "-l arch='*64*' -q all.q@node1": "node1", "-l class='big|huge'": "other", "-l licence": "other", "-soft -l h=other": "other",
	} {
		g.q("qsub -sync y -cwd -j y -o where " + wishes + ` -b y 'echo $SHEAF_WORKER'`)
		equal(t, "the worker for "+wishes, g.read("where"), want+"\n")
		g.write("where", "")
	}
	g.write("job.sh", `while read host slots rest; do echo $slots $(qrsh -inherit -nostdin $host echo '$SHEAF_WORKER $JOB_ID'); done <$PE_HOSTFILE | sort`)
	g.q("qsub -sync y -cwd -j y -o where -pe mpi 4 job.sh")
	equal(t, "the hosts", g.read("where"), "2 node1 6\n2 other 6\n")
	g.startScript("qsub -w e -l arch=darwin-x64 job.sh").exits(1, "no suitable queues")
	g.startScript("qsub -l nosuch job.sh").exits(1, `unknown resource "nosuch"`)
}

func TestInstallLeavesOtherProgramsAlone(t *testing.T) {
	g := newGrid(t)
	g.write("qstat", "another")
	g.run("gridengine", "install", ".").exits(1, "qstat is another program")
	equal(t, "the files", g.listing("."), "qstat=another\n")
	contains(t, "the settings", g.ok("gridengine", "install", "--force", "."), "export SGE_ROOT='"+g.dir+"'")
	g.ok("gridengine", "install", ".")
	contains(t, "the help", g.q("./qstat -help"), "SGE 8.1.9\nusage: qstat")
}

// BenchmarkGridEngineArray times an array of 1,000 tasks on 8 slots, from qsub to its end.
func BenchmarkGridEngineArray(b *testing.B) {
	g := makeGrid(b)
	g.startServer()
	g.installEngine(8)
	g.write("job.sh", "#!/bin/sh\ntrue\n")
	for b.Loop() {
		g.q("qsub -sync y -cwd -t 1-1000 job.sh")
	}
}

func TestUserListNarrowsTheJobsThatAreNamed(t *testing.T) {
	g := startEngine(t, 0)
	g.q("for n in a b c; do qsub -N $n -b y true; done; qdel -u user1 2")
	g.startScript("qdel -u somebody 3").exits(1)
	g.q("qsub -t 1-2 -b y true; qdel 4 -u '*' -t 2")
	equal(t, "the jobs", g.states(), "1 qw; 3 qw; 4 qw 1")
	g.startScript("qrsh -w v true").exits(1, "-w v is no option")
}

func TestProgramWithAnEqualsSignRunsBesideExportedFunctions(t *testing.T) {
	g := startEngine(t, 1)
	g.must(os.Symlink("/bin/echo", g.path("rate=1")))
	g.startScript(`exec bash -c 'f() { :; }; export -f f; qsub -sync y -cwd -o out -V -b y -shell n $PWD/rate=1 ran'`).exits(0)
	equal(t, "the output", g.read("out"), "ran\n")
}
