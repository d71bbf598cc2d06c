//go:build linux && heavy

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

var shellExample = regexp.MustCompile("(?s)```sh\n(.*?)```")

// TestExamplesOfTheAPI runs the manual's shell examples in one shell, and compares what they print with
// their lines that begin with "#> ". It needs curl and jq.
func TestExamplesOfTheAPI(t *testing.T) {
	g := newGrid(t)
	g.home = filepath.Join(g.root, ".local", "state", "sheaf") // the default, as in the manual
	g.startServer()
	g.startWorker("w1", 2)
	var script, want string
	for _, example := range shellExample.FindAllStringSubmatch(contentOf("../../docs/api.md"), -1) {
		script += example[1]
	}
	for line := range strings.Lines(script) {
		if output, ok := strings.CutPrefix(line, "#> "); ok {
			want += output
		}
	}
	contains(t, "the examples", script, "curl ", "\n#> ")
	g.launcher = []string{"env", "grid=https://" + g.serverAddress(), "bash", "-euo", "pipefail", "-c", script}
	equal(t, "what the examples print", g.run().exits(0).stdout(), want)
}

func TestHealthFollowsTheDisk(t *testing.T) {
	g := newGrid(t)
	g.smallDisk(g.home, "100m")
	g.startServer()
	health := func() string { return g.fetch(g.serverAddress(), "GET /healthz", "") }
	equal(t, "the health at first", health(), "200 ok\n")
	ballast, err := os.Create(filepath.Join(g.home, "ballast"))
	g.must(err)
	defer ballast.Close()
	g.must(syscall.Fallocate(int(ballast.Fd()), 0, 0, 50<<20))
	equal(t, "the health with little space", health(), "503 disk_full\n")
	g.must(ballast.Truncate(0))
	equal(t, "the health with space again", health(), "200 ok\n")
}
