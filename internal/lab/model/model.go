// Package model describes a world for the simulator: machines, jobs and a network, with
// every random choice made.
//
// Times are seconds. Work is seconds on a slot of speed 1. Sizes of data are bytes, and
// bandwidths bytes a second.
package model

// World is the input of one simulation. Its timelines are used up by it.
type World struct {
	Machines []Machine
	// Jobs are in order of arrival.
	Jobs []Job
	// Start is the moment on the machines' timelines at which the simulation begins. What
	// lies before it is history.
	Start float64
	// Latency is the round trip between a worker and the server.
	Latency float64
	// Interval, if set, makes the scheduler run only that often and not at every event.
	Interval float64
	Network  Network
}

// Network limits transfers. A bandwidth of 0 is unlimited.
type Network struct {
	// Server is shared by all transfers to and from the server. Link is each machine's, shared by
	// its transfers in each direction. In a world with no inputs and no machine with a link of its
	// own, Link limits each transfer by itself.
	Server, Link float64
	// NoPeers makes machines fetch every input from the server.
	NoPeers bool
	// Push sends a task's output to its children's machines as soon as it ends, at the
	// speed of Link, as the HEFT paper assumes. Otherwise a child fetches it in its slot.
	Push bool
}

// Span is a stretch of time.
type Span struct{ From, To float64 }

// Spans gives the next of some spans, which are in order and do not touch. It may never
// run out.
type Spans func() (next Span, ok bool)

// Step is a speed that holds from a moment until the next step, or for ever.
type Step struct{ At, Speed float64 }

// Steps gives the next step, in order of time. It may never run out.
type Steps func() (next Step, ok bool)

// Machine is one worker.
type Machine struct {
	Name  string
	Slots int
	// Memory and Cache, which is its processor's, are in bytes.
	Memory, Cache int64
	// InputCache is the bytes of inputs that it keeps, or 0 for any number. It begins with
	// Cached, or with the last of them that fit.
	InputCache int64
	Cached     []Input
	// Link, if set, replaces the network's.
	Link float64
	// NoListen keeps it from serving inputs to others.
	NoListen bool
	// Speed is that of each slot, until the first of Steps, which may be nil.
	Speed float64
	Steps Steps
	// Benchmark is the speed that the scheduler is told. If it is 0, that is the
	// machine's speed when it joins.
	Benchmark float64
	// Load is the load average per core that it reports, from work that is not the grid's.
	Load   float64
	Labels map[string]string
	// Resources are its countable ones.
	Resources map[string]int
	// Up is when the machine is there. Nil means always.
	Up Spans
	// Notice is how long the server takes to notice that it has gone.
	Notice float64
	Owner  *Owner
}

// Reaction is what becomes of tasks while a machine's owner is there.
type Reaction string

// The reactions, as for `sheaf worker start --on-owner`.
const (
	Migrate    Reaction = "migrate"
	Suspend    Reaction = "suspend"
	Background Reaction = "background"
)

// Owner is the person who has first call on a machine.
type Owner struct {
	Present  Spans
	Reaction Reaction
	// Default says that nobody chose Reaction, so that of the machine's policy group replaces it.
	Default bool
	// Patience is how long tasks stay suspended before they migrate. 0 is for ever.
	Patience float64
	// Share is the part of the speed that tasks in the background lose.
	Share float64
}

// Job is one submission.
type Job struct {
	Name string
	// Origin says where the job was read, as in "jobs.swf line 12", for messages.
	Origin string
	// At is when it is submitted, from the world's Start.
	At float64
	// Work is what each task really takes, and so gives their number. A task with several
	// CPUs holds them all for that long.
	Work []float64
	// Sizes is what the scheduler is told of Work, as by --size. Nil tells it nothing.
	Sizes []float64
	// Powers is the speed that each task asks for, as by --power. It is nil, or 0 for a
	// task that asks for none.
	Powers []float64
	// Times, if set, has each task's work on each of the world's machines, by task and then
	// by machine. It replaces Work, which holds each task's least, and the scheduler knows it.
	Times [][]float64
	// Parents, if set, lists for each task those that it waits for. It has no cycle.
	Parents [][]Edge

	// CPUs is at least 1.
	CPUs   int
	Memory int64
	// Requested is the time limit that the scheduler is told, or 0. It ends no task.
	Requested  float64
	Priority   int
	MaxRunning int

	// User may be empty. Logged says that it comes from a log, and counts only in a run that is about users.
	User   string
	Logged bool
	// Queues names those that it may run in. Without any, that is all which admit it.
	Queues []string
	// Deadline, if set, is how long after At it should have ended.
	Deadline float64
	// Resources is what each task takes of countable ones.
	Resources map[string]int
	// Nodes, if above 1, is the number of machines that each task spans. It holds CPUs on each, and
	// runs at the speed of the slowest. Such a job has no Times and no Snapshot.
	Nodes int

	// Startup is the time that each attempt takes to start, on any machine.
	Startup float64
	// Every task needs all of Input, and task i needs shard i mod Shards of TaskInput.
	Input, TaskInput Input
	// Output is sent to the server by each attempt that reaches its end.
	Output   float64
	Snapshot *Snapshot
}

// Width is the CPUs that a task holds, on all its machines.
func (j *Job) Width() int { return j.CPUs * max(j.Nodes, 1) }

// Input is data that tasks need on their machines. The zero value is none.
type Input struct {
	// Name makes it the same data wherever it appears, and must always go with the same figures.
	// Without one it is a single job's.
	Name string
	// Bytes is the size of each of its shards.
	Bytes float64
	// Shards is 0 for one or, in a TaskInput without a name, for one for each task.
	Shards int
}

// Edge is a task's dependence on another, which sends it some data.
type Edge struct {
	Parent int
	Bytes  float64
}

// Snapshot is how a job's tasks save their progress. They also do so when they migrate.
type Snapshot struct {
	Every float64
	// Pause is how long a task stands still to save, and Bytes what is then sent.
	Pause, Bytes float64
}

// Listed returns a source of spans or steps that gives the items of a list.
func Listed[T any](items []T) func() (T, bool) {
	return func() (next T, ok bool) {
		if ok = len(items) > 0; ok {
			next, items = items[0], items[1:]
		}
		return next, ok
	}
}
