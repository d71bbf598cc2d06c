package proc

import (
	"os"
	"sync"
	"time"
)

const (
	lowest = 19 // niceness
	// memoryWatch is how often a command's memory is compared with its limit.
	memoryWatch = 100 * time.Millisecond
)

// run is one command and its processes, inside a keeper.
type run struct {
	Command
	id      uint64
	started chan struct{}
	outlets [2]*outlet // set before started is closed

	mu     sync.Mutex
	tree   *tree // nil before the start and after the end
	cgroup *cgroup
	// limited is set if the cgroup took the limit, which is otherwise kept by watching.
	limited bool
	cause   Cause
	ending  bool
	forced  bool
	output  int64

	// The clock runs from since, on top of ran, unless the command is frozen.
	since     time.Time
	ran       time.Duration
	frozen    bool
	alarms    []alarm
	cpuBefore time.Duration // of the keeper's earlier commands
}

// alarm goes off once a command's clock has reached some time.
type alarm struct {
	at    time.Duration
	timer *time.Timer
}

func (r *run) setAlarm(at time.Duration, ring func()) {
	r.alarms = append(r.alarms, alarm{at, time.AfterFunc(at, sync.OnceFunc(ring))})
}

func (r *run) start(stdout, stderr *os.File) (*tree, *Exit) {
	defer close(r.started)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.since, r.cpuBefore = time.Now(), reapedCPU()
	r.cgroup = enterCgroup(r.Cgroup)
	t, err := startTree(&r.Command, stdout, stderr)
	r.limited = r.cgroup.leaveLimited(r.MaxMemory) != nil
	if err != nil {
		r.cgroup.remove()
		return nil, startFailure(&r.Command, err)
	}
	if r.tree = t; r.Nice > 0 {
		t.renice(r.Nice)
	}
	if r.TimeLimit > 0 {
		r.setAlarm(r.TimeLimit, func() { r.end(TimeLimit, 0) })
	}
	if r.Signals.Warn != "" {
		r.setAlarm(r.Signals.WarnAfter, func() { r.do(broadcastOp, r.Signals.Warn) })
	}
	if r.MaxMemory > 0 {
		time.AfterFunc(memoryWatch, r.watchMemory)
	}
	return t, nil
}

// finish completes an exit once the processes are gone.
func (r *run) finish(exit *Exit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setFrozen(true)
	if r.cause == 0 && r.cgroup.ranOut() {
		r.cause = MemoryLimit
	}
	r.cgroup.remove()
	r.tree, exit.Duration, exit.Cause, exit.Forced = nil, r.ran, r.cause, r.forced
}

// setFrozen stops or starts the clock and its alarms.
func (r *run) setFrozen(frozen bool) {
	if frozen == r.frozen {
		return
	}
	if r.frozen = frozen; frozen {
		r.ran += time.Since(r.since)
	} else {
		r.since = time.Now()
	}
	for _, a := range r.alarms {
		if frozen {
			a.timer.Stop()
		} else {
			a.timer.Reset(a.at - r.ran)
		}
	}
}

func (r *run) watchMemory() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.tree == nil:
	case r.cgroup.ranOut() || !r.limited && exceeds(r.tree.members(), r.MaxMemory):
		r.endAtOnce(MemoryLimit)
	default:
		time.AfterFunc(memoryWatch, r.watchMemory)
	}
}

func (r *run) do(op Op, signal string) Status {
	<-r.started
	if op == Stop {
		r.end(Asked, 0)
	}
	// The output so far goes ahead of the status. A snapshot's log would otherwise lack
	// lines that its task will never print again.
	for _, o := range r.outlets {
		if op == Inspect && o != nil {
			o.flush()
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tree
	if t == nil {
		return Status{}
	}
	switch {
	case op == Kill:
		r.endAtOnce(Asked)
	case op == Freeze && !r.frozen && !r.ending:
		t.freeze()
		r.setFrozen(true)
	case op == Thaw && r.frozen:
		t.thaw()
		r.setFrozen(false)
	case op == Lower:
		t.renice(lowest)
	case op == Raise:
		t.renice(r.Nice)
	case op == signalOp:
		t.signal(signal)
	case op == broadcastOp:
		t.broadcast(signal)
	}
	if r.ending {
		return Status{} // what is left of it may have been cut off in the middle of a write
	}
	return Status{PID: t.pid(), CPU: reapedCPU() - r.cpuBefore + cpuOf(t.members())}
}

// end asks the tree to end after a delay, and from Grace on kills it.
func (r *run) end(cause Cause, delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ending {
		return
	}
	r.ending, r.cause = true, cause
	time.AfterFunc(delay, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.tree != nil && cause != 0 && r.Signals.Stop != "" {
			r.tree.broadcast(r.Signals.Stop)
			r.tree.thaw()
		} else if r.tree != nil {
			r.tree.terminate()
		}
	})
	time.AfterFunc(Grace, r.kill)
}

// endAtOnce is end without grace. The caller holds mu.
func (r *run) endAtOnce(cause Cause) {
	if !r.ending {
		r.ending, r.cause = true, cause
	}
	go r.kill()
}

// kill goes on until the tree is gone, since a process may fork meanwhile.
func (r *run) kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tree != nil {
		r.forced = true
		r.tree.kill()
		time.AfterFunc(20*time.Millisecond, r.kill)
	}
}
