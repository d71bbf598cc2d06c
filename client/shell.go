package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"sheaf/internal/spec"
)

// ShellOptions connect an interactive job to its user.
type ShellOptions struct {
	// If Stdin and Stdout are both terminals the command gets one, which also takes its stderr.
	// Otherwise, or with Pipes, it gets pipes. Stdin is not read until the command starts, and a
	// read of it may still be waiting when Shell returns. Nil is empty, or discards.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Pipes          bool
	// Signals are passed on to the command. While that is not connected, one ends the job instead.
	Signals <-chan os.Signal
	// Submitted, if set, is given the job once it is accepted, and again if another takes its place.
	Submitted func(*Job)
	// Notice, if set, is given sentences for the user: why the job waits, where it runs, and that its
	// connection is lost or back. The terminal is then in its usual mode.
	Notice func(string)
}

// Shell runs an interactive job, and returns its command's exit status. With no command it runs the
// user's shell. If no worker that could run the job shares its directory, it gets a sandbox instead.
// Outside a sandbox it has this process's PATH.
//
// The session outlasts a broken connection or a restart of the server, for [JobSpec.Reconnect]. An error
// means that the command did not run to its own end, and the job is then cancelled. It is
// [context.Canceled] after a signal that could not be passed on.
func (c *Client) Shell(ctx context.Context, job JobSpec, o ShellOptions) (status int, err error) {
	job.Interactive = true
	if o.Stdin == nil {
		o.Stdin = strings.NewReader("")
	}
	o.Stdout, o.Stderr = cmp.Or(o.Stdout, io.Discard), cmp.Or(o.Stderr, io.Discard)
	s := &shell{client: c, ShellOptions: o, reconnect: cmp.Or(job.Reconnect.Duration(), spec.DefaultReconnect)}
	if status, err = s.run(ctx, job); !errors.Is(err, errUnshared) {
		return status, err
	}
	_, _ = c.Forget(ctx, s.job) // it would only puzzle whoever lists the jobs
	s.notice("no worker that can run it shares this directory, so it runs in a sandbox that is removed afterwards (--input sends files there)")
	job.Sandbox = true
	return s.run(ctx, job)
}

var errUnshared = errors.New("no worker shares the job's directory")

// leaveTime is how long a job that is given up may take to be cancelled, and to say its last words.
const leaveTime = 7 * time.Second

// shell is one call of Shell.
type shell struct {
	ShellOptions
	client    *Client
	reconnect time.Duration
	job       int64
}

func (s *shell) notice(format string, args ...any) {
	if s.Notice != nil {
		s.Notice(fmt.Sprintf(format, args...))
	}
}

func (s *shell) run(ctx context.Context, job JobSpec) (int, error) {
	if path, ok := os.LookupEnv("PATH"); ok && !job.Sandboxed() {
		job.Env = slices.Insert(slices.Clone(job.Env), 0, Text("PATH="+path))
	}
	submitted, err := s.submit(ctx, job)
	if submitted == nil {
		return 0, err
	}
	s.job = submitted.ID
	if s.Submitted != nil {
		s.Submitted(submitted)
	}
	// The session goes on for a moment after ctx, so that a command which is cancelled is heard to its end.
	detached, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	a := s.attach(detached)
	defer a.link.Close()
	status := 0
	if err == nil {
		status, err = a.attend(ctx)
	}
	if a.terminal.restore(); err != nil && !a.ended {
		a.abandon(detached)
	}
	if a.terminal.leaveFullScreen(); err != nil {
		a.terminal.freshLine()
	}
	return status, err
}

// submit lets a signal interrupt the upload of inputs. It may return a job and an error together.
func (s *shell) submit(ctx context.Context, job JobSpec) (*Job, error) {
	ctx, cancel := context.WithCancel(ctx)
	signalled := make(chan bool)
	go func() {
		select {
		case <-s.Signals:
			cancel()
			signalled <- true
		case <-ctx.Done():
			signalled <- false
		}
	}()
	submitted, err := s.client.Submit(ctx, job)
	if cancel(); <-signalled {
		err = context.Canceled
	}
	return submitted, err
}
