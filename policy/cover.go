package policy

import "math"

// cover weighs copies against departures all together. Where each of many tasks has a small
// chance of losing its worker, one of them almost surely does, and the job is late. No single copy
// changes that, so none looks worth its slot, although a copy of every task is.
//
// It follows the expected time by which the last task overruns, in cells of time beyond the
// latest expected end, and takes the tasks' fates to be independent.
type cover struct {
	*judge
	// clear is, for each cell, the logarithm of the chance that no task lasts into it.
	clear [cells]float64
	// bare is the overrun before any copy was added, and spent the slot time of those since.
	bare, spent float64
}

const (
	cells = 8
	// cellWidth is a share of the time that the job has left.
	cellWidth = 0.25
)

func (j *judge) cover(contests []*contest) *cover {
	v := &cover{judge: j}
	for _, c := range contests {
		v.count(c, c.runners, 1)
	}
	v.bare = v.overrun()
	return v
}

// count adds a task with the given attempts, or with a sign of -1 takes it away.
func (v *cover) count(c *contest, runners []runner, sign float64) {
	var lasts [cells]float64
	v.outcomes(c, runners, func(chance, at float64) {
		depth := (at + c.after - v.top) / (cellWidth * v.top)
		for i := 0; i < cells && depth > float64(i); i++ {
			lasts[i] += chance * min(depth-float64(i), 1)
		}
	})
	for i, chance := range lasts {
		v.clear[i] += sign * math.Log1p(-min(chance, 1-leastChance))
	}
}

func (v *cover) overrun() (seconds float64) {
	for _, clear := range v.clear {
		seconds -= math.Expm1(clear) * cellWidth * v.top
	}
	return seconds
}

// add gives a task a copy that keeps a slot until end. It returns what all the copies so far
// gain, less what they cost, in slot time.
func (v *cover) add(c *contest, with []runner, end float64) float64 {
	v.count(c, c.runners, -1)
	v.count(c, with, 1)
	v.spent += end
	return (v.bare-v.overrun())*worth*float64(v.Slots) - v.spent
}
