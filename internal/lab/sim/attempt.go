package sim

import (
	"slices"
	"strconv"
	"time"

	"sheaf/internal/core"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// attempt is a task's run on a machine: it fetches its inputs, starts up, computes with pauses
// to save, and sends its output. It holds its slot throughout.
type attempt struct {
	id      wire.AttemptID
	machine *machine
	job     *job
	task    int
	copy    bool
	// inputs is nil if it needs nothing in the cache.
	inputs *inputs
	// gang is nil unless its task spans several machines.
	gang *gang

	// started is when it took its slot, and fetched when it had its inputs.
	started, fetched time.Duration
	// first is when its task first started.
	first time.Duration
	// done is its progress as of since, from resumed on. It has whole to do.
	resumed, done, whole float64
	// cpu is the time that its progress has taken, over all the attempts that led to it.
	cpu       time.Duration
	since     time.Duration
	computing bool
	// version rises to void the events that it was waiting for.
	version int
	// transfer is what it waits for, and upload a snapshot on its way meanwhile.
	transfer, upload *transfer
	// noted is its progress when patience last ran out.
	noted   float64
	leaving bool
	over    bool
}

func (m *machine) newAttempt(assignment wire.Assignment) *attempt {
	r := m.run
	a := m.spare
	if m.spare = nil; a == nil {
		a = new(attempt)
	}
	*a = attempt{id: assignment.Attempt, machine: m, job: r.jobs[assignment.Job-1], task: int(assignment.Position), fetched: never, version: a.version}
	a.whole = a.job.work(a.task, m)
	if assignment.Resume || assignment.Number > 1 {
		assigned, snapshot, _ := r.core.Attempt(m.Name, a.id)
		if a.copy = assigned.Copy; snapshot.Blob != "" && assignment.Resume {
			share, _ := strconv.ParseFloat(snapshot.Blob, 64)
			a.resumed, a.cpu = share*a.whole, snapshot.Work
		}
	}
	if assignment.Members != nil {
		a.join(assignment.Members)
	}
	if a.done = a.resumed; a.job.cached() {
		a.inputs = &inputs{contents: a.job.contents(a.task)}
	}
	return a
}

func (a *attempt) needs() policy.Resources {
	return policy.Resources{CPUs: a.job.CPUs, Memory: a.job.Memory}
}

// then makes a next step that is void once the attempt has moved on.
func (a *attempt) then(step func()) func() {
	a.version++
	version := a.version
	return func() {
		if a.version == version {
			step()
		}
	}
}

// wait takes a step after some seconds, or at once.
func (a *attempt) wait(seconds float64, step func()) {
	if seconds <= 0 {
		step()
	} else {
		a.machine.run.after(seconds, a.then(step))
	}
}

// move takes a step once some bytes have crossed the network. The end that is nil is the server.
func (a *attempt) move(from, to *machine, bytes float64, step func()) {
	if bytes == 0 {
		step()
	} else if t := a.machine.run.network.send(from, to, bytes, a.then(step)); t != nil {
		a.transfer = t
	}
}

func (a *attempt) start() {
	m, r := a.machine, a.machine.run
	m.free, m.held, a.started = m.free.Minus(a.needs()), append(m.held, a), r.now
	if !r.config.NoPrefetch || a.inputs != nil {
		m.news.Started = append(m.news.Started, a.id)
	}
	r.meter.started(a)
	if a.inputs == nil {
		a.fetch()
	} else if a.inputs.state == fetchedAhead { // they may have been evicted since
		a.release()
	}
}

// fetch gets what is not cached: a small input of the task's own, its snapshot and its parents' data.
func (a *attempt) fetch() {
	r, j := a.machine.run, a.job
	bytes, pushed := j.loose, 0.0
	if a.resumed > 0 {
		bytes += j.Snapshot.Bytes
	}
	if j.Parents != nil {
		for _, edge := range j.Parents[a.task] {
			if parent := &j.tasks[edge.Parent]; parent.machine != a.machine && r.world.Network.Push {
				pushed = max(pushed, (parent.ended-r.now).Seconds()+edge.Bytes/r.edgeRate())
			} else if parent.machine != a.machine {
				bytes += edge.Bytes
			}
		}
	}
	if bytes == 0 && pushed <= 0 {
		a.startUp()
	} else {
		a.wait(pushed, func() { a.move(nil, a.machine, bytes, a.startUp) })
	}
}

func (a *attempt) startUp() {
	a.fetched = a.machine.run.now
	a.machine.run.meter.FromServer += a.job.loose
	if a.job.Startup == 0 { // which spares a closure
		a.compute()
	} else {
		a.wait(a.job.Startup, a.compute)
	}
}

func (a *attempt) compute() {
	if a.gang != nil {
		a.gang.arrive()
		return
	}
	a.computing, a.since = true, a.machine.run.now
	if a.retime(); a.job.Snapshot != nil && a.job.Snapshot.Every > 0 {
		a.saveLater()
	}
}

// rate is the speed at which it computes.
func (a *attempt) rate() float64 {
	if a.gang != nil {
		return a.gang.rate
	}
	return a.machine.rate()
}

// catchUp counts the progress since it was last counted.
func (a *attempt) catchUp() {
	if now := a.machine.run.now; a.computing {
		if a.rate() > 0 {
			a.cpu += now - a.since
		}
		a.done, a.since = min(a.done+a.rate()*(now-a.since).Seconds(), a.whole), now
	}
}

// retime expects the end of the computing at its present speed.
func (a *attempt) retime() {
	if !a.computing {
		return
	}
	seconds := 0.0
	if left := a.whole - a.done; left > a.whole*1e-12 {
		seconds = left / a.rate()
	}
	a.version++
	version := a.version
	a.machine.run.after(seconds, func() {
		if a.version == version {
			a.done, a.computing = a.whole, false
			a.move(a.machine, nil, a.job.Output, a.finish)
		}
	})
}

func (a *attempt) finish() {
	m := a.machine
	a.end(wire.Succeeded)
	if a.job.Snapshot == nil && a.gang == nil { // only events that its version voids still name it
		m.spare = a
	}
	m.startQueued()
	m.report()
}

func (a *attempt) saveLater() {
	before := a.done
	a.machine.run.after(a.job.Snapshot.Every, func() {
		if !a.computing {
			return
		}
		if a.catchUp(); a.done == before || a.upload != nil { // it is suspended, or still sends the last
			a.saveLater()
			return
		}
		a.computing = false
		done, cpu := a.done, a.cpu
		a.wait(a.job.Snapshot.Pause, func() {
			a.upload = a.machine.run.network.send(a.machine, nil, a.job.Snapshot.Bytes, func() {
				a.upload = nil
				a.saved(done, cpu)
			})
			a.compute()
		})
	})
}

// saved hands the core a snapshot that has arrived.
func (a *attempt) saved(done float64, cpu time.Duration) {
	r := a.machine.run
	// Its content is the share of the task that is done.
	snapshot := core.Snapshot{Blob: strconv.FormatFloat(done/a.whole, 'g', -1, 64), Work: cpu}
	if !a.over && r.core.Save(a.machine.Name, a.id, snapshot) == nil {
		r.dirty = true
		r.progressed()
	}
}

// evict stops the attempt for its machine's owner, after a snapshot if it has progress to save.
func (a *attempt) evict() {
	if a.catchUp(); a.leaving || a.done == a.whole && a.fetched != never && !a.computing {
		return
	}
	if a.leaving, a.computing = true, false; a.job.Snapshot == nil || a.done == a.resumed {
		a.end(wire.Evicted)
		return
	}
	a.version++
	a.wait(a.job.Snapshot.Pause, func() {
		a.move(a.machine, nil, a.job.Snapshot.Bytes, func() {
			a.saved(a.done, a.cpu)
			a.end(wire.Evicted)
			a.machine.report()
		})
	})
}

// end frees the slot, and adds the result to the machine's next report.
func (a *attempt) end(outcome wire.Outcome) {
	m, r := a.machine, a.machine.run
	a.catchUp()
	a.over, a.computing, a.version = true, false, a.version+1
	r.network.cancel(a.transfer)
	r.network.cancel(a.upload)
	i := slices.Index(m.held, a)
	m.free, m.held = m.free.Plus(a.needs()), slices.Delete(m.held, i, i+1)
	m.news.Results = append(m.news.Results, wire.Result{Attempt: a.id, Outcome: outcome, Duration: max(r.now-a.fetched, 0), Inputs: a.closeInputs()})
	accepted := outcome == wire.Succeeded
	if accepted && (a.job.copied[a.task] || a.gang != nil) { // one that has given way may end before it hears of that
		_, _, err := r.core.Attempt(m.Name, a.id)
		accepted = err == nil && a.job.tasks[a.task].machine == nil
	}
	switch {
	case accepted:
		if j := a.job; j.Parents != nil || j.Times != nil || j.copied[a.task] { // or else nothing reads it
			j.tasks[a.task].ended, j.tasks[a.task].machine = r.now, m
		}
		r.left--
		r.progressed()
	case outcome == wire.Evicted && len(m.held) == 0:
		r.fruitless += lossCost
	case outcome == wire.Killed && a.started == r.now:
		r.undone++
	}
	if a.gang != nil {
		a.gang.leave(a, outcome, accepted)
	}
	r.meter.ended(a, outcome, accepted)
}
