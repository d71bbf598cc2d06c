// Package policy holds the scheduler's choices: which job is next, which task
// goes to which worker, and when a running task gets a copy.
//
// A policy only proposes. It is given copies of the scheduler's state, and the
// scheduler checks each proposal before acting on it, so a wrong policy can
// make a grid slow but not incorrect. A policy must be deterministic and quick:
// it reads no clock, starts no goroutine and does no I/O. A panic is logged, and
// counts as no proposal, but one in an [Order] stops the server.
//
// A time that is a float64 is in seconds. Structs may gain fields, so write their
// literals with keys. No interface gains a method: a new ability is a new interface,
// which extends one as [Searcher] does [Planner].
package policy

// Policy is a name for some of the scheduler's choices. Those that it leaves nil are
// made as by default.
type Policy struct {
	Name string
	// Summary says what it does, in one line.
	Summary string

	// Order counts only when the policy is a whole grid's. With GridOnly, it is the point
	// of the policy, so that a job cannot choose it.
	Order    Order
	GridOnly bool

	// Trigger, if set, hands the job to one policy after another. The job keeps this policy's
	// Replication, and its Ranking unless the other has one.
	Trigger Trigger
	// LostFirst puts a task that was lost or refused ahead of all others of its priority.
	LostFirst bool
	// MindsData counts the time to fetch inputs, at each worker's measured bandwidth, in what the
	// policy is shown. A free slot then first takes a task whose own inputs it has, unless there
	// is a Planner, and a task that is still fetching may move to an idle worker that has them.
	MindsData bool

	Ranking Ranking
	// A policy has a Placement or a Planner, and not both.
	Placement   Placement
	Planner     Planner
	Replication Replication
}

// Order decides which job is served first. It is the administrator's choice.
type Order interface {
	// Compare is negative if a comes before b. It must be a total order that
	// does not change while both jobs wait, unless their Turn does.
	Compare(a, b Job) int
	// Backfill says what may overtake a job that waits for room.
	Backfill() Backfill
}

// Backfill is the rule for starting a later job on a worker whose room is reserved for an
// earlier one. Room that the earlier one will not need is always free to use, unless the
// rule is NoBackfill.
type Backfill int

// The rules.
const (
	// ByEstimate lets a task start that should end before the reservation is due, going
	// by finished tasks, its size or its time limit.
	ByEstimate Backfill = iota
	// ByTimeLimit goes by time limits alone.
	ByTimeLimit
	NoBackfill
)

// Arranger is an [Order] that serves jobs in rounds.
type Arranger interface {
	Order
	// Arrange sorts the jobs of one priority that have arrived since the last round was
	// formed. They then get their Turn in that order.
	Arrange([]Job)
}

// Sharer is an [Order] that divides the grid among users. The user who is furthest below their due, for
// each of their shares, is served next. Compare then orders only that user's jobs.
type Sharer interface {
	Order
	// Share gives each user whose tasks run or wait their due of so many CPUs. It is asked in every round.
	Share(users []User, cpus int) []float64
}

// Rater is an [Order] that changes its mind as time passes and tasks start. Compare decides only between
// equal ratings, and for jobs that have yet to be rated.
type Rater interface {
	Order
	// Rate gives each job a value, and the highest goes first. It is asked when slots are free, and less
	// often the more jobs there are.
	Rate(Contest) []float64
}

// Trigger chooses the policy in force for a job.
type Trigger interface {
	// Choose names a policy, and says why in a few plain words. It is asked when the job first
	// meets a free slot, and again as the job and the pool change. A policy that was left is not
	// returned to for a while, whatever it says.
	Choose(Situation) (policy, reason string)
}

// Ranking decides which of a job's tasks are offered first. Without one, they come in order
// of position. It is called away from the scheduler, and may take time in proportion to the job.
type Ranking interface {
	// Rank gives each task a value, and the highest goes first. Nil leaves the order alone.
	Rank(Workload) []float64
}

// Placement starts tasks in slots that are free now.
type Placement interface {
	// Place is offered the workers that have room, and as many tasks as could start. A task
	// that it leaves out is offered again when something changes.
	Place(Round) []Choice
}

// Picker is a [Placement] that is also offered tasks from further down the job's ranking, so
// that it can suit a task to a worker. Its rounds have a Pool.
type Picker interface {
	Placement
	Picks()
}

// Planner queues tasks for workers, busy or not, so a task can wait for a better worker
// while a worse one is idle.
type Planner interface {
	// Plan is offered every worker that could run the job, and a window of its tasks. Each
	// worker runs its tasks in the order of the choices. Tasks that are left out are offered
	// again once a worker runs dry. The plan is made anew when events depart from it.
	Plan(Round) []Choice
}

// GraphPlanner is a [Planner] that is also offered the tasks that wait for others. A task
// comes after its parents in the round, and must do so in the choices. Only a simulation has such tasks.
type GraphPlanner interface {
	Planner
	PlansGraphs()
}

// Searcher is a [Planner] that finds better plans when it is given time.
type Searcher interface {
	Planner
	// Search is called away from the scheduler, and may keep the round. The scheduler adopts
	// its result if that is still better than the plan that it has.
	Search(Round) Search
}

// Search improves a plan for as long as it is advanced.
type Search interface {
	// Advance does so many more steps of a few nanoseconds each, and reports whether
	// nothing better can be found.
	Advance(steps int64) (over bool)
	Best() []Choice
}
