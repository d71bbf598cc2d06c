// Package spec describes a job as it is stored: a command template, the
// sources that its tasks' values come from, and what each task needs. It is
// pure.
package spec

import (
	"math"
	"time"

	"sheaf/policy"
)

// Limits of a job, and the defaults that fill it in.
const (
	MaxTasks         = 1_000_000_000
	maxRetries       = 1000
	MaxSources       = 32
	MaxCommandBytes  = 512 << 10 // the command, its script and its environment together
	MaxItemBytes     = 100 << 10 // Linux takes no argument over 128 KiB
	MaxNameBytes     = 256
	MaxCount         = 1 << 20 // of CPUs or GPUs
	MaxPriority      = 1_000_000
	MaxNodes         = 4096
	maxResources     = 32
	DefaultMaxOutput = 1 << 30
	DefaultReconnect = time.Minute
)

// OnLost says what becomes of a task whose worker falls silent.
type OnLost string

// The reactions to a silent worker.
const (
	Rerun OnLost = "rerun"
	Wait  OnLost = "wait"
	Fail  OnLost = "fail"
)

// Job is everything that was asked for at submission. It never changes, but is replaced by a
// copy when the job is altered, is given calls or the outputs of other jobs, or has succeeded.
type Job struct {
	Name        string   `cbor:"1,keyasint,omitempty"`
	Owner       string   `cbor:"2,keyasint,omitempty"`
	Sources     Sources  `cbor:"3,keyasint,omitempty"`
	Run         Run      `cbor:"4,keyasint"`
	Priority    int      `cbor:"5,keyasint,omitempty"`
	Retries     int      `cbor:"6,keyasint,omitempty"`
	MaxFailures int      `cbor:"7,keyasint,omitempty"`
	MaxRunning  int      `cbor:"8,keyasint,omitempty"`
	Require     []string `cbor:"9,keyasint,omitempty"`
	Prefer      []string `cbor:"10,keyasint,omitempty"`
	Policy      string   `cbor:"11,keyasint,omitempty"`
	OnLost      OnLost   `cbor:"12,keyasint,omitempty"`
	// Host identifies the submitting machine, where Run.Dir is known to be.
	Host string `cbor:"13,keyasint,omitempty"`
	// Typed is the command as the user wrote it, for display.
	Typed []string `cbor:"14,keyasint,omitempty"`
	Shell bool     `cbor:"15,keyasint,omitempty"`
	// Repeatable says that a task may run twice at once, or again after a failure
	// that may be its worker's fault.
	Repeatable bool `cbor:"16,keyasint,omitempty"`
	// TaskInputs names a list with a row of input files for each task.
	TaskInputs string `cbor:"17,keyasint,omitempty"`
	// Parents, if set, lists for each task the positions of those that must succeed before it.
	Parents [][]uint32 `cbor:"18,keyasint,omitempty"`
	// Size and Power, if set, give each task's hints to the policies.
	Size  Template `cbor:"19,keyasint,omitempty"`
	Power Template `cbor:"20,keyasint,omitempty"`
	// Category is empty unless declared. Weights is nil, or has one for each category.
	Category string    `cbor:"21,keyasint,omitempty"`
	Weights  []float64 `cbor:"22,keyasint,omitempty"`
	// MaxWait, if set, is how long after submission its tasks move to the high queue.
	MaxWait time.Duration `cbor:"23,keyasint,omitempty"`
	// LeastOwn is the least [OwnSize] among its tasks.
	LeastOwn int64        `cbor:"24,keyasint,omitempty"`
	After    []Dependency `cbor:"25,keyasint,omitempty"`
	// Batch is nil if each task has a process of its own.
	Batch *Batch `cbor:"26,keyasint,omitempty"`
	// Fault, if set, is why the outputs that it takes cannot be had. Its tasks fail with it.
	Fault string `cbor:"27,keyasint,omitempty"`
	// Nodes is the number of workers that each task spans, if there are several. It has Run.Needs on each.
	Nodes int `cbor:"28,keyasint,omitempty"`
	// Queues names those that it may run in. Without any, that is all which admit it.
	Queues []string `cbor:"29,keyasint,omitempty"`
	// Deadline is when it should have ended, in Unix microseconds, or 0.
	Deadline int64 `cbor:"30,keyasint,omitempty"`
	// Resources is what each task takes of countable resources, in the order of their names.
	Resources []Amount `cbor:"31,keyasint,omitempty"`
	// GPUShare is the thousandths of one GPU that each task takes. Run.Needs then has none.
	GPUShare int `cbor:"32,keyasint,omitempty"`
	// HoldOn has the exit codes that hold a task. With any, so does a failure to start.
	HoldOn []int `cbor:"33,keyasint,omitempty"`
	// Held says that its tasks began held.
	Held   bool              `cbor:"34,keyasint,omitempty"`
	Labels map[string]string `cbor:"35,keyasint,omitempty"`
	// StreamPaths is Run.Streams as the user wrote them.
	StreamPaths [2]string `cbor:"36,keyasint,omitzero"`
	// Spent is set once it has succeeded, and its script and environment have been dropped.
	Spent bool `cbor:"37,keyasint,omitempty"`
}

// Amount is a number of some countable resource.
type Amount struct {
	Name  string `cbor:"1,keyasint"`
	Count int    `cbor:"2,keyasint"`
}

// Run is the part of a job that a worker needs.
type Run struct {
	Command []Template `cbor:"1,keyasint"`
	// Env holds NAME=VALUE pairs.
	Env []string `cbor:"2,keyasint,omitempty"`
	// Dir is where tasks run. If it is empty, each attempt gets a sandbox.
	Dir       string           `cbor:"3,keyasint,omitempty"`
	Needs     policy.Resources `cbor:"4,keyasint"`
	TimeLimit time.Duration    `cbor:"5,keyasint,omitempty"`
	MaxOutput int64            `cbor:"6,keyasint,omitempty"`
	// Inputs names a list with one row: the files that every task gets.
	Inputs   string    `cbor:"7,keyasint,omitempty"`
	Outputs  []Output  `cbor:"8,keyasint,omitempty"`
	Snapshot *Snapshot `cbor:"9,keyasint,omitempty"`
	// Once says that an attempt that is interrupted fails its task, so a worker
	// should rather suspend it than evict it.
	Once bool `cbor:"10,keyasint,omitempty"`
	// Bundles are like Inputs, but their files are read-only.
	Bundles []Bundle `cbor:"11,keyasint,omitempty"`
	// Bulk is the [CommonBulk] of Inputs and Bundles.
	Bulk Bulk `cbor:"12,keyasint,omitzero"`
	// Upstream is like Inputs, and has the outputs of the whole jobs that it waited for. With
	// UpstreamEach, a task also gets those of single tasks, which its worker asks the server for.
	Upstream     string `cbor:"13,keyasint,omitempty"`
	UpstreamEach bool   `cbor:"14,keyasint,omitempty"`
	// Resident makes each task a call. Command is then the names of a program and of a function in it.
	Resident bool `cbor:"15,keyasint,omitempty"`
	// Streams has the files that stdout and stderr are appended to. One that is nil goes to the log.
	Streams [2]Template `cbor:"16,keyasint,omitzero"`
	// Script, if set, runs in place of the command's first word, and implies Scratch. That gives each
	// attempt a TMPDIR of its own.
	Script  string `cbor:"17,keyasint,omitempty"`
	Scratch bool   `cbor:"18,keyasint,omitempty"`
	// SoftMemory lets a task use more memory than it has reserved.
	SoftMemory bool    `cbor:"19,keyasint,omitempty"`
	Signals    Signals `cbor:"22,keyasint,omitzero"`
	// RequeueOn has the exit codes with which a task asks to run again.
	RequeueOn []int `cbor:"23,keyasint,omitempty"`
	// Reconnect is set for an interactive job, and is how long its task waits for a user who is not
	// connected. Command may then be empty, for the user's shell.
	Reconnect time.Duration `cbor:"20,keyasint,omitempty"`
	// Parallel gives each task a host file and a launcher, even if it has only the one worker.
	Parallel bool `cbor:"21,keyasint,omitempty"`
	// Signature is set at submission. Accounts is not stored, but filled in for each order.
	Signature *Signature `cbor:"24,keyasint,omitempty"`
	Accounts  Accounts   `cbor:"25,keyasint,omitzero"`
}

// Interactive reports whether a user attaches to the command's streams.
func (r *Run) Interactive() bool { return r.Reconnect > 0 }

// Bundle is a named list of files, as it was when a job was submitted.
type Bundle struct {
	Name string `cbor:"1,keyasint"`
	// List has one row, whose paths all start with the name.
	List string `cbor:"2,keyasint"`
}

// CommonLists names the lists of the files that every task gets.
func (r *Run) CommonLists() (lists []string) {
	for _, list := range []string{r.Upstream, r.Inputs} {
		if list != "" {
			lists = append(lists, list)
		}
	}
	for _, b := range r.Bundles {
		lists = append(lists, b.List)
	}
	return lists
}

// CPUs is how many a task needs on all its workers together.
func (j *Job) CPUs() int { return j.Run.Needs.CPUs * max(j.Nodes, 1) }

// HasInputs reports whether files are sent to its tasks.
func (j *Job) HasInputs() bool { return j.Run.HasInputs() || j.TaskInputs != "" }

// HasInputs reports whether files are sent to every task.
func (r *Run) HasInputs() bool {
	return r.Inputs != "" || r.Upstream != "" || r.UpstreamEach || len(r.Bundles) > 0
}

// LimitFor is the time limit of a batch of so many tasks, or 0.
func (r *Run) LimitFor(tasks int) time.Duration {
	return min(r.TimeLimit, math.MaxInt64/time.Duration(tasks)) * time.Duration(tasks)
}

// Sandboxed reports whether each attempt runs in a private directory.
func (r *Run) Sandboxed() bool { return r.Dir == "" }
