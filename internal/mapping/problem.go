// Package mapping assigns independent tasks to machines so that the last ends early.
// It is pure.
//
// Ties go to the lowest task, and then to the lowest machine.
package mapping

// Problem is a matrix of expected run times. A machine runs one task at a time.
type Problem struct {
	Tasks, Machines int
	// Times holds task t's time on machine m at t*Machines+m. Times are finite, and may be 0.
	Times []float64
	// Ready is when each machine can begin. Nil means that all can at once.
	Ready []float64
	// Sites numbers each machine's site from 0. Nil means that each is its own.
	Sites []int
}

// Pair maps one task.
type Pair struct{ Task, Machine int }

// Heuristic maps every task, and lists the tasks in the order in which it mapped them.
type Heuristic func(*Problem) []Pair

// Search improves a mapping for as long as it is advanced. Its result depends only on
// its problem, its seed and the sum of the steps that it was given.
type Search interface {
	// Advance does about so many more steps, of a few nanoseconds each. It reports whether
	// the search is over, because nothing better can be found.
	Advance(steps int64) (over bool)
	// Best is the machine of each task in the best mapping so far. There is one from the start.
	Best() []int
}
