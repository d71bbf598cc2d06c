package worker

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/internal/proc"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// This file runs an attempt's command, and says what came of it.

// harvestNice is the niceness of a harvesting worker's tasks. At the usual one they
// would take half of a busy owner's CPUs, and the owner's load would go unnoticed.
const harvestNice = 10

// requeuePace is the least time that an attempt which asks to run again keeps its slot. A script that
// does so until a file appears would otherwise fill the history at hundreds of attempts a second.
const requeuePace = time.Second

func (w *Worker) execute(a *attempt) wire.Result {
	if a.Fault != "" {
		return wire.Result{Outcome: wire.WorkerError, Error: a.Fault}
	}
	if err := w.admit(a); err != nil {
		return notStarted(err.Error())
	}
	if a.Run.Resident {
		return w.call(a)
	}
	if !a.Run.Sandboxed() {
		return w.run(a, a.Run.Dir, false)
	}
	box, err := w.openSandbox(a)
	defer func() {
		if box.remove(w.config.Log); err == nil && a.HasInputs() {
			w.vacate(a)
		}
	}()
	resumed := false
	if err == nil && a.saver != nil {
		resumed, err = a.saver.restore(box)
	}
	if err == nil {
		err = box.lend()
	}
	if err != nil || a.stopped() {
		return w.unprepared(a, err)
	}
	result := w.run(a, box.dir, resumed)
	if err := box.spoiled(); err != nil && result.Outcome == wire.Succeeded {
		result.Outcome, result.Error = wire.Failed, err.Error()
	}
	if result.Outcome == wire.Succeeded && len(a.Run.Outputs) > 0 {
		var packErr error
		if result.Parts, packErr = box.packOutputs(a); packErr != nil {
			result.Outcome, result.Error = wire.Failed, packErr.Error()
		}
	}
	return result
}

// unprepared is the result of an attempt that was stopped, or met an error, before its command could start.
func (w *Worker) unprepared(a *attempt, err error) wire.Result {
	if a.stopped() || w.refuse(a, err) {
		return wire.Result{Outcome: wire.Returned}
	}
	return notStarted("the worker cannot prepare the sandbox: " + err.Error())
}

func (w *Worker) command(a *attempt, dir string, args []string) proc.Command {
	command := proc.Command{
		Args: args, Dir: dir, Env: w.environment(a, dir), Account: a.account,
		TimeLimit: a.Run.LimitFor(a.count()), MaxOutput: a.Run.MaxOutput, MaxMemory: a.Run.Needs.Memory,
	}
	if a.Run.SoftMemory {
		command.MaxMemory = 0
	}
	if w.config.Harvest.Reaction != "" {
		command.Nice = harvestNice
	}
	return command
}

func (w *Worker) run(a *attempt, dir string, resumed bool) wire.Result {
	command, run := w.command(a, dir, a.expand(a.Run.Command)), w.runCommand
	if w.personalise(a, &command); resumed && a.Run.Snapshot.Restore != nil {
		command.Args, command.Script = a.expand(a.Run.Snapshot.Restore), ""
	} else if a.Run.Interactive() || a.Run.Parallel {
		run = w.runAgent
	}
	result := run(a, command)
	if w.excuse(a, &result); result.Outcome == wire.Failed && slices.Contains(a.Run.RequeueOn, result.ExitCode) {
		wait.For(a.ctx, requeuePace-result.Duration)
	}
	return result
}

func (w *Worker) runCommand(a *attempt, command proc.Command) wire.Result {
	process, err := w.pool.Start(command, [2]io.Writer{&a.streams[stdout], &a.streams[stderr]})
	if err != nil {
		return notStarted(err.Error())
	}
	s := &supervisor{attempt: a, process: process, pool: w.pool, command: command}
	s.supervise()
	exit, err := process.Wait()
	if err != nil {
		return wire.Result{Outcome: wire.WorkerError, Error: err.Error(), Duration: exit.Duration}
	}
	return s.interpret(exit)
}

// interpret turns a process's end into a result.
func (s *supervisor) interpret(exit proc.Exit) wire.Result {
	r := wire.Result{Outcome: wire.Failed, ExitCode: exit.Code, Signal: exit.Signal, Duration: exit.Duration, CPU: exit.CPU, PeakMemory: exit.PeakMemory}
	switch run := s.Run; {
	case exit.StartError != "":
		r.Outcome, r.Error = wire.NotStarted, exit.StartError
	case exit.Cause == proc.TimeLimit:
		r.Outcome, r.Error = wire.TimedOut, fmt.Sprintf("reached its time limit of %s (--time-limit)", run.LimitFor(s.count()))
	case exit.Cause == proc.MemoryLimit:
		r.Outcome, r.Error = wire.OutOfMemory, fmt.Sprintf("out of memory: it used more than its %s (--memory)", humanize.IBytes(uint64(run.Needs.Memory)))
	case exit.Cause == proc.Asked || s.interrupted:
		if r.Outcome = s.done.stop.Outcome; r.Outcome == 0 {
			r.Outcome, r.Error = wire.Evicted, "it ended after taking a snapshot"
		} else if r.Outcome == wire.Evicted && s.done.yield == state.Migrate {
			r.Error = "its machine's owner came back"
		}
	case exit.Cause == proc.OutputLimit:
		r.Outcome = wire.OutputLimit
		r.Error = fmt.Sprintf("reached its output limit of %s (--max-output); the output ends there", humanize.IBytes(uint64(run.MaxOutput)))
	case run.Snapshot != nil && exit.Signal == "SIG"+run.Snapshot.Signal:
		r.Error = "killed by " + exit.Signal + ", its --snapshot-signal, which it must handle"
	case exit.Signal != "":
		r.Error = "killed by " + exit.Signal
	case exit.Code == 0:
		r.Outcome = wire.Succeeded
	}
	return r
}
