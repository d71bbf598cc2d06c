package forecast

import "math"

// ageEnds divide the life of a spell into stages, in ticks.
var ageEnds = [...]float64{
	600 / tick, 1800 / tick, 1.5 * hour / tick, 4 * hour / tick, 8 * hour / tick, 16 * hour / tick, 32 * hour / tick, 72 * hour / tick, math.Inf(1),
}

type byAge [len(ageEnds)]float64

// survival says when machines leave. A machine's hazard is the product of its own rate, and of
// factors for the time of day, the day of the week and the age of its spell. Inside, time is
// counted in ticks from the origin.
type survival struct {
	// origin is the midnight before the history.
	origin float64
	// rate is the pool's departures for each tick of availability. At 0, nothing else is set.
	rate     float64
	weekday  [7]float64
	weekSums [8]float64 // of the days before each
	age      byAge
	machines []habit
	newcomer habit
}

// habit is what is known of one machine.
type habit struct {
	clock *clock
	// Its rate, relative to its clock, has a gamma distribution with this shape and scale.
	shape, scale float64
}

// clock is a hazard by time of day, summed from midnight to the beginning of each tick.
type clock [ticksPerDay + 1]float64

func newClock(hazard *daily) *clock {
	c := new(clock)
	for i, h := range hazard {
		c[i+1] = c[i] + h
	}
	return c
}

// elapsed is a clock's hazard, with the days of the week, from the origin to a time.
func (s *survival) elapsed(c *clock, t float64) float64 {
	whole := uint(int(t))
	days, i := whole/ticksPerDay, whole%ticksPerDay
	weeks, weekday := days/7, days%7
	return c[ticksPerDay]*(float64(int(weeks))*s.weekSums[7]+s.weekSums[weekday]) +
		s.weekday[weekday]*between(c[i], c[i+1], t-float64(int(whole)))
}

// expose adds a clock's hazard over a part of a spell to the stages of its life.
func (s *survival) expose(stages *byAge, c *clock, since, from, to float64) {
	before := s.elapsed(c, from)
	for i := range ageEnds {
		end := since + ageEnds[i]
		if end >= to {
			stages[i] += s.elapsed(c, to) - before
			return
		} else if end > from {
			after := s.elapsed(c, end)
			stages[i], before = stages[i]+after-before, after
		}
	}
}

func (s *survival) stay(machine int, since, from, to float64) float64 {
	if s.rate == 0 || to <= from {
		return 1
	}
	m := &s.newcomer
	if machine >= 0 && machine < len(s.machines) {
		m = &s.machines[machine]
	}
	var stages byAge
	begin := ticks(from - s.origin)
	s.expose(&stages, m.clock, begin-ticks(from-since), begin, ticks(to-s.origin))
	// The mean of exp(-rate * hazard) over what the rate may be.
	return math.Exp(-m.shape * math.Log(1+m.scale*max(stages.dot(&s.age), 0)))
}

func (a *byAge) dot(b *byAge) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
