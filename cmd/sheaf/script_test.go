//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs testdata/script, where there is no login, so that each run
// starts a private grid.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "script"),
		Setup: func(env *testscript.Env) error {
			private := filepath.Join(env.WorkDir, ".private")
			env.Setenv("SHEAF_HOME", filepath.Join(private, "home"))
			env.Setenv("GORACE", raceOptions(private))
			env.Defer(func() {
				if reports := raceReports(private); reports != "" {
					t.Errorf("a subprocess of %s raced:\n%s", filepath.Base(env.WorkDir), reports)
				}
			})
			return os.Mkdir(private, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is the script command `exits STATUS PROGRAM [ARG...]`. The built-in
// negation cannot tell one failure from another.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM [ARG...]")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if got != want {
		ts.Fatalf("the exit status is %d, want %d", got, want)
	}
}
