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
	// Sources multiply, and the last varies fastest. With none there is one task.
	Sources []Source `json:"sources,omitempty"`

	// Dir is the absolute path where tasks run, as the machine identified by Host
	// sees it. [Client.Submit] fills in the working directory and this machine.
	Dir  Text   `json:"dir,omitempty"`
	Host string `json:"host,omitempty"`
	// Sandbox runs each attempt in a private directory instead.
	Sandbox bool `json:"sandbox,omitempty"`
	// Env holds NAME=VALUE pairs.
	Env []Text `json:"env,omitempty"`

	// CPUs, Memory in bytes, and GPUs are what each task needs. CPUs defaults to 1.
	CPUs      int     `json:"cpus,omitempty"`
	Memory    int64   `json:"memory,omitempty"`
	GPUs      int     `json:"gpus,omitempty"`
	TimeLimit Seconds `json:"time_limit,omitempty"`
	// MaxOutput caps a task's stdout and stderr together. It defaults to 1 GiB.
	MaxOutput int64 `json:"max_output,omitempty"`
	// Require and Prefer are hard and soft conditions on a worker.
	Require []string `json:"require,omitempty"`
	Prefer  []string `json:"prefer,omitempty"`

	Retries     int    `json:"retries,omitempty"`
	MaxFailures int    `json:"max_failures,omitempty"`
	MaxRunning  int    `json:"max_running,omitempty"`
	Priority    int    `json:"priority,omitempty"`
	Policy      string `json:"policy,omitempty"`
	// OnLost is "rerun", the default, "wait" or "fail".
	OnLost string `json:"on_lost,omitempty"`

	// Resume names an ended job with the same command. Items that succeeded there
	// count as having succeeded here.
	Resume int64 `json:"resume,omitempty"`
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

// State is the state of a job or a task.
type State string

// The states of jobs and tasks.
const (
	Waiting   State = "waiting"
	Held      State = "held"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether nothing more will happen without a retry.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Job is a job's status.
type Job struct {
	ID      int64  `json:"id"`
	Name    string `json:"name"`
	Owner   string `json:"owner"`
	State   State  `json:"state"`
	Tasks   Counts `json:"tasks"`
	Command []Text `json:"command"`
	// Dir is empty for a sandboxed job.
	Dir      Text   `json:"dir,omitempty"`
	Host     string `json:"host,omitempty"`
	Priority int    `json:"priority"`
	Policy   string `json:"policy"`

	// Held counts the waiting tasks that are held, Resumed the succeeded ones that
	// were done in an earlier job, and Skipped the cancelled ones that were left
	// out because MaxFailures was reached.
	Held    int64 `json:"held,omitempty"`
	Resumed int64 `json:"resumed,omitempty"`
	Skipped int64 `json:"skipped,omitempty"`

	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	// ETA is the estimated time left, or nil if there is no telling.
	ETA *Seconds `json:"eta"`

	// Obstacle, if set, is why no present worker can run the job.
	Obstacle *Obstacle `json:"obstacle,omitempty"`
	// Unshared names the workers that could run the job if they were known to see
	// its directory.
	Unshared []string `json:"unshared,omitempty"`
	// Warnings are set only by [Client.Submit].
	Warnings []string `json:"warnings,omitempty"`
}

// Counts are a job's tasks by state. They add up to Total.
type Counts struct {
	Total     int64 `json:"total"`
	Waiting   int64 `json:"waiting"`
	Running   int64 `json:"running"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
}

// Obstacle is why no present worker can run a job.
type Obstacle struct {
	Reason string `json:"reason"`
	// Lasting is set if only another worker would help.
	Lasting bool `json:"lasting"`
}

// Task is a task's status, with the details of its latest attempt.
type Task struct {
	Index int64 `json:"index"`
	// Count and Step are set if this stands for Count tasks, from Index on and
	// Step apart, that are in the same state and have had no attempt.
	Count int64 `json:"count,omitempty"`
	Step  int64 `json:"step,omitempty"`

	State State `json:"state"`
	// Item is the task's values, joined with spaces.
	Item Text `json:"item,omitempty"`
	// ExitCode is nil unless a process ran to an end. It is 128 plus the number of
	// a fatal signal, and 127 for a command that was not found.
	ExitCode *int   `json:"exit_code"`
	Worker   string `json:"worker"`
	Attempts int    `json:"attempts"`
	// Error says why the latest attempt did not succeed.
	Error string `json:"error,omitempty"`
	// Reason says why an attempt that is under way was placed on its worker.
	Reason string `json:"reason,omitempty"`

	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Duration Seconds   `json:"duration,omitempty"`
	CPU      Seconds   `json:"cpu,omitempty"`
}

// Failure is a group of tasks that failed in the same way.
type Failure struct {
	Error string `json:"error"`
	Count int64  `json:"count"`
	// Tasks lists the first of them, as in "4,7-9".
	Tasks string `json:"tasks"`
	// Example is the first of them, and Stderr the end of what it wrote there.
	Example Task `json:"example"`
	Stderr  Text `json:"stderr"`
}

// Worker is a worker's status. Sizes are in bytes.
type Worker struct {
	Name string `json:"name"`
	// State is "ready" or "lost", and has been so Since.
	State string    `json:"state"`
	Since time.Time `json:"since"`
	// Slots, Memory and GPUs are what it offers.
	Slots     int   `json:"slots"`
	SlotsUsed int   `json:"slots_used"`
	Memory    int64 `json:"memory"`
	GPUs      int   `json:"gpus"`
	// Running and Queued count its tasks.
	Running int `json:"running"`
	Queued  int `json:"queued"`

	Hostname   string            `json:"hostname"`
	OS         string            `json:"os"`
	Arch       string            `json:"arch"`
	Cores      int               `json:"cores"`
	Cache      int64             `json:"cache"`
	GPUModel   string            `json:"gpu_model,omitempty"`
	Benchmark  float64           `json:"benchmark"`
	FreeMemory int64             `json:"free_memory"`
	FreeDisk   int64             `json:"free_disk"`
	Load       float64           `json:"load"`
	Latency    Seconds           `json:"latency"`
	Labels     map[string]string `json:"labels,omitempty"`
	Shared     []string          `json:"shared,omitempty"`
	Version    string            `json:"version"`
	// Skew is how far its clock is ahead of the server's.
	Skew Seconds `json:"skew"`
}

// Token is a new token.
type Token struct {
	Token     string    `json:"token"`
	Addresses []string  `json:"addresses"`
	Expires   time.Time `json:"expires,omitzero"`
}
