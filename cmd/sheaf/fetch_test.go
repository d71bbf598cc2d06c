//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFetchOfDamagedOutputsDeliversNothing(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	g.write("in", strings.Repeat("x", 300_000))
	job := g.submit(sh("echo first >a; cp in b", "--input", "in", "--output", "a", "--output", "b")...)
	g.ok("wait", job)
	blobs, err := filepath.Glob(filepath.Join(filepath.Dir(g.serverBlob("in")), "*"))
	g.must(err)
	for _, path := range blobs {
		if content := contentOf(path); strings.Contains(content, "first\n") {
			// Between the two files, where an archive might well end.
			g.must(os.Truncate(path, int64(strings.Index(content, "first\n")+512)))
		}
	}
	g.run("fetch", job, "--into", "out").exits(1)
	equal(t, "the files", g.listing("out"), "")
}

func TestFetch(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	job := g.submit(sh("echo {} >out; [ {} != 2 ]", "--range", "1-3", "--output", "out")...)
	g.run("wait", job).exits(1)
	equal(t, "the files before a fetch", g.listing("."), "")
	g.run("fetch", job, "--into", "all").exits(0, "only 2 of 3 tasks", "fetched 2 files")
	equal(t, "all files", g.listing("all"), "1/out=1\n3/out=3\n")
	equal(t, "the report", g.ok("fetch", job+".3", "--into", "some", "--json"), `{"files":1,"size":2}`+"\n")
	equal(t, "one task's files", g.listing("some"), "3/out=3\n")

	g.must(os.Mkdir(g.path("trap"), 0o700))
	g.must(os.Symlink("../some", g.path("trap/1")))
	g.run("fetch", job, "--into", "trap").exits(1, "link that leads outside")
	equal(t, "the files behind the link", g.listing("some"), "3/out=3\n")
	g.create("taken/1/out/mine", 0o600, "kept")
	g.run("fetch", job+".1", "--into", "taken").exits(1, "1/out is a directory")
	equal(t, "the files in the way", g.listing("taken/1"), "out/mine=kept\n")

	kept, err := filepath.Glob(g.path("taken/.sheaf-fetch-*/1/out"))
	g.must(err)
	equal(t, "the number of files that wait beside them", len(kept), 1)
	g.run("run", "--into", "trap", "--output", "1/out", "--", "true").exits(2, "trap/1, which is no directory, or is behind a link")

	g.run("fetch", g.submit("--", "true")).exits(2, "no --output")
	g.run("fetch", "99").exits(1, "no job 99")
}

// With a glob, the clash cannot be known at submit.
func TestTasksThatDeliverOneFileAreReported(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 2)
	job := g.submit(sh("echo {} >ab", "--param", "x=a,ab", "--output", "{}*")...)
	g.ok("wait", job)
	g.run("fetch", job).exits(1, "two tasks deliver ab")
	equal(t, "the files", g.listing("."), "")

	p := g.start(runOf(g.reaching("[ {#} = 1 ] || "+gate(`"$D/go"`)+"; echo {#} >ab", "--param", "x=a,ab", "--output", "{}*"))...)
	g.untilWords("ab", 1)
	g.open("go")
	p.exits(1, "two tasks deliver ab")
	equal(t, "the file that came first", g.read("ab"), "1\n")
}
