package sim

import (
	"slices"
	"time"

	"sheaf/internal/lab/model"
	"sheaf/internal/wire"
)

const (
	// slowdownFloor keeps very short tasks from dominating the mean slowdown.
	slowdownFloor = 10.0
	// maxUsage bounds a trace's points of usage.
	maxUsage = 4096
	// evenQueues is the spread of queue lengths, as a share of their mean, that is only rounding.
	evenQueues = 1e-9
)

// meter measures a run.
type meter struct {
	Result
	run *run
	err error

	// The pool as it is now: the sum of its slots' speeds, and the slots that are there and held.
	power       float64
	slots, busy int
	// kept counts those that tasks hold on machines that offer none, as while an owner is there.
	kept    int
	fastest float64
	// The integrals of the slots that are there or kept, and of those that are held.
	slotTime, busyTime float64
	// least is the work that the tasks need at the least, done what attempts have done, and
	// enough when the pool had had the power for the least.
	least, done, enough float64
	// pace is the time between a trace's points of usage.
	pace float64
	// due has the predictions that are to be asked for.
	due, prophecies []*prophecy
	users           users
}

func (m *meter) begin(r *run, trace bool) {
	m.run, m.Policy, m.Order, m.Jobs = r, r.policy, r.config.OrderName, len(r.world.Jobs)
	m.users.begin(r)
	for i := range r.world.Jobs {
		j := &r.world.Jobs[i]
		m.Tasks += len(j.Work)
		for _, work := range j.Work {
			m.least += work * float64(j.Width())
		}
	}
	if r.left = m.Tasks; trace {
		m.Trace = &Trace{}
		for _, machine := range r.world.Machines {
			m.Trace.Machines = append(m.Trace.Machines, Lane{machine.Name, machine.Slots})
		}
	}
}

// count adds a machine to the pool's figures, or takes it out.
func (m *meter) count(machine *machine, sign int) {
	m.power, m.fastest = max(m.power+float64(sign*machine.Slots)*machine.rate(), 0), max(m.fastest, machine.rate())
	if machine.up && !machine.owned {
		m.slots += sign * machine.Slots
	} else {
		m.kept += sign * machine.busy
	}
}

// hold counts the slots that an attempt takes, or gives back.
func (m *meter) hold(a *attempt, sign int) {
	cpus, on := sign*a.job.CPUs, a.machine
	if m.busy, on.busy = m.busy+cpus, on.busy+cpus; !on.up || on.owned {
		m.kept += cpus
	}
}

// advance integrates up to a moment before the clock moves to it.
func (m *meter) advance(to time.Duration) {
	seconds := (to - m.run.now).Seconds()
	if short := m.least - m.TPCC; short > 0 && m.power > 0 {
		m.enough = m.run.now.Seconds() + min(short/m.power, seconds)
	}
	m.TPCC += m.power * seconds
	m.slotTime += float64(m.slots+m.kept) * seconds
	m.busyTime += float64(m.busy) * seconds
	m.users.advance(seconds)
}

func (m *meter) started(a *attempt) {
	if m.hold(a, 1); a.copy {
		m.Copies++
	}
	if m.users.started(a); a.member() {
		return
	}
	t := &a.job.tasks[a.task]
	t.started = min(t.started, m.run.now)
	a.first = t.started
}

func (m *meter) ended(a *attempt, outcome wire.Outcome, accepted bool) {
	now, cpus, activity := m.run.now, float64(a.job.Width()), Beaten
	m.hold(a, -1)
	m.done += (a.done - a.resumed) * cpus
	m.users.ended(a, accepted)
	switch {
	case accepted:
		m.noteEnd(a.job, a.whole)
		ready := a.job.ready(a.task)
		wait, response := (a.first - ready).Seconds(), (now - ready).Seconds()
		m.Work, m.MeanWait, m.MaxWait = m.Work+a.whole*cpus, m.MeanWait+wait, max(m.MaxWait, wait)
		m.ResponseTime, a.machine.queued = m.ResponseTime+response, a.machine.queued+response
		slowdown := max(1, response/max((now-a.started).Seconds(), slowdownFloor))
		m.MeanBoundedSlowdown += slowdown
		m.users.finished(a, wait, slowdown)
		if activity = Ran; a.copy {
			activity = CopyWon
		}
	case outcome == wire.Evicted:
		m.Evictions, activity = m.Evictions+1, Evicted
	case a.gang != nil:
		activity = a.gang.fate
	}
	if m.Trace != nil {
		bar, fetched := Bar{Machine: a.machine.index, Job: a.job.index, Task: a.task, CPUs: a.job.CPUs}, min(a.fetched, now)
		m.draw(bar, Fetching, a.started, fetched)
		m.draw(bar, activity, fetched, now)
	}
}

// absence closes a machine's stretch of being away, owned or neither, which is about to end.
func (m *meter) absence(machine *machine) {
	if bar := (Bar{Machine: machine.index}); m.Trace != nil && !machine.up {
		m.draw(bar, Away, machine.since, m.run.now)
	} else if m.Trace != nil && machine.owned {
		m.draw(bar, Owned, machine.since, m.run.now)
	}
	machine.since = m.run.now
}

func (m *meter) draw(bar Bar, activity Activity, from, to time.Duration) {
	if bar.Activity, bar.From, bar.To = activity, from.Seconds(), to.Seconds(); from == to {
		return
	}
	if len(m.Trace.Bars) < maxBars {
		m.Trace.Bars = append(m.Trace.Bars, bar)
	} else {
		m.Trace.Cut++
	}
}

// sample notes the usage once a moment is over. When there are too many points, every second
// one goes.
func (m *meter) sample() {
	if m.Trace == nil {
		return
	}
	points, now := m.Trace.Usage, m.run.now.Seconds()
	if last := len(points) - 1; last >= 0 && points[last].At == now {
		points = points[:last]
	} else if last >= 0 && now < points[last].At+m.pace {
		return
	}
	points = append(points, Usage{now, m.slots, m.busy, m.run.core.Waiting()})
	if len(points) == maxUsage {
		for i := range maxUsage / 2 {
			points[i] = points[2*i]
		}
		points, m.pace = points[:maxUsage/2], now/maxUsage*2
	}
	m.Trace.Usage = points
}

func (m *meter) result() *Result {
	r := m.run
	var queues []float64
	for _, machine := range r.machines {
		for _, a := range slices.Clone(machine.held) {
			a.end(wire.Killed)
		}
		if m.absence(machine); machine.seen {
			queues = append(queues, machine.queued/max(r.now.Seconds(), 1e-9))
		}
	}
	tasks := float64(m.Tasks)
	m.Workers, m.Makespan, m.Waste = len(queues), r.now.Seconds(), max(m.done-m.Work, 0)
	if m.Waste < m.Work*1e-9 {
		m.Waste = 0
	}
	m.MeanWait, m.ResponseTime, m.MeanBoundedSlowdown = m.MeanWait/tasks, m.ResponseTime/tasks, m.MeanBoundedSlowdown/tasks
	if m.slotTime > 0 {
		m.Utilisation = m.busyTime / m.slotTime
	}
	if mean, variance := moments(queues); variance > mean*mean*evenQueues*evenQueues {
		m.BalanceLevel, m.EfficiencyLevel = new(1/variance), new(1/variance/m.ResponseTime)
	}
	m.LowerBound = min(m.lowerBound(), m.Makespan) // which rounding could otherwise pass
	m.judgePredictions()
	m.Users, m.AllWaiting = m.users.result()
	result := m.Result
	return &result
}

// lowerBound is the later of when the pool had had the power for the work, and when the longest
// path could have ended at the highest speed seen.
func (m *meter) lowerBound() float64 {
	bound := m.enough
	for i := range m.run.world.Jobs {
		j := &m.run.world.Jobs[i]
		bound = max(bound, j.At+longestPath(j, max(m.fastest, 1e-9)))
		if j.MaxRunning > 0 {
			busy := 0.0
			for _, work := range j.Work {
				busy += j.Startup + work/max(m.fastest, 1e-9)
			}
			bound = max(bound, j.At+busy/float64(j.MaxRunning))
		}
	}
	return bound
}

func moments(values []float64) (mean, variance float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	for _, v := range values {
		variance += (v - mean) * (v - mean) / float64(len(values))
	}
	return mean, variance
}

// longestPath is the least time that a job takes with any number of slots of a speed.
func longestPath(j *model.Job, speed float64) float64 {
	if j.Parents == nil {
		return j.Startup + slices.Max(j.Work)/speed
	}
	ends := slices.Repeat([]float64{-1}, len(j.Work))
	var end func(task int) float64
	end = func(task int) float64 {
		if ends[task] < 0 {
			start := 0.0
			for _, edge := range j.Parents[task] {
				start = max(start, end(edge.Parent))
			}
			ends[task] = start + j.Startup + j.Work[task]/speed
		}
		return ends[task]
	}
	for task := range ends {
		end(task)
	}
	return slices.Max(ends)
}
