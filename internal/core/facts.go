package core

import (
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// Fact is one thing that happened, as the journal stores it. One field is set.
// Times are Unix microseconds.
type Fact struct {
	Submitted    *Submitted    `cbor:"1,keyasint,omitempty"`
	Changed      *Changed      `cbor:"2,keyasint,omitempty"`
	Assigned     *Assigned     `cbor:"3,keyasint,omitempty"`
	Ended        *Ended        `cbor:"4,keyasint,omitempty"`
	Connected    *Connected    `cbor:"5,keyasint,omitempty"`
	Disconnected *Disconnected `cbor:"6,keyasint,omitempty"`
	Resumed      *Resumed      `cbor:"7,keyasint,omitempty"`
	Shared       *Shared       `cbor:"8,keyasint,omitempty"`
	Dropped      *Dropped      `cbor:"9,keyasint,omitempty"`
	Saved        *Saved        `cbor:"10,keyasint,omitempty"`
	Restricted   *Restricted   `cbor:"11,keyasint,omitempty"`
	Forgotten    *Forgotten    `cbor:"12,keyasint,omitempty"`
	Yielded      *Yielded      `cbor:"13,keyasint,omitempty"`
	Supplied     *Supplied     `cbor:"14,keyasint,omitempty"`
	Called       *Called       `cbor:"15,keyasint,omitempty"`
	Used         []UserState   `cbor:"16,keyasint,omitempty"`
	Altered      *Altered      `cbor:"17,keyasint,omitempty"`
	Removed      *Removed      `cbor:"18,keyasint,omitempty"`
}

// Altered says that a job has another specification.
type Altered struct {
	Job  int64     `cbor:"1,keyasint"`
	At   int64     `cbor:"2,keyasint"`
	Spec *spec.Job `cbor:"3,keyasint"`
}

// Supplied says that the outputs of the whole jobs that one waited for are now among its inputs.
type Supplied struct {
	Job int64 `cbor:"1,keyasint"`
	At  int64 `cbor:"2,keyasint"`
	// These go into its specification: List as Run.Upstream.
	List  string    `cbor:"3,keyasint,omitempty"`
	Bulk  spec.Bulk `cbor:"4,keyasint,omitzero"`
	Fault string    `cbor:"5,keyasint,omitempty"`
}

// Called says that a resident job was given more tasks.
type Called struct {
	Job   int64       `cbor:"1,keyasint"`
	At    int64       `cbor:"2,keyasint"`
	Calls []spec.Call `cbor:"3,keyasint"`
}

// Submitted says that a job was accepted.
type Submitted struct {
	Job  int64     `cbor:"1,keyasint"`
	At   int64     `cbor:"2,keyasint"`
	Spec *spec.Job `cbor:"3,keyasint"`
	// Key is the submitter's idempotency key.
	Key string `cbor:"4,keyasint,omitempty"`
	// Done holds tasks that succeeded in an earlier job and do not run again.
	Done *roaring.Bitmap `cbor:"5,keyasint,omitempty"`
}

// Action is a change to some of a job's tasks. The numbers are stored.
type Action uint8

// The actions.
const (
	Cancel  Action = 1
	Hold    Action = 2
	Release Action = 3
	Retry   Action = 4
	// Stop skips the tasks that have not started, because too many have failed.
	Stop Action = 5
	// Suspend is a Hold that also freezes the tasks that are running.
	Suspend Action = 6
)

// Changed says that an action was taken on tasks that it applies to.
type Changed struct {
	Job    int64           `cbor:"1,keyasint"`
	At     int64           `cbor:"2,keyasint"`
	Action Action          `cbor:"3,keyasint"`
	Tasks  *roaring.Bitmap `cbor:"4,keyasint"`
	// Whole is set if the action was meant for the job and not for some tasks.
	Whole bool `cbor:"5,keyasint,omitempty"`
}

// Assigned says that a worker was given an attempt at a task.
type Assigned struct {
	Attempt wire.AttemptID `cbor:"1,keyasint"`
	Job     int64          `cbor:"2,keyasint"`
	Task    uint32         `cbor:"3,keyasint,omitempty"`
	Number  int            `cbor:"4,keyasint"`
	Worker  string         `cbor:"5,keyasint"`
	At      int64          `cbor:"6,keyasint"`
	// Copy is set if the task already had an attempt under way.
	Copy bool `cbor:"7,keyasint,omitempty"`
	// More has the other tasks of its batch.
	More []uint32 `cbor:"8,keyasint,omitempty"`
	// Queue is the queue that it runs in, if the grid has any.
	Queue string `cbor:"9,keyasint,omitempty"`
	// Leader is set if it only holds a worker for another attempt, which spans several.
	Leader wire.AttemptID `cbor:"10,keyasint,omitempty"`
	// GPU, if set, names the GPU that it shares with others: all attempts with that number use one.
	GPU wire.AttemptID `cbor:"11,keyasint,omitempty"`
}

// Dropped says that an attempt no longer counts for its task, because another has
// won or because its slot is wanted. It ends when its worker has killed it.
type Dropped struct {
	Attempt wire.AttemptID `cbor:"1,keyasint"`
	// Ran is how long it had been running.
	Ran time.Duration `cbor:"2,keyasint,omitempty"`
}

// Snapshot is a task's saved progress.
type Snapshot struct {
	Blob string `cbor:"1,keyasint"`
	Size int64  `cbor:"2,keyasint"`
	// Work is the CPU time behind it, over all the attempts that led to it.
	Work time.Duration `cbor:"3,keyasint,omitempty"`
	At   int64         `cbor:"4,keyasint"`
	// Effort is the seconds behind it, each times the benchmark of the worker that spent it.
	Effort float64 `cbor:"5,keyasint,omitempty"`
}

// Saved says that a snapshot is now its task's best.
type Saved struct {
	Attempt  wire.AttemptID `cbor:"1,keyasint"`
	Snapshot Snapshot       `cbor:"2,keyasint"`
}

// Drain is how far a worker has been told to empty itself. The numbers are stored.
type Drain uint8

// The drains. The zero value is none.
const (
	// DrainGently moves the tasks that take snapshots, and lets the rest finish.
	DrainGently Drain = 1
	DrainNow    Drain = 2
)

// Restriction is what keeps a worker from taking work, by the server's decision.
type Restriction struct {
	Drain Drain `cbor:"1,keyasint,omitempty"`
	// Quarantine counts the times in a row that it was found wanting, and is 0 for
	// a worker that is trusted.
	Quarantine int `cbor:"2,keyasint,omitempty"`
}

// Restricted says that a worker's restriction changed.
type Restricted struct {
	Worker      string      `cbor:"1,keyasint"`
	At          int64       `cbor:"2,keyasint"`
	Restriction Restriction `cbor:"3,keyasint"`
}

// Forgotten says that jobs which had ended are gone, with all that they stored.
type Forgotten struct {
	Jobs []int64 `cbor:"1,keyasint"`
}

// Verdict is what the end of an attempt means for its task. The numbers are
// stored.
type Verdict uint8

// The verdicts.
const (
	Again     Verdict = 1 // the task waits for another attempt
	Succeeded Verdict = 2
	Failed    Verdict = 3
	Cancelled Verdict = 4
	Skipped   Verdict = 5 // cancelled by a Stop, and so run again by a Retry
	// Moot is for an attempt that was dropped, or that left others running.
	Moot Verdict = 6
)

// Charge is the count that an attempt's end is held against. The numbers are
// stored.
type Charge uint8

// The charges.
const (
	Failure Charge = 1 // counts against the job's retries
	Loss    Charge = 2 // counts against maxLosses
	// Doubt marks a task that was queued on a lost worker. It may have started
	// unreported and brought the worker down, so it is not prefetched again.
	Doubt Charge = 3
	// Suspicion is a failure that may be the worker's. It earns the task its one
	// free try on another.
	Suspicion Charge = 4
	// Split is the failure of a batch whose tasks run again in smaller ones, at no cost.
	Split Charge = 5
	// Requeue and Halt are failures that the task has asked for, at no cost. After a Halt it is held.
	Requeue Charge = 6
	Halt    Charge = 7
)

// Ended says how an attempt ended and what follows from it.
type Ended struct {
	Result  wire.Result `cbor:"1,keyasint"`
	At      int64       `cbor:"2,keyasint"`
	Verdict Verdict     `cbor:"3,keyasint"`
	Charge  Charge      `cbor:"4,keyasint,omitempty"`
	// Adrift is set if the worker may still come back with the attempt.
	Adrift bool `cbor:"5,keyasint,omitempty"`
	// Raced is set on a success that other attempts were racing.
	Raced bool `cbor:"6,keyasint,omitempty"`
	// Exceptions are in the order of their places.
	Exceptions []Exception `cbor:"7,keyasint,omitempty"`
	// Breach is set if the attempt is a member whose leader cannot go on without it.
	Breach *Breach `cbor:"20,keyasint,omitempty"`
}

// Exception is a task of a batch, by its place there, for which the end means something else.
type Exception struct {
	Place   int     `cbor:"1,keyasint,omitempty"`
	Verdict Verdict `cbor:"2,keyasint"`
	Charge  Charge  `cbor:"3,keyasint,omitempty"`
}

// Connected says that a worker opened a link.
type Connected struct {
	Worker  string       `cbor:"1,keyasint"`
	At      int64        `cbor:"2,keyasint"`
	Session uint64       `cbor:"3,keyasint"`
	Link    uint64       `cbor:"4,keyasint"`
	Machine wire.Machine `cbor:"5,keyasint"`
}

// Disconnected says that a worker left or that its lease ended.
type Disconnected struct {
	Worker string `cbor:"1,keyasint"`
	At     int64  `cbor:"2,keyasint"`
}

// Removed says that workers are gone for good.
type Removed struct {
	Workers []string `cbor:"1,keyasint"`
}

// Yielded says that a worker's owner came or went.
type Yielded struct {
	Worker string `cbor:"1,keyasint"`
	At     int64  `cbor:"2,keyasint"`
	Owned  bool   `cbor:"3,keyasint,omitempty"`
}

// Resumed says that a lost worker came back with an attempt that was adrift,
// before any other had taken its place. The attempt goes on.
type Resumed struct {
	Worker  string         `cbor:"1,keyasint"`
	Attempt wire.AttemptID `cbor:"2,keyasint"`
}

// Shared says that workers have proved that they see a job's directory.
type Shared struct {
	Job     int64    `cbor:"1,keyasint"`
	Workers []string `cbor:"2,keyasint"`
}

// Record is an attempt that has ended, as history keeps it.
type Record struct {
	// Seq counts the grid's records from 1, without gaps.
	Seq     uint64      `cbor:"1,keyasint"`
	Job     int64       `cbor:"2,keyasint"`
	Task    uint32      `cbor:"3,keyasint,omitempty"`
	Number  int         `cbor:"4,keyasint"`
	Worker  string      `cbor:"5,keyasint"`
	Ended   int64       `cbor:"6,keyasint"`
	Verdict Verdict     `cbor:"7,keyasint"`
	Result  wire.Result `cbor:"8,keyasint"`
	// Later counts the task's attempts that began after this one and before its end.
	Later int `cbor:"9,keyasint,omitempty"`
	// Batch is the number of tasks that shared the attempt, if there were several.
	Batch int `cbor:"10,keyasint,omitempty"`
	// Course is set only in a batch's first record.
	Course Course `cbor:"11,keyasint,omitzero"`
	// Usage is for the ledger, and history does not keep it. Only a batch's first record has it.
	Usage Usage `cbor:"-"`
}
