package forecast

import "math"

// periods is a history cut into whole periods. Its forecasters give the mean number of workers in
// each period from the earlier ones alone. They count workers rather than shares, and a machine
// only once it has appeared, since even the size of the pool lies in the future.
type periods struct {
	machines      []Machine
	start, length float64
	perDay        int
	// workers is the mean number available in each period.
	workers []float64
}

func cut(h History, start, length float64, n int) *periods {
	p := &periods{machines: h.Machines, start: start, length: length, perDay: int(math.Round(day / length)), workers: make([]float64, n)}
	p.eachMachine(func(shares []float64, first int) {
		for t := first; t < n; t++ {
			p.workers[t] += shares[t]
		}
	})
	return p
}

// eachMachine visits the share of each period for which a machine was available, and the period
// in which it appeared.
func (p *periods) eachMachine(visit func(shares []float64, first int)) {
	shares := make([]float64, len(p.workers))
	place := func(t float64) float64 { return min(max((t-p.start)/p.length, 0), float64(len(shares))) }
	for _, m := range p.machines {
		if len(m.Up) == 0 {
			continue
		}
		clear(shares)
		for _, s := range m.Up {
			from, to := place(s.From), place(s.To)
			for t := int(from); float64(t) < to; t++ {
				shares[t] += min(to, float64(t+1)) - max(from, float64(t))
			}
		}
		visit(shares, int(place(m.Up[0].From)))
	}
}

// blume regresses each period of the day on itself a day earlier. It also returns the final sums.
func (p *periods) blume(fallback []float64) (out []float64, fits []sums) {
	out, fits = append(out, fallback...), make([]sums, p.perDay)
	for t := p.perDay; t < len(out); t++ {
		fit, yesterday := &fits[t%p.perDay], p.workers[t-p.perDay]
		if a, b, ok := fit.line(); ok {
			out[t] = max(a+b*yesterday, 0)
		}
		fit.add(yesterday, p.workers[t])
	}
	return out, fits
}

// blumeWorkers is blume with a point for each machine on each day.
func (p *periods) blumeWorkers(fallback []float64) (out []float64, fits []sums) {
	points := make([]sums, len(p.workers))
	p.eachMachine(func(shares []float64, first int) {
		for t := max(first, p.perDay); t < len(shares); t++ {
			points[t].add(shares[t-p.perDay], shares[t])
		}
	})
	out, fits = append(out, fallback...), make([]sums, p.perDay)
	for t := p.perDay; t < len(out); t++ {
		fit, known := &fits[t%p.perDay], points[t-1].n
		if a, b, ok := fit.line(); ok {
			out[t] = max(a*known+b*p.workers[t-p.perDay], 0)
		}
		fit.merge(points[t])
	}
	return out, fits
}

// vasicek estimates each machine's availability in a period of the day by its mean on earlier
// days, and moves that toward the mean of all machines: the further, the less certain it is
// beside the differences between machines.
func (p *periods) vasicek(fallback []float64) []float64 {
	eachEstimate := func(visit func(t int, mean, variance float64)) {
		p.eachMachine(func(shares []float64, first int) {
			for begin := first; begin < min(first+p.perDay, len(shares)); begin++ {
				var n, sum, squares float64
				for t := begin; t+p.perDay < len(shares); t += p.perDay {
					n, sum, squares = n+1, sum+shares[t], squares+square(shares[t])
					variance := 0.25 // the most that a share can have
					if n > 1 {
						variance = max(squares-sum*sum/n, 0) / (n - 1)
					}
					visit(t+p.perDay, sum/n, variance/n)
				}
			}
		})
	}
	across, out := make([]sums, len(p.workers)), make([]float64, len(p.workers))
	eachEstimate(func(t int, mean, _ float64) { across[t].add(mean, 0) })
	eachEstimate(func(t int, mean, variance float64) {
		prior := across[t].x / across[t].n
		spread := max(across[t].xx/across[t].n-prior*prior, rounding)
		out[t] += between(prior, mean, spread/(spread+variance))
	})
	for t := range out {
		if across[t].n == 0 {
			out[t] = fallback[t]
		}
	}
	return out
}

// seasonalRatio is the last period, times the ratio of this period of the day to the one before
// it over the past week. It leaves out the first period, in which a pool is still assembling.
func (p *periods) seasonalRatio(last []float64) []float64 {
	out := append([]float64(nil), last...)
	for t := range out {
		var these, those float64
		for s := t - p.perDay; s >= max(t-7*p.perDay, 2); s -= p.perDay {
			these, those = these+p.workers[s], those+p.workers[s-1]
		}
		if those > 0 {
			out[t] *= these / those
		}
	}
	return out
}

// corrected adds to a forecast the part of its last error that errors have tended to keep.
func (p *periods) corrected(usual []float64) []float64 {
	out := append([]float64(nil), usual...)
	var xx, xy float64
	keep := 1 - 1/float64(7*p.perDay)
	for t := 2; t < len(out); t++ {
		x := p.workers[t-1] - usual[t-1]
		if xx > 0 {
			out[t] = max(usual[t]+min(max(xy/xx, 0), 1)*x, 0)
		}
		xx, xy = keep*xx+x*x, keep*xy+x*(p.workers[t]-usual[t])
	}
	return out
}
