package core

import (
	"math"
	"time"
)

// This file estimates run times, in seconds. A task takes its size times its job's cost,
// over its worker's benchmark times a factor. Cost and factors are learnt for each job, and
// learnt again after a restart.

const (
	// About so many of the latest tasks count for a job, and for one of its workers.
	jobWindow    = 256
	workerWindow = 8
	// Until workers have finished second tasks, this much of the spread in run times is put
	// down to the tasks and not to the workers: little if their sizes are given.
	sizedNoise   = 0.1
	unsizedNoise = 0.9
	// A task that runs past its estimate is expected to need this share of its time again.
	overrun = 0.5
	// slopeDoubt is how far a job's slope is expected to be from the one that its noise suggests.
	slopeDoubt = 0.15
)

// moving is a mean of about the latest values.
type moving struct{ mean, count float64 }

func (m *moving) add(value, window float64) {
	m.count = min(m.count+1, window)
	m.mean += (value - m.mean) / m.count
}

// trend has the sums for a least-squares slope.
type trend struct{ n, x, y, xx, xy float64 }

func (t *trend) add(x, y float64) {
	t.n++
	dx := x - t.x
	t.x, t.y = t.x+dx/t.n, t.y+(y-t.y)/t.n
	t.xx, t.xy = t.xx+dx*(x-t.x), t.xy+dx*(y-t.y)
}

// pace is what a job's finished tasks have shown. Levels are logarithms of a task's cost.
type pace struct {
	level, spread moving
	// noise is the variance of levels on one worker.
	noise   moving
	workers []record // by index
	known   []int    // those that have a record
	// trend is how levels change with the logarithm of the size.
	trend trend
	// reached has, for unfinished tasks, the most work that a lost attempt had done.
	reached map[uint32]float64
	// furthest is the most of those, and cut has the greatest for their sizes, the least first.
	furthest float64
	cut      [maxStrikes]cutShort
	// lost is the work that evictions have undone.
	lost float64
	// cost is that of the latest tasks, and allCost that of all. They are worked out again
	// after due more tasks, since each factor bears on them.
	cost, allCost float64
	due           int
}

// record is one worker's tasks. Their work is their seconds times its benchmark.
type record struct {
	level, work, size moving
	allWork, allSize  float64
}

// before is the time that an attempt's snapshot saves it.
func (a *attempt) before() time.Duration {
	if a.From == nil {
		return 0
	}
	return duration(a.From.Effort / a.worker.benchmark())
}

// learnPace takes in a task that succeeded.
func (j *job) learnPace(a *attempt, took time.Duration) {
	delete(j.pace.reached, a.Task)
	p, w, size, seconds := &j.pace, a.worker, a.size, max(took, time.Microsecond).Seconds()
	if size == leastSize {
		return
	}
	p.workers = append(p.workers, make([]record, max(w.index+1-len(p.workers), 0))...)
	own, work := &p.workers[w.index], seconds*w.benchmark()
	level := math.Log(work / size)
	if own.level.count > 0 {
		p.noise.add(surprise(level, &own.level), jobWindow)
	} else if own.size.count == 0 { // or else an earlier worker had its index
		p.known = append(p.known, w.index)
	}
	if p.level.count > 0 {
		p.spread.add(surprise(level, &p.level), jobWindow)
	}
	own.level.add(level, workerWindow)
	p.level.add(level, jobWindow)
	if len(j.profile.Sizes) > 1 {
		p.trend.add(math.Log(size), level)
	}
	window := max(jobWindow/float64(len(p.known)), workerWindow)
	own.work.add(work, window)
	own.size.add(size, window)
	if own.allWork, own.allSize, p.due = own.allWork+work, own.allSize+size, p.due-1; p.due < 0 {
		j.reckon()
	}
}

// learnReach takes in an attempt that was lost, which shows that its task is at least so long.
func (j *job) learnReach(a *attempt, ran time.Duration) {
	if j.pace.reached == nil {
		j.pace.reached = map[uint32]float64{}
	}
	work := (a.before() + ran).Seconds() * a.worker.benchmark() * j.factor(a.worker)
	if j.Spec.Run.Snapshot == nil && !a.Copy {
		j.pace.lost += work
	}
	j.pace.reached[a.Task] = max(j.pace.reached[a.Task], work)
	j.pace.noteCutShort(a.Task, work, a.size)
}

func (j *job) reckon() {
	var work, size, allWork, allSize float64
	p := &j.pace
	for _, i := range p.known {
		own, factor := &p.workers[i], j.factorAt(i)
		work, size = work+own.work.mean*own.work.count*factor, size+own.size.mean*own.size.count
		allWork, allSize = allWork+own.allWork*factor, allSize+own.allSize
	}
	p.cost, p.allCost, p.due = work/size, allWork/allSize, len(p.known)/2
}

// surprise estimates a variance from one more value, allowing for the mean's own error.
func surprise(value float64, m *moving) float64 {
	return (value - m.mean) * (value - m.mean) * m.count / (m.count + 1)
}

// noise is the variance in the logarithms of run times that sizes and workers do not explain.
func (j *job) noise() float64 {
	p, share := &j.pace, unsizedNoise
	if j.profile.Sizes != nil {
		share = sizedNoise
	}
	return (p.noise.mean*p.noise.count + p.spread.mean*share) / (p.noise.count + 1)
}

// slope is the power of a task's size by which its cost for each unit changes. Small tasks cost
// more for their size: they pay the same overheads, and a task whose size is understated is more
// likely to be among them.
func (j *job) slope() float64 {
	t, noise := &j.pace.trend, j.noise()
	if t.n == 0 || j.profile.spread < leastSize {
		return 0
	}
	prior, weight := -min(noise/math.Log1p(j.profile.spread*j.profile.spread), 1), noise/(slopeDoubt*slopeDoubt)+leastSize
	return min(max((t.xy+prior*weight)/(t.xx+weight), -1), 0.5)
}

// fairSize is a task's size, corrected by the slope.
func (j *job) fairSize(task uint32) float64 {
	size := j.sizeOf(task)
	if j.pace.trend.n == 0 || j.profile.Times != nil {
		return size
	}
	return size * math.Exp((math.Log(size)-j.pace.trend.x)*j.slope())
}

// factor is how much faster a worker is at the job than its benchmark says. Its own record
// counts by how far workers differ beyond the noise, so uneven tasks do not pass for uneven
// machines.
func (j *job) factor(w *worker) float64 { return j.factorAt(w.index) }

func (j *job) factorAt(index int) float64 {
	p, noise := &j.pace, j.noise()
	if p.spread.mean <= noise || index >= len(p.workers) || p.workers[index].level.count == 0 {
		return 1
	}
	own := &p.workers[index].level
	signal := (p.spread.mean - noise) * own.count
	return math.Exp((p.level.mean - own.mean) * signal / (signal + noise))
}

func (w *worker) benchmark() float64 { return max(w.Machine.Benchmark, 1) }

// estimated reports whether there is anything to go by for a job's run times.
func (j *job) estimated() bool { return j.Samples > 0 || j.profile.Sizes != nil && !j.profile.Relative }

// typical is the mean benchmark or, once all workers have been removed, that of the last.
func (c *Core) typical() float64 {
	if c.measured == 0 {
		return max(c.lastBenchmark, 1)
	}
	return max(c.benchmarks/c.measured, 1)
}

// cost is the seconds that a unit of the job's size takes at a benchmark of 1.
func (c *Core) cost(j *job) float64 {
	typical := c.typical()
	switch {
	case j.pace.cost > 0:
		return j.pace.cost
	case j.Samples > 0 && (j.profile.Sizes == nil || j.profile.Relative):
		return j.Mean.Seconds() * typical
	}
	return max(typical, j.leastCost)
}

// guessCost raises the cost of a job that has finished no task, by those that are running.
func (c *Core) guessCost(j *job) {
	if j.pace.cost > 0 || j.profile.Times != nil {
		return
	}
	for _, r := range j.live {
		a := r.attempts[0]
		if cost := c.ran(a).Seconds() * a.worker.benchmark() / a.size; cost > c.cost(j) {
			j.leastCost = max(j.leastCost, cost)
		}
	}
}

// speed is how much of a job's size a slot of a worker gets through in a second.
func (c *Core) speed(j *job, w *worker) float64 {
	return w.benchmark() * j.factor(w) / c.cost(j)
}

// expected is how long a task should take on a worker.
func (c *Core) expected(j *job, task uint32, w *worker) float64 {
	if times := j.profile.Times[w.Name]; times != nil {
		return times[task]
	}
	return j.sizeOf(task) / c.speed(j, w)
}

// limit is the time limit of an attempt's tasks together, or 0.
func (a *attempt) limit() time.Duration { return a.job.Spec.Run.LimitFor(a.count()) }

// left is how much longer an attempt should hold its resources.
func (c *Core) left(a *attempt) float64 {
	if a.member() {
		return c.left(c.attempts.get(a.Leader))
	} else if a.Dropped || a.Doomed {
		return 0
	}
	ran, whole := c.ran(a).Seconds(), c.expected(a.job, a.Task, a.worker)
	left := whole - ran - a.before().Seconds()
	if left < 0 {
		left = min(-left, ran*overrun)
	}
	if limit := a.limit().Seconds(); limit > ran {
		left = min(left, limit-ran)
	}
	return left + c.fetchLeft(a)
}
