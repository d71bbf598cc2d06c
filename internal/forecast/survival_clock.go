package forecast

import "math"

// record is one machine's departures by time of day.
type record struct {
	machine    int
	departures float64
	// exposure is the time for which it was available, weighted by the day of the week. cut is
	// the rest of the ticks in which it left.
	seen, exposure, cut daily
	hazard              daily
	// variety is that of the last refinement of the hazard, and rough the hazard before it.
	variety float64
	rough   daily
}

// fitClocks gives each machine the pool's hazard by time of day, bent toward its own: first
// broadly, and then tick by tick. It returns the records of those that have left often enough
// to have a clock of their own.
func (f *fitter) fitClocks(machines []Machine, hazard *daily) []record {
	const often = 2
	var own []int
	for i, m := range machines {
		f.machines[i].clock = f.newcomer.clock
		if up := m.after(f.start); len(up) >= often && up[often-1].To < f.now {
			own = append(own, i)
		}
	}
	records := make([]record, len(own))
	for i, machine := range own {
		records[i].machine, records[i].hazard = machine, *hazard
		f.count(&records[i], machines[machine])
	}
	evidences := make([]evidence, len(records))
	var cells [ticksPerDay]tally
	for _, reach := range []int{broad, 0} {
		var pool evidence
		for i := range records {
			records[i].compare(&cells)
			evidences[i] = neighbourly(&cells, reach)
			pool.excess, pool.weight = pool.excess+evidences[i].excess, pool.weight+evidences[i].weight
		}
		for i := range records {
			r := &records[i]
			if r.rough, r.variety = r.hazard, evidences[i].variety(pool.variety(0, priorEvidence), priorEvidence*float64(1+2*reach)); r.variety > 0 {
				r.compare(&cells)
				r.bend(&cells, reach)
			}
		}
	}
	clocks := make([]clock, len(records))
	for i := range records {
		clocks[i] = *newClock(&records[i].hazard)
		f.machines[records[i].machine].clock = &clocks[i]
	}
	return records
}

func (f *fitter) count(r *record, m Machine) {
	var rises daily
	for s := range f.spells(m) {
		first, last := uint(int(s.from)), uint(int(s.to))
		weight := f.weekday[first/ticksPerDay%7]
		rises[first%ticksPerDay] += weight
		r.exposure[first%ticksPerDay] -= weight * (s.from - float64(int(first)))
		for d := first/ticksPerDay + 1; d <= last/ticksPerDay; d++ {
			weight = f.weekday[d%7]
			rises[0] += weight
		}
		i, part := last%ticksPerDay, s.to-float64(int(last))
		rises[i] -= weight
		if r.exposure[i] += weight * part; s.left {
			r.departures++
			r.seen[i]++
			r.cut[i] += weight * (1 - part)
		}
	}
	present := 0.0
	for i, rise := range rises {
		present += rise
		r.exposure[i] = math.Abs(r.exposure[i] + present) // rounding can leave a hair below 0
	}
}

// compare sets the departures beside those that the hazard expects, at the machine's own rate.
func (r *record) compare(cells *[ticksPerDay]tally) {
	total := 1e-9
	for i := range cells {
		total += r.hazard[i] * r.exposure[i]
	}
	rate := r.departures / total
	for i := range cells {
		cells[i] = tally{r.seen[i], rate * r.hazard[i] * r.exposure[i]}
	}
}

// window replaces each cell by the sum of those within reach of it, round the clock.
func window(cells *[ticksPerDay]tally, reach int) {
	if reach == 0 {
		return
	}
	var ring [ticksPerDay + 2*broad + 1]tally
	copy(ring[copy(ring[:], cells[ticksPerDay-reach:]):], cells[:])
	copy(ring[reach+ticksPerDay:], cells[:])
	var sum tally
	for _, c := range ring[:2*reach] {
		sum = tally{sum.seen + c.seen, sum.expected + c.expected}
	}
	for i := range cells {
		in, out := ring[i+2*reach], ring[i]
		cells[i] = tally{sum.seen + in.seen, sum.expected + in.expected}
		sum = tally{cells[i].seen - out.seen, cells[i].expected - out.expected}
	}
}

// neighbourly is the evidence that departures cluster within a reach. It spoils the cells.
func neighbourly(cells *[ticksPerDay]tally, reach int) evidence {
	window(cells, reach)
	e, overlap := excess(cells[:]), float64(1+2*reach)
	return evidence{e.excess / overlap, e.weight / overlap}
}

func (r *record) bend(cells *[ticksPerDay]tally, reach int) {
	window(cells, reach)
	for i, c := range cells {
		r.hazard[i] *= c.ratio(r.variety)
	}
}

// markDeadlines raises the hazard of the ticks that a machine seldom outlasts. A rate cannot
// express that: one that always leaves at the end of a tick shows one departure for each tick
// of exposure, by which it would stay one time in three.
func (r *record) markDeadlines(m *habit) {
	if r.variety == 0 {
		return
	}
	rate := m.shape * m.scale
	for i, seen := range r.seen {
		if seen < 2 {
			continue
		}
		trials := max(r.exposure[i]+r.cut[i], seen)
		leaves := seen / (trials + 0.5 + 1/(r.variety*rate*r.rough[i]))
		r.hazard[i] = max(r.hazard[i], -math.Log(1-leaves)/rate)
	}
	*m.clock = *newClock(&r.hazard)
}
