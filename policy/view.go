package policy

import (
	"slices"
	"time"
)

// Job is what a policy sees of a job.
type Job struct {
	// ID rises with the order of submission.
	ID       int64
	User     string
	Priority int
	// Deadline is in Unix microseconds, or 0.
	Deadline int64
	// Turn is its place under an [Arranger], or 0 until it has one.
	Turn int64
	// Needs is what each of the job's tasks needs.
	Needs Resources
	// MeanDuration is that of the tasks that finished lately, or 0 before any has.
	MeanDuration time.Duration
	// Work is the sum of its tasks' sizes or else of their time limits, in seconds.
	// Without either, it is their number.
	Work float64
	// Category is the one that the job declares, or else follows from what it asks for and from
	// its first tasks. PeakMemory is the most that one of those has used.
	Category   Category
	PeakMemory int64
	Weights    Weights
	// Sized and Powered are set if it gives its tasks' sizes and powers, and Matched if it
	// declares a category or weights.
	Sized, Powered, Matched bool
	// Repeatable is set if its tasks may be copied.
	Repeatable bool
	// SnapshotEvery is 0 unless its tasks save their progress.
	SnapshotEvery time.Duration
}

// Weights say how much each kind of resource matters to a job: 1 unless it says otherwise.
type Weights struct{ Compute, Memory, Storage, GPU float64 }

// User is what an order sees of a user.
type User struct {
	Name string
	// Shares and Priority are the administrator's. Shares is positive.
	Shares   float64
	Priority int
	// Held counts the CPUs of their running tasks. Used is past CPU-seconds, of which the older weigh less.
	Held int
	Used float64
	// Last is the last of their tasks to have ended.
	Last Stint
}

// Stint is a task that held so many CPUs for a time, until a while ago.
type Stint struct {
	CPUs     int
	For, Ago time.Duration
}

// Contest is the unfinished jobs, in the order of Compare, and their users.
type Contest struct {
	Jobs  []Contender
	Users []User
	// CPUs is those that there are to divide: the grid's, less those that no waiting task can use.
	CPUs int
	// Draw differs each time, as a seed for lots.
	Draw uint64
}

// Contender is a job in a contest.
type Contender struct {
	Job
	// UserIndex is its user's place among the contest's users.
	UserIndex int
	// Age is the time since its submission, and Left that until its deadline, if it has one.
	Age, Left time.Duration
	// Width is the CPUs of a task, on all its workers. Waits is set if one is ready, and Fits if
	// that has several CPUs and there is now room for it.
	Width       int
	Waits, Fits bool
	// Running counts its running attempts. Used is about the CPU-seconds of its finished tasks.
	Running int
	Used    float64
}

// Category is a kind of resource, and the workers that are best at it and the jobs that need it most.
type Category int8

// The categories.
const (
	Compute Category = iota
	Memory
	Storage
	GPU
	categories = iota
)

var categoryNames = [categories]string{"compute", "memory", "storage", "gpu"}

func (c Category) String() string { return categoryNames[c] }

// ParseCategory finds a category by its name.
func ParseCategory(name string) (Category, bool) {
	i := slices.Index(categoryNames[:], name)
	return Category(max(i, 0)), i >= 0
}

// Task is what a policy sees of a task.
type Task struct {
	// Position is the task's place in its job, from 0.
	Position int
	// Size is its work in the job's own unit. It is positive, and 1 if the job does not say.
	Size  float64
	Power Level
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
	// Following, if set, has the size of the longest chain of tasks in other jobs that waits for each.
	Following []float64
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
	// Fetch is the seconds that it needs to get the job's common inputs, which Slots allow for. In a
	// [Tail], it includes a mean task's own.
	Fetch float64
	// Load is the load average per core that does not come from the grid's tasks.
	Load float64
	// FreeMemory, FreeDisk and Cache are the machine's, in bytes.
	FreeMemory, FreeDisk, Cache int64
	// Queued counts the tasks that it holds, and for a [Planner] those planned for it.
	Queued int
	Labels map[string]string
	// Stay is the forecast chance that, if it is available so many seconds from now, it remains
	// so until a later time. It is nil if nothing suggests that the worker will leave.
	Stay func(from, to float64) float64
}

// Pool sums up the available workers that could run a job.
type Pool struct {
	Workers int
	// Slots is how many of the job's tasks they can run at once. Speed is the sum of those
	// slots' speeds, and Fastest the highest.
	Slots          int
	Speed, Fastest float64
	// Horizon is the seconds that they need for the job's unfinished work.
	Horizon float64
	// Hazard is the rate, per second, at which a typical one is forecast to leave during one of
	// the job's long tasks, and LeastHazard that of the most lasting.
	Hazard, LeastHazard float64
}

// Situation is what a [Trigger] chooses by.
type Situation struct {
	Job Job
	// Current names the policy in force. It is empty the first time.
	Current string
	Pool    Pool
	// Tasks counts the job's unfinished tasks, and Load is that for each of the pool's slots.
	Tasks int
	Load  float64
	// Backlog counts the unfinished tasks of all jobs.
	Backlog int
	// TaskTime is the seconds that a mean task takes in a mean slot, or 0 if there is no telling.
	TaskTime float64
	// Longest is the seconds that the next task in line takes in the slowest slot.
	Longest float64
	// Heterogeneity is the standard deviation of the slots' speeds over their mean, and Spread
	// the same of the tasks' sizes, as given or as learnt.
	Heterogeneity, Spread float64
	// Graph is set if tasks wait for others of their own job, as only those of a simulation can.
	Graph bool
	// Forecast is the number of the pool's workers that is expected over the next six hours.
	// Risk is the mean chance that one leaves during a long task.
	Forecast, Risk float64
	// Fetch is how many seconds sooner one worker can have the job's common inputs than another.
	Fetch float64
}

// Round is one batch of a job's tasks, and workers that meet the job's requirements, in the
// order in which they joined. Its slices are valid only during the call that it is passed to.
type Round struct {
	Job     Job
	Tasks   []Task
	Workers []Worker
	// Pool is set for a [Picker].
	Pool Pool
	// Times, if set, has the run times by task and then by worker: those that are known beforehand, or
	// those that include fetching each task's own inputs.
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
