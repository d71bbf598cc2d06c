//go:build linux

package main

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sheaf/internal/cache"
	"sheaf/internal/cli"
	"sheaf/internal/trust"
)

// Each release leaves a fixture, which TestWriteRelease makes and every later version must open. If a
// test here fails, users could not upgrade: mend the program, and never the fixture.
//
// Nothing in a fixture expires within a century, except usage and the audit log, which a server keeps
// until it has run for ten minutes, and the cache, whose content is then fetched again.

func releaseFixture(version string) string {
	return filepath.Join("testdata", "release", version+".tar.gz")
}

// releaseNotes is the file notes.json in a fixture.
type releaseNotes struct {
	// Jobs has the ids, by name.
	Jobs map[string]string
	// AtBackup and AtEnd are what the release itself printed at those times.
	AtBackup, AtEnd []releaseAnswer
	// Unused is a user's token with which nobody has logged in.
	Unused string
}

type releaseAnswer struct {
	Args   []string
	Output string
}

// release is an unpacked fixture.
type release struct {
	*grid
	releaseNotes
}

func TestReleasesOpen(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob(releaseFixture("*"))
	if !slices.Contains(fixtures, releaseFixture(cli.Release)) {
		t.Errorf("there is no %s: see docs/install.md", releaseFixture(cli.Release))
	}
	for _, fixture := range fixtures {
		for name, check := range map[string]func(*release){
			"grid": (*release).checkGrid, "backup": (*release).checkBackup, "resume": (*release).checkResume, "broker": (*release).checkBroker,
		} {
			t.Run(strings.TrimSuffix(filepath.Base(fixture), ".tar.gz")+"/"+name, func(t *testing.T) {
				r := &release{grid: newGrid(t)}
				r.must(unpackRelease(fixture, r.root))
				r.must(json.Unmarshal([]byte(contentOf(filepath.Join(r.root, "notes.json"))), &r.releaseNotes))
				check(r)
			})
		}
	}
}

func (r *release) checkGrid() {
	t := r.t
	r.startServer()
	r.readdress("alice/logins.json", "worker-node/identity.json")
	contains(t, "the server's log", r.server.stderr(), "order=fifo")
	r.checkAnswers(r.AtEnd)
	r.checkEndedJobs()
	equal(t, "the held job", r.status(r.Jobs["held"]).State, "held")
	equal(t, "the waiting job", r.status(r.Jobs["waiting"]).State, "waiting")
	contains(t, "the pilots", r.ok("pilot", "status", "--json"), `"name":"borrowed"`, `"id":"4711"`)
	r.ok("gridengine", "install", r.path("bin"))
	qstat := r.command("-j", r.Jobs["qsub"])
	qstat.Args[0] = "qstat"
	contains(t, "the request to qsub", r.launch(qstat).exits(0).stdout(), "from-qsub", "h_rt=600", "ledger-7")

	alice, bob := r.elsewhere(), r.elsewhere()
	alice.home = filepath.Join(r.root, "alice")
	equal(t, "what Alice's login reads", alice.ok("logs", r.Jobs["alice"]), "by alice\n")
	alice.run("logs", r.Jobs["succeeded"]).exits(1)
	bob.ok("login", r.moved(r.Unused))
	equal(t, "what a viewer sees", bob.status(r.Jobs["failed"]).State, "failed")

	kept, err := cache.Open(filepath.Join(r.workerDir("node"), "cache"), cache.Endless, func() {})
	r.must(err)
	if whole, _ := kept.News(true); len(whole) == 0 {
		t.Error("the worker's cache has lost its index")
	}
	worker := r.startNode()
	contains(t, "the worker's log", worker.stderr(), "continuing a task from its snapshot")
	r.ok("wait", r.Jobs["spooled"], r.Jobs["snapshot"])
	equal(t, "the result from the spool", r.ok("logs", r.Jobs["spooled"]), "old\n"+numbers(releaseLines))
	equal(t, "the task that went on", r.ok("logs", r.Jobs["snapshot"]), "old saved, new went on\n")
	r.checkWaitingJobs()
	worker.stop()

	r.server.stop() // and what this version has added opens too
	r.startServer()
	equal(t, "the job that waited", r.status(r.Jobs["waiting"]).State, "succeeded")
}

func (r *release) checkBackup() {
	r.must(os.RemoveAll(filepath.Join(r.home, "server")))
	r.ok("server", "restore", "--force", filepath.Join(r.root, "backup.tar"))
	r.startServer()
	r.checkAnswers(r.AtBackup)
	r.checkEndedJobs()
	r.readdress("worker-node/identity.json")
	worker := r.startNode()
	r.checkWaitingJobs()
	worker.stop()
}

func (r *release) checkResume() {
	r.dir = "/"
	again := r.command(resumable(filepath.Join(r.root, "resume"))...)
	again.Env = append(again.Env, "WRITER=new")
	equal(r.t, "what is left to do", r.launch(again).exits(0, "2 of 3 tasks already succeeded").stdout(), "new 2\n")
}

func (r *release) checkBroker() {
	broker := r.start("broker", "start", "--listen", "127.0.0.1:0")
	broker.says("INFO brokering")
	contains(r.t, "the broker's tokens", r.ok("broker", "token", "list"), "physics", "alice")
	contains(r.t, "the broker's types", r.ok("broker", "types"), "greeting")
}

// startNode starts the fixture's worker, with no token. It now suits the waiting job.
func (r *release) startNode() *process {
	flags := []string{"--listen", "off", "--env", "WRITER=new", "--label", "age=new"}
	if os.Geteuid() == 0 {
		flags = append(flags, "--allow-root")
	}
	return r.startWorker("node", 2, flags...)
}

func (r *release) checkEndedJobs() {
	for _, state := range []string{"succeeded", "failed", "cancelled"} {
		equal(r.t, "the state of a job", string(r.status(r.Jobs[state]).State), state)
	}
	equal(r.t, "a long log", r.ok("logs", r.Jobs["long"]), numbers(releaseLines))
	equal(r.t, "the end of the workflow", r.ok("logs", r.Jobs["sum"]), "1\n4\n9\n")
	r.ok("fetch", r.Jobs["succeeded"])
	equal(r.t, "the outputs", r.read("a.out")+r.read("b c.out"), "input a\ninput b c\n")
}

func (r *release) checkWaitingJobs() {
	r.ok("release", r.Jobs["held"])
	r.ok("wait", r.Jobs["waiting"], r.Jobs["held"])
	equal(r.t, "the job that waited", r.ok("logs", r.Jobs["waiting"]), "new input a in the bundle the end\nnew input b c in the bundle the end\n")
	equal(r.t, "the job that was held", r.ok("logs", r.Jobs["held"]), "new from a script, with a variable\n")
}

// checkAnswers allows for more lines, and in JSON for more fields.
func (r *release) checkAnswers(answers []releaseAnswer) {
	if len(answers) == 0 {
		r.t.Fatal("the fixture has no answers")
	}
	for _, answer := range answers {
		output, what := r.ok(answer.Args...), strings.Join(answer.Args, " ")
		if !slices.Contains(answer.Args, "--json") {
			equal(r.t, what, output, answer.Output)
			continue
		}
		lines := strings.Split(output, "\n")
		for line := range strings.Lines(answer.Output) {
			var then any
			r.must(json.Unmarshal([]byte(line), &then))
			at := slices.IndexFunc(lines, func(line string) bool {
				var now any
				return json.Unmarshal([]byte(line), &now) == nil && stillHolds(then, now)
			})
			if at < 0 {
				r.t.Errorf("%s no longer has\n%sbut:\n%s", what, line, tail(output))
				break
			}
			lines = lines[at+1:]
		}
	}
}

// stillHolds compares JSON. A time may be in another zone.
func stillHolds(then, now any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, ok := now.(map[string]any)
		for key, value := range then {
			ok = ok && stillHolds(value, fields[key])
		}
		return ok
	case []any:
		list, ok := now.([]any)
		return ok && slices.EqualFunc(then, list, stillHolds)
	case string:
		text, _ := now.(string)
		a, err1 := time.Parse(time.RFC3339, then)
		b, err2 := time.Parse(time.RFC3339, text)
		return now == any(then) || err1 == nil && err2 == nil && a.Equal(b)
	}
	return then == now
}

// readdress points the tokens in files at the server, whose old port may be another program's by now.
func (r *release) readdress(files ...string) {
	for _, name := range files {
		path := filepath.Join(r.root, name)
		text := regexp.MustCompile(`sheaf1_[\w-]+`).ReplaceAllStringFunc(contentOf(path), r.moved)
		r.must(os.WriteFile(path, []byte(text), 0o600))
	}
}

func (r *release) moved(token string) string {
	parsed, err := trust.ParseToken(token)
	r.must(err)
	parsed.Addresses = []string{"127.0.0.1:" + servingPort.FindStringSubmatch(r.server.stderr())[1]}
	return parsed.Encode()
}

// unpackRelease keeps the files' times, so that they are as old as they would be for a user.
func unpackRelease(fixture, dir string) error {
	unzipped, err := gzip.NewReader(strings.NewReader(contentOf(fixture)))
	if err != nil {
		return err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		path := filepath.Join(dir, header.Name)
		if header.Typeflag == tar.TypeDir {
			err = os.MkdirAll(path, 0o700)
		} else {
			data, readErr := io.ReadAll(files)
			err = errors.Join(readErr, os.WriteFile(path, data, header.FileInfo().Mode()), os.Chtimes(path, header.ModTime, header.ModTime))
		}
		if err != nil {
			return err
		}
	}
}
