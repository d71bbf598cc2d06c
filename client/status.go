package client

import "time"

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
	User    string `json:"user"`
	State   State  `json:"state"`
	Tasks   Counts `json:"tasks"`
	Command []Text `json:"command"`
	// Labels, Stdout and Stderr are as in [JobSpec].
	Labels map[string]string `json:"labels,omitempty"`
	Stdout Text              `json:"stdout,omitempty"`
	Stderr Text              `json:"stderr,omitempty"`
	// SignedBy is the fingerprint of the key that its user signed it with, or "server" if it came
	// with a bare token and the server signed on their behalf.
	SignedBy string `json:"signed_by"`
	// Dir is empty for a sandboxed job.
	Dir      Text   `json:"dir,omitempty"`
	Host     string `json:"host,omitempty"`
	Priority int    `json:"priority"`
	Policy   string `json:"policy"`
	// These are as in [JobSpec].
	CPUs       int            `json:"cpus"`
	Memory     int64          `json:"memory,omitempty"`
	GPUs       float64        `json:"gpus,omitempty"`
	Resources  map[string]int `json:"resources,omitempty"`
	Nodes      int            `json:"nodes,omitempty"`
	Queues     []string       `json:"queues,omitempty"`
	Deadline   time.Time      `json:"deadline,omitzero"`
	TimeLimit  Seconds        `json:"time_limit,omitempty"`
	MaxRunning int            `json:"max_running,omitempty"`

	// After is what it waits for, each with its id and name, and Dependents the jobs that wait for it.
	After      []Dependency `json:"after,omitempty"`
	Dependents []int64      `json:"dependents,omitempty"`
	// Blocked counts the waiting tasks that wait for other jobs, and Stranded the failed ones that never ran,
	// because what they waited for did not succeed.
	Blocked  int64 `json:"blocked,omitempty"`
	Stranded int64 `json:"stranded,omitempty"`
	// Batches is nil unless its tasks run in batches.
	Batches *Batches `json:"batches,omitempty"`

	// Held counts the waiting tasks that are held, Resumed the succeeded ones that
	// were done in an earlier job, and Skipped the cancelled ones that were left
	// out because MaxFailures was reached.
	Held    int64 `json:"held,omitempty"`
	Resumed int64 `json:"resumed,omitempty"`
	Skipped int64 `json:"skipped,omitempty"`
	// Suspended counts the running tasks that are, and Halted the held ones that [JobSpec.HoldOn] has held.
	Suspended int64 `json:"suspended,omitempty"`
	Halted    int64 `json:"halted,omitempty"`

	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	// ETA is the estimated time left, or nil if there is no telling.
	ETA *Seconds `json:"eta"`
	// ETALow and ETAHigh are a range around it that is meant to hold four times in five.
	ETALow  *Seconds `json:"eta_low"`
	ETAHigh *Seconds `json:"eta_high"`
	// InForce is set once a policy that chooses among others, such as auto, has chosen.
	InForce *InForce `json:"in_force,omitempty"`

	// Transfer is what it has taken to bring inputs to workers. Fetching counts the running tasks that
	// still wait for theirs.
	Transfer Transfer `json:"transfer"`
	Fetching int64    `json:"fetching,omitempty"`
	// Interactive is set for a job of [Client.Shell].
	Interactive bool `json:"interactive,omitempty"`
	// Outputs is set if the tasks deliver files.
	Outputs bool `json:"outputs,omitempty"`
	// Copies is nil unless the tasks may be copied, and Snapshots unless they take any.
	Copies    *Copies    `json:"copies,omitempty"`
	Snapshots *Snapshots `json:"snapshots,omitempty"`

	// Obstacle, if set, is why no present worker can take the job.
	Obstacle *Obstacle `json:"obstacle,omitempty"`
	// Unshared names the workers that could run the job if they were known to see
	// its directory.
	Unshared []string `json:"unshared,omitempty"`
	// Warnings are set only by [Client.Submit].
	Warnings []string `json:"warnings,omitempty"`
}

// InForce is the policy that places a job's tasks now, and why it was chosen.
type InForce struct {
	Policy string    `json:"policy"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Before is the one that it replaced, if any.
	Before string `json:"before,omitempty"`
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

// Batches describes the processes of a job whose tasks run in batches.
type Batches struct {
	// Count is how many have ended, and Largest the most tasks in one.
	Count   int64 `json:"count"`
	Largest int   `json:"largest"`
	// Startup is what each has been measured to cost besides its tasks, or 0.
	Startup Seconds `json:"startup"`
}

// Transfer is what it took to bring inputs to workers.
type Transfer struct {
	// FromServer and FromPeers are the bytes that crossed the network, after compression.
	FromServer int64 `json:"from_server"`
	FromPeers  int64 `json:"from_peers"`
	// Wait is the time that attempts spent in their slots before their inputs were in place. It is
	// added when they end, and is no part of their durations.
	Wait Seconds `json:"wait"`
}

// Copies is what came of a job's copies.
type Copies struct {
	Made int `json:"made"`
	Won  int `json:"won"`
	// Waste is the time of the copies that did not win, multiplied by their CPUs.
	Waste Seconds `json:"waste"`
}

// Snapshots describes the snapshots that the server has of a job's tasks.
type Snapshots struct {
	Tasks  int       `json:"tasks"`
	Oldest time.Time `json:"oldest,omitzero"`
}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes. More may be added.
const (
	OutcomeSucceeded   Outcome = "succeeded"
	OutcomeFailed      Outcome = "failed"
	OutcomeNotStarted  Outcome = "not_started"
	OutcomeTimeLimit   Outcome = "time_limit"
	OutcomeOutputLimit Outcome = "output_limit"
	OutcomeOutOfMemory Outcome = "out_of_memory"
	OutcomeCancelled   Outcome = "cancelled"
	OutcomeEvicted     Outcome = "evicted"
	OutcomeLost        Outcome = "lost"
	OutcomeWorkerError Outcome = "worker_error"
	// OutcomeStranded is for a task that failed without an attempt.
	OutcomeStranded Outcome = "stranded"
)

// Obstacle is why no present worker can take a job, other than being full.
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
	// Blocked is set if it is waiting for other tasks or jobs, and Halted if [JobSpec.HoldOn] has held it.
	Blocked bool `json:"blocked,omitempty"`
	Halted  bool `json:"halted,omitempty"`
	// Held is set if it is running, and would not start again. Suspended implies that.
	Held      bool `json:"held,omitempty"`
	Suspended bool `json:"suspended,omitempty"`
	// Item is the task's values, joined with spaces.
	Item Text `json:"item,omitempty"`
	// Size is nil unless the job gives sizes.
	Size *float64 `json:"size,omitempty"`
	// ExitCode is nil unless a process ran to an end. It is 128 plus the number of
	// a fatal signal, and 127 for a command that was not found.
	ExitCode *int `json:"exit_code"`
	// Signal names that signal, as in "SIGKILL".
	Signal   string `json:"signal,omitempty"`
	Worker   string `json:"worker"`
	Attempts int    `json:"attempts"`
	// Outcome is empty while an attempt is under way.
	Outcome Outcome `json:"outcome,omitempty"`
	// Error says why the latest attempt did not succeed.
	Error string `json:"error,omitempty"`
	// Reason says why an attempt that is under way was placed on its worker.
	Reason string `json:"reason,omitempty"`
	// Copies names the workers on which copies of it are running.
	Copies []string `json:"copies,omitempty"`
	// While it is under way, Queue is the one that it runs in, and Members its workers beside the first.
	Queue   string   `json:"queue,omitempty"`
	Members []string `json:"members,omitempty"`
	// Snapshot is when its best snapshot reached the server.
	Snapshot time.Time `json:"snapshot,omitzero"`

	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Duration Seconds   `json:"duration,omitempty"`
	CPUUsed  Seconds   `json:"cpu_used,omitempty"`
	// PeakMemory is the most bytes that one of its processes took.
	PeakMemory int64 `json:"peak_memory,omitempty"`
	// Batch is the number of tasks in the attempt, if there were several. They share its duration
	// evenly, and the first has its logs.
	Batch int `json:"batch,omitempty"`
	// Transfer is nil unless the attempt had to fetch or wait for inputs.
	Transfer *Transfer `json:"transfer,omitempty"`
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
	// Cause is set for stranded tasks: it is the job to retry.
	Cause int64 `json:"cause,omitempty"`
}

// Worker is a worker's status. Sizes are in bytes.
type Worker struct {
	Name string `json:"name"`
	// State is "ready", "owner", "draining", "quarantined", "lost", "pending" or "revoked", and more
	// may be added. Reason says why it counts as in use by its owner or is in quarantine, or who asks for approval.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Since is when it last connected, was lost, or had a drain or quarantine changed.
	Since time.Time `json:"since"`
	// Slots, Memory and GPUs are what it offers.
	Slots     int   `json:"slots"`
	SlotsUsed int   `json:"slots_used"`
	Memory    int64 `json:"memory"`
	GPUs      int   `json:"gpus"`
	// Resources are its countable ones. Groups, Queues and PolicyGroup are its place in the grid's configuration.
	Resources   map[string]int `json:"resources,omitempty"`
	Groups      []string       `json:"groups,omitempty"`
	Queues      []string       `json:"queues,omitempty"`
	PolicyGroup string         `json:"policy_group,omitempty"`
	// Running and Queued count its tasks.
	Running int `json:"running"`
	Queued  int `json:"queued"`
	// Attempts counts those that have run on it and ended.
	Attempts int64 `json:"attempts"`
	// TimeLeft, if set, is how much longer it runs tasks. One that is Ephemeral is forgotten once it has
	// gone, and until then Left says that it went in good order.
	TimeLeft  *Seconds `json:"time_left,omitempty"`
	Ephemeral bool     `json:"ephemeral,omitempty"`
	Left      bool     `json:"left,omitempty"`

	Hostname   string            `json:"hostname"`
	OS         string            `json:"os"`
	Arch       string            `json:"arch"`
	Cores      int               `json:"cores"`
	CPUCache   int64             `json:"cpu_cache"`
	GPUModel   string            `json:"gpu_model,omitempty"`
	Benchmark  float64           `json:"benchmark"`
	FreeMemory int64             `json:"free_memory"`
	FreeDisk   int64             `json:"free_disk"`
	Load       float64           `json:"load"`
	Latency    Seconds           `json:"latency"`
	Labels     map[string]string `json:"labels,omitempty"`
	Shared     []string          `json:"shared,omitempty"`
	Version    string            `json:"version"`
	// CacheUsed is the size of the inputs that it keeps, and CacheLimit the most that it would.
	CacheUsed  int64 `json:"cache_used"`
	CacheLimit int64 `json:"cache_limit"`
	// Bandwidth is the bytes a second at which it has lately got inputs, or 0 before it has got enough to tell.
	Bandwidth int64 `json:"bandwidth"`
	// Serves is the address at which it passes inputs on to other workers, if it does.
	Serves string `json:"serves,omitempty"`
	// Root says that it runs each task under its user's account, and GridOwnerOnly that it runs only
	// the tasks of the grid's owner, as it must if it has a server's account.
	Root          bool `json:"root,omitempty"`
	GridOwnerOnly bool `json:"grid_owner_only,omitempty"`
	// Skew is how far its clock is ahead of the server's.
	Skew Seconds `json:"skew"`
}
