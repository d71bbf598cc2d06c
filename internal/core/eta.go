package core

import (
	"math"
	"slices"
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
	// maxSampled is about how many of the tasks that are under way are looked at.
	maxSampled = 2048
	// leastDoubt is the share of the time left by which any prediction may be off.
	leastDoubt = 0.1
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
	j.predicted = prediction{c.afterParents(j, c.predict(j)), c.now.Mono, j.finished}
	return j.predicted.ETA
}

// afterParents keeps a job from being expected to end before a task could, once those that it waits for have.
func (c *Core) afterParents(j *job, own ETA) ETA {
	for _, e := range j.parents {
		if own.Known && !j.Blocked.IsEmpty() && e.job.class != nil {
			first := c.eta(e.job)
			own = ETA{first.Known, max(own.Left, first.Left+j.Mean), max(own.Low, first.Low+j.Mean), max(own.High, first.High+j.Mean)}
		}
	}
	return own
}

func (c *Core) predict(j *job) ETA {
	if j.Samples == 0 || j.profile.Sizes != nil && j.pace.cost == 0 || j.unfinished() == 0 {
		return ETA{}
	}
	// A view must not change what the scheduler goes by.
	survey, leastCost := j.survey, j.leastCost
	defer func() { j.survey, j.leastCost = survey, leastCost }()
	c.surveyed(j)
	s := j.survey
	if s.slots == 0 {
		return ETA{}
	}
	slots := min(s.slots, j.unfinished())
	if j.Spec.MaxRunning > 0 {
		slots = min(slots, j.Spec.MaxRunning)
	}
	if slots = min(slots, s.slots/max(j.Spec.Nodes, 1), c.mostAtOnce(j)); slots == 0 {
		return ETA{}
	}
	// The first tasks to end are more alike than the rest will be.
	noise := j.noise() * min(1+float64(len(j.live))/float64(j.finished+1), 2)
	live := j.sampleLive()
	cost, doubt := c.fairCost(j, live, noise)
	perSlot, work := s.speed/float64(s.slots), j.sizeLeft()*cost
	last, power := &stragglers{width: math.Sqrt(min(max(noise, 1e-4), 4))}, perSlot*float64(slots)
	if work = max(work+c.addRunning(last, j, live, cost, work/power), 0); j.waits() {
		work += c.workAhead(j) * float64(slots) / float64(s.slots)
	}
	kept := c.kept(j, cost, c.fluidTime(work, power, 0))
	dry := c.fluidTime(work, power*kept, 0)
	if j.unfinished() > len(j.live) {
		chain := j.longestChain() * cost / s.chainSpeed() / kept
		if j.Spec.Parents != nil { // slots idle while a graph narrows, so both of its bounds count
			chain = math.Hypot(max(chain, last.end(0.5)), dry)
		}
		// A task that has yet to start may also be unlucky in its workers.
		last.width = math.Sqrt(last.width*last.width + (1-kept)/2)
		j.addWaiting(last, dry, cost/perSlot/kept, float64(slots))
		last.add(1, 0, chain, 0)
	}
	left := max(last.end(0.5), dry)
	// The doubts about the last task, the pool and the cost are independent.
	doubt = math.Hypot(doubt, leastDoubt+(1-kept)/2) * left
	under := math.Hypot(math.Hypot(left-max(last.end(0.1), dry), dry-c.fluidTime(work, power*kept, 1)), doubt)
	over := math.Hypot(math.Hypot(max(last.end(0.9), dry)-left, c.fluidTime(work, power*kept, -1)-dry), 2*doubt)
	return ETA{true, duration(left), duration(max(left-under, left/4)), duration(left + over)}
}

// liveSample is the attempts of some of a job's live tasks, in task order. Each stands for weight.
type liveSample struct {
	attempts []*attempt
	weight   float64
}

func (j *job) sampleLive() liveSample {
	if len(j.live) <= maxSampled {
		return liveSample{j.liveAttempts(), 1}
	}
	// Tasks are picked by a hash, since every so-many-th might all have one place in their workers' queues.
	const golden = 0x9e3779b9
	bound := uint32(math.MaxUint32 * maxSampled / uint64(len(j.live)))
	var tasks []uint32
	for task := range j.live {
		if task*golden <= bound {
			tasks = append(tasks, task)
		}
	}
	slices.Sort(tasks)
	sample := liveSample{weight: float64(len(j.live)) / float64(max(len(tasks), 1))}
	for _, task := range tasks {
		sample.attempts = append(sample.attempts, j.live[task].attempts...)
	}
	return sample
}

// fairCost is the job's cost, allowing for short tasks ending first, and the share by which it may be off.
func (c *Core) fairCost(j *job, live liveSample, noise float64) (cost, doubt float64) {
	p, cost := &j.pace, c.cost(j)
	if p.cost == 0 {
		return cost, 1
	}
	// While few have ended, the running tasks' time beyond what a task takes is work that the
	// finished ones do not show.
	extra := 0.0
	for _, a := range live.attempts {
		if size := j.sizeOf(a.Task); !a.Copy {
			done := (a.before() + c.ran(a)).Seconds() * a.worker.benchmark() * j.factor(a.worker)
			extra += done + stillToDo(done, size*cost, noise) - size*p.allCost
		}
	}
	ended := float64(j.finished) + 1
	all := p.allCost + extra*live.weight*ended/(ended+float64(len(j.live)))/max(j.finishedSize, leastSize)
	return max(all, cost/2) * j.drift(), math.Sqrt(math.Expm1(min(noise, 4)) / ended)
}

// drift is how much more a unit of size should cost in the tasks that are left than in those that have ended.
func (j *job) drift() float64 {
	if j.finished == 0 {
		return 1
	}
	return math.Pow(j.sizeLeft()/float64(j.unfinished())/(j.finishedSize/float64(j.finished)), j.slope())
}

// kept is the share of the pool's work over the next so many seconds that departures will not undo.
func (c *Core) kept(j *job, cost, seconds float64) float64 {
	const moments, sample = 8, 64
	if c.sight == nil || c.presentPower() < 1 {
		return 1
	}
	var lost, all float64
	present, size := c.presentPower(), j.longSize()
	if j.line != nil { // the long tasks are given to the workers that stay
		size = j.sizeLeft() / float64(j.unfinished())
	}
	for k := range moments {
		from := seconds * float64(k) / moments
		// What the pool as a whole is forecast to lose by then comes out of the workers that may leave.
		var here, gone, lostHere, lostGone float64
		for i := 0; i < len(c.workers); i += len(c.workers)/sample + 1 {
			if w := c.workers[i]; w.available() && j.class.score(w) != unfit {
				speed, stay := w.benchmark()*j.factor(w), c.stayOf(w)
				length, power := max(size*cost/speed, leastSize), speed*float64(w.Machine.Capacity.CPUs)
				share, leaves := j.lostShare(max(stay(from, from+length), leastSize), length), 1-stay(0, from)
				here, gone, lostHere, lostGone = here+power, gone+power*leaves, lostHere+power*share, lostGone+power*leaves*share
			}
		}
		_, _, then := c.sight.Pool(wallSeconds(c.now.Wall) + from)
		away := min(max(1-then.Mean/present, 0)*here/max(gone, leastSize), 1)
		lost, all = lost+lostHere-away*lostGone, all+here-away*gone
	}
	// Workers that have yet to come are not in that, and may be flightier, as the job's own losses show.
	undone := j.pace.lost / (j.pace.lost + j.finishedSize*cost + leastSize)
	if j.line != nil { // its longest tasks came first
		undone /= 2
	}
	return max(1-max(lost/max(all, leastSize), undone), 0.05)
}

// presentPower is what the forecast, which may be minutes old, takes the pool's power to be now.
// Only its changes from there are used.
func (c *Core) presentPower() float64 {
	_, _, now := c.sight.Pool(wallSeconds(c.now.Wall))
	return now.Mean
}

// lostShare is how much of a slot's work is lost, if it stays for a task with the given chance.
func (j *job) lostShare(stays, length float64) float64 {
	x := -math.Log(stays) * j.atStake(length) / length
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

// workAhead is the work of the jobs that are served first and wait for slots too.
func (c *Core) workAhead(j *job) (work float64) {
	sum := func(jobs []*job) (work float64) {
		for _, other := range jobs[:min(len(jobs), maxAhead)] {
			if other == j {
				break
			}
			if other.estimated() && other.waits() && (other.class == j.class || other.running > 0) {
				work += other.sizeLeft() * c.cost(other) * float64(other.Spec.CPUs()) / float64(j.Spec.CPUs())
			}
		}
		return work
	}
	if !c.shared() {
		return sum(c.queue)
	}
	// Meanwhile each other user gets work done in proportion to their shares, for as long as they have any.
	work = sum(c.jobsOf(j.user))
	own := work + j.sizeLeft()*c.cost(j)
	for _, u := range c.active {
		if u != j.user {
			work += min(sum(c.jobsOf(u)), own*u.rules.Shares/j.user.rules.Shares)
		}
	}
	return work
}

// mostAtOnce is how many of a job's tasks its limits and countable resources let run, as others now hold them.
func (c *Core) mostAtOnce(j *job) int {
	if !j.class.counted {
		return math.MaxInt
	}
	defer c.withoutEarmarks()()
	more, inQueues := 0, math.MaxInt32
	for _, w := range c.workers {
		if w.available() && j.class.score(w) != unfit {
			more += min(c.countedOn(j.class, w), w.Machine.Capacity.CPUs)
		}
	}
	for i, q := range j.class.queues {
		inQueues = min(i, 1)*inQueues + c.roomIn(q, j.class, j.Spec.CPUs())
	}
	return len(j.live) + min(more, inQueues, c.countedAcross(j.class))
}

// longestChain is the size of the longest path from one of the next tasks in line.
func (j *job) longestChain() (longest float64) {
	n := 0
	for task := range j.inLine() {
		if longest, n = max(longest, j.sizeAmongRest(task)+j.profile.following(task)), n+1; n == leastWindow {
			break
		}
	}
	return longest
}

// fluidTime is how long some work takes at a power that follows the forecast: its mean, or for a
// band of 1 or -1 its top or bottom.
func (c *Core) fluidTime(work, power float64, band int) float64 {
	if c.sight == nil || c.presentPower() < 1 || work == 0 {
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
