package core

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sheaf/policy"
)

// This file sums up a job and its pool, and lets the job's trigger choose its policy by that.

const (
	// A survey holds for a task's time, within these bounds, or until one part in
	// surveyParts of the job's tasks or the grid's workers has changed.
	shortestSurvey = time.Second
	longestSurvey  = 5 * time.Minute
	surveyParts    = 8
	// A policy that was left is not returned to for two tasks' time, and at least leastDwell.
	leastDwell = 10 * time.Second
	// maxHandovers bounds a chain of triggers that choose each other.
	maxHandovers = 4
)

// survey is a job's pool at one moment. Speeds are benchmarks times learnt factors, so that
// they hold while the job's cost is being learnt.
type survey struct {
	until time.Duration
	// It holds until the job has finished so many tasks, or the grid has seen so many moves.
	finished, moves int

	workers, slots                  int
	speed, fastest, slowest, uneven float64
	// risk is the mean chance of a slot leaving during a long task.
	hazard, leastHazard, risk float64
	// The seconds that a worker needs to get the common inputs lie between these.
	nearest, farthest float64
}

// Regime is the policy in force for a job, and the reason that it was last chosen for.
type Regime struct {
	Policy, Reason string
	// Since is Unix microseconds. Before names the policy that it replaced, if any.
	Since  int64
	Before string
}

// surveyed brings a job's survey up to date.
func (c *Core) surveyed(j *job) {
	s := &j.survey
	if c.now.Mono < s.until && j.finished < s.finished && c.moves < s.moves {
		return
	}
	*s = survey{finished: j.finished + j.unfinished()/surveyParts + 1, moves: c.moves + len(c.workers)/surveyParts + 1}
	c.guessCost(j)
	var hazards []float64
	cost := c.cost(j)
	for _, w := range c.workers {
		if !w.available() || !w.trusted() || j.class.score(w) == unfit {
			continue
		}
		slots, speed := w.Machine.Capacity.Holds(j.Spec.Run.Needs), w.benchmark()*j.factor(w)
		s.workers, s.slots, s.fastest = s.workers+1, s.slots+slots, max(s.fastest, speed)
		s.slowest = min(cmp.Or(s.slowest, speed), speed)
		s.speed, s.uneven = s.speed+speed*float64(slots), s.uneven+speed*speed*float64(slots)
		fetch := c.fetchCommon(j, w)
		if s.farthest = max(s.farthest, fetch); s.workers == 1 || fetch < s.nearest {
			s.nearest = fetch
		}
		if c.sight != nil {
			length := max(j.longSize()*cost/speed, leastSize)
			stays := max(c.stayOf(w)(0, length), leastSize)
			hazards, s.risk = append(hazards, -math.Log(stays)/length), s.risk+(1-stays)*float64(slots)
		}
	}
	if s.slots > 0 {
		s.uneven = math.Sqrt(max(s.uneven*float64(s.slots)/(s.speed*s.speed)-1, 0))
		s.risk /= float64(s.slots)
	}
	if slices.Sort(hazards); len(hazards) > 0 {
		s.hazard, s.leastHazard = hazards[len(hazards)/2], hazards[0]
	}
	s.until = c.now.Mono + min(max(duration(c.taskTime(j)), shortestSurvey), longestSurvey)
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds*float64(time.Second), float64(never/4)))
}

// taskTime is the seconds that a mean unfinished task takes in a mean slot, or 0.
func (c *Core) taskTime(j *job) float64 {
	if s := &j.survey; s.slots > 0 && (j.estimated() || j.leastCost > 0) {
		return j.sizeLeft() / float64(max(j.unfinished(), 1)) * c.cost(j) * float64(s.slots) / s.speed
	}
	return 0
}

// longSize is the size of the task that a slot is likely to be busy with, which is above the
// mean if sizes vary.
func (j *job) longSize() float64 {
	spread := j.spread()
	return j.sizeLeft() / float64(max(j.unfinished(), 1)) * (1 + min(spread*spread, 4))
}

// spread is the deviation of a job's sizes over their mean, as given or else as learnt.
func (j *job) spread() float64 {
	if len(j.profile.Sizes) > 1 {
		return j.profile.spread
	}
	return math.Sqrt(math.Expm1(min(j.noise(), 9)))
}

func (c *Core) viewPool(j *job) policy.Pool {
	s, cost := &j.survey, c.cost(j)
	pool := policy.Pool{Workers: s.workers, Slots: s.slots, Speed: s.speed / cost, Fastest: s.fastest / cost, Hazard: s.hazard, LeastHazard: s.leastHazard}
	if s.slots > 0 {
		pool.Horizon = j.sizeLeft() / pool.Speed
	}
	return pool
}

// reconsider lets a job's trigger choose its policy, if anything has changed.
func (c *Core) reconsider(j *job) {
	if _, picks := j.policy.Placement.(policy.Picker); j.own.Trigger == nil && !picks {
		return
	}
	if c.surveyed(j); j.own.Trigger == nil || j.chosenFor == j.survey {
		return
	}
	s := &j.survey
	j.chosenFor = *s
	situation := policy.Situation{
		Job: j.view(), Current: j.regime.Policy, Pool: c.viewPool(j), Tasks: j.unfinished(), Load: float64(j.unfinished()) / float64(max(s.slots, 1)),
		TaskTime: c.taskTime(j), Heterogeneity: s.uneven, Spread: j.spread(), Graph: j.Spec.Parents != nil,
		Backlog: c.backlog, Forecast: c.forecastWorkers(s.workers), Risk: s.risk, Fetch: s.farthest - s.nearest,
	}
	if s.workers == 0 {
		return
	}
	if next, place := j.nextInLine(0); place >= 0 {
		situation.Longest = j.profile.size(next) * c.cost(j) / s.slowest
	}
	chosen, reason := j.own, ""
	for i := 0; i < maxHandovers && chosen.Trigger != nil; i++ {
		name, why := chosen.Trigger.Choose(situation)
		if _, err := c.config.Policy(name); err != nil {
			return
		}
		if chosen = c.policyNamed(name); reason != "" {
			why = reason + "; " + why
		}
		reason = why
	}
	dwelling := chosen.Name == j.regime.Before && c.now.Mono < j.switchedAt+max(duration(2*situation.TaskTime), leastDwell)
	if chosen.Name == j.regime.Policy {
		j.regime.Reason = reason
	} else if !dwelling {
		j.policy, j.plan, j.switchedAt = chosen, nil, c.now.Mono
		j.regime = Regime{chosen.Name, reason, c.now.Wall, j.regime.Policy}
		c.rerank(j)
		c.notify(j)
	}
}
