// Package mapping assigns independent tasks to machines so that the last ends early.
// It is pure.
//
// Ties go to the lowest task, and then to the lowest machine.
package mapping

// Problem is a matrix of expected run times. A machine runs one task at a time.
// There is at least one machine.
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

// Makespan is when the last task ends, given each task's machine. A machine that gets
// no task does not count, however late it is ready.
func (p *Problem) Makespan(machines []int) float64 {
	return p.makespan(machines, make([]float64, p.Machines))
}

// makespan also leaves in free when each machine is done.
func (p *Problem) makespan(machines []int, free []float64) float64 {
	clear(free)
	copy(free, p.Ready)
	span := 0.0
	for t, m := range machines {
		if free[m] += p.time(t, m); free[m] > span {
			span = free[m]
		}
	}
	return span
}

// Assignment is the machine of each task.
func Assignment(pairs []Pair) []int {
	machines := make([]int, len(pairs))
	for _, pair := range pairs {
		machines[pair.Task] = pair.Machine
	}
	return machines
}

func (p *Problem) time(t, m int) float64 { return p.Times[t*p.Machines+m] }

func (p *Problem) row(t int) []float64 { return p.Times[t*p.Machines : (t+1)*p.Machines] }

// readyTimes is a copy of Ready, and never nil.
func (p *Problem) readyTimes() []float64 {
	ready := make([]float64, p.Machines)
	copy(ready, p.Ready)
	return ready
}
