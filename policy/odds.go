package policy

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// odds copies a task when the time that this should save the job is worth the slot's time. One
// sum covers attempts that are stuck, slow, yielding, or on a machine that may leave.
//
// Each task's end is worked out in a few scenarios of its length. The job's end is taken to be
// a soft maximum of them all, so that a task counts by how likely it is to be the last.
type odds struct{}

const (
	// worth is the share of the job's slots that may be spent for an equal share of its time.
	worth = 4.0
	// softness is the scale of the soft maximum, as a share of the time that the job has left.
	softness = 0.3
	// An end that is so many of those scales before the last makes no difference.
	beneathNotice = 2
	// A copy must bring its task's expected end forward by leastGain of the copy's own time, and by leastSaving seconds.
	leastGain   = 0.01
	leastSaving = 0.1
	// An attempt is not stuck before it is so many seconds late.
	leastLate = 0.25
	// mostAttempts bounds those of a task at one time.
	mostAttempts = 6
	// A task that is late on more than mostStuck workers is long everywhere.
	mostStuck = 2
	scenarios = 8
	// A new start bears this share of a lone attempt's setback, since it may get copies in turn.
	restartRisk = 0.5
	// Of the variance in tasks' ratios, this share is put down to the machine and the moment.
	sizedLuck, unsizedLuck = 0.5, 0.1
	luckSamples            = 4
)

// draws are the standard normal's quantiles for the scenarios.
var draws = [scenarios]float64{-1.53, -0.89, -0.49, -0.16, 0.16, 0.49, 0.89, 1.53}

// runner is an attempt's prospects in each scenario.
type runner struct {
	// ends is the seconds until it ends, and lasts the chance that it gets there.
	ends, lasts [scenarios]float64
	// fails is about when it would be found not to.
	fails [scenarios]float64
}

// doubt adds a chance that the attempt is stuck, which would be plain after so many seconds.
func (r *runner) doubt(stuck, plain float64) {
	for k := range scenarios {
		r.fails[k] += (max(plain, r.fails[k]) - r.fails[k]) * stuck / (stuck + 1 - r.lasts[k])
		r.lasts[k] *= 1 - stuck
	}
}

// contest is a task and the prospects of its attempts.
type contest struct {
	*Running
	index   int
	ratios  [scenarios]float64
	runners []runner
	hosts   []string // their workers
	slow    string   // a worker where it takes longer than most
	trouble string   // what is wrong with its attempts, if anything plain is
	// restarts is what it takes if they all fail, and after what follows its end.
	restarts [scenarios]float64
	after    float64
	// weight is its term in the soft maximum, and end its expected end.
	weight, end float64
	// appeal is the fall in weight for each second that a copy costs, on the worker last considered.
	appeal float64
}

// judge weighs one tail.
type judge struct {
	*Tail
	lengths
	// kinship is the correlation between the ratios of two attempts at one task.
	kinship float64
	// The soft maximum is taken around top, on this scale.
	top, scale float64
	// risky is set if workers may leave. A smaller gain then counts, since many add up.
	risky     bool
	leastGain float64
}

func (odds) Copy(t Tail) Copies {
	if len(t.Tasks) == 0 {
		return Copies{}
	}
	luck := unsizedLuck
	if t.Job.Sized {
		luck = sizedLuck
	}
	if len(t.Samples) < luckSamples { // too few to show that there is any
		luck = 0
	}
	j := &judge{Tail: &t, lengths: measure(&t), kinship: 1 - luck}
	if j.leastGain, j.risky = leastGain, t.Workers[0].Stay != nil; j.risky {
		j.leastGain /= math.Sqrt(float64(len(t.Tasks)))
	}
	contests, again := make([]*contest, len(t.Tasks)), math.Inf(1)
	workers := j.bestFirst()
	for i := range t.Tasks {
		contests[i] = j.size(i, &t.Workers[workers[0]], &again)
	}
	j.scale = 1
	for _, c := range contests {
		_, c.end = j.weigh(c, c.runners)
		j.top = max(j.top, c.end+c.after)
	}
	j.scale = max(j.top*softness, leastSaving)
	choices := j.choose(contests, workers)
	seconds := func(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }
	rest := j.scale / 16 * min(float64(len(contests)-1)/32, 1)
	return Copies{choices, seconds(max(min(again, j.scale/2), leastSaving/2)), seconds(min(rest, again))}
}

// bestFirst orders the idle workers by how soon each should finish a typical task.
func (j *judge) bestFirst() []int {
	size := 0.0
	for i := range j.Tasks {
		size += j.Tasks[i].Size / float64(len(j.Tasks))
	}
	workers, times := ordered(len(j.Workers)), make([]float64, len(j.Workers))
	for w := range workers {
		length := size * math.Exp(j.centre) / j.Workers[w].Speed
		times[w] = j.Workers[w].Fetch + length + j.Job.setback(length, chance(j.Workers[w].Stay, 0, length))
	}
	slices.SortStableFunc(workers, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	return workers
}

// size works out a task's prospects, given a worker that it could start again on. It
// lowers again to when the task would become late.
func (j *judge) size(task int, spare *Worker, again *float64) *contest {
	r := &j.Tasks[task]
	c := &contest{Running: r, index: task, after: r.Following * math.Exp(j.centre) / spare.Speed}
	attempts := slices.Clone(r.Attempts)
	slices.SortStableFunc(attempts, func(a, b Attempt) int { return cmp.Compare(b.progress(r.Size), a.progress(r.Size)) })
	stuck, above := j.diagnose(r, attempts)
	for k := range c.ratios {
		c.ratios[k] = j.quantile(above, 1-(float64(k)+0.5)/scenarios)
	}
	for i := range attempts {
		a := &attempts[i]
		c.hosts = append(c.hosts, a.Worker)
		if i >= stuck && !a.Yielding {
			prospects := j.run(c, a, len(c.runners))
			if wait := (j.late()-a.progress(r.Size))*r.Size/a.Speed + leastLate; wait > 0 {
				*again = min(*again, wait)
				if stuck := j.suspicion(a.progress(r.Size) - leastLate*a.Speed/r.Size); stuck > 0 {
					prospects.doubt(stuck, wait)
					c.slow = a.Worker
				}
			}
			c.runners = append(c.runners, prospects)
			continue
		}
		// Without a copy it would be waited for a while longer.
		var stalled runner
		for k := range stalled.fails {
			stalled.fails[k] = max(a.Elapsed.Seconds()/2, c.ratios[0]*r.Size/a.Speed/2, leastLate)
		}
		c.runners = append(c.runners, stalled)
		if c.trouble = "it is late on " + a.Worker; a.Yielding {
			c.trouble = a.Worker + " is yielding to its owner"
		}
	}
	fresh := j.run(c, &Attempt{Speed: spare.Speed, Stay: spare.Stay, Fetch: spare.Fetch, Resumed: r.Saved}, 0)
	for k, length := range fresh.ends {
		c.restarts[k] = length + j.Job.setback(length, fresh.lasts[k])*restartRisk
	}
	return c
}

// diagnose finds the likeliest account of a task's attempts, which are in order of progress: so
// many are stuck, and the task's ratio is above what the next has reached.
func (j *judge) diagnose(r *Running, attempts []Attempt) (stuck int, above float64) {
	likeliest, prior, least := -1.0, 1.0, max(min(r.Reached/r.Size, j.late()), 1e-12)
	for k, sick := 0, 0; k <= len(attempts) && sick <= mostStuck; k++ {
		reached, doubted := least, least
		if k < len(attempts) && !attempts[k].Yielding {
			reached = max(attempts[k].progress(r.Size), least)
			doubted = max(reached-leastLate*attempts[k].Speed/r.Size, least)
		}
		if ordinary, long := j.beyond(doubted); prior*(ordinary+long) > likeliest {
			likeliest, stuck, above = prior*(ordinary+long), k, reached
		}
		if k < len(attempts) && !attempts[k].Yielding {
			prior, sick = prior*j.sick, sick+1
		}
	}
	return stuck, above
}

// run is the prospects of a task's nth sound attempt. The first sets the task's ratio, and the
// others' are akin to it.
func (j *judge) run(c *contest, a *Attempt, nth int) (r runner) {
	reached, mean := a.progress(c.Size), 0.0
	for k, ratio := range c.ratios {
		if nth > 0 {
			luck := j.width * math.Sqrt(1-j.kinship*j.kinship) * draws[(k*(2*nth+1)+3*nth)%scenarios]
			ratio *= math.Exp(luck - (1-j.kinship)*min(math.Log(ratio)-j.centre, 3*j.width))
		}
		r.ends[k] = a.Fetch + max(ratio-reached, reached*leastWidth)*c.Size/a.Speed
		mean += r.ends[k] / scenarios
	}
	stays := math.Log(max(chance(a.Stay, 0, mean), 1e-9))
	for k, end := range r.ends {
		r.lasts[k], r.fails[k] = math.Exp(stays*end/mean), end/2
	}
	return r
}

// weigh gives a task's term in the soft maximum, and its expected end, with the given attempts.
func (j *judge) weigh(c *contest, runners []runner) (weight, end float64) {
	j.outcomes(c, runners, func(chance, at float64) {
		if chance > 0 {
			weight, end = weight+chance*math.Exp(min(max((at+c.after-j.top)/j.scale, -beneathNotice), 50)), end+chance*at
		}
	})
	return weight, end
}

// outcomes passes on each time at which a task with the given attempts may end, and its chance.
func (j *judge) outcomes(c *contest, runners []runner, add func(chance, at float64)) {
	var order [mostAttempts + 2]*runner
	live := order[:min(len(runners), len(order))]
	for i := range live {
		live[i] = &runners[i]
	}
	for k := range scenarios {
		slices.SortFunc(live, func(a, b *runner) int { return cmp.Compare(a.ends[k], b.ends[k]) })
		open, failed := 1.0/scenarios, 0.0
		for _, r := range c.runners[:len(c.Attempts)] {
			failed = max(failed, r.fails[k])
		}
		anew := failed + c.restarts[k]
		if j.Job.SnapshotEvery > 0 && c.trouble == "" { // it goes on from about where it was
			anew = min(anew, 2*failed+j.Job.atStake(c.restarts[k])/2)
		}
		for _, r := range live {
			add(open*r.lasts[k], r.ends[k])
			open, anew = open*(1-r.lasts[k]), max(anew, min(r.ends[k], live[0].ends[k]+c.restarts[k]))
		}
		add(open, anew)
	}
}

// consider weighs a copy on a worker, and sets the task's appeal.
func (j *judge) consider(c *contest, w *Worker) (with []runner, weight, end float64) {
	copied := j.run(c, &Attempt{Speed: w.Speed, Stay: w.Stay, Fetch: w.Fetch, Resumed: c.Saved}, len(c.runners))
	with = slices.Concat(c.runners, []runner{copied})
	weight, end = j.weigh(c, with)
	if c.appeal = 0; c.end-end >= max(j.leastGain*copied.ends[scenarios/2], leastSaving) && len(c.runners) < mostAttempts {
		// Until the task ends, one more slot is busy with it.
		c.appeal = (c.weight - weight) / max(end, leastSaving)
	}
	return with, weight, end
}

// choose gives the best idle slot to the task that gains most, for as long as that is worth it.
// If workers may leave it goes on, and keeps as many more as gain most together.
func (j *judge) choose(contests []*contest, workers []int) (choices []Choice) {
	total := 0.0
	for _, c := range contests {
		c.weight, c.end = j.weigh(c, c.runners)
		total += c.weight
		j.consider(c, &j.Workers[workers[0]])
	}
	// Later workers are no better, so an old appeal is an upper bound.
	byAppeal := func(a, b *contest) int { return cmp.Or(cmp.Compare(a.appeal, b.appeal), cmp.Compare(b.index, a.index)) }
	slices.SortFunc(contests, byAppeal)
	var together *cover
	all, kept, most := slices.Clone(contests), 0, 0.0
	for len(contests) > 0 && len(workers) > 0 && contests[len(contests)-1].appeal > 0 {
		c := contests[len(contests)-1]
		contests = contests[:len(contests)-1]
		at := slices.IndexFunc(workers, func(w int) bool {
			return !slices.Contains(c.hosts, j.Workers[w].Name)
		})
		if at < 0 {
			continue
		}
		w := &j.Workers[workers[at]]
		with, weight, end := j.consider(c, w)
		if len(contests) == 0 || c.appeal >= contests[len(contests)-1].appeal {
			if together == nil && c.appeal*j.scale/total*worth*float64(j.Slots) < 1 {
				if !j.risky {
					break
				}
				together = j.cover(all)
			}
			if together == nil {
				kept++
			} else if gain := together.add(c, with, end); gain > most {
				kept, most = len(choices)+1, gain
			}
			choices = append(choices, Choice{c.index, workers[at], "copy, because " + c.cause(w)})
			total, c.runners, c.weight, c.end = max(total+weight-c.weight, weight), with, weight, end
			c.hosts = append(c.hosts, w.Name)
			if w.Room--; w.Room == 0 {
				workers = slices.Delete(workers, at, at+1)
			}
		}
		i, _ := slices.BinarySearchFunc(contests, c, byAppeal)
		contests = slices.Insert(contests, i, c)
	}
	return choices[:kept]
}

func (c *contest) cause(target *Worker) string {
	first := &c.Attempts[0]
	switch {
	case c.trouble != "":
		return c.trouble
	case first.Fetch > target.Fetch:
		return first.Worker + " is still fetching its inputs"
	case target.Speed > first.Speed*(1+mixedSpeeds):
		return first.Worker + " is slower"
	case c.slow != "":
		return "it is taking long on " + c.slow
	case slices.ContainsFunc(c.runners, func(r runner) bool { return r.lasts[scenarios/2] < 1-leastGain }):
		return first.Worker + " may leave before it ends"
	}
	return "run times vary, and it may be the last to end"
}
