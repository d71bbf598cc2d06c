package policy

import "time"

// Job is what a policy sees of a job.
type Job struct {
	// ID rises with the order of submission.
	ID       int64
	Owner    string
	Priority int
	// Turn is its place under an [Arranger], or 0 until it has one.
	Turn int64
	// Needs is what each of the job's tasks needs.
	Needs Resources
	// MeanDuration is that of the tasks that finished lately, or 0 before any has.
	MeanDuration time.Duration
	// Work is the sum of its tasks' sizes or else of their time limits, in seconds.
	// Without either, it is their number.
	Work float64
}

// Task is what a policy sees of a task.
type Task struct {
	// Position is the task's place in its job, from 0.
	Position int
	// Size is its work in the job's own unit. It is positive, and 1 if the job does not say.
	Size float64
	// Parents are given only to a [GraphPlanner].
	Parents []Parent
}

// Parent is a task that another waits for.
type Parent struct {
	// Task is its place among the tasks that are shown. If it is not among them, that is -1,
	// and it ends in Ends seconds on the round's worker Worker, or on none of them if -1.
	Task, Worker int
	Ends         float64
	// Transfer is the seconds that its data takes to reach another worker.
	Transfer float64
}

// Level is a third of a range.
type Level int8

// The levels.
const (
	Low Level = iota - 1
	Medium
	High
)

// Thirds returns a function that says in which third of the range from low to high a value lies.
func Thirds(low, high float64) func(float64) Level {
	return func(value float64) Level {
		switch third := (high - low) / 3; {
		case value < low+third:
			return Low
		case value > high-third:
			return High
		}
		return Medium
	}
}

// Workload is all of a job's tasks, by position.
type Workload struct {
	Sizes []float64
	// Powers is the speed that each asks for. Parents and Powers are nil if the job has none.
	Powers  []Level
	Parents [][]Parent
}

// Worker is what a policy sees of a worker.
type Worker struct {
	Name string
	// Site is its label "site", or else its host. Sequence is its label "sequence", or 0.
	Site     string
	Sequence int
	// Capacity is all that the worker offers, and Free what is not in use.
	Capacity, Free Resources
	// Room is how many of the job's tasks it can start now. Only a [Planner] sees 0.
	Room int
	// Slots has, for each task of the job that the worker can run at once, the seconds until
	// that slot is free, the earliest first. Only a [Planner] is given it.
	Slots []float64
	// Benchmark is the speed of one core; more is faster. Speed is how much of this job's size
	// a slot gets through in a second. It follows the benchmark until tasks have finished.
	Benchmark, Speed float64
	// Load is the load average per core that does not come from the grid's tasks.
	Load float64
	// FreeMemory and Cache are the machine's, in bytes.
	FreeMemory, Cache int64
}

// Round is one batch of a job's tasks, and workers that meet the job's requirements, in the
// order in which they joined. Its slices are valid only during the call that it is passed to.
type Round struct {
	Job     Job
	Tasks   []Task
	Workers []Worker
	// Times, if set, has the run times that are known beforehand, by task and then by worker.
	Times [][]float64
}

// Time is the seconds that a task is expected to run on a worker.
func (r *Round) Time(task, worker int) float64 {
	if r.Times != nil {
		return r.Times[task][worker]
	}
	return r.Tasks[task].Size / r.Workers[worker].Speed
}

// Choice proposes to run Round.Tasks[Task] on Round.Workers[Worker].
type Choice struct {
	Task, Worker int
	// Reason tells the user why, in a few plain words.
	Reason string
}
