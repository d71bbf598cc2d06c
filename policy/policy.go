// Package policy holds the scheduler's choices: which job is next, which task
// goes to which worker, and when a running task gets a copy.
//
// A policy only proposes. It is given copies of the scheduler's state, and the
// scheduler checks each proposal before acting on it, so a wrong policy can
// make a grid slow but not incorrect. A policy must be deterministic and quick:
// it reads no clock, starts no goroutine and does no I/O.
package policy

import "time"

// Resources is an amount of what tasks use.
type Resources struct {
	CPUs int `cbor:"1,keyasint,omitempty"`
	// Memory is in bytes.
	Memory int64 `cbor:"2,keyasint,omitempty"`
	GPUs   int   `cbor:"3,keyasint,omitempty"`
}

// Plus is the sum of two amounts.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPUs + o.CPUs, r.Memory + o.Memory, r.GPUs + o.GPUs}
}

// Minus is what remains of r without o.
func (r Resources) Minus(o Resources) Resources {
	return Resources{r.CPUs - o.CPUs, r.Memory - o.Memory, r.GPUs - o.GPUs}
}

// Holds is how many tasks with the given needs fit into r at once. Every task
// needs at least one CPU.
func (r Resources) Holds(needs Resources) int {
	n := r.CPUs / max(needs.CPUs, 1)
	if needs.Memory > 0 {
		n = int(min(int64(n), r.Memory/needs.Memory))
	}
	if needs.GPUs > 0 {
		n = min(n, r.GPUs/needs.GPUs)
	}
	return max(n, 0)
}

// Job is what a policy sees of a job.
type Job struct {
	// ID rises with the order of submission.
	ID       int64
	Owner    string
	Priority int
	// Needs is what each of the job's tasks needs.
	Needs Resources
	// MeanDuration is that of the tasks that finished lately, or 0 before any has.
	MeanDuration time.Duration
}

// Task is what a policy sees of a task that is ready to run.
type Task struct {
	// Position is the task's place in its job, from 0.
	Position int
}

// Worker is what a policy sees of a worker that could start a task now.
type Worker struct {
	Name string
	// Capacity is all that the worker offers, and Free what is not in use.
	Capacity, Free Resources
	// Room is how many of the job's tasks it can start. It is at least 1.
	Room int
	// Benchmark is the speed of one core; more is faster.
	Benchmark float64
}

// Round is one batch of placement: some ready tasks of one job, and the workers
// that meet the job's requirements and have room, in the order in which they
// joined. Its slices are valid only during the call that it is passed to.
type Round struct {
	Job     Job
	Tasks   []Task
	Workers []Worker
}

// Choice proposes to start Round.Tasks[Task] on Round.Workers[Worker].
type Choice struct {
	Task, Worker int
	// Reason tells the user why, in a few plain words.
	Reason string
}

// Order decides which job is served first. It is the administrator's choice.
type Order interface {
	// Compare is negative if a comes before b. It must be a total order that
	// does not change while both jobs wait.
	Compare(a, b Job) int
}

// Placement decides where tasks run. It is each job's choice.
type Placement interface {
	// Place proposes where the round's tasks start. A task that it leaves out
	// is offered again when something changes.
	Place(Round) []Choice
}
