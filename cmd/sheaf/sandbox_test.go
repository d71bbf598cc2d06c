//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sheaf/internal/blob"
)

// reaching is sh for a sandboxed task, which finds the working directory in $D.
func (g *grid) reaching(script string, flags ...string) []string {
	return sh(script, append([]string{"--env", "D=" + g.dir}, flags...)...)
}

func runOf(args []string) []string { return append([]string{"run"}, args...) }

// create makes a file or a directory with an exact mode, and the directories above it.
func (g *grid) create(name string, mode fs.FileMode, content string) {
	g.t.Helper()
	g.must(os.MkdirAll(filepath.Dir(g.path(name)), 0o700))
	if mode.IsDir() {
		g.must(os.Mkdir(g.path(name), 0o700))
	} else {
		g.write(name, content)
	}
	g.must(os.Chmod(g.path(name), mode.Perm()))
}

// listing has a line for each file under a directory, with its content.
func (g *grid) listing(dir string) (text string) {
	g.t.Helper()
	g.must(filepath.WalkDir(g.path(dir), func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			text += strings.TrimPrefix(path, g.path(dir)+"/") + "=" + strings.TrimSpace(contentOf(path)) + "\n"
		}
		return err
	}))
	return text
}

// blobOf names the content of a file.
func (g *grid) blobOf(name string) string {
	g.t.Helper()
	file, err := os.Open(g.path(name))
	g.must(err)
	defer file.Close()
	id, _, err := blob.Hash(file)
	g.must(err)
	return id
}

// serverBlob is where the server has, or would have, the content of a file.
func (g *grid) serverBlob(name string) string {
	g.t.Helper()
	dirs, err := filepath.Glob(filepath.Join(g.home, "*", "blobs"))
	if err != nil || len(dirs) != 1 {
		g.t.Fatalf("the server's blobs are in %q (%v)", dirs, err)
	}
	return filepath.Join(dirs[0], g.blobOf(name))
}

func TestSandboxHoldsTheInputsAndNothingElse(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		for _, name := range []string{"one", "unsent", "tree/deep/leaf", "tree/.hidden", "a.csv", "b.csv", ".c.csv", "own/1", "own/2"} {
			g.create(name, 0o600, name)
		}
		g.must(os.Symlink("../one", g.path("tree/link")))
		g.create("sim", 0o700, "#!/bin/sh\necho $(find . -type f | LC_ALL=C sort) $(cat tree/link)\n")
		got := g.ok("run", "--range", "1-2", "--keep-order", "--input", "one", "--input", "tree/", "--input", "*.csv", "--input", "own/{}", "--", "./sim")
		const want = "./a.csv ./b.csv ./one ./own/%d ./sim ./tree/.hidden ./tree/deep/leaf ./tree/link one\n"
		equal(t, "the sandboxes", got, fmt.Sprintf(want+want, 1, 2))
		contains(t, "the sandbox of a script", g.ok("run", "--sandbox", "--input", "tree/link", "--shell", "--", "./sim|cat"), "./sim ./tree/link one")
	})
}

func TestModesAndEmptyThingsSurviveTheRoundTrip(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		modes := map[string]fs.FileMode{"d/run": 0o751, "d/secret": 0o600, "d/fixed": 0o444, "d/all": 0o666, "d/void": fs.ModeDir | 0o750}
		for name, mode := range modes {
			g.create(name, mode, "")
		}
		g.ok("run", "--input", "d", "--output", "d", "--into", "new/place", "--", "true")
		for name, mode := range modes {
			info, err := os.Lstat(g.path("new/place/" + name))
			g.must(err)
			equal(t, "the mode of "+name, info.Mode(), mode)
		}
		equal(t, "the files", g.listing("new/place"), "d/all=\nd/fixed=\nd/run=\nd/secret=\n")
	})
}

func TestOutputsGoToTheirOwnPathOrUnderTheIndex(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		const script = "echo {} >own/{}.txt; echo {} >log; echo {} >a.dat; echo {} >b.dat; echo {} >litter"
		outputs := []string{"--output", "own/{}.txt", "--output", "log", "--output", "*.dat"}
		g.create("many/7/log", 0o600, "stale")
		g.create("many/7/mine", 0o600, "kept")
		g.ok(runOf(sh(script, append(outputs, "--range", "7-8", "--into", "many")...))...)
		equal(t, "two tasks' files", g.listing("many"),
			"7/a.dat=7\n7/b.dat=7\n7/log=7\n7/mine=kept\n8/a.dat=8\n8/b.dat=8\n8/log=8\nown/7.txt=7\nown/8.txt=8\n")
		g.must(os.RemoveAll(g.path("many")))
		g.ok(runOf(sh(script, append(outputs, "--range", "7-7")...))...)
		equal(t, "one task's files", g.listing("."), "a.dat=7\nb.dat=7\nlog=7\nown/7.txt=7\n")
	})
}

func TestValuesInPathsStayLiteral(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		names := []string{"*", "?", "[ab]", "[open", "a", `back\slash`, "caf\xe9*", "two words", "{#}"}
		want := ""
		for _, name := range names {
			g.create("in/"+name, 0o600, name)
			want += name + ".1=" + name + "\n" + name + ".out=" + name + "\n"
		}
		g.write("names", strings.Join(names, "\n"))
		g.ok("run", "--each", "names", "--input", "in/{}", "--output", "{}.out", "--output", "{}.[0-9]", "--into", "out", "--",
			"sh", "-c", `cat in/* >"$1.out"; cat in/* >"$1.1"; touch b.out b.1`, "sh", "{}")
		equal(t, "the files", g.listing("out"), want)

		g.write("names", "a*\n")
		g.run("run", "--each", "names", "--input", "in/{}", "--", "true").exits(2, "in/a* does not exist")
	})
}

// A program that is still open for writing in a forked child cannot be run.
func TestFreshlyPlacedProgramsRunSideBySide(t *testing.T) {
	g := newGrid(t)
	g.create("sim", 0o700, "#!/bin/sh\necho $1\n")
	equal(t, "the output", g.ok("run", "--slots", "16", "--sandbox", "--replicate", "off", "--keep-order", "--range", "1-300", "--", "./sim", "{}"), numbers(300))
}

func TestBadPathsAreRefusedAtSubmit(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		g.write("../outside", "x")
		g.must(os.Mkdir(g.path("d"), 0o700))
		g.must(os.Symlink("../../outside", g.path("d/link")))
		g.must(os.Symlink(g.root, g.path("up")))
		for _, c := range []struct{ flags, want string }{
			{"--input absent", "absent does not exist"},
			{"--input *.absent", "nothing matches *.absent"},
			{"--input {}.in --range 1-2", "1.in does not exist"},
			{"--input ../outside", "leaves the sandbox"},
			{"--input /outside", "leaves the sandbox"},
			{"--input {x} --param x=../outside", "leaves the sandbox"},
			{"--input d", "d/link is a link that leaves the sandbox"},
			{"--input up/outside", "up is a link that leaves the sandbox"},
			{"--output d/../../x", "leaves the sandbox"},
			{"--output /x", "leaves the sandbox"},
			{"--output {x} --param x=a,../b", "for task 2, ../b leaves the sandbox"},
			{"--output {x} --param x=a,b,./a", "tasks 1 and 3 would both deliver"},
			{"--output {x}.a --output a.{x} --param x=a.b,b.a", "tasks 1 and 2 would both deliver a.b.a"},
			{"--into x", "--into needs --output"},
			{"--output x --into ../outside", "cannot be delivered"},
		} {
			p := g.run(runOf(g.reaching(`touch "$D/ran"`, strings.Fields(c.flags)...))...)
			equal(t, "the status after "+c.flags, p.wait(), 2)
			contains(t, "stderr after "+c.flags, p.stderr(), c.want)
		}
		g.run("run", "--sandbox", "--", "./absent").exits(2, "absent does not exist")
		if _, err := os.Stat(g.path("ran")); err == nil {
			t.Error("a refused job ran")
		}
	})
}

func TestFailedTasksDeliverNothing(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		g.write("outside", "not a task's")
		const script = `echo {} >first; case {} in
			1) echo 1 >result;; 2) echo 2 >result; exit 9;; 3) ;; 4) ln -s "$D/outside" result;; 5) mkdir result; ln -s ../.. result/up;; esac`
		g.run(runOf(g.reaching(script, "--range", "1-5", "--output", "first", "--output", "result", "--into", "out"))...).
			exits(1, "1 succeeded, 4 failed", "task 3: bad output: result does not exist",
				"task 4: bad output: result is a link that leaves the sandbox", "task 5: bad output: result/up is a link that leaves the sandbox")
		equal(t, "the files", g.listing("out"), "1/first=1\n1/result=1\n")
	})
}

func TestCachedInputsAreNotFetchedAgain(t *testing.T) {
	g := startGrid(t)
	worker := g.startWorker("w", 1)
	g.write("in", "sound")
	equal(t, "the first job's output", g.ok("run", "--input", "in", "--", "cat", "in"), "sound")
	// The job now fails if the worker fetches the file, and the damage is gone if the
	// submitter sends it.
	g.must(os.WriteFile(g.serverBlob("in"), []byte("wrong"), 0o600))
	equal(t, "the second job's output", g.ok("run", "--input", "in", "--", "cat", "in"), "sound")
	worker.stop()
	g.startWorker("w", 1)
	equal(t, "the output after a restart", g.ok("run", "--input", "in", "--", "cat", "in"), "sound")
	equal(t, "the server's file", contentOf(g.serverBlob("in")), "wrong")

	g.must(os.Remove(filepath.Join(g.workerDir("w"), "cache", g.blobOf("in"))))
	g.run("run", "--input", "in", "--", "cat", "in").exits(1, "input in", "does not match its hash")
}

func TestTaskCannotSpoilTheNextOnesInput(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	g.write("in", "sound")
	cached := filepath.Join(g.workerDir("w"), "cache", g.blobOf("in"))
	const script = `cat in && [ -f "$C" ] && case {} in 1) printf wrong >in;; 2) printf wrong >"$C";; 3) : >"$C";; 4) rm "$C";; esac`
	equal(t, "what the tasks read", g.ok(runOf(sh(script, "--range", "1-5", "--input", "in", "--env", "C="+cached))...), strings.Repeat("sound", 5))
	g.until("the sandboxes to be removed", func() bool {
		left, err := os.ReadDir(filepath.Join(g.workerDir("w"), "sandboxes"))
		return err == nil && len(left) == 0
	})
}

func TestResumeDeliversOutputs(t *testing.T) {
	g := newGrid(t)
	args := runOf(g.reaching(`echo {} >{}.out; [ {} != 2 ] || [ -e "$D/mended" ] && echo {} >>"$D/ran"`,
		"--resume", "state", "--range", "1-3", "--output", "{}.out", "--into", "out"))
	g.run(args...).exits(1)
	equal(t, "the first run's files", g.listing("out"), "1.out=1\n3.out=3\n")
	// As if the run had ended between the success of task 3 and its delivery.
	g.must(os.Remove(g.path("out/3.out")))
	g.write("state/delivered", "1\n1 1\n")
	g.write("out/1.out", "edited")
	g.open("mended")
	g.run(args...).exits(0, "2 of 3 tasks already succeeded")
	equal(t, "the second run's files", g.listing("out"), "1.out=edited\n2.out=2\n3.out=3\n")
	g.run(args...).exits(0, "3 of 3 tasks already succeeded")
	g.ranOnce(3)
}

func TestSandboxedJobOutlastsAServerCrash(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	want := ""
	for i := 1; i <= 4; i++ {
		g.write(fmt.Sprint(i, ".in"), fmt.Sprintln(i))
		want += fmt.Sprintf("%d/out=%[1]d\n", i)
	}
	p := g.start(runOf(g.reaching(`echo {} >>"$D/began"; [ {} = 1 ] || `+gate(`"$D/go"`)+`; cp {}.in out; echo {} >>"$D/ran"`,
		"--range", "1-4", "--input", "{}.in", "--output", "out", "--into", "out"))...)
	g.untilWords("began", 2)
	g.stopServer(syscall.SIGKILL)
	g.open("go")
	g.untilWords("ran", 2)
	g.startServer()
	p.exits(0)
	equal(t, "the files", g.listing("out"), want)
	g.ranOnce(4)
}

func TestLargeFilesAreStreamed(t *testing.T) {
	g := startGrid(t)
	size := int64(64 << 20)
	if os.Getenv("SHEAF_LONG") == "1" {
		size = 200 << 20
	}
	worker := g.startWorker("w", 1)
	peaks := func(name string, size int64) map[string]int64 {
		file, err := os.Create(g.path(name))
		g.must(err)
		_, err = io.CopyN(file, rand.Reader, size)
		g.must(err)
		g.must(file.Close())
		// The second task keeps the command alive until it has been measured.
		p := g.start(runOf(g.reaching(`if [ {} = 1 ]; then mv $N 1.$N; else touch 2.$N; `+gate(`"$D/go.$N"`)+"; fi",
			"--range", "1-2", "--env", "N="+name, "--input", name, "--output", "{}."+name))...)
		g.until("the output", func() bool {
			_, err := os.Stat(g.path("1." + name))
			return err == nil
		})
		peaks := map[string]int64{"run": p.peakMemory(), "the server": g.server.peakMemory(), "the worker": worker.peakMemory()}
		g.open("go." + name)
		p.exits(0)
		equal(t, "the output's hash", g.blobOf("1."+name), g.blobOf(name))
		return peaks
	}
	before := peaks("small", 4<<20)
	after := peaks("large", size)
	if underRace() {
		return // the detector's shadow memory triples every figure
	}
	for who, peak := range after {
		if grown := peak - before[who]; grown > size*3/4 {
			t.Errorf("%s grew by %d MiB for a file of %d MiB", who, grown>>20, size>>20)
		}
	}
}
