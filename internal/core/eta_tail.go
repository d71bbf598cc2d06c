package core

import "math"

// This file predicts when the last of a job's tasks ends. Each task's time is taken to be
// lognormal, and the tasks to be independent.

// maxStragglers is how many running tasks are looked at. Each stands for those passed over.
const maxStragglers = 128

// straggler stands for some tasks that may be the last. Its times are seconds.
type straggler struct {
	count float64
	// offset is when it starts, less how long it has run, plus what must follow it.
	offset, median, width float64
	// share is the part of such tasks that run as long as it already has.
	share float64
}

// stragglers is a job's unfinished tasks, of which the next to be added have a deviation of width in the logarithms of their times.
type stragglers struct {
	list  []straggler
	width float64
}

// beyond is the share of such tasks that take longer than a time.
func (t *straggler) beyond(seconds float64) float64 {
	return math.Erfc(math.Log(max(seconds, leastSize)/t.median)/t.width/math.Sqrt2) / 2
}

// add takes tasks of a mean length that have run for a time.
func (s *stragglers) add(count, offset, mean, ran float64) {
	t := straggler{count: count, offset: offset - ran, median: max(mean, leastSize) * math.Exp(-s.width*s.width/2), width: s.width}
	if t.beyond(ran) < 1e-4 { // it is unlike the others
		t.median = ran + min(ran-mean, ran*overrun)
	}
	t.share = t.beyond(ran)
	s.list = append(s.list, t)
}

// end is the time by which all have ended, with the given chance.
func (s *stragglers) end(chance float64) float64 {
	low, high := 0.0, 0.0
	for _, t := range s.list {
		high = max(high, t.offset+t.median*math.Exp(8*t.width))
	}
	for range 30 {
		at, ended := (low+high)/2, 0.0
		for _, t := range s.list {
			ended += t.count * math.Log1p(-min(t.beyond(at-t.offset)/t.share, 1))
		}
		if ended < math.Log(chance) {
			low = at
		} else {
			high = at
		}
	}
	return high
}

// addRunning adds a job's running tasks, each by its best attempt, and returns the work that
// they have left beyond their sizes' worth. A copy can take over one at the time rescue.
func (c *Core) addRunning(s *stragglers, j *job, live liveSample, cost, rescue float64) (beyond float64) {
	attempts := live.attempts
	stride := len(attempts)/maxStragglers + 1
	count := float64(stride) * live.weight
	for i := 0; i < len(attempts); i += stride {
		if first := attempts[i]; first == first.race.attempts[0] {
			whole, after := j.sizeAmongRest(first.Task)*cost, j.profile.following(first.Task)*cost/j.survey.chainSpeed()
			work, soonest, mean, ran := math.Inf(1), math.Inf(1), 0.0, 0.0
			for _, a := range first.race.attempts {
				speed, done := a.worker.benchmark()*j.factor(a.worker), (a.before() + c.ran(a)).Seconds()
				left := stillToDo(done*speed, whole, s.width*s.width)
				if work = min(work, left); left/speed < soonest {
					soonest, mean, ran = left/speed, whole/speed, done
				}
			}
			if stay := c.stayOf(first.worker); stay != nil && len(first.race.attempts) == 1 { // it may have to begin again
				after += (1 - stay(0, soonest)) * j.atStake(ran+soonest/2)
			}
			if anew := max(whole-j.Snapshots[first.Task].Effort, work) / j.survey.fastest; j.Spec.Repeatable && rescue+anew < soonest {
				s.add(count, rescue+after, anew, 0)
			} else {
				s.add(count, after, mean, ran)
			}
			beyond += count * (work - first.size*cost)
		}
	}
	return beyond
}

// atStake is how much of a task's time is lost with its worker.
func (j *job) atStake(seconds float64) float64 {
	if s := j.Spec.Run.Snapshot; s != nil {
		return min(seconds, s.Every.Seconds())
	}
	return seconds
}

// sizeAmongRest is a task's size, corrected by the slope against the mean of the unfinished ones.
func (j *job) sizeAmongRest(task uint32) float64 {
	size := j.sizeOf(task)
	return size * math.Pow(size/j.sizeLeft()*float64(j.unfinished()), j.slope())
}

// chainSpeed is that of the slots which the longest path through a job is likely to get.
func (s *survey) chainSpeed() float64 { return (s.speed/float64(s.slots) + s.fastest) / 2 }

// addWaiting adds a job's waiting tasks, in ever larger groups from the last to start back. The
// pool should run dry at the time dry, and a unit of size takes so many seconds in one of its slots.
func (j *job) addWaiting(s *stragglers, dry, seconds, slots float64) {
	waiting, mean := j.unfinished()-len(j.live), j.sizeLeft()/float64(j.unfinished())
	start := math.NaN()
	for from := 0; from < waiting; from = 2*from + 1 {
		count, size := min(from+1, waiting-from), mean
		if j.line != nil {
			size = j.sizeAmongRest(j.profile.order[max(len(j.profile.order)-1-from-count/2, 0)])
		}
		if from == 0 { // the last starts when the other slots are halfway through theirs
			start = dry - size*seconds*(math.Exp(s.width*s.width)*(1-1/slots)/2+1/slots)
		}
		takes := float64(count) * size * seconds / slots
		s.add(float64(count), max(start-takes/2*min(float64(from), 1), 0), size*seconds, 0)
		start -= takes
	}
}
