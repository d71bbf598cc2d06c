package worker

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"sheaf/internal/proc"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

const (
	// snapshotPoll is how often a snapshot's files are looked at while it is awaited.
	snapshotPoll = 20 * time.Millisecond
	// A task that was signalled to save has done so when its files have changed,
	// are closed, and have then been left alone for this long.
	snapshotQuiet = time.Second
	// closePatience is how long an eviction waits for a moment at which the files of
	// a task that saves by itself are closed.
	closePatience = 500 * time.Millisecond
	// suspendNotice is how long a task has between its --suspend-signal and its suspension.
	suspendNotice = time.Second
)

// supervisor attends to a running process: it carries out the attempt's orders and
// takes its snapshots.
type supervisor struct {
	*attempt
	process *proc.Process
	pool    *proc.Pool
	command proc.Command

	done orders // those that have been taken up
	// interrupted is set if the process may have ended because it was asked to save.
	interrupted bool
	// survives is set once the task has saved and gone on. If it ends later while it
	// is asked for a periodic snapshot, that is the end of its work.
	survives bool
}

// supervise returns when the process has ended.
func (s *supervisor) supervise() {
	for s.saver != nil && s.wait(s.Run.Snapshot.Every, true) {
		switch {
		case s.evicting():
			s.evict()
			<-s.process.Done()
		case s.done.yield != state.Suspend:
			s.periodic()
		}
	}
	for s.wait(time.Hour, false) {
		continue
	}
	<-s.process.Done()
}

func (s *supervisor) evicting() bool { return s.done.stop.Outcome == wire.Evicted }

// wait obeys orders for a while or, if asked, until an eviction. It reports whether
// the process still runs and is not being killed.
func (s *supervisor) wait(d time.Duration, untilEvicted bool) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	for {
		select {
		case <-s.process.Done():
			return false
		default:
		}
		if killed := s.done.stop.Outcome == wire.Killed; untilEvicted && (killed || s.evicting()) {
			return !killed
		}
		select {
		case <-s.process.Done():
			return false
		case <-timer.C:
			return true
		case <-s.nudge:
			s.obey()
		}
	}
}

func (s *supervisor) obey() {
	next := s.ordered()
	if next.stop.Outcome == wire.Evicted && next.yield == state.Suspend {
		next.yield = state.Background // it must run in order to save
	}
	if next.yield != s.done.yield {
		if s.done.yield == state.Suspend && next.yield != state.Migrate {
			s.process.Do(proc.Thaw)
		}
		if signal := s.Run.Signals.Suspend; next.yield == state.Suspend && signal != "" {
			s.process.SignalAll(signal)
			s.linger(suspendNotice)
		}
		s.process.Do(map[state.Reaction]proc.Op{
			"": proc.Raise, state.Suspend: proc.Freeze, state.Background: proc.Lower, state.Migrate: proc.Lower,
		}[next.yield])
	}
	switch {
	case next.stop == s.done.stop:
	case next.stop.Now:
		s.process.Do(proc.Kill)
	case next.stop.Outcome == wire.Killed || s.saver == nil:
		s.process.Do(proc.Stop)
	}
	s.done = next
}

// linger waits for a while, or until the process has ended.
func (s *supervisor) linger(d time.Duration) {
	select {
	case <-s.process.Done():
	case <-time.After(d):
	}
}

// periodic takes a snapshot and lets the task go on. By convention TERM and INT
// mean "save and exit", so they are kept for evictions.
func (s *supervisor) periodic() {
	switch snapshot := s.Run.Snapshot; {
	case snapshot.Save != nil:
		s.saveByCommand()
	case snapshot.Signal != "" && snapshot.Signal != "TERM" && snapshot.Signal != "INT":
		s.saveBySignal(snapshot.Signal, true)
	default:
		s.freezeAndSave(closePatience)
		s.thaw()
	}
}

// evict takes a last snapshot and ends the task.
func (s *supervisor) evict() {
	snapshot := s.Run.Snapshot
	if s.process.Do(proc.Inspect).PID == 0 {
		return // it is ending already
	}
	if snapshot.Save != nil {
		s.process.Do(proc.Thaw)
		s.saveByCommand()
	} else {
		// What the task has saved already stands, should the save that follows fail.
		s.freezeAndSave(closePatience)
		signal := snapshot.Signal
		if signal == "" {
			signal = "TERM"
		}
		s.saveBySignal(signal, signal != "TERM" && signal != "INT")
	}
	s.process.Do(proc.Kill)
}

// freezeAndSave freezes the task and saves its files, as soon as none is open for writing.
// The task is left frozen.
func (s *supervisor) freezeAndSave(patience time.Duration) bool {
	for deadline := time.Now().Add(patience); ; time.Sleep(snapshotPoll / 4) {
		s.process.Do(proc.Freeze)
		status := s.process.Do(proc.Inspect) // which the last output precedes
		if status.PID == 0 {
			return false
		}
		if closed := s.saver.save(status.CPU); closed || time.Now().After(deadline) || s.done.yield == state.Suspend {
			return closed
		}
		s.process.Do(proc.Thaw)
	}
}

func (s *supervisor) thaw() {
	if s.done.yield != state.Suspend {
		s.process.Do(proc.Thaw)
	}
}

// saveBySignal asks the task to save, and waits out its grace time for it to exit
// or, if it may go on, for its files to settle.
func (s *supervisor) saveBySignal(signal string, goesOn bool) {
	if s.process.Do(proc.Inspect).PID == 0 {
		return
	}
	before, evicting := s.saver.fingerprint(), s.evicting()
	s.process.Signal(signal)
	s.process.Do(proc.Thaw)
	last, since, deadline := before, time.Now(), time.Now().Add(s.Run.Snapshot.Grace)
	for s.wait(snapshotPoll, false) {
		now := time.Now()
		if current := s.saver.fingerprint(); current != last || s.done.yield == state.Suspend {
			last, since = current, now
			s.process.Do(proc.Inspect) // output from before the save arrives meanwhile
		} else if last != before && s.saver.marked != last {
			s.saver.mark(last)
		}
		if goesOn && last != before && now.Sub(since) >= snapshotQuiet {
			if s.freezeAndSave(0) && s.evicting() {
				s.process.Do(proc.Kill)
				<-s.process.Done()
				return
			}
			if s.thaw(); s.saver.saved == last {
				s.survives = true
				return
			}
		}
		// An eviction that comes meanwhile need not wait for a task that is not saving.
		if now.After(deadline) || s.done.stop.Outcome == wire.Killed || s.evicting() && !evicting && last == before {
			return
		}
	}
	// Only a task that chose to exit has finished saving. One that exits on a
	// periodic signal may also have finished its work, which running it again shows.
	exit, err := s.process.Wait()
	changed := s.saver.fingerprint() != before
	if err == nil && changed && !exit.Forced && exit.Cause == 0 && exit.Code < 128 && (evicting || !s.survives) {
		if !s.survives {
			s.saver.mark(s.saver.fingerprint()) // its parting words are not repeated
		}
		s.saver.save(exit.CPU)
		s.interrupted = true
	}
	s.interrupted = s.interrupted || evicting
}

// saveByCommand runs the job's save command, and saves the files if it succeeds. A
// tool may end the task as it saves it, and the task then goes on from the snapshot.
func (s *supervisor) saveByCommand() {
	status := s.process.Do(proc.Inspect)
	if status.PID == 0 {
		return
	}
	command := s.command
	command.Args, command.TimeLimit, command.MaxMemory = s.expand(s.Run.Snapshot.Save), s.Run.Snapshot.Grace, 0
	command.Streams, command.ScratchIn, command.Script, command.Signals = [2]string{}, "", "", spec.Signals{}
	command.Env = append(command.Env[:len(command.Env):len(command.Env)], "SHEAF_PID="+strconv.Itoa(status.PID))
	log := &s.streams[stderr]
	tool, err := s.pool.Start(command, [2]io.Writer{io.Discard, log})
	if err != nil {
		_, _ = fmt.Fprintf(log, "sheaf: cannot run the save command: %v\n", err)
		return
	}
	for running := true; running; {
		select {
		case <-tool.Done():
			running = false
		case <-s.nudge:
			if s.obey(); s.done.stop.Outcome == wire.Killed {
				tool.Do(proc.Kill)
			}
		}
	}
	// Whatever the tool does to a task that is being evicted, the task has not failed.
	s.interrupted = s.evicting()
	if exit, err := tool.Wait(); err != nil || exit.Code != 0 || exit.Cause != 0 {
		_, _ = fmt.Fprintf(log, "sheaf: the save command failed (exit code %d), so no snapshot was taken\n", exit.Code)
		return
	}
	s.process.Do(proc.Inspect) // for the output so far
	if !s.saver.save(status.CPU) {
		_, _ = fmt.Fprintln(log, "sheaf: no snapshot was taken: a file was still open for writing after the save command")
	}
	if s.wait(10*snapshotPoll, false) && s.process.Do(proc.Inspect).PID != 0 {
		s.survives = true
		return
	}
	// Some tools make the task exit with 0, which must not pass for success.
	s.interrupted = s.interrupted || !s.survives
}
