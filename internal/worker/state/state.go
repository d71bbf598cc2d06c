// Package state is a worker's decisions: what to start, what to give back, and
// when to tell the server. Like the scheduler's core it is pure, so simulations
// run the same code as real workers.
//
// A shell calls any number of event methods, then Step, and carries out the
// actions that it returns.
package state

import (
	"math"
	"slices"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

const (
	// batchDelay is how long news may wait for more news, while the worker has
	// enough queued not to run dry.
	batchDelay = 25 * time.Millisecond
	// staleAfter is how long a task may wait in the queue before it is given
	// back: whatever runs ahead of it is longer than the server expected.
	staleAfter = 5 * time.Second
	// leaseMargin ends the lease here before it ends at the server, although the
	// two clocks run at slightly different rates.
	leaseMargin = time.Second
	// maxReportBytes bounds the output that one report carries.
	maxReportBytes = 4 << 20
)

// Attempt is an attempt that the worker holds.
type Attempt struct {
	wire.Assignment
	Run *spec.Run
	// GPUs are the positions, among the worker's devices, of those it was given.
	GPUs []int

	phase phase
	// staging is set from its start until it has its inputs, and ahead once it may fetch them while queued.
	staging, ahead bool
	since          time.Duration // when it arrived, or when it ended
	result         wire.Result
	yield          Reaction
	frozen         bool // by its user
	stop           Stop // the last that it was sent
}

type phase int

const (
	queued phase = iota
	running
	stopping
	exited // its processes are gone, and its result is not yet ready
	finished
)

// Stop asks the shell to end a running attempt, which then has this outcome.
type Stop struct {
	Attempt wire.AttemptID
	Outcome wire.Outcome
	// Now allows no grace time.
	Now bool
}

// Reaction is what a worker does with its tasks while its owner uses the machine.
type Reaction string

// The reactions. The empty one is for a task that is left alone.
const (
	Migrate    Reaction = "migrate"
	Suspend    Reaction = "suspend"
	Background Reaction = "background"
)

// Yield asks the shell to suspend an attempt, or else to lower its priority, or,
// with no reaction, to undo either. An attempt that migrates is also stopped.
type Yield struct {
	Attempt  wire.AttemptID
	Reaction Reaction
}

// Harvest is how a worker treats its machine's owner.
type Harvest struct {
	Reaction Reaction
	// Patience is how long tasks stay suspended before they migrate.
	Patience time.Duration
	// Chosen is set if the machine's owner has chosen the reaction, which a policy group then does not change.
	Chosen bool
}

// Actions are what a step asks of the shell.
type Actions struct {
	Start []*Attempt
	// Ahead lists queued attempts whose inputs should be fetched, until they start or are forgotten.
	Ahead []*Attempt
	Stop  []Stop
	Yield []Yield
	// Abandon lists attempts that have exited, whose uploads are no longer wanted.
	Abandon []wire.AttemptID
	// Forget lists results that the server has made durable.
	Forget []wire.AttemptID
	Grants []wire.Grant
	Doubt  []spec.Content
	Report *wire.Report
	// Expired is set in the step in which the worker begins to leave by itself.
	Expired Expiry
}

// Worker is the state of one run of a worker. Times are on its monotonic clock.
type Worker struct {
	machine wire.Machine
	peer    wire.Peer
	vitals  wire.Vitals

	held    map[wire.AttemptID]*Attempt
	queue   []*Attempt
	free    policy.Resources
	gpuBusy []bool
	// shared has the GPUs that attempts share, by the server's names for them.
	shared  map[wire.AttemptID]*sharedGPU
	leaving bool
	harvest Harvest
	stance  wire.Stance
	// owner says why the machine counts as in use, which it has since ownerSince.
	owner      string
	ownerSince time.Duration
	yieldDue   bool
	term       Term
	busyAt     time.Duration // when it last held an attempt
	actions    Actions

	link
}

type sharedGPU struct{ device, users int }

// New returns a worker that holds nothing. The session must differ from that of
// every earlier run.
func New(machine wire.Machine, session uint64) *Worker {
	w := &Worker{
		machine: machine, held: map[wire.AttemptID]*Attempt{},
		free: machine.Capacity, gpuBusy: make([]bool, machine.Capacity.GPUs), shared: map[wire.AttemptID]*sharedGPU{},
	}
	w.session, w.leaseEnd = session, math.MinInt64
	w.Relink()
	return w
}

// SetVitals gives the figures for the next heartbeat or, if they are urgent, for the next report.
func (w *Worker) SetVitals(vitals wire.Vitals, urgent bool) {
	w.vitals, w.vitalsDue = vitals, w.vitalsDue || urgent
}

// SetPeer says where the worker stands, for its next link.
func (w *Worker) SetPeer(peer wire.Peer) { w.peer = peer }

// Recovered adds an attempt that an earlier run finished. Finished follows.
func (w *Worker) Recovered(now time.Duration, id wire.AttemptID) {
	w.held[id] = &Attempt{Assignment: wire.Assignment{Attempt: id}, phase: exited, since: now}
}

func (w *Worker) obey(now time.Duration, orders *wire.Orders) {
	w.stance = orders.Stance
	for _, assignment := range orders.Assign {
		a := &Attempt{Assignment: assignment, Run: orders.Runs[assignment.Job], since: now}
		w.held[a.Attempt] = a
		w.queue = append(w.queue, a)
	}
	for _, id := range orders.Recall {
		if a := w.held[id]; a != nil && (a.phase == queued || a.staging) {
			w.stop(now, a, wire.Returned)
		}
	}
	w.actions.Grants, w.actions.Doubt = append(w.actions.Grants, orders.Grants...), append(w.actions.Doubt, orders.Doubt...)
	for _, id := range orders.Kill {
		if a := w.held[id]; a != nil {
			w.stop(now, a, wire.Killed)
		}
	}
	for _, id := range orders.Abort {
		if a := w.held[id]; a != nil {
			w.stopWith(now, a, Stop{id, wire.Killed, true})
		}
	}
	for _, id := range orders.Evict {
		if a := w.held[id]; a != nil {
			w.stop(now, a, wire.Evicted)
		}
	}
	w.freeze(orders)
	for _, id := range orders.Done {
		if a := w.held[id]; a != nil && a.phase == finished {
			delete(w.held, id)
			w.actions.Forget = append(w.actions.Forget, id)
		}
	}
}

func (w *Worker) stop(now time.Duration, a *Attempt, outcome wire.Outcome) {
	w.stopWith(now, a, Stop{Attempt: a.Attempt, Outcome: outcome})
}

// stopWith lets a harsher stop follow a gentler one, such as a cancellation during
// the long grace time of a snapshot.
func (w *Worker) stopWith(now time.Duration, a *Attempt, stop Stop) {
	harsher := stop.Now && !a.stop.Now || stop.Outcome == wire.Killed && a.stop.Outcome == wire.Evicted
	switch {
	case a.phase == queued:
		w.giveBack(now, a)
	case a.phase == running, a.phase == stopping && harsher:
		a.phase, a.stop = stopping, stop
		w.actions.Stop = append(w.actions.Stop, stop)
	case a.phase == exited && stop.Outcome == wire.Killed:
		w.actions.Abandon = append(w.actions.Abandon, a.Attempt)
	}
}

func (w *Worker) giveBack(now time.Duration, a *Attempt) {
	a.phase, a.since = exited, now
	w.Finished(now, wire.Result{Attempt: a.Attempt, Outcome: wire.Returned})
	w.pressing = true
}

// Exited frees the resources of an attempt whose processes are all gone.
func (w *Worker) Exited(now time.Duration, id wire.AttemptID) {
	a := w.held[id]
	a.phase, a.since = exited, now
	w.free = w.free.Plus(a.Run.Needs)
	if g := w.shared[a.GPU]; g != nil {
		if g.users--; g.users > 0 {
			return
		}
		delete(w.shared, a.GPU)
		w.free.GPUs++
	}
	for _, gpu := range a.GPUs {
		w.gpuBusy[gpu] = false
	}
}

// Finished takes the result of an attempt that has exited, once everything that
// the result names is at the server.
func (w *Worker) Finished(now time.Duration, result wire.Result) {
	a := w.held[result.Attempt]
	a.phase, a.result = finished, result
	w.unsent = append(w.unsent, a)
	w.noteNews(now)
}

// Leave evicts everything, so that the worker can shut down.
func (w *Worker) Leave(now time.Duration) {
	w.leaving, w.pressing = true, true
	for _, id := range w.holding() {
		w.stop(now, w.held[id], wire.Evicted)
	}
}

// Busy reports whether any task's process may be running.
func (w *Worker) Busy() bool { return w.free != w.machine.Capacity }

// Step starts what may start, and returns everything there is to do.
func (w *Worker) Step(now time.Duration) Actions {
	w.expire(now)
	w.queue = slices.DeleteFunc(w.queue, func(a *Attempt) bool {
		switch {
		case a.phase != queued:
		case w.leaving || w.owner != "" || w.tooLate(now, a):
			w.giveBack(now, a)
		case now >= w.leaseEnd:
			return false
		case w.free.CPUs > 0 && w.free.Holds(w.needs(a)) > 0:
			w.start(now, a)
		case now-a.since >= staleAfter+a.Patience:
			w.giveBack(now, a)
		default:
			if !a.ahead && a.HasInputs() {
				a.ahead, w.actions.Ahead = true, append(w.actions.Ahead, a)
			}
			return false
		}
		return true
	})
	w.yield(now)
	if now >= w.Deadline() {
		w.actions.Report = w.report(now)
	}
	actions := w.actions
	w.actions = Actions{}
	return actions
}

// needs is what an attempt would take. The first on a shared GPU takes all of it.
func (w *Worker) needs(a *Attempt) policy.Resources {
	needs := a.Run.Needs
	if a.GPU != 0 && w.shared[a.GPU] == nil {
		needs.GPUs = 1
	}
	return needs
}

func (w *Worker) start(now time.Duration, a *Attempt) {
	a.phase, a.staging = running, a.HasInputs()
	needs := w.needs(a)
	w.free = w.free.Minus(needs)
	for gpu := 0; len(a.GPUs) < needs.GPUs; gpu++ {
		if !w.gpuBusy[gpu] {
			w.gpuBusy[gpu] = true
			a.GPUs = append(a.GPUs, gpu)
		}
	}
	if g := w.shared[a.GPU]; g != nil {
		a.GPUs, g.users = []int{g.device}, g.users+1
	} else if a.GPU != 0 {
		w.shared[a.GPU] = &sharedGPU{a.GPUs[0], 1}
	}
	w.begun, w.yieldDue = append(w.begun, a), w.yieldDue || a.frozen
	w.noteNews(now)
	w.actions.Start = append(w.actions.Start, a)
}
