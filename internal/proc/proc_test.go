//go:build unix

package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	KeepIfAsked()
	os.Exit(m.Run())
}

func newPool(t *testing.T) *Pool {
	p := NewPool("test-" + strconv.Itoa(os.Getpid()) + "-" + t.Name())
	t.Cleanup(p.Close)
	return p
}

func command(dir string, args ...string) Command {
	return Command{Args: args, Dir: dir, Env: []string{"PATH=/usr/bin:/bin"}, MaxOutput: 100}
}

// The cases share a keeper, so each also shows that the one before left it clean.
func TestEndsOfACommand(t *testing.T) {
	pool, dir := newPool(t), t.TempDir()
	for _, c := range []struct {
		script, stdout, stderr string
		limit                  time.Duration
		code                   int
		cause                  Cause
	}{
		{script: `printf 'a\000\377'; cat; exit 3`, stdout: "a\x00\xff", code: 3},
		{script: "echo a >&2; echo b >/dev/stderr; echo c >&2", stderr: "a\nb\nc\n"},
		{script: "kill -9 $$", code: 137},
		{script: "exec sleep 600", limit: time.Millisecond, code: 143, cause: TimeLimit},
		{script: "exec yes", stdout: strings.Repeat("y\n", 50), code: 143, cause: OutputLimit},
		{script: "printf %0100d 0", stdout: strings.Repeat("0", 100)},
		{script: "echo $HOME.", stdout: ".\n"},
	} {
		var stdout, stderr bytes.Buffer
		run := command(dir, "sh", "-c", c.script)
		run.TimeLimit = c.limit
		exit, err := pool.Run(t.Context(), run, [2]io.Writer{&stdout, &stderr})
		if err != nil || exit.Code != c.code || exit.Cause != c.cause || stdout.String() != c.stdout || stderr.String() != c.stderr {
			t.Errorf("%s: got %+v, %v, with %q and %q", c.script, exit, err, &stdout, &stderr)
		}
	}
}

// The command starts while its file is open for writing, as it is in a worker's child that has yet to exec.
func TestProgramThatIsStillOpenIsWaitedFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o700)
	if err == nil {
		_, err = file.WriteString("#!/bin/sh\n")
	}
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	tries := 0
	child, err := whenClosed(func() (*os.Process, error) {
		if tries++; tries == 3 {
			_ = file.Close()
		}
		return os.StartProcess(path, []string{path}, &os.ProcAttr{})
	})
	if err != nil || WaitChild(child).Code != 0 || runtime.GOOS == "linux" && tries < 3 {
		t.Errorf("after %d tries: %v", tries, err)
	}
}

func TestStartErrors(t *testing.T) {
	pool, dir := newPool(t), t.TempDir()
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "data"), nil, 0o600),
		os.WriteFile(filepath.Join(dir, "crlf"), []byte("#!/bin/sh\r\n"), 0o700),
		os.WriteFile(filepath.Join(dir, "bare"), []byte("exit 4\n"), 0o700),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		dir, name, want string
		code            int
	}{
		{dir, "no-such-command", "command not found: no-such-command", 127},
		{dir, "./absent", "command not found", 127},
		{dir, "echo a | wc", "needs --shell", 127},
		{dir, "./data", "permission denied", 126},
		{dir, "./crlf", "Windows line endings", 126},
		{dir, "./bare", "", 4},
		{filepath.Join(dir, "gone"), "true", "cannot enter the directory", 126},
	} {
		exit, err := pool.Run(t.Context(), command(c.dir, c.name), [2]io.Writer{io.Discard, io.Discard})
		if err != nil || exit.Code != c.code || !strings.Contains(exit.StartError, c.want) {
			t.Errorf("%s: got %+v, %v", c.name, exit, err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestNoProcessOutlivesItsTask(t *testing.T) {
	// Each script prints the id of a process that would stay.
	scripts := map[string]string{
		"stopped":      "sleep 600 & echo $!; wait",
		"left behind":  "sleep 600 & echo $!",
		"deaf to TERM": "trap '' TERM; sleep 600 & echo $!; wait",
	}
	if runtime.GOOS == "linux" {
		scripts["detached"] = "(setsid env -i /bin/sh -c 'echo $$; exec sleep 600' &); sleep 600"
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			pid := 0
			exit, err := newPool(t).Run(ctx, command(t.TempDir(), "sh", "-c", script), [2]io.Writer{writerFunc(func(p []byte) (_ int, err error) {
				if name != "left behind" {
					stop()
				}
				pid, err = strconv.Atoi(strings.TrimSpace(string(p)))
				return len(p), err
			}), io.Discard})
			if err != nil || pid == 0 || (exit.Cause == Asked) != (ctx.Err() != nil) {
				t.Fatalf("got %+v, %v, and the process %d", exit, err, pid)
			}
			if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
				t.Errorf("process %d is still there: %v", pid, err)
			}
		})
	}
}

func TestOutputThatCannotBeKeptStopsTheCommand(t *testing.T) {
	full := writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
	_, err := newPool(t).Run(t.Context(), command(t.TempDir(), "sh", "-c", "echo; exec sleep 600"), [2]io.Writer{full, full})
	if !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}
