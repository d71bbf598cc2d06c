package sim

import (
	"sheaf/internal/layout"
	"sheaf/policy"
)

// Options say how the scheduler is set up for a run.
type Options struct {
	// Policy is any name that `sheaf policies` lists. Order, if set, replaces its job order.
	Policy, Order string
	// Replicate is "on", "off", or else copies are made only by a policy that is about them.
	Replicate string
	// Policies are those that there are. Nil means the built-in ones.
	Policies []policy.Policy
	// Layout is nil for a run without a configuration.
	Layout *layout.Layout
	// Seed varies the draws of an order that is a lottery.
	Seed uint64
	// NoForecast keeps policies from knowing which machines may leave.
	NoForecast bool
	// Trace asks for Result.Trace.
	Trace bool
}

// Result is what came of a run. Times are seconds from the world's start, and work is
// seconds on a slot of speed 1.
type Result struct {
	Policy  string `json:"policy"`
	Jobs    int    `json:"jobs"`
	Tasks   int    `json:"tasks"`
	Workers int    `json:"workers"`

	// Makespan is when the last task ended. No schedule could end before LowerBound.
	Makespan   float64 `json:"makespan"`
	LowerBound float64 `json:"lower_bound"`
	// TPCC is the work that the pool could have done until the makespan. Work is what the
	// tasks needed, and Waste what was done beyond that, by copies and lost attempts.
	TPCC  float64 `json:"tpcc"`
	Work  float64 `json:"work"`
	Waste float64 `json:"waste"`
	// Utilisation is the share of the slots' time that tasks held them.
	Utilisation float64 `json:"utilisation"`
	// Copies counts those that were started, and Evictions the attempts that ended because
	// their machine left or its owner came.
	Copies    int `json:"copies"`
	Evictions int `json:"evictions"`
	// FromServer and FromPeers are the bytes of inputs that reached machines from each.
	FromServer float64 `json:"bytes_from_server"`
	FromPeers  float64 `json:"bytes_from_peers"`

	// A task waits from when it could run until it first starts, and its response time lasts
	// until it ends. Its bounded slowdown is max(1, response / max(run time, 10 s)).
	MeanWait            float64 `json:"mean_wait"`
	MaxWait             float64 `json:"max_wait"`
	ResponseTime        float64 `json:"response_time"`
	MeanBoundedSlowdown float64 `json:"mean_bounded_slowdown"`
	// BalanceLevel is 1 / the variance of the workers' mean queue lengths, where a task
	// counts for its whole response time in the queue of the worker that finishes it.
	// EfficiencyLevel is that over ResponseTime. Both are nil at zero variance.
	BalanceLevel    *float64 `json:"balance_level"`
	EfficiencyLevel *float64 `json:"efficiency_level"`
	// When a quarter of a job's work has ended, the scheduler predicts its end. PredictionError is
	// the median over the jobs of that error, as a share of the job's whole time, and
	// PredictionHeld the share of jobs that ended within its range. Jobs of a few tasks have none.
	PredictionError *float64 `json:"prediction_error"`
	PredictionHeld  *float64 `json:"prediction_held"`

	// Order is the job order that was in force.
	Order string `json:"order"`
	// Users is by name, and nil if no job has a user or a deadline. AllWaiting is the time for which
	// every one of several users had a task that could run, and had no attempt.
	Users      []User  `json:"users,omitempty"`
	AllWaiting float64 `json:"all_waiting"`

	Trace *Trace `json:"-"`
}

// User is what came of a run for one user. The figures of tasks are as in [Result].
type User struct {
	Name  string `json:"user"`
	Jobs  int    `json:"jobs"`
	Tasks int    `json:"tasks"`
	// CPUTime is how long the user's attempts held slots, waste included.
	CPUTime float64 `json:"cpu_time"`
	// Share is the user's part of all the users' shares. Got is their part of the CPU time while all
	// were waiting, and nil if none was used then.
	Share float64  `json:"share"`
	Got   *float64 `json:"got"`

	MeanWait            float64 `json:"mean_wait"`
	MaxWait             float64 `json:"max_wait"`
	MeanBoundedSlowdown float64 `json:"mean_bounded_slowdown"`
	// Deadlines counts the jobs that had one, and Missed those that ended after it.
	Deadlines int `json:"deadlines"`
	Missed    int `json:"missed_deadlines"`
}

// Trace is the course of a run, for plots.
type Trace struct {
	// Machines are the world's, in its order.
	Machines []Lane
	// Bars are in order of their ends. There are at most maxBars, and Cut counts the rest.
	Bars []Bar
	Cut  int
	// Usage has a point wherever a figure changed, thinned to a few thousand.
	Usage []Usage
}

// maxBars bounds a trace.
const maxBars = 200_000

// Lane is a machine in a trace.
type Lane struct {
	Name  string
	Slots int
}

// Activity is what a bar shows.
type Activity uint8

// The activities. Away and Owned cover a whole machine.
const (
	Ran      Activity = iota // an attempt whose result was accepted
	CopyWon                  // the same, begun as a copy
	Beaten                   // an attempt that lost its race, or gave way
	Evicted                  // an attempt whose machine left, or whose owner came
	Fetching                 // an attempt waiting for its inputs
	Away
	Owned
)

// Bar is one stretch of activity. A task with several CPUs takes that many of its machine's
// slots, and which ones is left to whoever draws it.
type Bar struct {
	Activity  Activity
	Machine   int
	From, To  float64
	Job, Task int // from 0
	CPUs      int
}

// Usage holds from its moment until the next.
type Usage struct {
	At float64
	// Slots counts those that are there and free of their owners, and Busy those that
	// attempts hold. Waiting counts the tasks that could run and have no attempt.
	Slots, Busy, Waiting int
}
