package petri

import (
	"context"
	"errors"
	"math"
)

// The solvers' budgets count work and not time, so that the method does not depend on
// the machine.
const (
	maxBandCells = 16e6 // of 8 bytes
	maxBandWork  = 3e9  // multiplications
	maxSweepWork = 4e9  // steps read
)

const (
	// tolerance is the relative error that iteration aims at, in every probability.
	tolerance = 1e-11
	// negligible is the probability below which a state counts as never visited. It keeps
	// the arithmetic clear of subnormal numbers, which are slow and inexact.
	negligible = 1e-200
)

var errNoConvergence = errors.New("the iteration did not converge")

// steadyState returns each state's probability in the long run.
func (c *chain) steadyState(ctx context.Context) ([]float64, error) {
	size, width := float64(len(c.into)), c.bandwidth()
	if w := float64(width); size*(2*w+1) <= maxBandCells && size*w*w <= maxBandWork {
		return c.eliminate(ctx, width)
	}
	return c.iterate(ctx, maxSweepWork)
}

// bandwidth is the farthest that a step goes.
func (c *chain) bandwidth() int {
	width := 0
	for to, steps := range c.into {
		for _, s := range steps {
			width = max(width, to-s.from, s.from-to)
		}
	}
	return width
}

// eliminate is the direct method of Grassmann, Taksar and Heyman on a band matrix. It
// never subtracts, so it stays accurate on the long, slowly mixing chains that defeat
// iteration.
func (c *chain) eliminate(ctx context.Context, width int) ([]float64, error) {
	size := len(c.into)
	band := make([]float64, size*(2*width+1))
	cell := func(from, to int) int { return from*2*width + width + to }
	for to, steps := range c.into {
		for _, s := range steps {
			band[cell(s.from, to)] += s.rate
		}
	}
	for last := size - 1; last > 0; last-- {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		first := max(0, last-width)
		down := band[cell(last, first):cell(last, last)]
		leaving := total(down)
		for from := first; from < last; from++ {
			share := flush(band[cell(from, last)] / leaving)
			if band[cell(from, last)] = share; share == 0 {
				continue
			}
			row := band[cell(from, first):][:len(down)]
			for i, rate := range down {
				row[i] += share * rate
			}
		}
	}

	p := make([]float64, size)
	p[0] = 1
	live := 0 // the states before it have been scaled down to 0
	for to := 1; to < size; to++ {
		for from := max(0, to-width); from < to; from++ {
			p[to] += p[from] * band[cell(from, to)]
		}
		// Under overload the terms grow geometrically, and would overflow.
		if p[to] = flush(p[to]); p[to] > 1e20 {
			divide(p[live:to+1], p[to])
			for p[live] == 0 {
				live++
			}
		}
	}
	divide(p, total(p))
	return p, nil
}

// iterate is symmetric Gauss-Seidel iteration. It gives errNoConvergence once it has
// read about budget steps.
func (c *chain) iterate(ctx context.Context, budget float64) ([]float64, error) {
	const sweeps = 5 // each way, between looks at the change
	size, work := len(c.into), 0.0
	p, before := make([]float64, size), make([]float64, size)
	for state, steps := range c.into {
		p[state] = 1 / float64(size)
		work += 2 * sweeps * float64(len(steps))
	}
	previous := 0.0
	for ; budget > 0; budget -= work {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		copy(before, p)
		for range sweeps {
			for state := range size {
				c.balance(p, state)
			}
			for state := size - 1; state >= 0; state-- {
				c.balance(p, state)
			}
		}
		divide(p, total(p))
		change := 0.0
		for state, now := range p {
			if larger := max(now, before[state]); larger >= negligible {
				change = max(change, math.Abs(now-before[state])/larger)
			}
		}
		// A small change proves nothing if convergence is slow. The changes to come are a
		// geometric series, whose sum is the error.
		ratio := change / previous
		if change < tolerance/1000 || change < tolerance && change*ratio < tolerance*(1-ratio) {
			return p, nil
		}
		previous = change
	}
	return nil, errNoConvergence
}

// balance moves a state's probability to where as much flows in as out. It stops a
// little short, since undamped sweeps can cycle for ever.
func (c *chain) balance(p []float64, state int) {
	const damping = 0.02
	inflow := 0.0
	for _, s := range c.into[state] {
		inflow += p[s.from] * s.rate
	}
	p[state] = flush(damping*p[state] + (1-damping)*inflow/c.leaving[state])
}

// flush drops what is too small to affect a probability that is not negligible.
func flush(x float64) float64 {
	if x < negligible*1e-50 {
		return 0
	}
	return x
}

func total(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum
}

func divide(values []float64, by float64) {
	for i, v := range values {
		values[i] = flush(v / by)
	}
}
