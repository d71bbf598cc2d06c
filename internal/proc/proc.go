// Package proc runs commands so that no process outlives its task.
//
// Each command runs under a keeper: a second copy of this program that runs one
// command at a time and is reused. On Linux a keeper adopts every orphan below
// it, so it knows the whole tree however the task forks or detaches, and it
// needs neither root nor cgroups. Being a process of its own, it also ends the
// tree when the worker is killed, and enforces limits while the worker is
// frozen.
package proc

import (
	"time"

	"sheaf/internal/spec"
)

const (
	// Grace is the time between asking processes to end and killing them.
	Grace = 5 * time.Second
	// linger is how long the processes that a command leaves behind may go on
	// undisturbed. It lets the gzip of "cmd > >(gzip >file)" finish.
	linger = time.Second

	// keeperName is the argv[0] that makes this program a keeper.
	keeperName = "sheaf-keeper"
	// markVariable is in the environment of every task. It finds the processes
	// whose keeper was itself killed.
	markVariable = "SHEAF_KEEPER"
)

// Command is a process to run.
type Command struct {
	Args []string `cbor:"1,keyasint"`
	Dir  string   `cbor:"2,keyasint"`
	Env  []string `cbor:"3,keyasint"`
	// TimeLimit is 0 for none. MaxOutput caps stdout and stderr together.
	TimeLimit time.Duration `cbor:"4,keyasint,omitempty"`
	MaxOutput int64         `cbor:"5,keyasint"`
	// MaxMemory is 0 for no limit. Cgroup, which Pool sets, is where one may be made.
	MaxMemory int64  `cbor:"6,keyasint,omitempty"`
	Cgroup    string `cbor:"7,keyasint,omitempty"`
	// Nice is the command's usual niceness, from 0 to 19. On Linux, [Lower] has its full effect only above 0.
	Nice int `cbor:"8,keyasint,omitempty"`
	// Streams has the files that stdout and stderr are appended to, where they do not come through the keeper.
	Streams [2]string `cbor:"9,keyasint,omitzero"`
	// ScratchIn, if set, is where it gets a TMPDIR of its own. Script, which needs that, then
	// takes the place of the argument at ScriptAt.
	ScratchIn string       `cbor:"10,keyasint,omitempty"`
	Script    string       `cbor:"11,keyasint,omitempty"`
	ScriptAt  int          `cbor:"12,keyasint,omitempty"`
	Signals   spec.Signals `cbor:"13,keyasint,omitzero"`
	// Account, if set, is who it runs as, which only root can ask for. Its keeper stays root's, and so
	// out of its reach.
	Account *Account `cbor:"20,keyasint,omitempty"`

	scratch string // once its keeper has made it
}

// Account is a local one, with all its groups.
type Account struct {
	Name   string `cbor:"1,keyasint"`
	Home   string `cbor:"2,keyasint,omitempty"`
	UID    int    `cbor:"3,keyasint"`
	GID    int    `cbor:"4,keyasint"`
	Groups []int  `cbor:"5,keyasint,omitempty"`
}

// Cause is why a keeper ended a command.
type Cause int

// The causes. The zero value means that the command ended by itself.
const (
	Asked Cause = iota + 1
	TimeLimit
	OutputLimit
	MemoryLimit
)

// Exit is how a command ended. By then all its processes are gone.
type Exit struct {
	// StartError is set if the command could not be started.
	StartError string `cbor:"1,keyasint,omitempty"`
	// Code follows the shell: 128 plus the number of a fatal signal, 127 for a
	// command that was not found and 126 for one that could not be run.
	Code       int           `cbor:"2,keyasint,omitempty"`
	Signal     string        `cbor:"3,keyasint,omitempty"`
	Cause      Cause         `cbor:"4,keyasint,omitempty"`
	Duration   time.Duration `cbor:"5,keyasint,omitempty"`
	CPU        time.Duration `cbor:"6,keyasint,omitempty"`
	PeakMemory int64         `cbor:"7,keyasint,omitempty"`
	// Forced is set if any of its processes had to be killed.
	Forced bool `cbor:"8,keyasint,omitempty"`
}

// Op is something that can be done to a running command.
type Op int

// The operations.
const (
	// Inspect returns the status, after all the output so far has been written.
	Inspect Op = iota
	// Stop asks every process to end, and kills it after Grace. Kill does so at once.
	Stop
	Kill
	// Freeze suspends every process, and the time limit with them.
	Freeze
	Thaw
	// Lower gives every process the lowest priority. Raise undoes that where the
	// system allows it.
	Lower
	Raise
	signalOp
	broadcastOp
)

// Status is the state of a running command.
type Status struct {
	// PID is that of its first process, and 0 if it is not running.
	PID int `cbor:"1,keyasint,omitempty"`
	// CPU is the time that all its processes have used so far.
	CPU time.Duration `cbor:"2,keyasint,omitempty"`
}

// request goes to a keeper: a command to run, or else an operation on the command
// that the request numbered Run started.
type request struct {
	Command *Command `cbor:"1,keyasint,omitempty"`
	ID      uint64   `cbor:"2,keyasint"`
	Run     uint64   `cbor:"3,keyasint,omitempty"`
	Op      Op       `cbor:"4,keyasint,omitempty"`
	Signal  string   `cbor:"5,keyasint,omitempty"`
}

// reply comes from a keeper: some output, the command's end, or the status after
// the request with this ID.
type reply struct {
	Stream int     `cbor:"1,keyasint,omitempty"`
	Data   []byte  `cbor:"2,keyasint,omitempty"`
	Exit   *Exit   `cbor:"3,keyasint,omitempty"`
	Status *Status `cbor:"4,keyasint,omitempty"`
	ID     uint64  `cbor:"5,keyasint,omitempty"`
}
