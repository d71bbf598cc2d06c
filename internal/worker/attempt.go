package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/internal/proc"
	"sheaf/internal/spec"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// harvestNice is the niceness of a harvesting worker's tasks. At the usual one they
// would take half of a busy owner's CPUs, and the owner's load would go unnoticed.
const harvestNice = 10

// requeuePace is the least time that an attempt which asks to run again keeps its slot. A script that
// does so until a file appears would otherwise fill the history at hundreds of attempts a second.
const requeuePace = time.Second

// attempt is the shell's part of an attempt, from its start or its fetching ahead until the server has
// its result.
type attempt struct {
	*state.Attempt
	// streams are stdout, stderr and the archive of outputs.
	streams [3]capture
	saver   *saver // nil unless it takes snapshots
	// account is who its processes run as, or nil for the worker itself. It is set by admit.
	account *proc.Account

	// ctx ends when the attempt is stopped, and cuts its preparation short.
	ctx    context.Context
	cancel context.CancelFunc
	// early also ends when it has claimed its inputs, and with it any fetching ahead.
	early    context.Context
	endEarly context.CancelFunc
	fetched  tally
	waited   time.Duration // for its inputs, in its slot
	// nudge signals that its orders have changed.
	nudge  chan struct{}
	mu     sync.Mutex
	orders orders
}

// orders are what the worker's state wants of an attempt now.
type orders struct {
	stop  state.Stop
	yield state.Reaction
}

func (a *attempt) order(change func(*orders)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if change(&a.orders); a.orders.stop.Outcome != 0 {
		a.cancel()
	}
	signal(a.nudge)
}

func (a *attempt) ordered() orders {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.orders
}

func (a *attempt) id() wire.AttemptID { return a.Assignment.Attempt }

func (a *attempt) expand(templates []spec.Template) []string {
	return spec.ExpandBatch(templates, max(len(a.Batch), 1), a.item)
}

// item is the index and the values of the task at some place in the attempt.
func (a *attempt) item(place int) (int64, []string) {
	if place == 0 {
		return a.Index, a.Values
	}
	return a.Batch[place].Index, a.Batch[place].Values
}

func clip(text string) string { return text[:min(len(text), wire.MaxError)] }

// adopt returns the shell's part of an attempt, which it makes if need be. The caller holds mu.
func (w *Worker) adopt(assigned *state.Attempt) *attempt {
	if a := w.attempts[assigned.Attempt]; a != nil {
		return a
	}
	a := &attempt{Attempt: assigned, nudge: make(chan struct{}, 1)}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	a.early, a.endEarly = context.WithCancel(a.ctx)
	for stream := range a.streams {
		a.streams[stream].path = w.spool.logPath(a.id(), stream)
	}
	w.attempts[a.id()] = a
	return a
}

// start runs an attempt in the background. The caller holds mu.
func (w *Worker) start(assigned *state.Attempt) {
	a := w.adopt(assigned)
	if a.Run.Snapshot != nil {
		a.saver = w.newSaver(a)
	}
	w.routines.Go(func() {
		defer a.cancel()
		entry := &entry{Result: w.execute(a), Job: a.Job, Ended: time.Now().UnixMicro()}
		exited := sync.OnceFunc(func() { w.state.Exited(time.Since(w.epoch), a.id()) })
		if a.saver != nil {
			w.update(func(time.Duration) { exited() })
			if !a.saver.finish(entry.Result.Outcome == wire.Evicted) {
				return // the worker's next run continues from the snapshot
			}
		}
		w.keep(a, entry)
		w.update(func(now time.Duration) {
			exited()
			w.deliver(now, entry)
		})
	})
}

// keep completes a result and puts it on disk.
func (w *Worker) keep(a *attempt, e *entry) {
	r := &e.Result
	r.Attempt, r.Inputs, r.Error = a.id(), a.transfer(), clip(r.Error)
	if r.Outcome != wire.Succeeded {
		a.streams[2].discard()
	}
	if a.ordered().stop.Now { // a copy that lost, whose output nobody will read
		a.streams[0].discard()
		a.streams[1].discard()
	}
	for stream, log := range r.Streams() {
		*log = a.streams[stream].finish()
	}
	if err := w.spool.add(e); err != nil {
		w.config.Log.Warn("cannot keep a result on disk, so it is lost if this worker stops before the server has it", "error", err)
	}
	if a.saver != nil {
		a.saver.remove()
	}
}

func (w *Worker) execute(a *attempt) wire.Result {
	if a.Fault != "" {
		return wire.Result{Outcome: wire.WorkerError, Error: a.Fault}
	}
	if err := w.admit(a); err != nil {
		return wire.Result{Outcome: wire.NotStarted, ExitCode: 126, Error: err.Error()}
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
	if err != nil || a.ordered().stop.Outcome != 0 {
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
	if a.ordered().stop.Outcome != 0 || w.refuse(a, err) {
		return wire.Result{Outcome: wire.Returned}
	}
	return wire.Result{Outcome: wire.NotStarted, ExitCode: 126, Error: "the worker cannot prepare the sandbox: " + err.Error()}
}

func (w *Worker) command(a *attempt, dir string, args []string) proc.Command {
	command := proc.Command{
		Args: args, Dir: dir, Env: w.environment(a, dir), Account: a.account,
		TimeLimit: a.Run.LimitFor(max(len(a.Batch), 1)), MaxOutput: a.Run.MaxOutput, MaxMemory: a.Run.Needs.Memory,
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
	process, err := w.pool.Start(command, [2]io.Writer{&a.streams[0], &a.streams[1]})
	if err != nil {
		return wire.Result{Outcome: wire.NotStarted, ExitCode: 126, Error: err.Error()}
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
		r.Outcome, r.Error = wire.TimedOut, fmt.Sprintf("reached its time limit of %s (--time-limit)", run.LimitFor(max(len(s.Batch), 1)))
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

// rootCause leaves out the path, so that like failures group together.
func rootCause(err error) string {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return err.Error()
}
