package client

import (
	"encoding/json"
	"time"
	"unicode/utf8"
)

// Text is a string that may hold any bytes, as commands, paths and items do. In
// JSON it is a string if it is UTF-8, and otherwise {"base64": "..."}.
type Text string

type rawText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (t Text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return json.Marshal(string(t))
	}
	return json.Marshal(rawText{[]byte(t)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var raw rawText
	err := json.Unmarshal(data, &raw)
	*t = Text(raw.Base64)
	return err
}

// Texts converts strings.
func Texts(strings ...string) []Text {
	texts := make([]Text, len(strings))
	for i, s := range strings {
		texts[i] = Text(s)
	}
	return texts
}

// Seconds is a duration.
type Seconds float64

// Duration converts to the standard type. It saturates at about 146 years.
func (s Seconds) Duration() time.Duration { return time.Duration(max(min(s*1e9, 1<<62), -1<<62)) }

// JobSpec describes a job to submit. Only Command is required.
type JobSpec struct {
	Name string `json:"name,omitempty"`
	// Command is the program and its arguments, with placeholders.
	Command []Text `json:"command"`
	// Shell joins Command with spaces and runs it through /bin/sh, with each
	// value quoted.
	Shell bool `json:"shell,omitempty"`
	// Script, if set, is stored with the job, and runs in place of Command's first word, which only
	// names it. Without a #! line it is for /bin/sh. It implies Scratch.
	Script Text `json:"script,omitempty"`
	// Labels are for people and programs to know the job by. Those who see its state see them.
	Labels map[string]string `json:"labels,omitempty"`
	// Sources multiply, and the last varies fastest. With none there is one task.
	Sources []Source `json:"sources,omitempty"`

	// Dir is the absolute path where tasks run, as the machine identified by Host
	// sees it. [Client.Submit] fills in the working directory and this machine.
	Dir  Text   `json:"dir,omitempty"`
	Host string `json:"host,omitempty"`
	// Sandbox runs each attempt in a private directory instead. Inputs, Bundles,
	// Outputs and Snapshot imply it.
	Sandbox bool `json:"sandbox,omitempty"`
	// Inputs are put into the sandbox: files, directories and globs, with
	// placeholders, relative to Dir. [Client.Submit] uploads them, and a command such
	// as ./sim with them, and sends InputList and TaskInputList in their place.
	Inputs        []Text `json:"-"`
	InputList     string `json:"input_list,omitempty"`
	TaskInputList string `json:"task_input_list,omitempty"`
	// Bundles name what [Client.PutBundle] has stored. Each is a directory of
	// read-only files in the sandbox, as the bundle is at submission.
	Bundles []string `json:"bundles,omitempty"`
	// Progress, if set, follows the upload of Inputs. Calls come one at a time, and
	// hold it up until they return.
	Progress func(Progress) `json:"-"`
	// Outputs are what a task must leave in its sandbox, for [Client.Fetch].
	Outputs  []Text        `json:"outputs,omitempty"`
	Snapshot *SnapshotSpec `json:"snapshot,omitempty"`
	// Replicate says whether a task may run twice at once: "on", "off", or by default
	// "auto", which is on with Sandbox, Outputs or Snapshot.
	Replicate string `json:"replicate,omitempty"`
	// Env holds NAME=VALUE pairs.
	Env []Text `json:"env,omitempty"`
	// Stdout and Stderr are files that those streams are appended to, instead of the log. They may have
	// placeholders, and ${NAME} for a variable of the task's environment.
	Stdout Text `json:"stdout,omitempty"`
	Stderr Text `json:"stderr,omitempty"`
	// Scratch gives each attempt a TMPDIR of its own, which is removed when it ends.
	Scratch bool    `json:"scratch,omitempty"`
	Signals Signals `json:"signals,omitzero"`

	// CPUs, Memory in bytes, and GPUs are what each task needs. CPUs defaults to 1. GPUs is a
	// whole number, or a part of one GPU.
	CPUs      int     `json:"cpus,omitempty"`
	Memory    int64   `json:"memory,omitempty"`
	GPUs      float64 `json:"gpus,omitempty"`
	TimeLimit Seconds `json:"time_limit,omitempty"`
	// SoftMemory lets a task use more than its Memory, which then only places it.
	SoftMemory bool `json:"soft_memory,omitempty"`
	// Resources are the countable ones that each task needs, of the grid's or of its worker's.
	Resources map[string]int `json:"resources,omitempty"`
	// Nodes is the number of workers that each task spans. It has what it needs on each of them.
	Nodes int `json:"nodes,omitempty"`
	// Queues are those that it may run in. By default that is all which admit it.
	Queues []string `json:"queues,omitempty"`
	// Deadline is when it should have ended. It moves the job ahead, and ends nothing.
	Deadline time.Time `json:"deadline,omitzero"`
	// MaxOutput caps a task's stdout and stderr together. It defaults to 1 GiB.
	MaxOutput int64 `json:"max_output,omitempty"`
	// Require and Prefer are hard and soft conditions on a worker.
	Require []string `json:"require,omitempty"`
	Prefer  []string `json:"prefer,omitempty"`

	// Hold submits the job held.
	Hold bool `json:"hold,omitempty"`
	// A task that exits with a code of RequeueOn runs again, at no cost to its Retries. One that exits with
	// a code of HoldOn is held, and if there are any, so is one that cannot be started.
	RequeueOn []int `json:"requeue_on,omitempty"`
	HoldOn    []int `json:"hold_on,omitempty"`

	Retries     int `json:"retries,omitempty"`
	MaxFailures int `json:"max_failures,omitempty"`
	MaxRunning  int `json:"max_running,omitempty"`
	Priority    int `json:"priority,omitempty"`
	// Policy defaults to the server's.
	Policy string `json:"policy,omitempty"`
	// Size is each task's work, in any unit or as a duration, and Power the speed that it asks
	// for: low, medium, high or a number. Either may have placeholders, or name a column.
	Size  Text `json:"size,omitempty"`
	Power Text `json:"power,omitempty"`
	// Category is "compute", "memory", "storage" or "gpu", and Weights says how much each of those
	// matters. Both are for the reflective policies.
	Category string             `json:"category,omitempty"`
	Weights  map[string]float64 `json:"weights,omitempty"`
	// MaxWait is how long tasks wait before they go ahead of other jobs of the same priority.
	MaxWait Seconds `json:"max_wait,omitempty"`
	// OnLost is "rerun", the default, "wait" or "fail".
	OnLost string `json:"on_lost,omitempty"`

	// After lists what its tasks wait for.
	After []Dependency `json:"after,omitempty"`
	// Batch is how many items one process gets: a number, or "auto". Each argument that is a
	// placeholder is repeated for all of them.
	Batch string `json:"batch,omitempty"`
	// Resident makes a job with no tasks, for the calls of package skeleton. Its Command is the names of a program
	// and of a function in it, and its Inputs hold that program as OS-ARCH/NAME.
	Resident bool `json:"resident,omitempty"`

	// Interactive is set by [Client.Shell]. Reconnect is how long such a job waits for a client that is
	// not connected, and defaults to a minute.
	Interactive bool    `json:"interactive,omitempty"`
	Reconnect   Seconds `json:"reconnect,omitempty"`

	// Resume names an ended job with the same command. Items that succeeded there
	// count as having succeeded here.
	Resume int64 `json:"resume,omitempty"`

	// Signature is filled in by [Client.Submit], if the client's token is a login.
	Signature []byte `json:"signature,omitempty"`
}

// Signals are sent to all of a task's processes, and are named as in "USR1".
type Signals struct {
	// Stop takes the place of TERM when the task is cancelled, evicted or past a limit. It may be KILL.
	Stop string `json:"stop,omitempty"`
	// Suspend comes a second before it is suspended.
	Suspend string `json:"suspend,omitempty"`
	// Warn comes once it has run for WarnAfter.
	Warn      string  `json:"warn,omitempty"`
	WarnAfter Seconds `json:"warn_after,omitempty"`
}

// SnapshotSpec says how a task's progress is saved, so that it can go on elsewhere.
type SnapshotSpec struct {
	// Paths are the files that hold the progress, as for [JobSpec.Outputs].
	Paths []Text `json:"paths"`
	// Every defaults to 10 minutes. Grace is how long a task has to save when it is
	// asked to, and defaults to 30 seconds.
	Every Seconds `json:"every,omitempty"`
	Grace Seconds `json:"grace,omitempty"`
	// Signal, such as "USR1", asks the task to save.
	Signal string `json:"signal,omitempty"`
	// Save is a shell command that saves the task, whose first process is $SHEAF_PID.
	// Restore is one that runs in place of the task's when there is a snapshot.
	Save    Text `json:"save,omitempty"`
	Restore Text `json:"restore,omitempty"`
}

// Source gives tasks their values. Exactly one of Range, Values and List is set.
type Source struct {
	// Names are the placeholders of the source's columns. A source without names
	// has one column, which is {}.
	Names []Text `json:"names,omitempty"`
	// Range is "FIRST-LAST" or "FIRST-LAST:STEP".
	Range  string `json:"range,omitempty"`
	Values []Text `json:"values,omitempty"`
	// List is what [Client.UploadList] returned.
	List string `json:"list,omitempty"`
}
