// Package forecast predicts which machines will be available, from when they were. It is pure.
//
// Times are seconds on a clock whose days begin at multiples of 86,400.
package forecast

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
