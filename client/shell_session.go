package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"sheaf/internal/relay"
	"sheaf/internal/rest"
)

// noticeDelay is how long a wait or a break may last without a word.
const noticeDelay = time.Second

// session is a client's attachment to one interactive job.
type session struct {
	*shell
	link     *relay.Link
	terminal *terminal // nil with pipes
	events   <-chan watched
	// over is closed when the conversation has ended, with exit or with err.
	over chan struct{}
	exit relay.Exit
	err  error

	// begun is set once the command has been reached, and stalled while the user knows that it is out of reach.
	begun, stalled bool
	waitReason     string
	// ended is set once the job has, and last is then its last attempt, if it had any.
	ended      bool
	state      State
	last       *Task
	serverAway bool
}

type watched struct {
	Event
	err error
}

func (s *shell) attach(ctx context.Context) *session {
	events := make(chan watched)
	a := &session{shell: s, events: events, over: make(chan struct{})}
	if !s.Pipes {
		a.terminal = findTerminal(s.Stdin, s.Stdout)
	}
	job := s.job
	a.link = relay.Dial(ctx, func(ctx context.Context) (io.ReadWriteCloser, error) { return s.connect(ctx, job) })
	go func() {
		for event, err := range s.client.Watch(ctx, job, WatchOptions{Output: NoOutput}) {
			select {
			case events <- watched{event, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return a
}

// connect gives up once the server has been away for so long that the job has given up too.
func (s *shell) connect(ctx context.Context, job int64) (io.ReadWriteCloser, error) {
	for reached := time.Now(); ; {
		conn, err := s.client.api.Upgrade(ctx, jobPath(job, "/attach"), relay.Protocol, 2*relay.Hold)
		switch refusal, _ := errors.AsType[*Error](err); {
		case refusal != nil && refusal.Code == CodeBusy:
			reached = time.Now()
		case !errors.Is(err, ErrUnreachable) && (refusal == nil || refusal.Code != CodeDiskFull):
			return conn, err
		case time.Since(reached) > s.reconnect:
			return nil, fmt.Errorf("%w; gave up on job %d after %s (--reconnect)", err, job, s.reconnect)
		default:
			pause(ctx)
		}
	}
}

// attend returns when the command has ended, or cannot be waited for any more.
func (a *session) attend(ctx context.Context) (int, error) {
	resized, stopWatching := a.terminal.watch()
	defer stopWatching()
	overdue := time.NewTimer(noticeDelay)
	defer overdue.Stop()
	over, broken := a.over, a.link.Done()
	// Once the command has exited, the job's end says whether it was stopped. Without a server it is not waited for.
	for !a.ended && (over != nil || a.err == nil && !a.serverAway) {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case e := <-a.events:
			if err := a.observe(e); err != nil {
				return 0, err
			}
		case <-a.link.News():
			if a.link.Connected() {
				a.connected(ctx)
			} else {
				overdue.Reset(noticeDelay)
			}
		case <-overdue.C:
			if over != nil && !a.link.Connected() {
				a.explain(ctx)
				overdue.Reset(5 * noticeDelay)
			}
		case signal := <-a.Signals:
			if !a.begun || !a.link.Connected() {
				return 0, context.Canceled
			}
			a.link.Tell(relay.Control{Signal: relay.SignalName(signal)})
		case <-resized:
			if a.begun {
				a.link.Tell(relay.Control{Size: a.terminal.size()})
			}
		case <-broken:
			if broken = nil; !a.begun {
				return 0, a.link.Err()
			}
			a.terminal.resume()
		case <-over:
			over = nil
			a.terminal.restore()
			a.link.Close()
		}
	}
	return a.conclude(ctx)
}

func (a *session) observe(e watched) error {
	switch a.serverAway = e.Disconnected != nil; {
	case e.err != nil:
		return e.err
	case e.Task != nil:
		a.last = e.Task
	case e.Job != nil:
		a.ended, a.state = e.Done, e.Job.State
		if o := e.Job.Obstacle; !a.begun && o != nil && o.Lasting && len(e.Job.Unshared) > 0 {
			return errUnshared
		}
	}
	return nil
}

// connected starts the command, or goes on after a break.
func (a *session) connected(ctx context.Context) {
	if a.stalled {
		a.stalled = false
		a.notice("connected again")
	}
	if !a.begun && (a.terminal != nil || a.waitReason != "") {
		if worker := a.worker(ctx); worker != "" {
			a.notice("job %d runs on %s", a.job, worker)
		}
	}
	if a.terminal.makeRaw(); a.begun {
		return
	}
	a.begun = true
	start, stdout := relay.Start{Shell: os.Getenv("SHELL")}, a.Stdout
	if a.terminal != nil {
		start.Size, start.Term, stdout = a.terminal.size(), cmp.Or(os.Getenv("TERM"), "xterm"), a.terminal
	}
	a.link.Tell(start)
	go func() {
		defer close(a.over)
		a.exit, a.err = a.link.Converse(a.Stdin, stdout, a.Stderr)
	}()
}

// worker is where the job runs, or empty if the server does not say so at once.
func (a *session) worker(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, noticeDelay)
	defer cancel()
	tasks, _ := rest.Collect(a.client.Tasks(ctx, a.job, TasksOptions{}))
	if len(tasks) == 0 {
		return ""
	}
	return tasks[0].Worker
}

// explain says why nothing is happening, unless that has been said.
func (a *session) explain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, noticeDelay)
	defer cancel()
	if !a.begun {
		if why, err := a.client.Why(ctx, a.job, ""); err == nil && (why.State == Waiting || why.State == Held) && why.Summary != a.waitReason {
			a.waitReason = why.Summary
			a.notice("%s", strings.ToLower(why.Summary[:1])+why.Summary[1:])
		}
		return
	}
	if a.stalled {
		return
	}
	a.stalled = true
	what, name := fmt.Sprintf("lost the connection to job %d", a.job), a.worker(ctx)
	workers, _ := a.client.Workers(ctx)
	for _, w := range workers {
		if w.Name == name && w.State == "owner" {
			what = fmt.Sprintf("job %d is suspended while the owner of %s uses it", a.job, name)
		}
	}
	// In the terminal's usual mode, Ctrl-C is a signal again.
	a.terminal.pause()
	a.notice("%s; waiting (Ctrl-C gives up)", what)
}

// conclude turns the end of the job, or of the conversation, into Shell's result.
func (a *session) conclude(ctx context.Context) (int, error) {
	a.terminal.resume()
	if a.link.Close(); a.begun {
		select {
		case <-a.over: // what has arrived is written first
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	heard := a.begun && a.err == nil
	switch last := a.last; {
	case a.begun && !heard && (!a.ended || !errors.Is(a.err, relay.ErrClosed)):
		return 0, a.err
	case a.state == Cancelled:
		return 0, fmt.Errorf("job %d was cancelled", a.job)
	case heard && a.exit.Error != "":
		_, _ = fmt.Fprintf(a.Stderr, "sheaf: %s\n", a.exit.Error) // as a shell would
		return a.exit.Code, nil
	case heard && (last == nil || last.Outcome == OutcomeSucceeded || last.Outcome == OutcomeFailed && a.exit.Code != 0):
		return a.exit.Code, nil
	case last == nil:
		return 0, fmt.Errorf("job %d ended before it ran: see `sheaf why %[1]d`", a.job)
	default:
		return 0, fmt.Errorf("job %d failed: %s", a.job, last.Error)
	}
}

// abandon cancels the job, and passes on what its command still says.
func (a *session) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTime)
	defer cancel()
	if _, err := a.client.Cancel(ctx, a.job, ""); err == nil && a.begun && a.link.Connected() {
		select {
		case <-a.over:
		case <-a.link.News():
		case <-ctx.Done():
		}
	}
}
