package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
	"sheaf/policy"
)

// machine is the simulated shell of a worker.
type machine struct {
	*world
	name     string
	capacity policy.Resources
	slowness time.Duration
	reaction state.Reaction
	spool    map[wire.AttemptID]wire.Result
	saved    map[wire.AttemptID]*process
	store

	state     *state.Worker // nil while it is down
	processes map[wire.AttemptID]*process
	wake      time.Duration
	leaving   bool
	// term is set for a pilot, which runs once, and is removed after that.
	term    *state.Term
	removed bool

	cutUntil, frozenUntil, ownerUntil, brokenUntil time.Duration
}

func (m *machine) busy() bool { return len(m.processes) > 0 }

func (m *machine) boot() {
	m.state = state.New(wire.Machine{Capacity: m.capacity, Benchmark: float64(m.capacity.CPUs), Ephemeral: m.term != nil}, m.plan.Uint64())
	if m.term != nil {
		m.state.SetTerm(m.now, *m.term)
	}
	m.processes, m.leaving, m.wake = map[wire.AttemptID]*process{}, false, 0
	m.staging = map[wire.AttemptID]*staging{}
	m.state.SetPeer(wire.Peer{Address: m.name})
	m.state.SetVitals(wire.Vitals{Room: m.room}, false)
	m.update(m.state, func() {
		for _, id := range slices.Sorted(maps.Keys(m.spool)) {
			m.seen["recovered"]++
			m.state.Recovered(m.now, id)
			m.state.Finished(m.now, m.spool[id])
		}
		m.state.SetHarvest(state.Harvest{Reaction: m.reaction, Patience: 8 * time.Second})
		for _, id := range slices.Sorted(maps.Keys(m.saved)) {
			if p := m.saved[id]; p.Run.Once || !m.state.Continue(m.now, p.Assignment, p.Run) {
				delete(m.saved, id)
			}
		}
	})
	m.sense(m.state)
}

func (m *machine) crash(down time.Duration) {
	if m.state != nil {
		m.state, m.processes = nil, nil
		if m.term != nil {
			m.after(down, m.remove)
		} else {
			m.after(down, m.boot)
		}
	}
}

func (m *machine) leave() {
	m.update(m.state, func() {
		m.leaving = true
		m.state.Leave(m.now)
		run := m.state
		m.after(10*time.Second, func() {
			if m.state == run {
				m.crash(time.Second)
			}
		})
	})
}

func (m *machine) reconnect() { m.update(m.state, func() { m.state.Relink() }) }

func (m *machine) receive(orders *wire.Orders) {
	m.update(m.state, func() { m.state.Orders(m.now, orders) })
}

// update gives an event to one run of the worker, if that is still the current one.
func (m *machine) update(run *state.Worker, event func()) {
	if run == nil || run != m.state {
		return
	}
	if m.now < m.frozenUntil {
		m.after(m.frozenUntil-m.now, func() { m.update(run, event) })
		return
	}
	if event(); run.Relinked() {
		m.reannounce()
	}
	actions := run.Step(m.now)
	if actions.Expired != 0 {
		m.leaving = true
		m.seen[map[state.Expiry]string{state.OutOfTime: "out of time", state.OutOfWork: "out of work"}[actions.Expired]]++
		m.after(10*time.Second, func() { m.crash(time.Second) })
	}
	for _, a := range actions.Ahead {
		m.stage(a, nil)
	}
	for _, grant := range actions.Grants {
		m.fetch(grant)
	}
	for _, a := range actions.Start {
		m.start(a)
	}
	for _, stop := range actions.Stop {
		m.stop(stop)
	}
	for _, yield := range actions.Yield {
		if m.processes[yield.Attempt].suspended = yield.Reaction == state.Suspend; yield.Reaction == state.Suspend {
			m.seen["suspended"]++
		}
	}
	for _, id := range actions.Forget {
		delete(m.spool, id)
		delete(m.staging, id)
	}
	if report := actions.Report; report != nil {
		m.transmit(m, func() { m.round(func() { m.deliver(report) }) })
	}
	if m.leaving && run.Left() {
		m.crash(between(m.work, 0, 10*time.Second))
	} else if at := max(run.Deadline(), m.now); m.wake <= m.now || at < m.wake {
		m.wake = at
		m.after(at-m.now, func() {
			if m.wake == at {
				m.update(run, func() {})
			}
		})
	}
}

func (m *machine) deliver(report *wire.Report) {
	if m.removed { // the server no longer knows its key
		return
	}
	for _, result := range report.Results {
		if m.core.attempts.get(result.Attempt) == nil && result.Outcome == wire.Succeeded {
			m.seen["stale result"]++
		}
	}
	m.core.Report(m.name, report)
}

// process is a running attempt. It advances in steps, each of which may end in a
// snapshot.
type process struct {
	*state.Attempt
	done, total        time.Duration
	suspended          bool
	stopping, launched bool
}

func (m *machine) start(a *state.Attempt) {
	t := taskID{a.Job, a.Position}
	p := &process{Attempt: a, total: between(m.work, a.Run.TimeLimit/2, a.Run.TimeLimit*3/2)}
	if m.work.IntN(30) == 0 {
		p.total *= 10
	}
	if own := m.saved[a.Attempt]; own != nil {
		m.seen["continued"]++
		p.done = own.done
	} else if m.checkStart(a, t); a.Resume && m.core != nil {
		if _, snapshot, err := m.core.Attempt(m.name, a.Attempt); err == nil {
			m.seen["migrated"]++
			p.done = m.blobs[snapshot.Blob]
			if p.done < m.best[t] && !m.meddled[a.Job] {
				m.fail("task %v starts from %v, and its best snapshot has %v", t, p.done, m.best[t])
			}
		}
	}
	if m.processes[a.Attempt] = p; a.HasInputs() {
		m.stage(a, func() { m.launch(p) })
	} else {
		m.launch(p)
	}
}

func (m *machine) launch(p *process) {
	a := p.Attempt
	if m.launchGang(p) {
		return
	}
	for _, t := range tasksOf(a) {
		m.starts[t]++
	}
	m.checkFlow(a)
	if p.launched = true; m.now < m.brokenUntil {
		m.exitAfter(time.Millisecond, wire.Result{Attempt: a.Attempt, Outcome: wire.Failed, ExitCode: 1})
	} else {
		m.advance(p, m.now)
	}
}

func (m *machine) advance(p *process, began time.Duration) {
	run, id, step := m.state, p.Assignment.Attempt, max(p.total-p.done, 0)
	if p.Run.Snapshot != nil {
		step = min(step, p.Run.Snapshot.Every)
	}
	m.after(max(step*m.slowness, time.Millisecond), func() {
		switch {
		case run != m.state || m.processes[id] != p || p.stopping:
		case p.suspended:
			m.after(time.Second, func() { m.advance(p, began) })
		case p.done+step < p.total:
			p.done += step
			m.save(p)
			m.advance(p, began)
		default:
			t := taskID{p.Job, p.Position}
			result := wire.Result{Attempt: id, Outcome: wire.Succeeded, Stdout: wire.Log{Data: fmt.Append(nil, t)}, Duration: m.now - began}
			flaky := m.acked[p.Job] != nil && m.acked[p.Job].Name == "flaky"
			if m.divide(p.Attempt, &result, flaky); flaky && m.work.IntN(3) == 0 {
				result.Outcome, result.ExitCode = wire.Failed, 1
			}
			m.exitAfter(0, result)
		}
	})
}

// save keeps a snapshot on the machine's disk, and offers it to the server.
func (m *machine) save(p *process) {
	id, snapshot := p.Assignment.Attempt, Snapshot{Work: p.done}
	if p.Run.Snapshot == nil || m.now < m.frozenUntil {
		return
	}
	m.saved[id] = &process{Attempt: p.Attempt, done: p.done}
	m.transmit(m, func() {
		snapshot.Blob = fmt.Sprint(m.net.Uint64())
		m.blobs[snapshot.Blob] = snapshot.Work
		m.round(func() { _ = m.core.Save(m.name, id, snapshot) })
	})
}

func (m *machine) stop(stop state.Stop) {
	p, grace := m.processes[stop.Attempt], between(m.work, 0, 5*time.Second)
	if !p.launched {
		m.seen["stopped while fetching"]++
		delete(m.staging, stop.Attempt)
		m.exitAfter(0, wire.Result{Attempt: stop.Attempt, Outcome: wire.Returned})
		return
	} else if stop.Outcome == wire.Returned {
		m.fail("attempt %d is recalled after its command has started", stop.Attempt)
	}
	if p.stopping = true; stop.Outcome == wire.Evicted {
		if m.save(p); p.Run.Once && !m.leaving && len(p.Members) < 2 { // a gang is never suspended
			m.fail("attempt %d is evicted, which fails its task", stop.Attempt)
		}
	}
	if stop.Now {
		grace = time.Millisecond
	}
	m.exitAfter(grace, wire.Result{Attempt: stop.Attempt, Outcome: stop.Outcome})
}

// sense tells the worker about its owner, every second.
func (m *machine) sense(run *state.Worker) {
	m.update(run, func() {
		why := ""
		if m.now < m.ownerUntil {
			why = "typing"
		}
		run.SetOwner(m.now, why)
		m.after(time.Second, func() { m.sense(run) })
	})
}

func (m *machine) checkStart(a *state.Attempt, t taskID) {
	if m.journaled[a.Attempt] == nil {
		m.fail("attempt %d starts, and is not in the journal", a.Attempt)
	}
	if job := m.acked[a.Job]; job != nil && job.Parents != nil {
		for _, parent := range job.Parents[t.task] {
			if !m.accepted[taskID{t.job, parent}] {
				m.fail("task %v starts before its parent %d has succeeded", t, parent)
			}
		}
	}
	// A copy may be on its way when its task's success is accepted.
	if job := m.acked[a.Job]; m.accepted[t] && job != nil && !job.Repeatable {
		m.fail("task %v starts after its success was accepted", t)
	}
	free := m.capacity
	for _, other := range m.processes {
		free = free.Minus(other.Run.Needs)
		if slices.ContainsFunc(a.GPUs, func(gpu int) bool { return slices.Contains(other.GPUs, gpu) }) && (a.GPU == 0 || a.GPU != other.GPU) {
			m.fail("two attempts share a GPU")
		}
	}
	if free.Holds(a.Run.Needs) == 0 || len(a.GPUs) != a.Run.Needs.GPUs+int(min(a.GPU, 1)) {
		m.fail("%s starts an attempt that does not fit", m.name)
	}
	if job := m.acked[a.Job]; job == nil || job.OnLost == spec.Rerun || job.Nodes > 0 || m.meddled[a.Job] {
		return
	}
	for _, elsewhere := range m.machines {
		for _, other := range elsewhere.processes {
			if (taskID{other.Job, other.Position}) == t {
				m.fail("task %v runs twice at once, although its job forbids a rerun", t)
			}
		}
	}
}

func (m *machine) exitAfter(d time.Duration, result wire.Result) {
	run := m.state
	m.after(d, func() {
		m.update(run, func() {
			if m.processes[result.Attempt] != nil {
				delete(m.processes, result.Attempt)
				delete(m.saved, result.Attempt)
				m.spool[result.Attempt] = result
				run.Exited(m.now, result.Attempt)
				run.Finished(m.now, result)
			}
		})
	})
}
