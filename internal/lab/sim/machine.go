package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sheaf/internal/lab/model"
	"sheaf/internal/layout"
	"sheaf/internal/match"
	"sheaf/internal/wire"
	"sheaf/policy"
)

const (
	// benchmarkScale gives a machine of speed 1 a benchmark like a real one's.
	benchmarkScale = 1000
	// usualMemory is reported as free by a machine whose memory is not stated, and so no limit.
	usualMemory = 8 << 30
)

// machine is a simulated worker. It follows the rules of a real one, but sends no heartbeats,
// which would be most of a long run's events.
type machine struct {
	*model.Machine
	run   *run
	index int

	up, owned bool
	// ownPatience is its owner's, which goes before that of its policy group.
	ownPatience float64
	// since is when either last changed.
	since time.Duration
	// stay rises whenever it comes or goes, which voids what was meant for an earlier one.
	stay  uint64
	speed float64
	free  policy.Resources
	busy  int // slots, for the meter
	// held has the attempts that have started, and queue those that wait for room.
	held, queue []*attempt
	// spare is one that has ended, whose memory is used again.
	spare *attempt
	cache cache
	// downloads are the inputs on their way to it or from it, which end with its stay.
	downloads []*download
	in, out   link

	session, seq uint64
	// news is the next report, which the core does not keep.
	news wire.Report
	// queued is the seconds that its tasks spent waiting and running.
	queued float64
	seen   bool
}

func capacity(m *model.Machine) policy.Resources {
	return policy.Resources{CPUs: m.Slots, Memory: cmp.Or(m.Memory, 1<<50)}
}

func benchmark(m *model.Machine, speed float64) float64 {
	return cmp.Or(m.Benchmark, speed) * benchmarkScale
}

// introduce is what a machine says of itself when it joins at a speed.
func introduce(m *model.Machine, speed float64) wire.Machine {
	return wire.Machine{
		Capacity: capacity(m), Cores: math.MaxInt32, Cache: m.Cache, Labels: m.Labels, Resources: m.Resources, Benchmark: benchmark(m, speed),
	}
}

func vitals(m *model.Machine) wire.Vitals {
	return wire.Vitals{FreeMemory: cmp.Or(m.Memory, usualMemory), Load: m.Load}
}

// seat is the place in the layout of a machine that joins at a speed.
func (r *run) seat(m *model.Machine, speed float64) layout.Seat {
	return r.config.Layout.Seat(match.FactsOf(m.Name, new(introduce(m, speed)), vitals(m)), m.Resources)
}

// takeStance adopts the reaction of the machine's policy group, unless one was chosen for it.
func (m *machine) takeStance() {
	if m.Owner == nil || !m.Owner.Default || m.run.config.Layout.PolicyGroups == nil {
		return
	}
	stance := m.run.seat(m.Machine, m.speed).Stance
	m.Owner.Reaction = cmp.Or(model.Reaction(stance.Reaction), model.Migrate)
	m.Owner.Patience = cmp.Or(m.ownPatience, stance.Patience.Seconds())
}

func (r *run) addMachine(described *model.Machine) {
	m := &machine{Machine: described, run: r, index: len(r.machines), speed: described.Speed, free: capacity(described)}
	r.machines, r.named[m.Name] = append(r.machines, m), m
	m.equip()
	if m.Steps != nil {
		m.followSteps()
	}
	if m.Owner != nil {
		m.ownPatience = m.Owner.Patience
		r.follow(m.Owner.Present, m.setOwned)
	}
	if m.Up == nil {
		m.setUp(true)
	} else {
		r.follow(m.Up, m.setUp)
	}
}

// follow calls set at each end of the spans that reach past the start, and at once for one
// that covers it.
func (r *run) follow(spans model.Spans, set func(bool)) {
	next, ok := spans()
	for ok && span(next.To-r.world.Start) <= r.now {
		next, ok = spans()
	}
	begin := func() {
		set(true)
		r.at(next.To-r.world.Start, func() {
			set(false)
			r.follow(spans, set)
		})
	}
	if ok && span(next.From-r.world.Start) <= r.now {
		begin()
	} else if ok {
		r.at(next.From-r.world.Start, begin)
	}
}

func (m *machine) followSteps() {
	r := m.run
	next, ok := m.Steps()
	for ; ok && span(next.At-r.world.Start) <= r.now; next, ok = m.Steps() {
		m.change(func() { m.speed = next.Speed })
	}
	if ok {
		r.at(next.At-r.world.Start, func() {
			m.change(func() { m.speed = next.Speed })
			m.followSteps()
		})
	}
}

// rate is the speed at which its tasks now run.
func (m *machine) rate() float64 {
	switch {
	case !m.up, m.owned && m.Owner.Reaction != model.Background:
		return 0
	case m.owned:
		return m.speed * (1 - m.Owner.Share)
	}
	return m.speed
}

// change makes a change to the machine's speed or presence, which its attempts then go on under.
func (m *machine) change(apply func()) {
	for _, a := range m.held {
		a.catchUp()
	}
	m.run.meter.count(m, -1)
	apply()
	m.run.meter.count(m, 1)
	for _, a := range m.held {
		if a.gang != nil {
			a.gang.retime()
		} else {
			a.retime()
		}
	}
}

func (m *machine) setUp(up bool) {
	r := m.run
	r.meter.absence(m)
	m.change(func() {
		if m.up, m.stay = up, m.stay+1; up {
			m.takeStance()
		}
	})
	if up {
		if m.session != 0 { // it is back before its loss was noticed
			m.depart()
		}
		m.session, m.seq, m.seen = m.stay, 0, true
		m.news.Hello = &wire.Hello{Machine: introduce(m.Machine, m.speed)}
		m.news.Vitals = new(vitals(m.Machine))
		m.announce()
		m.report()
		return
	}
	m.giveBack()
	for _, a := range slices.Clone(m.held) {
		a.end(wire.Evicted)
	}
	m.breakDownloads()
	stay := m.stay
	r.after(m.Notice, func() {
		if m.stay == stay {
			m.depart()
		}
	})
}

// depart tells the core that the machine has gone. Its attempts count as evicted, since a
// simulated loss is never the fault of a task.
func (m *machine) depart() {
	m.news.Leaving, m.news.Gone = true, true
	m.report()
	m.session = 0
}

func (m *machine) setOwned(owned bool) {
	m.run.meter.absence(m)
	m.change(func() { m.owned = owned })
	since := m.since
	switch {
	case !m.up:
		return
	case owned && m.Owner.Reaction == model.Migrate:
		m.migrate()
	case owned && m.Owner.Reaction == model.Suspend && m.Owner.Patience > 0:
		m.run.after(m.Owner.Patience, func() {
			if m.since == since {
				m.migrate()
				m.report()
			}
		})
	}
	m.startQueued()
	m.report()
}

func (m *machine) migrate() {
	for _, a := range slices.Clone(m.held) {
		a.evict()
	}
}

func (m *machine) giveBack() {
	for _, a := range m.queue {
		a.giveBack()
	}
	m.queue = m.queue[:0]
}

// giveBack returns an attempt that has not started. The caller takes it out of the queue.
func (a *attempt) giveBack() {
	news := &a.machine.news
	news.Results = append(news.Results, wire.Result{Attempt: a.id, Outcome: wire.Returned, Inputs: a.closeInputs()})
}

// unqueue gives an attempt back, if it is queued.
func (m *machine) unqueue(id wire.AttemptID) bool {
	i := slices.IndexFunc(m.queue, func(a *attempt) bool { return a.id == id })
	if i >= 0 {
		m.queue[i].giveBack()
		m.queue = slices.Delete(m.queue, i, i+1)
	}
	return i >= 0
}

func (m *machine) report() {
	m.seq++
	n := &m.news
	if n.Session, n.Link, n.Seq = m.session, m.session, m.seq; m.owned {
		n.Owner = "its owner is there"
	}
	m.run.core.Report(m.Name, n)
	m.run.dirty, m.run.reporter = true, m
	*n = wire.Report{Started: n.Started[:0], Results: n.Results[:0]}
}

// send takes the core's orders, which arrive after the round trip.
func (m *machine) send(orders *wire.Orders) {
	if len(orders.Assign)+len(orders.Recall)+len(orders.Kill)+len(orders.Abort)+len(orders.Grants) == 0 {
		m.run.core.Recycle(orders)
		return
	}
	if m.run.world.Latency == 0 {
		m.obey(orders)
	} else {
		m.run.after(m.run.world.Latency, func() { m.obey(orders) })
	}
}

func (m *machine) obey(orders *wire.Orders) {
	defer m.run.core.Recycle(orders)
	if !m.up || orders.Session != m.session {
		return
	}
	for _, assignment := range orders.Assign {
		if m.queue = append(m.queue, m.newAttempt(assignment)); assignment.Patience > 0 {
			m.expire(assignment)
		}
	}
	stopped := slices.Concat(orders.Kill, orders.Abort) // a simulated task needs no time to tidy up
	for _, id := range slices.Concat(orders.Recall, stopped) {
		m.unqueue(id)
	}
	for _, id := range orders.Recall {
		if i := slices.IndexFunc(m.held, func(a *attempt) bool { return a.id == id && a.staging() }); i >= 0 {
			m.held[i].end(wire.Returned)
		}
	}
	for _, id := range stopped {
		if i := slices.IndexFunc(m.held, func(a *attempt) bool { return a.id == id }); i >= 0 {
			m.held[i].end(wire.Killed)
		}
	}
	if m.startQueued(); len(m.news.Results) > 0 || m.news.Data != nil {
		m.report()
	}
	for _, grant := range orders.Grants {
		m.follow(grant)
	}
}

// startQueued starts each attempt that fits, in turn.
func (m *machine) startQueued() {
	if m.owned {
		m.giveBack()
	}
	m.queue = slices.DeleteFunc(m.queue, func(a *attempt) bool {
		fits := m.free.CPUs > 0 && m.free.Holds(a.needs()) > 0
		if fits {
			a.start()
		}
		return fits
	})
	if m.run.mesh != nil {
		m.stage()
	}
}
