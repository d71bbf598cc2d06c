//go:build unix

package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"sheaf/internal/proc"
	"sheaf/internal/relay"
	"sheaf/internal/wire"
)

// running is an agent process.
type running struct {
	Plan
	dir string
	// env is for what is launched, and leading for the task's own command.
	env, leading []string
	// stopping ends when the keeper asks the attempt's processes to end. Each is asked by itself.
	stopping context.Context
	// children is held for reading by each command that has been launched and has not ended.
	children sync.RWMutex

	mu      sync.Mutex
	aliases []string // that it has made
}

// outcome is how an agent's own part ended.
type outcome struct {
	proc.Exit
	abandoned string
}

var terminated = outcome{Exit: proc.Exit{Code: 128 + int(syscall.SIGTERM), Signal: "SIGTERM"}}

func troubled(err error) outcome {
	return outcome{Exit: proc.Exit{Code: 126, StartError: err.Error()}}
}

func runAgent(dir string, command []string) int {
	// Catching a signal gives children its default, even if the worker was started ignoring it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
		syscall.SIGQUIT)
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	plan, err := readPlan(dir)
	if err != nil {
		return complain("%s is for workers to run: %v", agentName, err)
	}
	r := &running{Plan: plan, dir: dir, env: os.Environ(), leading: os.Environ(), stopping: stopping}
	defer r.tidy()
	o := r.run(command)
	report := Report{StartError: o.StartError[:min(len(o.StartError), wire.MaxError)], Signal: o.Signal, Abandoned: o.abandoned}
	briefly, cancel := context.WithTimeout(context.Background(), proc.Grace)
	defer cancel()
	if conn, err := ask(briefly, dir, request{Report: &report}); err == nil {
		_ = conn.Close()
	}
	return o.Code
}

func (r *running) run(command []string) outcome {
	broken := make(chan error, 1)
	if len(r.Workers) > 0 {
		if err := r.join(); err != nil {
			return troubled(fmt.Errorf("cannot prepare for a parallel task: %w", err))
		}
		// A leader is waited for without end, since tasks outlast the server. If it is lost, its members are killed.
		go func() { broken <- relay.Listen(context.Background(), connector(r.dir, Leader), 0, r.launch) }()
	}
	switch {
	case r.Place > 0:
		select {
		case <-r.stopping.Done():
			r.children.Lock() // only Linux would find them as orphans
			return terminated
		case err := <-broken:
			return troubled(err)
		}
	case r.Reconnect > 0:
		return r.interact(command)
	}
	child, failure := proc.StartChild(command, &os.ProcAttr{
		Env: r.leading, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if failure != nil {
		return outcome{Exit: *failure}
	}
	r.catchUp(child)
	exit := proc.WaitChild(child)
	r.awaitLaunched()
	return outcome{Exit: exit}
}

// awaitLaunched keeps the streams of what a leader has launched on itself open while that ends, if the
// attempt is being stopped. It leaves time to tidy up before the keeper kills.
func (r *running) awaitLaunched() {
	ended := make(chan struct{})
	go func() {
		r.children.Lock()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(linger): // the keeper's signal may end the command before the agent sees its own
	case <-r.stopping.Done():
		select {
		case <-ended:
		case <-time.After(proc.Grace - linger):
		}
	}
}

// catchUp ends a child that began too late to be asked by the keeper.
func (r *running) catchUp(child *os.Process) {
	if r.stopping.Err() != nil {
		_ = syscall.Kill(-child.Pid, syscall.SIGTERM)
	}
}

// interact runs the command for the first user who attaches.
func (r *running) interact(command []string) outcome {
	first, ended, broken := make(chan struct{}, 1), make(chan outcome, 1), make(chan error, 1)
	go func() {
		broken <- relay.Listen(context.Background(), connector(r.dir, User), r.Reconnect, func(link *relay.Link) {
			select {
			case first <- struct{}{}:
				ended <- r.serve(link, func(start *relay.Start) (args, env []string, _ error) {
					args, env = r.forUser(command, start)
					return args, env, nil
				})
			default:
			}
		})
	}()
	o := terminated
	select {
	case o = <-ended:
		return o
	case <-r.stopping.Done():
	case err := <-broken:
		o = troubled(err)
	case <-time.After(r.Reconnect):
		o = outcome{Exit: proc.Exit{Code: 1}, abandoned: fmt.Sprintf("nobody attached to it within %s (--reconnect)", r.Reconnect)}
	}
	select {
	case first <- struct{}{}:
		return o
	default:
		return <-ended
	}
}

// forUser is an interactive job's command and environment.
func (r *running) forUser(command []string, start *relay.Start) (args, env []string) {
	if env = r.leading; start.Term != "" {
		env = with(env, "TERM="+start.Term)
	}
	if len(command) > 0 {
		return command, env
	}
	for _, shell := range []string{start.Shell, os.Getenv("SHELL"), "/bin/bash"} {
		if _, err := exec.LookPath(shell); err == nil && !slices.Contains([]string{"nologin", "false"}, filepath.Base(shell)) {
			return []string{shell}, with(env, "SHELL="+shell)
		}
	}
	return []string{"/bin/sh"}, with(env, "SHELL=/bin/sh")
}

// with sets variables.
func with(env []string, pairs ...string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return sets(pairs, pair) }), pairs...)
}

// withDefaults sets those variables that are not set.
func withDefaults(env []string, pairs ...string) []string { return with(pairs, env...) }

// sets reports whether an environment has the variable of a NAME=VALUE.
func sets(env []string, pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return slices.ContainsFunc(env, func(other string) bool { return strings.HasPrefix(other, name+"=") })
}
