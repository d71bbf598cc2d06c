package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
	"sheaf/internal/agent"
	"sheaf/internal/proc"
	"sheaf/internal/refusal"
	"sheaf/internal/relay"
	"sheaf/internal/spec"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
)

// greetingsAtOnce bounds the members that a leader waits for at one time.
const greetingsAtOnce = 32

// runAgent runs an interactive or a parallel attempt, whose command is its agent's to start.
func (w *Worker) runAgent(a *attempt, command proc.Command) wire.Result {
	plan := agent.Plan{Reconnect: a.Run.Reconnect, CPUs: a.Run.Needs.CPUs, Sandbox: a.Run.Sandboxed()}
	for place, member := range w.members(a) {
		if plan.Workers = append(plan.Workers, member.Worker); member.Attempt == a.id() {
			plan.Place = place
		}
	}
	if plan.Place > 0 { // it has no command, and the leader keeps the time
		command.Args, command.TimeLimit, command.Streams, command.Script, command.Signals = nil, 0, [2]string{}, "", spec.Signals{}
	} else if err := w.awaitMembers(a); a.stopped() {
		return wire.Result{Outcome: wire.Returned}
	} else if err != nil {
		return wire.Result{Outcome: wire.WorkerError, Error: err.Error()}
	}
	gate, err := agent.OpenGate(plan, a.account, func(ctx context.Context, peer agent.Peer) (io.ReadWriteCloser, error) { return w.reach(ctx, a, peer) })
	if err != nil {
		return wire.Result{Outcome: wire.WorkerError, Error: "the worker cannot prepare for the task: " + rootCause(err)}
	}
	defer gate.Close()
	command.Args, command.ScriptAt = slices.Insert(command.Args, 0, gate.Program), 1
	result := w.runCommand(a, command)
	switch report := gate.Report(); {
	case result.Outcome != wire.Failed && result.Outcome != wire.Succeeded:
	case report.Abandoned != "":
		result.Outcome, result.Error = wire.Failed, report.Abandoned
	case report.StartError != "":
		// What has not started may be tried on another worker, but not once a user has seen it fail.
		if result.Error = report.StartError; !a.Run.Interactive() {
			result.Outcome = wire.NotStarted
		}
	case report.Signal != "":
		result.Error, result.Signal = "killed by "+report.Signal, report.Signal[:min(len(report.Signal), wire.MaxSignal)]
	}
	return result
}

// members lists the attempts of a parallel task, the leader first.
func (w *Worker) members(a *attempt) []wire.Member {
	if a.Run.Parallel && len(a.Members) == 0 {
		return []wire.Member{{Attempt: a.id(), Worker: w.config.Name}}
	}
	return a.Members
}

// awaitMembers returns once each of the others has been reached, which it can be only when it is set up.
func (w *Worker) awaitMembers(a *attempt) error {
	group, ctx := errgroup.WithContext(a.ctx)
	group.SetLimit(greetingsAtOnce)
	for place := 1; place < len(a.Members); place++ {
		group.Go(func() error {
			conn, err := w.reach(ctx, a, agent.Peer(place))
			if err != nil {
				return fmt.Errorf("cannot reach the worker %s: %w", a.Members[place].Worker, err)
			}
			_ = conn.Close()
			return nil
		})
	}
	return group.Wait()
}

// reach has the server splice a connection to one of an attempt's peers, however long that takes.
func (w *Worker) reach(ctx context.Context, a *attempt, peer agent.Peer) (io.ReadWriteCloser, error) {
	path, members := attemptPath(a.id()), w.members(a)
	switch {
	case peer == agent.User && a.Run.Interactive():
		path += "/user"
	case peer == agent.Leader && a.Run.Parallel:
		path += "/leader"
	case peer >= 0 && int(peer) < len(members):
		path += fmt.Sprint("/members/", members[peer].Attempt)
	default:
		return nil, errors.New("the task has no such peer")
	}
	for {
		conn, err := w.api.Upgrade(ctx, path, relay.Protocol, 2*relay.Hold)
		switch {
		case refusal.Code(err) == client.CodeBusy: // the peer has yet to come
		case !passing(err):
			return conn, err
		case !wait.For(ctx, relay.Pause):
			return nil, ctx.Err()
		}
	}
}
