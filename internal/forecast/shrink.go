package forecast

// tally is the departures seen in some cell of a table, and those that a model expects there.
type tally struct{ seen, expected float64 }

// ratio is the factor by which to correct the model in a cell, if such factors have a gamma
// distribution with mean 1 and the given variance.
func (t tally) ratio(variety float64) float64 {
	return (1 + variety*t.seen) / (1 + variety*t.expected)
}

// evidence says how much cells differ beyond chance: by a relative variance of excess / weight.
type evidence struct{ excess, weight float64 }

func excess(cells []tally) (e evidence) {
	for _, c := range cells {
		e.excess += square(c.seen-c.expected) - c.seen
		e.weight += square(c.expected)
	}
	return e
}

// variety is the relative variance, given a prior guess and the weight of that.
func (e evidence) variety(prior, weight float64) float64 {
	return max((e.excess+prior*weight)/(e.weight+weight), 0)
}

// recurring sets a factor for each phase of a cycle, given cells that run through it repeatedly.
// Machines often leave together, as when a switch fails, so numbers alone prove nothing: only
// what recurs from one cycle to another counts.
func recurring(factors []float64, cells []tally) {
	var sums [ticksPerDay]tally
	var noise [ticksPerDay]float64
	var e evidence
	for phase := range factors {
		var sum tally
		var misses, ss, se, ee float64
		for t := phase; t < len(cells); t += len(factors) {
			c := cells[t]
			sum = tally{sum.seen + c.seen, sum.expected + c.expected}
			ss, se, ee = ss+c.seen*c.seen, se+c.seen*c.expected, ee+c.expected*c.expected
		}
		misses = ss - 2*se + ee
		e.excess += square(sum.seen-sum.expected) - misses
		e.weight += square(sum.expected) - ee
		// noise is how many times more the count varies between cycles than chance would have it.
		sums[phase], noise[phase] = sum, 1
		if sum.seen > 0 && sum.expected > 0 {
			ratio := sum.seen / sum.expected
			noise[phase] = max((ss-2*ratio*se+ratio*ratio*ee)/min(sum.seen, max(sum.expected, 1)), 1)
		}
	}
	variety := e.variety(0, 1)
	for phase := range factors {
		factors[phase] = sums[phase].ratio(variety / noise[phase])
	}
}
