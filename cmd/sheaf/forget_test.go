//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

func TestForgetFreesWhatOnlyTheJobNeeds(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	const size = 300_000
	g.write("shared", strings.Repeat("s", size))
	g.write("own", strings.Repeat("o", size))
	g.ok(runOf(sh("cp own out; cat own", "--input", "shared", "--input", "own", "--output", "out"))...)
	g.ok(runOf(sh("cp shared out; echo kept", "--input", "shared", "--output", "out"))...)
	blobs := filepath.Dir(g.serverBlob("own"))
	_, before := g.diskUse(blobs)

	// An input, an output and a log.
	freed := report[client.Forgotten](g, "forget", "1")[0].Freed
	_, after := g.diskUse(blobs)
	equal(t, "the files said to be freed", freed/size, 3)
	equal(t, "the files before and after", [2]int64{before / size, after / size}, [2]int64{5, 2})
	equal(t, "the size of the shared input", len(contentOf(g.serverBlob("shared"))), size)

	check := func(into string) {
		t.Helper()
		for _, verb := range []string{"status", "logs", "fetch", "forget"} {
			g.run(verb, "1").exits(1, "job 1")
		}
		equal(t, "the other job's logs", g.ok("logs", "2"), "kept\n")
		g.ok("fetch", "2", "--into", into)
		equal(t, "the other job's output", g.blobOf(into+"/out"), g.blobOf("shared"))
	}
	check("at-once")
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	check("restarted")
	g.stopServer(syscall.SIGTERM)
	g.must(os.Remove(filepath.Join(filepath.Dir(blobs), "history.db")))
	g.startServer()
	check("rebuilt")

	g.run("forget", "2").exits(0, "forgot")
	_, after = g.diskUse(blobs)
	equal(t, "the files left", after/size, 0)
	g.stopServer(syscall.SIGKILL)
	g.startServer()
	equal(t, "the next job's id", g.submit("--", "true"), "3")
}

func TestForgetRefusesAJobThatHasNotEnded(t *testing.T) {
	g := startGrid(t)
	g.write("in", "needed")
	job := g.submit(g.reaching(lingers+"; cat in", "--input", "in")...)
	g.run("forget", job).exits(1, "cancel it first")
	g.startWorker("w", 1)
	g.untilPids("pids", 1)
	g.run("forget", job).exits(1, "cancel it first")
	g.run("forget", job+".1").exits(2, "whole jobs")
	g.open("go")
	g.ok("wait", job)
	equal(t, "the logs", g.ok("logs", job), "needed")
	g.run("forget", "99", job).exits(1, "job 99", "forgot")
	equal(t, "the jobs left", g.ok("status", "--json"), "")
}
