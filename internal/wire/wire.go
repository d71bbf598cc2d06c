// Package wire defines the messages between the server and its workers. It is
// pure.
//
// The bus may lose, repeat and delay messages, so each worker speaks over a
// numbered link. A link opens with a Hello that lists everything the worker
// holds, and from then on both sides number their messages. A repeated message
// is dropped. After a gap the worker opens a new link and ignores the old one
// for good, which makes its Hello exact: an attempt that is not listed there
// will never start.
package wire

import (
	"time"

	"sheaf/internal/spec"
)

// Protocol is the version of these messages.
const Protocol = 1

// The rhythm of a link.
const (
	// Heartbeat is the longest that a worker stays silent.
	Heartbeat = 2 * time.Second
	// Lease is how long the server waits for a silent worker.
	Lease = 10 * time.Second
)

// MaxMessage is the size limit of an encoded message.
const MaxMessage = 16 << 20

// AttemptID names an attempt, uniquely within a grid.
type AttemptID uint64

// Up is a message from a worker. One field is set.
type Up struct {
	Report *Report `cbor:"1,keyasint,omitempty"`
	Answer *Answer `cbor:"2,keyasint,omitempty"`
}

// Down is a message to a worker. One field is set.
type Down struct {
	Orders   *Orders   `cbor:"1,keyasint,omitempty"`
	Question *Question `cbor:"2,keyasint,omitempty"`
	// Servers has the addresses of a cluster's servers, when those change.
	Servers []string `cbor:"3,keyasint,omitempty"`
}

// Report tells the server what has happened on a worker.
type Report struct {
	Link uint64 `cbor:"1,keyasint"`
	// Seq counts the link's reports from 1. The first has a Hello.
	Seq   uint64 `cbor:"2,keyasint"`
	Hello *Hello `cbor:"3,keyasint,omitempty"`
	// Sent is the worker's own clock. The server echoes it to grant a lease.
	Sent time.Duration `cbor:"4,keyasint,omitempty"`
	// Started lists attempts that have taken their slots and are still running.
	Started []AttemptID `cbor:"5,keyasint,omitempty"`
	Results []Result    `cbor:"6,keyasint,omitempty"`
	Vitals  *Vitals     `cbor:"7,keyasint,omitempty"`
	// Leaving says that the worker is shutting down and takes no more work.
	// Gone says that it has reported all that it will.
	Leaving bool `cbor:"8,keyasint,omitempty"`
	Gone    bool `cbor:"9,keyasint,omitempty"`
	// Session differs for each run of the worker's process.
	Session uint64 `cbor:"10,keyasint"`
	// Owner, if set, says why the machine counts as in use by its owner. The worker
	// then takes no work.
	Owner string `cbor:"11,keyasint,omitempty"`
	Data  *Data  `cbor:"12,keyasint,omitempty"`
	// TimeLeft, if set, is how much longer the worker lets tasks run.
	TimeLeft time.Duration `cbor:"13,keyasint,omitempty"`
}

// WantsAnswer is false for a report that only lists attempts that have started. Nearly every task
// makes one, and the worker waits for nothing: its heartbeats renew its lease.
func (r *Report) WantsAnswer() bool {
	return len(r.Started) == 0 || len(r.Results) > 0 || r.Hello != nil || r.Vitals != nil || r.Data != nil || r.Leaving || r.Gone
}

// Hello opens a link.
type Hello struct {
	Machine Machine `cbor:"1,keyasint"`
	// Holding lists the attempts that are queued, running, or finished and not
	// yet acknowledged.
	Holding []AttemptID `cbor:"2,keyasint,omitempty"`
	Peer    Peer        `cbor:"3,keyasint,omitzero"`
}

// Orders tell a worker what to do. They answer every report that wants that.
type Orders struct {
	Link uint64 `cbor:"1,keyasint"`
	// Seq counts the link's orders from 1. Seq 0 asks the worker to open a link
	// with a number above Link.
	Seq uint64 `cbor:"2,keyasint"`
	// Echo is the Sent of the last report that the server has answered. The worker's
	// lease runs from then.
	Echo   time.Duration `cbor:"3,keyasint,omitempty"`
	Assign []Assignment  `cbor:"4,keyasint,omitempty"`
	// Recall asks for attempts back if their commands have not started. Kill ends
	// them even if they have.
	Recall []AttemptID `cbor:"5,keyasint,omitempty"`
	Kill   []AttemptID `cbor:"6,keyasint,omitempty"`
	// Done acknowledges results, which the worker may now forget.
	Done []AttemptID `cbor:"7,keyasint,omitempty"`
	// Runs has the templates of the jobs in Assign, by job.
	Runs map[int64]*spec.Run `cbor:"8,keyasint,omitempty"`
	// Skew is how far the worker's wall clock is ahead of the server's.
	Skew time.Duration `cbor:"9,keyasint,omitempty"`
	// Session is the run of the worker that these orders are for.
	Session uint64 `cbor:"10,keyasint"`
	// Abort is Kill without a grace time, for copies. Evict asks for attempts to be
	// stopped and handed back, after a snapshot if they take any.
	Abort  []AttemptID `cbor:"11,keyasint,omitempty"`
	Evict  []AttemptID `cbor:"12,keyasint,omitempty"`
	Grants []Grant     `cbor:"13,keyasint,omitempty"`
	// Doubt names content that another worker found damaged, and that should be checked.
	Doubt []spec.Content `cbor:"14,keyasint,omitempty"`
	// Freeze suspends attempts for their user, and comes after Thaw. A new link's first orders thaw all
	// that they do not freeze.
	Freeze []AttemptID `cbor:"15,keyasint,omitempty"`
	Thaw   []AttemptID `cbor:"16,keyasint,omitempty"`
	// Stance is that of the worker's policy group. All orders repeat it.
	Stance Stance `cbor:"20,keyasint,omitzero"`
}

// Stance is how the administrator wants a worker to react to its machine's owner. What is not set is left to it.
type Stance struct {
	Reaction string        `cbor:"1,keyasint,omitempty"`
	Patience time.Duration `cbor:"2,keyasint,omitempty"`
}

// Assignment gives a worker an attempt, to start as soon as it has room.
type Assignment struct {
	Attempt AttemptID `cbor:"1,keyasint"`
	Job     int64     `cbor:"2,keyasint"`
	// Position and Index both name the task.
	Position uint32 `cbor:"3,keyasint,omitempty"`
	Index    int64  `cbor:"4,keyasint,omitempty"`
	// Number counts the task's attempts from 1.
	Number int      `cbor:"5,keyasint,omitempty"`
	Values []string `cbor:"6,keyasint,omitempty"`
	// Fault, if set, is why the server could not read the task's values. The
	// attempt fails with it.
	Fault string `cbor:"7,keyasint,omitempty"`
	// Inputs are the files that only this task gets.
	Inputs []spec.File `cbor:"8,keyasint,omitempty"`
	// Resume says that the server has a snapshot to start from.
	Resume bool `cbor:"9,keyasint,omitempty"`
	// Patience is how long the tasks before it should take, if it is sent ahead for its inputs' sake.
	Patience time.Duration `cbor:"10,keyasint,omitempty"`
	// Batch has all the attempt's tasks, if its job runs in batches. Inputs are then those of all.
	Batch []Item `cbor:"11,keyasint,omitempty"`
	// Members is set if the task spans several workers, and lists all its attempts. The first runs the command.
	// The others stage their inputs, hold their slots, and run what the first launches, until they are killed.
	Members []Member `cbor:"12,keyasint,omitempty"`
	// GPU, if set, says that it shares one GPU with the attempts that have the same number.
	GPU AttemptID `cbor:"13,keyasint,omitempty"`
	// Queue is the one that it runs in, if the grid has any.
	Queue string `cbor:"14,keyasint,omitempty"`
	// Takes is set if it is sent ahead to a worker whose time is limited. The worker gives it back
	// once less than that is left.
	Takes time.Duration `cbor:"15,keyasint,omitempty"`
}

// Member is one worker's part in a task that spans several.
type Member struct {
	Attempt AttemptID `cbor:"1,keyasint"`
	Worker  string    `cbor:"2,keyasint"`
}

// Item is one task of a batch.
type Item struct {
	Position uint32    `cbor:"1,keyasint,omitempty"`
	Index    int64     `cbor:"2,keyasint,omitempty"`
	Values   []string  `cbor:"3,keyasint,omitempty"`
	Call     spec.Call `cbor:"4,keyasint,omitzero"`
}

// Question asks a worker something that changes no state, outside any link.
type Question struct {
	ID uint64 `cbor:"1,keyasint"`
	// Peek asks for the output of running attempts.
	Peek []Peek `cbor:"2,keyasint,omitempty"`
	// Proof asks whether the tasks of User would see this file.
	Proof    string        `cbor:"3,keyasint,omitempty"`
	User     string        `cbor:"10,keyasint,omitempty"`
	Accounts spec.Accounts `cbor:"11,keyasint,omitzero"`
}

// Peek is a place in one stream of an attempt's output, and in an answer the
// bytes from there on.
type Peek struct {
	Attempt AttemptID `cbor:"1,keyasint"`
	// Stream is 0 for stdout and 1 for stderr.
	Stream int    `cbor:"2,keyasint,omitempty"`
	Offset int64  `cbor:"3,keyasint,omitempty"`
	Data   []byte `cbor:"4,keyasint,omitempty"`
	// Size is the length of the whole stream so far.
	Size int64 `cbor:"5,keyasint,omitempty"`
}

// Answer replies to the Question with the same ID.
type Answer struct {
	ID   uint64 `cbor:"1,keyasint"`
	Peek []Peek `cbor:"2,keyasint,omitempty"`
	Seen bool   `cbor:"3,keyasint,omitempty"`
}

// ProofPrefix starts the name of every file that a Question may ask about.
const ProofPrefix = ".sheaf-proof-"
