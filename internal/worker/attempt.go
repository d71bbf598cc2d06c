package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/internal/proc"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// attempt is the shell's part of an attempt, from its start until the server has
// its result.
type attempt struct {
	*state.Attempt
	stop   context.CancelCauseFunc
	output [2]capture
}

// stopped is the cause with which an attempt's context ends.
type stopped wire.Outcome

func (stopped) Error() string { return "stopped" }

func (w *Worker) start(assigned *state.Attempt) {
	ctx, stop := context.WithCancelCause(context.Background())
	a := &attempt{Attempt: assigned, stop: stop}
	id := assigned.Attempt
	for stream := range a.output {
		a.output[stream].path = w.spool.logPath(id, stream)
	}
	w.attempts[id] = a
	go func() {
		entry := &entry{Result: w.execute(ctx, a), Ended: time.Now().UnixMicro()}
		entry.Result.Attempt = id
		for stream, log := range entry.Result.Logs() {
			*log, entry.Sums[stream] = a.output[stream].finish()
		}
		if len(entry.Result.Error) > wire.MaxError {
			entry.Result.Error = entry.Result.Error[:wire.MaxError]
		}
		if err := w.spool.add(entry); err != nil {
			w.config.Log.Warn("cannot keep a result on disk, so it is lost if this worker stops before the server has it", "error", err)
		}
		w.update(func(now time.Duration) {
			w.state.Exited(now, id)
			w.deliver(now, entry)
		})
	}()
}

func (w *Worker) execute(ctx context.Context, a *attempt) wire.Result {
	if a.Fault != "" {
		return wire.Result{Outcome: wire.WorkerError, Error: a.Fault}
	}
	command := proc.Command{Dir: a.Run.Dir, TimeLimit: a.Run.TimeLimit, MaxOutput: a.Run.MaxOutput}
	if a.Run.Sandboxed() {
		command.Dir = filepath.Join(w.sandboxes(), strconv.FormatUint(uint64(a.Assignment.Attempt), 10))
		if err := os.MkdirAll(command.Dir, 0o700); err != nil {
			return wire.Result{Outcome: wire.WorkerError, Error: "the worker cannot make a sandbox: " + rootCause(err)}
		}
		defer func() {
			if err := removeTree(command.Dir); err != nil {
				w.config.Log.Warn("cannot remove a sandbox", "error", err)
			}
		}()
	}
	for _, template := range a.Run.Command {
		command.Args = append(command.Args, template.Expand(a.Index, a.Values))
	}
	command.Env = w.environment(a, command.Dir)
	exit, err := w.pool.Run(ctx, command, [2]io.Writer{&a.output[0], &a.output[1]})
	if err != nil {
		return wire.Result{Outcome: wire.WorkerError, Error: err.Error(), Duration: exit.Duration}
	}
	return interpret(exit, a.Run, context.Cause(ctx))
}

// interpret turns a process's end into a result.
func interpret(exit proc.Exit, run *spec.Run, cause error) wire.Result {
	r := wire.Result{Outcome: wire.Failed, ExitCode: exit.Code, Duration: exit.Duration, CPU: exit.CPU, PeakMemory: exit.PeakMemory}
	switch why, _ := errors.AsType[stopped](cause); {
	case exit.StartError != "":
		r.Outcome, r.Error = wire.NotStarted, exit.StartError
	case exit.Cause == proc.TimeLimit:
		r.Outcome, r.Error = wire.TimedOut, fmt.Sprintf("reached its time limit of %s (--time-limit)", run.TimeLimit)
	case exit.Cause == proc.Asked:
		r.Outcome = wire.Outcome(why)
	case exit.Cause == proc.OutputLimit:
		r.Outcome = wire.OutputLimit
		r.Error = fmt.Sprintf("reached its output limit of %s (--max-output); the log holds the output up to there", humanize.IBytes(uint64(run.MaxOutput)))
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

// removeTree removes a directory, also one whose parts a task made read-only.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what stays
		}
		return nil
	})
	return os.RemoveAll(dir)
}
