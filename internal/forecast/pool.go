package forecast

import (
	"math"
	"slices"
)

const (
	// z80 is the half-width, in standard deviations, that holds 80% of a normal distribution.
	z80 = 1.2816
	// Before any history, a pool is taken to stray by this share of itself within priorDrift
	// ticks. That belief weighs as much as priorTicks of history.
	priorSpread = 0.25
	priorDrift  = 12
	priorTicks  = 4
)

// lags are the distances, in ticks, at which the past tells how a deviation fades.
var lags = [...]int{0, 1, 2, 4, 8, 16, 28, ticksPerDay}

// outlook forecasts one quantity: what is usual, plus the part of the present deviation that lasts.
type outlook struct {
	// usual begins now and goes on for a week, after which it repeats.
	usual              [ticksPerWeek + 1]float64
	present, deviation float64
	// lasting, and reach, which is the square of the band's half-width, go by ticks ahead.
	lasting, reach [ticksPerDay + 1]float64
	// unrest scales the band by the time of day, beginning with the present one.
	unrest [ticksPerDay + 1]float64
	// misses are the root mean square errors at the lags, in the past.
	misses [len(lags)]float64
	// most is what all known machines together give.
	most float64
	// weights are those of the rhythms, or nil if the forecast is just the present.
	weights []float64
}

// fitOutlooks samples the pool at every tick back from now, and forecasts the three series.
// Until a machine has left, nothing suggests that the pool will differ from the present.
func fitOutlooks(h History, start float64, anyLeft bool) (workers, slots, power *outlook) {
	last := int((h.Now - start) / tick)
	changes := make([][3]float64, last+2)
	var most, present [3]float64
	for _, m := range h.Machines {
		size := [3]float64{1, float64(m.Slots), float64(m.Slots) * m.Speed}
		add := func(to *[3]float64, sign float64) {
			to[0], to[1], to[2] = to[0]+sign*size[0], to[1]+sign*size[1], to[2]+sign*size[2]
		}
		add(&most, 1)
		for _, s := range m.Up {
			switch {
			case s.To >= h.Now:
				add(&present, 1)
			case s.To < start:
				continue
			default:
				add(&changes[max(last-int(ticks(h.Now-s.To)), 0)], -1)
			}
			add(&changes[max(last-int(ticks(h.Now-s.From)), 0)], 1)
		}
	}
	var outlooks [3]*outlook
	var before []float64
	for i := range outlooks {
		y, sum := make([]float64, last+1), 0.0
		for t := range y {
			sum += changes[t][i]
			y[t] = sum
		}
		y[last] = present[i] // free of rounding
		if slices.Equal(y, before) && most[i] == most[i-1] {
			outlooks[i] = outlooks[i-1]
		} else {
			outlooks[i], before = fitOutlook(y, most[i], anyLeft), y
		}
	}
	return outlooks[0], outlooks[1], outlooks[2]
}

func fitOutlook(y []float64, most float64, anyLeft bool) *outlook {
	o, last := &outlook{most: most, present: y[len(y)-1]}, len(y)-1
	deviations := make([]float64, last)
	if anyLeft && last > 0 {
		rivals := findRhythms(y, ticksPerDay, ticksPerWeek)
		var usual []float64
		usual, o.weights = blend(y, rivals[:], ticksPerDay, ticksPerDay/4, 1)
		copy(o.usual[:], usual[last:])
		for t := range deviations {
			deviations[t] = y[t+1] - usual[t+1]
		}
	} else {
		for t := range o.usual {
			o.usual[t] = y[last]
		}
	}
	o.deviation = y[last] - o.usual[0]
	// The first days' deviations are from a rhythm that was not yet known.
	deviations = deviations[max(len(deviations)-2*ticksPerWeek, min(len(deviations)/3, ticksPerWeek)):]
	o.fitUnrest(deviations)
	o.fitFading(deviations, slices.Max(y))
	return o
}

// fitFading regresses deviations on earlier ones. Where there are few, the present lasts.
func (o *outlook) fitFading(deviations []float64, peak float64) {
	o.lasting[0] = 1
	for i, lag := range lags[1:] {
		var xx, xy, yy float64
		later := deviations[min(lag, len(deviations)):]
		for t, y := range later {
			x := deviations[t]
			xx, xy, yy = xx+x*x, xy+x*y, yy+y*y
		}
		// A deviation beyond all precedent is more likely a new state of affairs than noise.
		before, n, novelty := lags[i], float64(len(later)), priorTicks*square(o.deviation)
		lasting := o.lasting[before]
		if xx+novelty > 0 {
			lasting = min(max((xy+novelty*lasting)/(xx+novelty), 0), lasting)
		}
		o.misses[i+1] = math.Sqrt(max(yy-2*lasting*xy+lasting*lasting*xx, 0) / max(n, 1))
		prior := square(z80*priorSpread*peak) * min(float64(lag)/priorDrift, 1)
		doubt := priorTicks / (priorTicks + n*n*n/square(ticksPerDay) + n/4)
		reach := max(between(square(o.usualMiss(deviations, lag, lasting, o.misses[i+1])), prior, doubt), o.reach[before])
		for t := before + 1; t <= lag; t++ {
			part := float64(t-before) / float64(lag-before)
			o.lasting[t] = between(o.lasting[before], lasting, part)
			o.reach[t] = between(o.reach[before], reach, part)
		}
	}
}

// usualMiss is the size that 80% of the past errors at a lag stayed within, allowing for the time
// of day. A few surprises make most of a pool's variance, so a normal band would be too wide.
func (o *outlook) usualMiss(deviations []float64, lag int, lasting, rootMeanSquare float64) float64 {
	// The stride shares no factor with the length of a day.
	const grades, widest, stride = 32, 2.0, 5
	if rootMeanSquare == 0 {
		return 0
	}
	var counts [grades]float64
	left, scale := 0.0, grades/widest/rootMeanSquare
	for t, phase := len(deviations)-1, 0; t >= lag; t, phase = t-stride, (phase+stride)%ticksPerDay {
		miss := math.Abs(deviations[t]-lasting*deviations[t-lag]) / o.unrest[ticksPerDay-phase]
		counts[int(min(miss*scale, grades-1))]++
		left += 0.8
	}
	for grade, count := range counts {
		if count >= left {
			return (float64(grade) + left/count) / scale
		}
		left -= count
	}
	return widest * rootMeanSquare
}

// fitUnrest finds the times of day at which the pool is harder to foresee, such as when
// people come to work.
func (o *outlook) fitUnrest(deviations []float64) {
	const priorDays = 4
	var sums, counts [ticksPerDay]float64
	total, phase := 0.0, 0
	for _, d := range slices.Backward(deviations) {
		sums[phase], counts[phase], total = sums[phase]+d*d, counts[phase]+1, total+d*d
		if phase--; phase < 0 {
			phase = ticksPerDay - 1
		}
	}
	for t := range o.unrest {
		if o.unrest[t] = 1; total > 0 {
			o.unrest[t] = math.Sqrt((sums[t%ticksPerDay]*float64(len(deviations))/total + priorDays) / (counts[t%ticksPerDay] + priorDays))
		}
	}
}

func (o *outlook) at(ahead float64) Band {
	t := uint(ahead)
	part := ahead - float64(t)
	read := func(table []float64, i uint) float64 { return between(table[i], table[i+1], part) }
	// After the first day, what is left of the deviation dwindles over days.
	lasting, reach := o.lasting[ticksPerDay]*square(ticksPerDay/max(ahead, ticksPerDay)), o.reach[ticksPerDay]
	if t < ticksPerDay {
		lasting, reach = read(o.lasting[:], t), read(o.reach[:], t)
	}
	mean := min(max(read(o.usual[:], t%ticksPerWeek)+lasting*o.deviation, 0), o.most)
	if ahead == 0 {
		mean = o.present
	}
	spread := math.Sqrt(reach) * read(o.unrest[:], t%ticksPerDay)
	return Band{Mean: mean, Low: max(mean-spread, 0), High: min(mean+spread, o.most)}
}

func between(a, b, part float64) float64 { return a + (b-a)*part }
