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
	spool    map[wire.AttemptID]wire.Result

	state     *state.Worker // nil while it is down
	processes map[wire.AttemptID]*state.Attempt
	wake      time.Duration
	leaving   bool

	cutUntil, frozenUntil time.Duration
}

func (m *machine) busy() bool { return len(m.processes) > 0 }

func (m *machine) boot() {
	m.state = state.New(wire.Machine{Capacity: m.capacity, Benchmark: float64(m.capacity.CPUs)}, m.plan.Uint64())
	m.processes, m.leaving, m.wake = map[wire.AttemptID]*state.Attempt{}, false, 0
	m.update(m.state, func() {
		for _, id := range slices.Sorted(maps.Keys(m.spool)) {
			m.seen["recovered"]++
			m.state.Recovered(m.now, id)
			m.state.Finished(m.now, m.spool[id])
		}
	})
}

func (m *machine) crash(down time.Duration) {
	if m.state != nil {
		m.state, m.processes = nil, nil
		m.after(down, m.boot)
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
	event()
	actions := run.Step(m.now)
	for _, a := range actions.Start {
		m.start(a)
	}
	for _, stop := range actions.Stop {
		m.exitAfter(between(m.work, 0, 5*time.Second), wire.Result{Attempt: stop.Attempt, Outcome: stop.Outcome})
	}
	for _, id := range actions.Forget {
		delete(m.spool, id)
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
	for _, result := range report.Results {
		if m.core.attempts[result.Attempt] == nil && result.Outcome == wire.Succeeded {
			m.seen["stale result"]++
		}
	}
	m.core.Report(m.name, report)
}

func (m *machine) start(a *state.Attempt) {
	t := taskID{a.Job, a.Position}
	m.checkStart(a, t)
	m.starts[t]++
	m.processes[a.Attempt] = a
	result := wire.Result{Attempt: a.Attempt, Outcome: wire.Succeeded, Stdout: wire.Log{Data: fmt.Append(nil, t)}}
	result.Duration = between(m.work, a.Run.TimeLimit/2, a.Run.TimeLimit*3/2)
	if m.work.IntN(30) == 0 {
		result.Duration *= 10
	}
	if job := m.acked[a.Job]; job != nil && job.Name == "flaky" && m.work.IntN(3) == 0 {
		result.Outcome, result.ExitCode = wire.Failed, 1
	}
	m.exitAfter(result.Duration, result)
}

func (m *machine) checkStart(a *state.Attempt, t taskID) {
	if !m.journaled[a.Attempt] {
		m.fail("attempt %d starts, and is not in the journal", a.Attempt)
	}
	if m.accepted[t] {
		m.fail("task %v starts after its success was accepted", t)
	}
	free := m.capacity
	for _, other := range m.processes {
		free = free.Minus(other.Run.Needs)
		if slices.ContainsFunc(a.GPUs, func(gpu int) bool { return slices.Contains(other.GPUs, gpu) }) {
			m.fail("two attempts share a GPU")
		}
	}
	if free.Holds(a.Run.Needs) == 0 || len(a.GPUs) != a.Run.Needs.GPUs {
		m.fail("%s starts an attempt that does not fit", m.name)
	}
	if job := m.acked[a.Job]; job == nil || job.OnLost == spec.Rerun || m.meddled[a.Job] {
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
				m.spool[result.Attempt] = result
				run.Exited(m.now, result.Attempt)
				run.Finished(m.now, result)
			}
		})
	})
}
