// Package tuning has the numbers that a grid's configuration sets in the built-in policies. They are
// no part of package policy's API.
package tuning

// Apply gives a part of a policy some settings, if it has the method Tuned for them, and otherwise returns it as it is.
func Apply[Part, Settings any](part Part, settings Settings) Part {
	if tunable, ok := any(part).(interface{ Tuned(Settings) any }); ok {
		return tunable.Tuned(settings).(Part)
	}
	return part
}

// Lottery is a job order that draws lots, so that a simulation's seed matters.
type Lottery interface{ DrawsLots() }

// Reflective is the administrator's part in the reflective policies. A field that is 0 has its default.
type Reflective struct {
	// Balance is the tasks for each forecast worker from which "reflective" uses "system". The default is 1.
	Balance float64
	// MaxMatch, if set, keeps workers with a higher matching value for when no other fits.
	MaxMatch float64
	// QueueRoom is how many tasks may wait for each slot of a worker. The default is 2.
	QueueRoom int
}

// GridEngine weighs the job order of N1 Grid Engine. A job's rating is the sum of three terms from 0 to 1,
// each times its weight.
type GridEngine struct {
	Urgency, Tickets, Priority float64
	// Urgency is 1 for each CPU that a task needs, Waiting for each hour since the job's submission, and
	// Deadline over the hours that are left until that.
	Waiting, Deadline float64
}

// DefaultGridEngine has the weights of the order named gridengine.
func DefaultGridEngine() GridEngine {
	return GridEngine{Urgency: 0.5, Tickets: 1, Priority: 2, Waiting: 1, Deadline: 1}
}

// Techila weighs the job order of Techila Grid: a lottery, in which a job's tickets follow from six terms
// from 0 to 1, each times its weight. Higher priorities and ages earn more, and so does less of the rest.
type Techila struct {
	UserPriority, JobPriority, Age, CPUTime, Running, Submission float64
}

// DefaultTechila has the weights of the order named techila.
func DefaultTechila() Techila {
	return Techila{UserPriority: 4, JobPriority: 4, Age: 1, CPUTime: 1, Running: 2, Submission: 1}
}
