package mapping

import "math"

// refiner anneals on what a mapping costs at the machines' prices, with a fine on each
// machine for running past a target just below the best makespan. Near the optimum almost
// every task is where it is cheapest, which the makespan alone cannot tell a search; and
// the fines, which rise while a machine stays late, push it out of local minima.
//
// Prices take a while to find, so it begins with a plain descent.
type refiner struct {
	climber
	cooling
	tried int // tasks of the last machine in which the descent found nothing

	options []option // the moves that are cheap enough to be part of a better mapping
	listed  int      // how many tasks have theirs in options

	rate   float64   // the sum of the prices
	fines  []float64 // for a unit of each machine's time past the target
	target float64
}

type option struct{ task, machine int32 }

var (
	hotR, coldR         = 0.3, 0.03
	reach               = 0.5
	aim                 = 0.1
	fineUp, fineDown    = 1.05, 0.98
	fineLeast, fineMost = 0.05, 20.0
	window              = 32
)

// NewRefine starts the strongest search, from the min-min mapping.
func NewRefine(p *Problem, seed uint64) Search {
	r := &refiner{climber: newClimber(p, seed), fines: make([]float64, p.Machines)}
	r.work = r.descend
	return r
}

// descend tries to relieve the last machine of one task.
func (r *refiner) descend() int {
	last, steps := r.plan.last(), r.Tasks+2*r.Machines
	list := r.plan.tasks[last]
	if r.tried >= len(list) {
		r.tried, r.work = 0, r.prepare
		return r.Machines
	}
	c, _ := r.relief(list[r.tried], r.plan.free[last]*(1-rounding), func(int) bool { return false })
	if c.to == none {
		r.tried++
		return steps
	}
	r.tried = 0
	return steps + r.commit(c)
}

// prepare does a part of what a round of annealing needs, and after the last begins it.
func (r *refiner) prepare() int {
	if !r.pricing.settled() {
		return r.pricing.improve()
	}
	prices := r.pricing.prices
	if r.listed == 0 {
		r.options, r.rate = r.options[:0], 0
		for m, price := range prices {
			if r.fines[m] = price; r.ready[m] < r.span {
				r.rate += price
			}
		}
	}
	if t := r.listed; t < r.Tasks {
		row, first := r.row(t), len(r.options)
		m := cheapest(row, prices)
		limit := prices[m]*row[m] + reach*r.slack()
		for m, time := range row {
			if prices[m]*time <= limit && r.fits(t, m) {
				r.options = append(r.options, option{int32(t), int32(m)})
			}
		}
		if len(r.options) == first+1 && int(r.options[first].machine) == r.plan.machine[t] {
			r.options = r.options[:first]
		}
		r.listed++
		return r.Machines + 4
	}
	r.listed, r.work = 0, r.anneal
	r.reheat(hotR, coldR, 200*r.Tasks)
	return r.Machines
}

// slack is the most that a better mapping can cost above the cheapest.
func (r *refiner) slack() float64 { return (r.span - r.pricing.level) * r.rate }

func (r *refiner) anneal() int {
	if r.frozen() || len(r.options) == 0 {
		r.work = r.descend
		return 1
	}
	r.target = r.span - aim*(r.span-r.pricing.bound())
	temperature := r.heat * min(r.slack()/float64(r.Machines), r.pricing.cost/float64(r.Tasks))
	steps := r.Machines
	for steps < batchSteps+4*r.Machines && !r.over() {
		steps += r.try(r.options[r.below(len(r.options))], temperature)
	}
	for m, price := range r.pricing.prices {
		if r.plan.end(m) > r.target {
			r.fines[m] = min(r.fines[m]*fineUp, price*fineMost)
		} else {
			r.fines[m] = max(r.fines[m]*fineDown, price*fineLeast)
		}
	}
	r.cool(steps)
	return steps
}

// try makes an option's move, alone or with the best task in return, if the temperature
// allows. It returns the steps that it took.
func (r *refiner) try(o option, temperature float64) int {
	n, t, to := r.plan, int(o.task), int(o.machine)
	from := n.machine[t]
	if from == to {
		return 3
	}
	fromPrice, toPrice, fromFine, toFine := r.pricing.prices[from], r.pricing.prices[to], r.fines[from], r.fines[to]
	// How far each is past the target: now, and after the move.
	fromOver, toOver := n.free[from]-r.target, n.free[to]-r.target
	fromThen, toThen := fromOver-r.time(t, from), toOver+r.time(t, to)
	limit := temperature*r.random.ExpFloat64() + fromFine*positive(fromOver) + toFine*positive(toOver) +
		fromPrice*r.time(t, from) - toPrice*r.time(t, to)
	c, found := change{t, to, none}, false
	if cost := fromFine*positive(fromThen) + toFine*positive(toThen); cost < limit {
		limit, found = cost, true
	}
	list := n.tasks[to]
	if len(list) > window {
		list = list[r.below(len(list)-window+1):][:window]
	}
	for _, u := range list {
		row := r.row(u)
		cost := fromPrice*row[from] - toPrice*row[to] + fromFine*positive(fromThen+row[from]) + toFine*positive(toThen-row[to])
		if cost < limit {
			c.other, limit, found = u, cost, true
		}
	}
	if steps := 10 + len(list); !found {
		return steps
	}
	return 10 + len(list) + r.commit(c)
}

// positive is max(x, 0), without a branch to mispredict.
func positive(x float64) float64 { return (x + math.Abs(x)) / 2 }
