package core

import (
	"math"
	"time"
)

// This file predicts when a job will end: its work and that of the jobs ahead, over the pool's
// power as the forecast has it, and then the wait for the last task.

const (
	// A prediction is reused for this long.
	etaHolds = 200 * time.Millisecond
	// maxAhead is how many jobs ahead are counted.
	maxAhead = 256
	// The forecast is followed in about so many steps, and no further than etaHorizon seconds.
	etaSteps   = 32
	etaHorizon = 3e8
	// leastDoubt is the share of the time left by which any prediction may be off.
	leastDoubt = 0.08
)

// ETA is the time that a job has left, with a range that should hold four times in five. It
// is not Known while there is nothing to go by.
type ETA struct {
	Known           bool
	Left, Low, High time.Duration
}

type prediction struct {
	ETA
	at       time.Duration
	finished int
}

func (c *Core) eta(j *job) ETA {
	if p := &j.predicted; p.Known && c.now.Mono < p.at+etaHolds && j.finished-p.finished <= j.unfinished()/surveyParts {
		return p.ETA
	}
	j.predicted = prediction{c.predict(j), c.now.Mono, j.finished}
	return j.predicted.ETA
}

func (c *Core) predict(j *job) ETA {
	// A view must not change what the scheduler goes by.
	survey, leastCost := j.survey, j.leastCost
	defer func() { j.survey, j.leastCost = survey, leastCost }()
	c.surveyed(j)
	s := j.survey
	if j.Samples == 0 || s.slots == 0 || j.unfinished() == 0 {
		return ETA{}
	}
	slots := min(s.slots, j.unfinished())
	if j.Spec.MaxRunning > 0 {
		slots = min(slots, j.Spec.MaxRunning)
	}
	perSlot := s.speed / float64(s.slots)
	cost, doubt := c.fairCost(j)
	work, longest := c.workLeft(j, cost)
	power := perSlot * float64(slots)
	if j.waits() {
		work += c.workAhead(j) * float64(slots) / float64(s.slots)
	}
	kept, tail := c.kept(j, cost, c.fluidTime(work, power, 0)), 0.0
	power *= kept
	if waiting := j.unfinished() - len(j.live); waiting > 0 {
		tail = j.lastTask(min(waiting, 2*slots), slots) * cost / perSlot / kept
		longest = max(longest, j.longestChain()*cost/(perSlot+s.fastest)*2/kept)
	}
	end := func(band int) float64 { return max(c.fluidTime(work, power, band)+tail, longest) }
	left := end(0)
	doubt = math.Hypot(math.Hypot(doubt, leastDoubt+(1-kept)/2)*left, max(tail, longest/2)*min(math.Sqrt(j.noise())+s.risk, 1))
	return ETA{true, duration(left), duration(max(end(1)-doubt, left/4)), duration(end(-1) + 1.5*doubt)}
}

// fairCost is the job's cost, allowing for short tasks ending first, and the share by which it may be off.
func (c *Core) fairCost(j *job) (cost, doubt float64) {
	p, cost := &j.pace, c.cost(j)
	if p.cost == 0 {
		return cost, 1
	}
	// While few have ended, the running tasks' time beyond what a task takes is work that the
	// finished ones do not show.
	noise, extra := j.noise(), 0.0
	for _, a := range j.liveAttempts() {
		if size := j.profile.size(a.Task); !a.Copy && !a.resumed {
			done := c.ran(a).Seconds() * a.worker.benchmark() * j.factor(a.worker)
			extra += done + stillToDo(done, size*cost, noise) - size*p.allCost
		}
	}
	ended := float64(j.finished) + 1
	all := p.allCost + extra*ended/(ended+float64(len(j.live)))/max(j.finishedSize, leastSize)
	return max(all, cost/2) * j.drift(), math.Sqrt(math.Expm1(min(noise, 4)) / ended)
}

// drift is how much more a unit of size should cost in the tasks that are left than in those
// that have ended. Small tasks cost more for their size: they pay the same overheads, and a task
// whose size is understated is more likely to be among them.
func (j *job) drift() float64 {
	const slopeDoubt = 0.15
	t, noise := &j.pace.trend, j.noise()
	if t.n == 0 || j.finished == 0 || j.profile.spread == 0 {
		return 1
	}
	prior, weight := -min(noise/math.Log1p(j.profile.spread*j.profile.spread), 1), noise/(slopeDoubt*slopeDoubt)+leastSize
	slope := min(max((t.xy+prior*weight)/(t.xx+weight), -1), 0.5)
	return math.Pow(j.sizeLeft()/float64(j.unfinished())/(j.finishedSize/float64(j.finished)), slope)
}

// kept is the share of the pool's work over the next so many seconds that departures will not undo.
func (c *Core) kept(j *job, cost, seconds float64) float64 {
	const moments, sample = 8, 64
	if c.sight == nil {
		return 1
	}
	var lost, all float64
	present := c.presentPower()
	for k := range moments {
		from := seconds * float64(k) / moments
		// What the pool as a whole is forecast to lose by then comes out of the workers that may leave.
		var here, gone, lostHere, lostGone float64
		for i := 0; i < len(c.workers); i += len(c.workers)/sample + 1 {
			if w := c.workers[i]; w.available() && j.class.score(w) != unfit {
				speed, stay := w.benchmark()*j.factor(w), c.stayOf(w)
				length, power := max(j.longSize()*cost/speed, leastSize), speed*float64(w.Machine.Capacity.CPUs)
				share, leaves := j.lostShare(max(stay(from, from+length), leastSize), length), 1-stay(0, from)
				here, gone, lostHere, lostGone = here+power, gone+power*leaves, lostHere+power*share, lostGone+power*leaves*share
			}
		}
		_, _, then := c.sight.Pool(wallSeconds(c.now.Wall) + from)
		away := min(max(1-then.Mean/present, 0)*here/max(gone, leastSize), 1)
		lost, all = lost+lostHere-away*lostGone, all+here-away*gone
	}
	return max(1-lost/max(all, leastSize), 0.05)
}

// presentPower is the sum of the available slots' benchmarks, as the forecast counts it.
func (c *Core) presentPower() (power float64) {
	for _, w := range c.workers {
		power += float64(len(w.Presence)%2*w.Machine.Capacity.CPUs) * w.benchmark()
	}
	return max(power, 1)
}

// lostShare is how much of a slot's work is lost, if it stays for a task with the given chance.
func (j *job) lostShare(stays, length float64) float64 {
	x := -math.Log(stays)
	if s := j.Spec.Run.Snapshot; s != nil {
		x *= min(s.Every.Seconds()/length, 1)
	}
	if x < leastSize {
		return 0
	}
	return 1 - x/math.Expm1(x)
}

// stillToDo is the expected work left of a task that has had some done, if tasks are lognormal
// with the given mean and variance of the logarithm.
func stillToDo(done, mean, noise float64) float64 {
	width := math.Sqrt(max(noise, 1e-4))
	z := (math.Log(max(done, leastSize)/mean) + noise/2) / width
	if z > 4 {
		return min(done-mean, done*overrun)
	}
	return max(mean*math.Erfc((z-width)/math.Sqrt2)/math.Erfc(z/math.Sqrt2)-done, 0)
}

// workLeft is a job's unfinished work in seconds at a benchmark of 1, and the seconds until its
// last running task should end.
func (c *Core) workLeft(j *job, cost float64) (work, longest float64) {
	work = j.sizeLeft() * cost
	noise := j.noise()
	for _, a := range j.liveAttempts() {
		if a != a.race.attempts[0] {
			continue
		}
		whole, soonest, least := j.profile.size(a.Task)*cost, math.Inf(1), math.Inf(1)
		for _, a := range a.race.attempts {
			speed := a.worker.benchmark() * j.factor(a.worker)
			left := stillToDo((c.ran(a)+a.resumedWork).Seconds()*speed, whole, noise)
			soonest, least = min(soonest, left/speed), min(least, left)
		}
		if j.Spec.Repeatable { // a copy would take over
			soonest = min(soonest, work/j.survey.speed+max(whole, least)/j.survey.fastest)
		}
		after := j.profile.following(a.Task) * cost / j.survey.fastest
		work, longest = work-whole+least, max(longest, soonest+after)
	}
	return max(work, 0), longest
}

// workAhead is the work of the jobs that are served first and wait for slots too.
func (c *Core) workAhead(j *job) (work float64) {
	for _, other := range c.queue[:min(len(c.queue), maxAhead)] {
		if other == j {
			break
		}
		if other.estimated() && other.waits() && (other.class == j.class || other.running > 0) {
			work += other.sizeLeft() * c.cost(other) * float64(other.Spec.Run.Needs.CPUs) / float64(j.Spec.Run.Needs.CPUs)
		}
	}
	return work
}

// lastTask is the size by which the last task should end after the mean slot does, given how
// many start near the end.
func (j *job) lastTask(contenders, slots int) float64 {
	size := j.sizeLeft() / float64(j.unfinished())
	if j.line != nil && j.Spec.Parents == nil { // the order is known
		size = j.profile.size(j.profile.order[len(j.profile.order)-1])
	}
	noise := j.noise()
	longest := math.Exp(math.Sqrt(noise)*math.Sqrt2*math.Erfcinv(2/(float64(contenders)+1.5)) - noise/2)
	return size * max(longest-0.5-noise/2, 0) * (1 - 1/float64(slots))
}

// longestChain is the size of the longest path from one of the next tasks in line.
func (j *job) longestChain() (longest float64) {
	n := 0
	for task := range j.inLine() {
		if longest, n = max(longest, j.profile.size(task)+j.profile.following(task)), n+1; n == leastWindow {
			break
		}
	}
	return longest
}

// fluidTime is how long some work takes at a power that follows the forecast: its mean, or for a
// band of 1 or -1 its top or bottom.
func (c *Core) fluidTime(work, power float64, band int) float64 {
	if c.sight == nil || work == 0 {
		return work / power
	}
	present := c.presentPower()
	now, step, at := wallSeconds(c.now.Wall), min(work/power/etaSteps, forecastEvery.Seconds()), 0.0
	for i := 1; at < etaHorizon; i++ {
		_, _, ahead := c.sight.Pool(now + at + step/2)
		rate := power * [...]float64{ahead.Low, ahead.Mean, ahead.High}[band+1] / present
		if rate = max(rate, power/100); rate*step >= work {
			return at + work/rate
		}
		if work, at = work-rate*step, at+step; i%(4*etaSteps) == 0 {
			step *= 1.9 // which does not keep time with the day
		}
	}
	return at
}
