package ledger

import (
	"cmp"
	"path"
	"strings"
	"time"

	"sheaf/internal/core"
	"sheaf/internal/layout"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// Account is what the attempts of one job in one queue have in common.
type Account struct {
	Job       int64  `cbor:"1,keyasint"`
	Name      string `cbor:"2,keyasint,omitempty"`
	User      string `cbor:"3,keyasint"`
	Queue     string `cbor:"4,keyasint"`
	Submitted int64  `cbor:"5,keyasint"`
	// CPUs, MilliGPUs and Memory are what each attempt reserves.
	CPUs      int   `cbor:"6,keyasint"`
	MilliGPUs int   `cbor:"7,keyasint,omitempty"`
	Memory    int64 `cbor:"8,keyasint,omitempty"`
}

// Fate is what an attempt's time went to. The numbers are stored.
type Fate uint8

// The fates.
const (
	Useful     Fate = 0
	Failed     Fate = 1
	Cancelled  Fate = 2
	LostCopy   Fate = 3
	Evicted    Fate = 4
	LostWorker Fate = 5
	Running    Fate = 6

	fates = 7
)

// Entry is one attempt. Times are Unix microseconds, and durations microseconds.
type Entry struct {
	Account *Account       `cbor:"1,keyasint"`
	Worker  string         `cbor:"2,keyasint"`
	Attempt wire.AttemptID `cbor:"3,keyasint"`
	// Task is the index of its first task, and Number counts that task's attempts.
	Task      int64 `cbor:"4,keyasint"`
	Number    int64 `cbor:"5,keyasint"`
	Tasks     int64 `cbor:"6,keyasint"`
	Succeeded int64 `cbor:"7,keyasint,omitempty"`

	Ended    int64 `cbor:"8,keyasint"`
	Duration int64 `cbor:"9,keyasint,omitempty"`
	// Kept is the first part of Duration, which was useful although the Fate is another: what a
	// snapshot saved, or the share of a batch's tasks that succeeded.
	Kept       int64 `cbor:"10,keyasint,omitempty"`
	CPU        int64 `cbor:"11,keyasint,omitempty"`
	PeakMemory int64 `cbor:"12,keyasint,omitempty"`
	ExitCode   int64 `cbor:"13,keyasint,omitempty"`

	Outcome wire.Outcome `cbor:"14,keyasint,omitempty"`
	Fate    Fate         `cbor:"15,keyasint,omitempty"`
	Copy    bool         `cbor:"16,keyasint,omitempty"`
	// Holder is set if it only held a further worker for a task that spans several.
	Holder bool `cbor:"17,keyasint,omitempty"`
}

// Started is when it began to run.
func (e *Entry) Started() int64 { return e.Ended - e.Duration }

// Measured reports whether its worker said what it used. It has for one that was lost with another of
// its task's workers.
func (e *Entry) Measured() bool { return e.Outcome != 0 && (e.Outcome != wire.Lost || e.CPU > 0) }

func accountOf(r *core.Record) Account {
	u := &r.Usage
	needs := u.Spec.Run.Needs
	return Account{
		Job: r.Job, Name: nameOf(u.Spec), User: u.Spec.Owner, Queue: cmp.Or(u.Queue, layout.DefaultQueue), Submitted: u.Submitted,
		CPUs: needs.CPUs, MilliGPUs: 1000*needs.GPUs + u.Spec.GPUShare, Memory: needs.Memory,
	}
}

// nameOf is a job's name, or else that of its program. No more of the command is kept, since it may
// hold a secret that its user expects to go with the job.
func nameOf(job *spec.Job) string {
	if job.Name != "" || len(job.Typed) == 0 {
		return job.Name
	}
	for word := range strings.FieldsSeq(job.Typed[0]) {
		if name := path.Base(word); !strings.Contains(word, "=") && len(name) <= spec.MaxNameBytes {
			return strings.ToValidUTF8(name, "?")
		}
		break
	}
	return ""
}

// entryOf leaves the account to its caller.
func entryOf(r *core.Record) Entry {
	u := &r.Usage
	e := Entry{
		Worker: r.Worker, Attempt: r.Result.Attempt, Task: u.Spec.Sources.Indices().At(r.Task), Number: int64(r.Number),
		Tasks: int64(u.Tasks), Succeeded: int64(u.Succeeded),
		Ended: u.Until, Duration: u.Duration.Microseconds(), Kept: u.Saved.Microseconds(), CPU: u.CPU.Microseconds(),
		PeakMemory: max(r.Result.PeakMemory, 0), ExitCode: int64(r.Result.ExitCode),
		Outcome: u.Outcome, Fate: FateOf(u), Copy: u.Copy, Holder: u.Leader != 0,
	}
	if e.Fate != Useful && e.Succeeded > 0 {
		e.Kept = (u.Duration / time.Duration(u.Tasks) * time.Duration(u.Succeeded)).Microseconds()
	}
	return e
}

// FateOf judges an attempt by itself. One that held a worker for another may yet share that one's fate.
func FateOf(u *core.Usage) Fate {
	switch {
	case u.Outcome == 0:
		return Running
	case u.Succeeded == u.Tasks:
		return Useful
	case u.Dropped && u.Leader == 0:
		return LostCopy
	case u.Outcome == wire.Lost:
		return LostWorker
	case u.Outcome == wire.Evicted:
		return Evicted
	case u.Leader != 0 && u.Dropped:
		return Useful // unless its leader, which has ended, fared worse
	case u.Leader == 0 && u.Outcome == wire.Killed:
		return Cancelled
	}
	return Failed
}
