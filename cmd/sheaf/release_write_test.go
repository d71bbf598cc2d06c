//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sheaf/internal/cli"
)

var writeRelease = flag.Bool("write-release", false, "write this release's fixture, which needs unshare and GNU tar")

const (
	century = "36500d"
	// releaseLines make a log that is too long to travel inside its result.
	releaseLines = 8000
)

// TestWriteRelease leaves a grid as a crash would, with something in as many stored formats as it can.
func TestWriteRelease(t *testing.T) {
	if !*writeRelease {
		t.Skip("it needs -write-release")
	}
	fixture := releaseFixture(cli.Release)
	if _, err := os.Stat(fixture); err == nil {
		t.Fatalf("%s exists, and must stay as it is if %s has been released", fixture, cli.Release)
	}
	g := newGrid(t)
	r := &release{g.disguised("hub", "home", "/mnt/work"), releaseNotes{Jobs: map[string]string{}}}
	g.must(os.MkdirAll(filepath.Join(g.home, "server"), 0o700))
	g.must(os.WriteFile(filepath.Join(g.home, "server", "config.yaml"), []byte("resources: {licence: 2}\nqueues: {main: {workers: [node]}}\n"), 0o600))
	r.startServer("--keep", century, "--order", "fifo")
	node := g.disguised("node", "home", "/")
	startNode := func(flags ...string) *process {
		p := node.start(append(strings.Fields("worker start --dir /mnt/worker-node --slots 2 --memory 1G --listen off --env WRITER=old"), flags...)...)
		p.says("connected to the server")
		return p
	}
	worker := startNode("--join", r.token("worker", "--expires", century))
	r.writeUsers()
	r.writeJobs()
	r.AtBackup = r.answers()
	r.ok("server", "backup", "/mnt/backup.tar") // which makes a checkpoint, so the rest is in the journal

	r.Unused = r.token("user", "bob", "--role", "viewer", "--expires", century)
	r.ok("wait", r.name("later", "--sandbox", "--", "echo", "after the checkpoint"))
	r.writeOthers()
	worker.stop() // and so saves its cache's index
	worker = startNode()
	r.name("snapshot", sh(`if [ -e state ]; then exec echo "$(cat state) saved, $WRITER went on"; fi; echo $WRITER >state; exec sleep 600`,
		"--snapshot", "state", "--snapshot-every", "200ms", "--replicate", "off")...)
	r.Jobs["spooled"] = node.submit(sh(fmt.Sprintf("touch /mnt/work/began; %s; echo $WRITER; seq %d", gate("/mnt/work/go"), releaseLines), "--on-lost", "wait")...)
	g.until("a snapshot, and a task at its gate", func() bool {
		_, err := os.Stat(g.path("began"))
		return err == nil && !r.tasks(r.Jobs["snapshot"])[0].Snapshot.IsZero()
	})
	r.AtEnd = r.answers()
	r.writePilots()
	r.stopServer(syscall.SIGKILL)
	spools, err := filepath.Glob(filepath.Join(g.workerDir("node"), "results*", "results"))
	g.must(err)
	before := contentOf(spools[0])
	g.open("go")
	g.until("a result in the spool", func() bool { return contentOf(spools[0]) != before })
	worker.kill()

	notes, err := json.MarshalIndent(r.releaseNotes, "", " ")
	g.must(err)
	g.must(os.WriteFile(filepath.Join(g.root, "notes.json"), notes, 0o600))
	g.must(os.MkdirAll(filepath.Dir(fixture), 0o755))
	if out, err := exec.Command("tar", "--create", "--file", fixture, "--use-compress-program", "gzip -9n", "--sort=name", "--owner=0", "--group=0", "--numeric-owner",
		"--hard-dereference", "--directory", g.root, "notes.json", "home", "alice", "worker-node", "resume", "backup.tar").CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
}

// disguised runs commands as the account 1234 of another host, which has the grid's root at /mnt. So nothing
// of this machine gets into a fixture, and the test that opens one cannot depend on it.
func (g *grid) disguised(host, home, dir string) *grid {
	other := *g
	other.launcher = append(strings.Fields("unshare --map-user=1234 --map-group=1234 --keep-caps --uts --mount sh -ec"), `
		hostname $0; mount --bind "$HOME" /mnt; home=$1; cd $2; program=$(command -v $3); shift 3
		exec env -i HOME=/mnt SHEAF_HOME=/mnt/$home PATH=/usr/bin:/bin TZ=UTC WRITER=old "$program" "$@"`, host, home, dir)
	return &other
}

// name submits a job, and returns its id.
func (r *release) name(name string, args ...string) string {
	r.Jobs[name] = r.submit(append([]string{"--name", name}, args...)...)
	return r.Jobs[name]
}

func (r *release) writeUsers() {
	alice := r.disguised("laptop", "alice", "/mnt/work")
	alice.ok("login", r.token("user", "alice", "--account", "al", "--expires", century))
	r.Jobs["alice"] = alice.submit("--sandbox", "--", "echo", "by alice")
	r.ok("wait", r.Jobs["alice"])
	for range 250 { // enough for a page of the audit log
		r.ok("worker", "drain", "node")
		r.ok("worker", "resume", "node")
	}
}

func (r *release) writeJobs() {
	r.write("items", "a\nb c\n")
	r.write("a.in", "input a\n")
	r.write("b c.in", "input b c\n")
	r.write("note", "in the bundle\n")
	r.write("large", strings.Repeat("filler\n", 700_000)+"the end\n") // of several segments
	r.ok("data", "put", "reference", "note", "large")
	r.ok("wait", r.name("succeeded", "--each", "items", "--input", "{}.in", "--output", "{}.out", "--data", "reference",
		"--label", "project=fixture", "--resource", "licence=1", "--", "cp", "{}.in", "{}.out"))
	r.ok("wait", r.name("long", "--sandbox", "--", "seq", fmt.Sprint(releaseLines)))
	r.run("wait", r.name("failed", sh("echo out {}; echo err {} >&2; exit $(({} % 2 * 3))", "--range", "1-3", "--retries", "1", "--sandbox")...)).exits(1)
	r.ok("cancel", r.name("cancelled", "--hold", "--param", "p=x,y", "--sandbox", "--", "echo", "{p}"))
	r.write("flow.yaml", `jobs:
  square: {range: 1-3, command: "echo $(({} * {})) > {}.txt", output: "{}.txt"}
  sum: {input-from: square, command: cat 1.txt 2.txt 3.txt}
`)
	flow := strings.Fields(r.submit("-f", "flow.yaml"))
	r.Jobs["square"], r.Jobs["sum"] = flow[0], flow[1]
	r.ok("wait", flow[1])

	r.name("waiting", "--each", "items", "--input", "{}.in", "--data", "reference", "--require", `labels.age == "new"`, "--after", flow[1],
		"--shell", "--", "echo $WRITER $(cat {}.in reference/note; tail -n 1 reference/large)")
	r.write("script", "#!/bin/sh\necho $WRITER from a script, with $WHAT\n")
	r.must(os.Chmod(r.path("script"), 0o700))
	r.name("held", "--hold", "--sandbox", "--env", "WHAT=a variable", "--", "./script")
}

// writeOthers adds a job from qsub, a broker, and the directory of a run that has failed in part.
func (r *release) writeOthers() {
	r.ok("gridengine", "install", "bin")
	qsub := r.command(strings.Fields("-terse -h -N from-qsub -A ledger-7 -l h_rt=600 -b y true")...)
	qsub.Args[len(r.launcher)] = "bin/qsub"
	r.Jobs["qsub"] = strings.TrimSpace(r.launch(qsub).exits(0).stdout())

	broker := r.start("broker", "start", "--listen", "127.0.0.1:0")
	broker.says("INFO brokering")
	r.ok("broker", "token", "user", "alice", "--expires", century)
	r.ok("broker", "login", strings.TrimSpace(r.ok("broker", "token", "provider", "physics", "--expires", century)))
	provider := r.start("broker", "provide", "--price", "0.02")
	broker.says("provider joined")
	r.ok("run", "--type", "greeting", "--sandbox", "--", "echo", "hello")
	broker.stop()
	provider.kill()

	r.disguised("laptop", "alice", "/").run(resumable("/mnt/resume")...).exits(1, "1 failed")
}

// resumable fails for one item where WRITER is old. It must always run in the same directory.
func resumable(dir string) []string {
	return append([]string{"run"}, sh(`[ $WRITER-{} != old-2 ] && echo $WRITER {}`, "--local", "--resume", dir, "--range", "1-3")...)
}

func (r *release) writePilots() {
	pilots := r.start("pilot", "start", "command", "--name", "borrowed", "--max-pilots", "1", "--label", "age=new", "--program", "/usr/bin/sheaf",
		"--poll", "200ms", "--submit", "cat >/dev/null; echo 4711")
	r.until("a pilot", func() bool { return strings.Contains(r.run("pilot", "status", "--json").stdout(), `"id":"4711"`) })
	pilots.kill()
}

// notStored is what a job's status has only until the server restarts.
var notStored = regexp.MustCompile(`"in_force":\{.*?\},`)

// answers has what commands print that does not change with time.
func (r *release) answers() (answers []releaseAnswer) {
	lines := []string{"user list --json", "token list --json", "data list --json", "audit --all --json", "graph --json " + r.Jobs["sum"]}
	for _, name := range []string{"alice", "succeeded", "failed", "cancelled", "square", "sum", "later"} {
		for _, command := range []string{"status --json", "tasks --json", "logs", "logs --stderr", "usage --json --job", "usage --attempts --json --job"} {
			if id := r.Jobs[name]; id != "" {
				lines = append(lines, command+" "+id)
			}
		}
	}
	for _, line := range lines {
		args := strings.Fields(line)
		answers = append(answers, releaseAnswer{args, notStored.ReplaceAllString(r.ok(args...), "")})
	}
	return answers
}
