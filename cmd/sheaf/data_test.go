//go:build linux

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"sheaf/client"
)

// writeNoise writes a file that no compression shrinks, and that a seed decides.
func (g *grid) writeNoise(name string, seed int, size int64) {
	g.t.Helper()
	g.create(name, 0o600, "")
	file, err := os.Create(g.path(name))
	g.must(err)
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}), size)
	g.must(err)
	g.must(file.Close())
}

func TestBundlesArePutListedAndRemoved(t *testing.T) {
	g := startGrid(t)
	g.run("data", "list").exits(0, "no bundles yet")
	g.writeNoise("src/large", 1, 20<<20)
	g.write("src/small", "small")
	g.run("data", "put", "db", g.path("src")).exits(0, "stored db, with 2 files: sent 20 MiB")
	g.run("data", "put", "twin", "src").exits(0, "sent nothing; the server had all 20 MiB")
	equal(t, "a quiet put's messages", g.run("data", "put", "-q", "db", "src").exits(0).stderr(), "")
	g.run("submit", "--input", "src/large", "--", "true").exits(0, "sent nothing; the server had all 20 MiB")

	g.stopServer(syscall.SIGKILL)
	g.run("data", "put", "db", "src").exits(3)
	g.startServer()
	contains(t, "the list", g.ok("data", "list"), "NAME  SIZE    FILES  UPDATED", "db    20 MiB  2")
	equal(t, "the size", report[client.Bundle](g, "data", "list")[1].Size, 20<<20+5)
	contains(t, "the completions of --data", g.ok("__complete", "run", "--data", ""), "db\t20 MiB, 2 files", "twin")
	contains(t, "the completions of rm", g.ok("__complete", "data", "rm", ""), "db", "twin")

	g.run("data", "put", "a/b", "src").exits(2, "cannot name a bundle")
	g.run("data", "put", "src").exits(2, "the bundle's name, and then")
	g.run("submit", "--data", "absent", "--", "true").exits(2, "there is no bundle absent")
	g.run("run", "--local", "--data", "db", "--", "true").exits(2, "use --input")
	g.run("data", "rm", "twin", "absent", "db").exits(1, "removed twin", "there is no bundle absent", "removed db")
	equal(t, "the list at the end", g.ok("data", "list"), "")
}

func TestJobsRunWithBundles(t *testing.T) {
	g := startGrid(t)
	g.writeNoise("ref/large", 1, 6<<20)
	g.create("ref/sub/version", 0o644, "old\n")
	g.create("tools/bin/show", 0o755, "#!/bin/sh\ncat db/sub/version own && sha256sum <db/large\n")
	g.write("own", "own\n")
	g.ok("data", "put", "db", "ref")
	g.ok("data", "put", "kit", "tools")
	// The program is the bundle's, so there is nothing here to send along.
	job := []string{"--data", "db", "--data", "kit", "--input", "own", "--range", "1-2", "--", "./kit/bin/show"}
	output := func(version string) string { return strings.Repeat(version+"\nown\n"+g.blobOf("ref/large")+"  -\n", 2) }
	before := g.submit(job...)
	g.write("ref/sub/version", "new\n")
	g.ok("data", "put", "db", "ref")
	after := g.submit(job...)
	g.ok("data", "rm", "db", "kit")

	g.startWorker("w", 2)
	for id, version := range map[string]string{before: "old", after: "new"} {
		g.ok("wait", id)
		equal(t, "the output of job "+id, g.ok("logs", id), output(version))
	}
}

func TestPackedAndSegmentedInputsArriveWhole(t *testing.T) {
	onBothGrids(t, func(t *testing.T, g *grid) {
		g.writeNoise("large", 1, 6<<20)
		for i := 1; i <= 300; i++ {
			g.create(fmt.Sprintf("tree/%03d", i), 0o600, fmt.Sprintln(i))
		}
		g.create("own/1", 0o600, "one\n")
		g.create("own/2", 0o600, "two\n")
		got := g.ok(runOf(sh("cat tree/* own/*; sha256sum <large", "--input", "tree", "--input", "large", "--input", "own/{}", "--range", "1-2", "--keep-order"))...)
		sum := g.blobOf("large") + "  -\n"
		equal(t, "the output", got, numbers(300)+"one\n"+sum+numbers(300)+"two\n"+sum)
	})
}

// BenchmarkUpload times `sheaf submit` to a server on loopback.
func BenchmarkUpload(b *testing.B) {
	for _, c := range []struct {
		name  string
		files int
		size  int64
	}{{"large", 1, 714e6}, {"small", 30_000, 4 << 10}} {
		b.Run(c.name, func(b *testing.B) {
			g := makeGrid(b)
			for i := range c.files {
				g.writeNoise(fmt.Sprintf("in/%d/%d", i/100, i), i, c.size)
			}
			syscall.Sync()
			g.startServer()
			for _, kind := range []string{"first", "repeated"} {
				b.Run(kind, func(b *testing.B) {
					b.SetBytes(int64(c.files) * c.size)
					for b.Loop() {
						job := g.submit("--input", "in", "--", "true")
						if b.StopTimer(); kind == "first" {
							g.ok("cancel", job)
							g.ok("forget", job)
						}
						b.StartTimer()
					}
				})
				g.submit("--input", "in", "--", "true")
			}
		})
	}
}
