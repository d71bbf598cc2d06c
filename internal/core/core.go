// Package core is the scheduler: a state machine that takes events and gives
// effects. It has no goroutine, I/O, clock or randomness, and never depends on
// the order of a map, so the same events always give the same effects.
//
// A shell drives it in rounds: SetTime, any number of events (Submit, Change,
// Report and the like), then Flush. The shell must make the round's facts durable
// before it sends the round's orders or answers anybody.
//
// Durable state changes only by applying facts. Events decide which
// facts there are, so replaying a journal needs neither a policy nor a rule.
package core

import (
	"math"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/bits-and-blooms/bitset"

	"sheaf/internal/forecast"
	"sheaf/internal/swarm"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// The scheduler's constants.
const (
	// prefetchHorizon is how much work a slot is sent ahead of time: enough to
	// cover a batch of results and a round trip.
	prefetchHorizon = 120 * time.Millisecond
	// Tasks longer than this are not prefetched: a round trip costs them little.
	prefetchLongest      = 2 * time.Second
	maxPrefetchPerSlot   = 48
	maxPrefetchPerWorker = 1024
	// maxPrefetched is far more than a server gets through within the horizon, so deeper
	// queues would only take memory. Each slot may still have one task waiting.
	maxPrefetched = 1 << 16

	// A task that was running on isolateAfter workers when they were lost never
	// shares a worker with another such task, so that the blame for further
	// losses is its own. At maxLosses it fails.
	isolateAfter = 3
	maxLosses    = 5

	// A worker is quarantined once maxStrikes of the tasks that it has failed since
	// its last success have succeeded elsewhere. For tasks that cannot be repeated
	// the evidence is weaker: it has failed longStreak in a row of a job and none of
	// it succeeded there, while maxStrikes did elsewhere.
	maxStrikes = 3
	longStreak = 10
	// It is then given one task after firstProbe, and after each failure twice as long.
	firstProbe   = time.Minute
	longestProbe = time.Hour
	// doubtPause is the time between new tasks for a worker that is failing them all.
	doubtPause = 10 * time.Second

	// After a restart, thousands of workers may need longer than a lease to connect. So none is given
	// up until returnGap has passed without another's return, which is longer than any waits to dial.
	returnGap = 3 * time.Second

	// maxSamples is how many of a job's latest durations a replication sees.
	maxSamples = 64
)

const never time.Duration = math.MaxInt64

// Time is a moment on both of the shell's clocks.
type Time struct {
	// Mono never goes back, and is the only clock that decisions use.
	Mono time.Duration
	// Wall is Unix microseconds, for records.
	Wall int64
}

// Effects are what a round asks of the shell. Its slices and facts are reused by
// the next.
type Effects struct {
	Facts []Fact
	// Records are the attempts that ended, for history.
	Records []Record
	Orders  []Addressed
	// Jobs lists the jobs whose status changed.
	Jobs []int64
	// Garbage names snapshots' blobs that nothing needs any more.
	Garbage []string
	// Uninformed lists the jobs that want their profiles again.
	Uninformed []int64
	// Unsupplied lists the jobs that wait for [Core.Supply].
	Unsupplied []int64
	Questions  []*Question
}

// Addressed are orders and the worker that they are for.
type Addressed struct {
	Worker string
	Orders *wire.Orders
}

// Core is the scheduler's state. It is not safe for concurrent use.
type Core struct {
	config   Config
	policies map[string]*policy.Policy // completed, by the names that jobs gave
	// At most one of these is set: the order, if it is of that kind.
	sharer policy.Sharer
	rater  policy.Rater
	now    Time

	jobs  []*job // by rising id
	keys  map[submission]int64
	queue []*job // the unfinished jobs, in the order of compare
	// users is sorted by name, and active has those with unfinished jobs.
	users, active []*user
	booked        map[account]int // what attempts hold of all that is counted
	classes       map[string]*class
	kinds         map[string]*kind
	workers       []*worker
	named         map[string]*worker
	attempts      attemptTable
	// latest is the worker that was last assigned to, which saves looking it up again.
	latest *worker
	// Jobs that are sealed share these, which stay empty.
	noTasks    roaring.Bitmap
	noSteering steering

	lastJob      int64
	lastAttempt  wire.AttemptID
	lastRecord   uint64
	successes    int64          // the tasks that this core has seen succeed
	attemptFloor wire.AttemptID // new attempts get ids above this too

	idle       bitset.BitSet // workers that take work and have a free CPU
	nextExpiry time.Duration // no lease ends before this
	returning  time.Duration // nor, before this, that of a worker that has yet to return after a restart
	lag        time.Duration // how far the shell is behind with reports
	lastEnd    time.Duration // no worker's time runs out after this
	wake       time.Duration // when time alone may call for a copy or a probe
	// Replications are not asked about other jobs' doings before restUntil.
	restUntil time.Duration
	queued    int       // attempts that are not claimed
	copies    int       // attempts beyond the first of each task
	benched   []*worker // in quarantine
	reserved  []*worker
	asked     []*worker // those that may have an answerBy
	// earmarks is what earlier jobs keep of each account, and reservers the jobs that keep any room.
	earmarks  map[account]int
	reservers []*job
	// cpus counts those of the workers that take work, and freeCPUs those of them that are free.
	// Of those, the last pass found no use for unusedCPUs.
	cpus, freeCPUs, unusedCPUs int
	rateAt, useSavedAt         time.Duration
	draws, sharedIn            uint64
	// benchmarks is the sum of those of the measured workers.
	benchmarks, measured   float64
	lastBenchmark          float64
	lastTurn               int64
	backlog                int // the jobs' unfinished tasks
	uninformed, unsupplied []*job
	pressed                []*job // those that may have tasks in the high queue
	// sight is the forecast, or nil. Moves counts workers' comings and goings.
	sight     *forecast.Forecast
	sightDue  time.Duration
	sightSpan float64 // the seconds of history behind it
	moves     int
	swarm     swarm.Tracker

	// The current round.
	round uint64
	// stirred is set when a worker has gained room, or its owner has come or gone.
	stirred bool
	// planning counts planners' steps, and unfinished is set if they ran out.
	planning int
	// offered counts the workers that placements were shown, and the others the jobs that have kept room.
	offered, reserving, earmarking int
	high                           []*job // the high queue, unless each user has their own
	unfinished                     bool
	effects                        Effects
	touched                        []*worker
	urgent                         []*job // jobs that gained ready tasks by a user's request
	choosy                         []*job // jobs that wait although there is room for them
	scratch                        scratch
}

// scratch is memory that every round uses again.
type scratch struct {
	round      policy.Round
	offered    []policy.Task
	candidates []*worker
	hungry     []*worker
	idle       []*worker
	releases   []release
	users      []policy.User
	line       []*user
	ranked     []*worker
	orders     []*wire.Orders // to be used again
	// The round's most frequent facts.
	assigned []Assigned
	ended    []Ended
}

// borrow adds a value to memory that the next round uses again.
func borrow[T any](from *[]T, value T) *T {
	*from = append(*from, value)
	return &(*from)[len(*from)-1]
}

// emptied is memory for the next round. What a rare round needed, such as one that fills a large pool, is let go.
func emptied[T any](used []T) []T {
	const ample = 1 << 14
	if cap(used) > ample && len(used) < cap(used)/4 {
		return nil
	}
	return used[:0]
}

// New returns an empty core.
func New(config Config) *Core {
	c := &Core{
		round: 1, booked: map[account]int{}, earmarks: map[account]int{},
		keys: map[submission]int64{}, classes: map[string]*class{}, kinds: map[string]*kind{},
		named: map[string]*worker{}, attempts: attemptTable{pages: map[wire.AttemptID]*attemptPage{}},
	}
	c.Reconfigure(config)
	return c
}

// SetTime moves the clock. Flush acts on the leases that have ended by then.
func (c *Core) SetTime(now Time) { c.now = now }

// SetLag says how long reports may have been waiting for the shell to pass them on. Leases end that
// much later, so that no worker is lost because the server is busy.
func (c *Core) SetLag(lag time.Duration) { c.lag = lag }

// Deadline is when the shell must next run a round, even without an event.
func (c *Core) Deadline() time.Duration { return min(min(c.nextExpiry, never-c.lag)+c.lag, c.wake) }

// Flush schedules, ends the round and returns its effects.
func (c *Core) Flush() Effects {
	c.expireLeases()
	c.askForProfiles()
	c.askForSupplies()
	c.lookAhead()
	c.schedule()
	c.grantPieces()
	c.sendOrders()
	c.saveUse()
	return c.endRound()
}

func (c *Core) endRound() Effects {
	for _, w := range c.touched {
		w.touched, w.progressed = false, false
	}
	c.attempts.endRound()
	effects := c.effects
	c.effects = Effects{Facts: emptied(effects.Facts), Records: emptied(effects.Records), Orders: effects.Orders[:0], Jobs: effects.Jobs[:0]}
	if c.touched, c.choosy = c.touched[:0], nil; !c.unfinished { // or else the next round acts on them
		c.urgent, c.stirred = nil, false
	}
	c.scratch.assigned, c.scratch.ended = emptied(c.scratch.assigned), emptied(c.scratch.ended)
	c.round, c.planning, c.offered, c.unfinished = c.round+1, 0, 0, false
	c.scratch.ranked = c.scratch.ranked[:0]
	return effects
}

// emit records a fact and applies it.
func (c *Core) emit(fact Fact) {
	c.effects.Facts = append(c.effects.Facts, fact)
	if err := c.apply(fact); err != nil {
		panic("core: a new fact does not apply: " + err.Error())
	}
}

// Replay applies facts from the journal, and returns the records that they
// gave when they were new. After the last, the shell calls RenewLeases.
func (c *Core) Replay(facts []Fact) ([]Record, error) {
	for _, fact := range facts {
		if err := c.apply(fact); err != nil {
			return nil, err
		}
	}
	c.settleTouched()
	return c.endRound().Records, nil
}
