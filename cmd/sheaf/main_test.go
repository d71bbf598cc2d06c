//go:build linux

package main

import (
	"flag"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"sheaf/internal/agent"
	"sheaf/internal/cli"
	"sheaf/internal/gridengine"
	"sheaf/internal/proc"
)

// TestMain lets the test binary stand in for sheaf, so that -race covers the
// servers, workers and keepers too.
func TestMain(m *testing.M) {
	proc.KeepIfAsked()
	agent.RunIfAsked()
	gridengine.RunIfAsked()
	// Many tests only wait out a lease, so the number of cores is the wrong
	// limit. The command line is parsed later, and still wins.
	_ = flag.Set("test.parallel", "16")
	testscript.Main(hangable{m}, map[string]func(){"sheaf": func() { os.Exit(cli.Main()) }})
}

// hangable runs tests whose processes can be hung up on, also under nohup: they would inherit
// an ignored signal, but not a caught one.
type hangable struct{ *testing.M }

func (h hangable) Run() int {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	return h.M.Run()
}

// underRace reports whether the race detector is built in.
func underRace() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// raceOptions sends race reports to files in dir, since a process that is killed
// has no exit status to tell of them.
func raceOptions(dir string) string {
	return "atexit_sleep_ms=0 log_path='" + filepath.Join(dir, "race-report") + "'"
}

// raceReports returns what processes with raceOptions(dir) have reported.
func raceReports(dir string) (reports string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "race-report.*"))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		reports += string(data)
	}
	return reports
}
