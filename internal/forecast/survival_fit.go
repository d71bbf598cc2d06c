package forecast

import (
	"iter"
	"math"
)

// This file fits the factors of the hazard in turn. Each is the ratio of the departures seen to
// those that the earlier factors expect, shrunk toward 1 by as much as chance explains.

const (
	// priorExposure, in ticks, keeps one early departure from condemning a new pool.
	priorExposure = 2
	// Machines' rates and the stages of a spell are taken to differ by this relative variance,
	// with the weight of priorEvidence.
	priorVariety  = 0.5
	priorEvidence = 10
	// broad is how many ticks either side make up a machine's rough time of day.
	broad = 3
)

// daily has a value for each tick of the day.
type daily [ticksPerDay]float64

// spell is a span in ticks, from the start of what is remembered. It began at since.
type spell struct {
	since, from, to float64
	left            bool
}

// fitter is a survival model in the making.
type fitter struct {
	survival
	start, now float64
}

func (f *fitter) spells(m Machine) iter.Seq[spell] {
	return func(yield func(spell) bool) {
		for _, s := range m.after(f.start) {
			since := (s.From - f.origin) * (1 / tick)
			if !yield(spell{since, ticks(max(s.From, f.start) - f.origin), ticks(min(s.To, f.now) - f.origin), s.To < f.now}) {
				return
			}
		}
	}
}

func fitSurvival(h History, start float64) survival {
	f := &fitter{survival: survival{origin: math.Floor(start/day) * day}, start: start, now: h.Now}
	hazard := f.fitPool(h.Machines)
	if f.rate == 0 {
		return f.survival
	}
	f.newcomer.clock, f.machines = newClock(&hazard), make([]habit, len(h.Machines))
	records := f.fitClocks(h.Machines, &hazard)
	f.fitRates(h.Machines)
	for i := range records {
		records[i].markDeadlines(&f.machines[records[i].machine])
	}
	return f.survival
}

// fitPool sets the rate and the days of the week, and returns the pool's hazard by time of day.
func (f *fitter) fitPool(machines []Machine) (hazard daily) {
	days := int(ticks(f.now-f.origin))/ticksPerDay + 1
	cells, rises := make([]tally, days*ticksPerDay), make([]float64, days*ticksPerDay)
	var all tally
	for _, m := range machines {
		for s := range f.spells(m) {
			first, last := int(s.from), int(s.to)
			rises[first]++
			rises[last]--
			cells[first].expected -= s.from - float64(first)
			cells[last].expected += s.to - float64(last)
			if all.expected += s.to - s.from; s.left {
				cells[last].seen++
				all.seen++
			}
		}
	}
	if f.rate = all.seen / (all.expected + priorExposure); f.rate == 0 {
		return hazard
	}
	present := 0.0
	for t := range cells {
		present += rises[t]
		cells[t].expected = f.rate * max(cells[t].expected+present, 0)
	}
	// The two factors are fitted in turn, since weekends hide how sharp a weekday's peak is.
	f.weekday = [7]float64{1, 1, 1, 1, 1, 1, 1}
	scaled, byDay := make([]tally, len(cells)), make([]tally, days)
	for round := 0; ; round++ {
		for t, c := range cells {
			scaled[t] = tally{c.seen, c.expected * f.weekday[t/ticksPerDay%7]}
		}
		if recurring(hazard[:], scaled); round == 2 {
			break
		}
		for d := range byDay {
			byDay[d] = tally{}
			for i, c := range cells[d*ticksPerDay:][:ticksPerDay] {
				byDay[d].seen += c.seen
				byDay[d].expected += c.expected * hazard[i]
			}
		}
		recurring(f.weekday[:], byDay)
	}
	for d, factor := range f.weekday {
		f.weekSums[d+1] = f.weekSums[d] + factor
	}
	for i := range hazard {
		hazard[i] *= f.rate
	}
	return hazard
}

// fitRates sets the machines' rates and the factors for age. Either can pass for the other, so
// they take turns.
func (f *fitter) fitRates(machines []Machine) {
	exposures, totals := make([]byAge, len(machines)), make([]tally, len(machines))
	var stages [len(ageEnds)]tally
	for i, m := range machines {
		for s := range f.spells(m) {
			if f.expose(&exposures[i], f.machines[i].clock, s.since, s.from, s.to); s.left {
				stage := 0
				for s.since+ageEnds[stage] < s.to {
					stage++
				}
				stages[stage].seen++
				totals[i].seen++
			}
		}
	}
	for i := range f.age {
		f.age[i] = 1
	}
	for round := 0; ; round++ {
		for i := range totals {
			totals[i].expected = exposures[i].dot(&f.age)
		}
		shape := fitShape(totals)
		f.newcomer.shape, f.newcomer.scale = shape, 1/shape
		var expected byAge
		for i, total := range totals {
			m := &f.machines[i]
			m.shape, m.scale = shape+total.seen, 1/(shape+total.expected)
			for stage := range expected {
				expected[stage] += m.shape * m.scale * exposures[i][stage]
			}
		}
		if round == 4 {
			return
		}
		for i := range stages {
			stages[i].expected = expected[i]
		}
		variety := excess(stages[:]).variety(priorVariety, priorEvidence)
		for i, stage := range stages {
			f.age[i] = stage.ratio(variety)
		}
	}
}

// fitShape is the shape of the gamma distribution of machines' rates. Each machine's evidence is
// weighted by its precision, so that a few with long records do not decide for all.
func fitShape(totals []tally) float64 {
	variety := priorVariety
	for range 2 {
		var e evidence
		for _, t := range totals {
			weight := 1 / square(1+variety*t.expected)
			e.excess += weight * (square(t.seen-t.expected) - t.seen)
			e.weight += weight * square(t.expected)
		}
		variety = min(max(e.variety(priorVariety, priorEvidence), 0.01), 4)
	}
	return 1 / variety
}
