// Package forecast predicts which machines will be available, from when they were. It is pure.
//
// Times are seconds on a clock whose days begin at multiples of 86,400.
package forecast

import "sort"

// Span is a stretch of time.
type Span struct{ From, To float64 }

// Machine is one machine's record.
type Machine struct {
	Slots int
	// Speed is that of one slot, in any unit.
	Speed float64
	// Up is when it was available, in order and without touching. It is available now if the
	// last ends at the history's Now. It may be empty.
	Up []Span
}

// History is all that is known of a pool at a moment. Nothing in it lies after Now.
type History struct {
	Now      float64
	Machines []Machine
}

const (
	hour = 3600.0
	day  = 24 * hour
	// Predict looks at a day in ticks, and no further back than remembered.
	ticksPerDay  = 48
	ticksPerWeek = 7 * ticksPerDay
	tick         = day / ticksPerDay
	remembered   = 35 * day
)

// Period is the published length of a period: a quarter of a day.
const Period = 6 * hour

// Start is when a machine was first available, or Now if none has been.
func (h History) Start() float64 {
	start := h.Now
	for _, m := range h.Machines {
		if len(m.Up) > 0 {
			start = min(start, m.Up[0].From)
		}
	}
	return start
}

// after returns the spans that end after a time.
func (m Machine) after(t float64) []Span {
	return m.Up[sort.Search(len(m.Up), func(i int) bool { return m.Up[i].To > t }):]
}
