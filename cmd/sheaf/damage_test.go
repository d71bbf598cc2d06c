//go:build linux

package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"sheaf/client"
)

// crashedGrid has three finished jobs of 10 tasks, and a server that was killed.
// It returns each job's output.
func crashedGrid(t *testing.T) (g *grid, output string) {
	t.Helper()
	g = startGrid(t)
	w := g.startWorker("w", 2)
	filler := strings.Repeat("x", 2000) + "\n"
	g.write("filler", filler)
	for range 3 {
		g.ok(append([]string{"run"}, sh("echo {}; cat filler", "--range", "1-10")...)...)
	}
	w.stop()
	g.stopServer(syscall.SIGKILL)
	return g, strings.ReplaceAll(numbers(10), "\n", "\n"+filler)
}

// nothingLost checks a crashedGrid whose server is up again. It has no worker, so
// nothing can have been made up for.
func (g *grid) nothingLost(output string) {
	g.t.Helper()
	for _, job := range []string{"1", "2", "3"} {
		equal(g.t, "the tasks of job "+job, g.status(job).Tasks, client.Counts{Total: 10, Succeeded: 10})
		equal(g.t, "the logs of job "+job, g.ok("logs", job), output)
	}
	equal(g.t, "the next id", g.submit("--", "true"), "4")
}

// journalBlock is the file in which JetStream keeps a small journal.
func (g *grid) journalBlock() (block string) {
	g.t.Helper()
	g.must(filepath.WalkDir(filepath.Join(g.home, "server", "journal", "stream"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".blk" {
			block = path
		}
		return err
	}))
	return block
}

func (g *grid) damage(path string, harm func([]byte) []byte) {
	g.t.Helper()
	data, err := os.ReadFile(path)
	g.must(err)
	g.must(os.WriteFile(path, harm(data), 0o600))
}

func zeroNearEnd(data []byte) []byte {
	clear(data[len(data)-12<<10:][:8<<10])
	return data
}

func TestJournalDamagedInOnePlaceHeals(t *testing.T) {
	t.Parallel()
	harms := map[string]func([]byte) []byte{
		"cut by a byte":       func(data []byte) []byte { return data[:len(data)-1] },
		"cut in the middle":   func(data []byte) []byte { return data[:len(data)/2] },
		"emptied":             func([]byte) []byte { return nil },
		"zeroed near its end": zeroNearEnd,
	}
	for file, path := range map[string]func(*grid) string{"stream": (*grid).journalBlock, "copy": (*grid).journalCopy} {
		for name, harm := range harms {
			t.Run(file+" "+name, func(t *testing.T) {
				g, output := crashedGrid(t)
				g.damage(path(g), harm)
				if g.startServer(); file == "stream" {
					contains(t, "the server's log", g.server.stderr(), "rebuilt from its copy")
				}
				g.nothingLost(output)
			})
		}
	}
}

func TestJournalWithTornTailHeals(t *testing.T) {
	g, output := crashedGrid(t)
	// A write that never finished leaves the start of a record.
	for _, path := range []string{g.journalBlock(), g.journalCopy()} {
		g.damage(path, func(data []byte) []byte { return append(data, data[:40]...) })
	}
	g.startServer()
	g.nothingLost(output)
}

func TestJournalDamagedInBothPlacesNeedsRepair(t *testing.T) {
	g, output := crashedGrid(t)
	g.damage(g.journalBlock(), zeroNearEnd)
	g.damage(g.journalCopy(), zeroNearEnd)
	journal := filepath.Dir(g.journalCopy())
	found := map[string]string{}
	for _, path := range []string{g.journalBlock(), g.journalCopy()} {
		found[strings.TrimPrefix(path, journal)] = contentOf(path)
	}
	// The first start may cut away the evidence, and the second must still refuse.
	for range 2 {
		g.run("server", "start").exits(1, journal+" is damaged", "sheaf server repair")
	}
	g.run("server", "repair").exits(0, "given up")

	saved, _ := filepath.Glob(journal + ".damaged-*")
	for name, content := range found {
		kept := false
		for _, dir := range saved {
			kept = kept || contentOf(dir+name) == content
		}
		if !kept {
			t.Errorf("%s is not kept as it was found in any of %q", name, saved)
		}
	}
	g.startServer()
	equal(t, "the logs from before the damage", g.ok("logs", "1"), output)
	g.startWorker("w", 2)
	g.ok("wait", "3")
	equal(t, "the logs of the job that was hit", g.ok("logs", "3"), output)
}

func TestHistoryIsRebuilt(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 2)
	// After a compaction the results come from both segments and the journal.
	job, output := g.compacted()
	w.stop()
	history := filepath.Join(g.home, "server", "history.db")
	for _, garbage := range []string{"", strings.Repeat("not a database", 1000)} {
		g.stopServer(syscall.SIGTERM)
		g.must(os.Remove(history))
		if garbage != "" {
			g.must(os.WriteFile(history, []byte(garbage), 0o600))
		}
		g.startServer()
		equal(t, "the logs", g.ok("logs", job), output)
		equal(t, "the number of tasks", len(g.tasks(job)), 320)
	}
}

func TestJournalCutInBothPlacesNeedsRepair(t *testing.T) {
	g, output := crashedGrid(t)
	for _, path := range []string{g.journalBlock(), filepath.Join(g.home, "server", "journal", "copy")} {
		g.damage(path, func(data []byte) []byte { return data[:len(data)/2] })
	}
	for range 2 {
		g.run("server", "start").exits(1, "is damaged", "sheaf server repair")
	}
	g.run("server", "repair").exits(0, "given up")
	g.startServer()
	equal(t, "the logs of job 1", g.ok("logs", "1"), output)
}

func TestDamagedLogIsNamed(t *testing.T) {
	g := startGrid(t)
	g.startWorker("w", 1)
	equal(t, "the log", g.ok("run", "--", "seq", "20000"), numbers(20000))
	blobs, err := filepath.Glob(filepath.Join(g.home, "server", "blobs", strings.Repeat("?", 64)))
	g.must(err)
	equal(t, "the number of blobs", len(blobs), 1)
	g.damage(blobs[0], func(data []byte) []byte {
		data[len(data)/2] ^= 1
		return data
	})
	g.run("logs", "1").exits(1, "fails its checksum")
}

func TestLostPartOfTheHistoryNeedsRepair(t *testing.T) {
	g := startGrid(t)
	w := g.startWorker("w", 2)
	job, _ := g.compacted()
	w.stop()
	blobs, err := filepath.Glob(filepath.Join(g.home, "server", "blobs", strings.Repeat("?", 64)))
	g.must(err)
	for _, path := range blobs {
		if data, err := os.ReadFile(path); err == nil && isSegment(data) {
			g.must(os.Remove(path))
		}
	}
	g.run("server", "backup", "backup.tar").exits(1, "a part of the history", "sheaf server repair")
	g.stopServer(syscall.SIGTERM)
	g.must(os.Remove(filepath.Join(g.home, "server", "history.db")))
	g.run("server", "start").exits(1, "a part of the history", "sheaf server repair")
	g.run("server", "repair").exits(0, "a part of the history is given up")
	g.startServer()
	equal(t, "the tasks", g.status(job).Tasks, client.Counts{Total: 320, Succeeded: 320})
	equal(t, "the number listed", len(g.tasks(job)), 320)
	g.ok("server", "backup", "backup.tar")
	g.ok("forget", job)
}

// isSegment knows one of [grid.compacted] by its tasks' output.
func isSegment(data []byte) bool {
	expanded, err := zstd.DecodeTo(nil, data)
	return err == nil && bytes.Contains(expanded, bytes.Repeat([]byte("x"), 30_000))
}
