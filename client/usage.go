package client

import (
	"cmp"
	"context"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"time"

	"sheaf/internal/calendar"
	"sheaf/internal/rest"
)

// UsageFilter chooses attempts. The zero value is all that the caller may see: an administrator or viewer sees
// everyone's, and any other user their own.
type UsageFilter struct {
	// The moment Since is included, and the moment Until is not.
	Since, Until        time.Time
	User, Queue, Worker string
	Job                 int64
}

func (f UsageFilter) query() url.Values {
	query := url.Values{"user": {f.User}, "queue": {f.Queue}, "worker": {f.Worker}, "job": {strconv.FormatInt(f.Job, 10)}}
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			query.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return query
}

// Grouping is something that usage is added up by.
type Grouping string

// The groupings. Weeks are those of ISO 8601, and begin on Monday.
const (
	ByUser   Grouping = "user"
	ByQueue  Grouping = "queue"
	ByWorker Grouping = "worker"
	ByJob    Grouping = "job"
	ByDay    Grouping = "day"
	ByWeek   Grouping = "week"
	ByMonth  Grouping = "month"
)

// UsageOptions say what to add up, and how.
type UsageOptions struct {
	UsageFilter
	// By also orders the result, and may have one kind of period. Without any there is one total.
	By []Grouping
	// Zone is where periods begin and end. It defaults to [time.Local].
	Zone *time.Location
}

// Usage is what a group of attempts took. Times are split among the periods that an attempt spans,
// and cut off at the filter's. Attempts that are running count up to now.
type Usage struct {
	// Of these, only what was grouped by is set. A job comes with its user, and with its name or else
	// that of its program. Period is like 2026-12-26, 2026-W52 or 2026-12.
	Period string `json:"period,omitempty"`
	User   string `json:"user,omitempty"`
	Queue  string `json:"queue,omitempty"`
	Worker string `json:"worker,omitempty"`
	Job    int64  `json:"job,omitempty"`
	Name   string `json:"name,omitempty"`

	// Attempts counts a batch once, and Succeeded counts tasks. Both go by when an attempt ended.
	Attempts  int64 `json:"attempts"`
	Succeeded int64 `json:"succeeded"`
	// Duration adds up those of the attempts.
	Duration Seconds `json:"duration"`
	// CPUReserved is each duration times the CPUs that were reserved. Spent divides it.
	CPUReserved Seconds `json:"cpu_reserved"`
	Spent       Spent   `json:"spent"`
	// CPUUsed is the time that processes really took. It is not known for attempts that are running or
	// were lost, so compare it with CPUMeasured, which is CPUReserved without those.
	CPUUsed     Seconds `json:"cpu_used"`
	CPUMeasured Seconds `json:"cpu_measured"`
	GPUReserved Seconds `json:"gpu_reserved"`
	// MemoryReserved is in bytes times seconds. PeakMemory is the most bytes that one process took.
	MemoryReserved float64 `json:"memory_reserved"`
	PeakMemory     int64   `json:"peak_memory"`
}

// Spent divides reserved CPU time by what came of it.
type Spent struct {
	// Useful is the time of successes, and that which a snapshot saved from an eviction or a lost worker.
	Useful    Seconds `json:"useful"`
	Failed    Seconds `json:"failed"`
	Cancelled Seconds `json:"cancelled"`
	// LostCopy is the time of attempts that lost a race, or gave way to other work.
	LostCopy   Seconds `json:"lost_copy"`
	Evicted    Seconds `json:"evicted"`
	LostWorker Seconds `json:"lost_worker"`
	Running    Seconds `json:"running"`
}

// Add adds another group's figures.
func (u *Usage) Add(v Usage) {
	s, t := u.Spent, v.Spent
	u.Spent = Spent{
		s.Useful + t.Useful, s.Failed + t.Failed, s.Cancelled + t.Cancelled, s.LostCopy + t.LostCopy,
		s.Evicted + t.Evicted, s.LostWorker + t.LostWorker, s.Running + t.Running,
	}
	u.Attempts += v.Attempts
	u.Succeeded += v.Succeeded
	u.Duration += v.Duration
	u.CPUReserved += v.CPUReserved
	u.CPUUsed += v.CPUUsed
	u.CPUMeasured += v.CPUMeasured
	u.GPUReserved += v.GPUReserved
	u.MemoryReserved += v.MemoryReserved
	u.PeakMemory = max(u.PeakMemory, v.PeakMemory)
}

// Usage adds up what attempts have taken. A group without any is left out.
func (c *Client) Usage(ctx context.Context, o UsageOptions) ([]Usage, error) {
	query, by := o.query(), make([]string, len(o.By))
	for i, grouping := range o.By {
		by[i] = string(grouping)
	}
	query.Set("by", strings.Join(by, ","))
	query.Set("zone", calendar.ZoneOf(cmp.Or(o.Zone, time.Local), time.Now()).String())
	return rest.Collect(lines[Usage](ctx, c, get("/v1/usage", query)))
}

// Fate is what an attempt's time went to: a field of [Spent].
type Fate string

// The fates. More may be added.
const (
	FateUseful     Fate = "useful"
	FateFailed     Fate = "failed"
	FateCancelled  Fate = "cancelled"
	FateLostCopy   Fate = "lost_copy"
	FateEvicted    Fate = "evicted"
	FateLostWorker Fate = "lost_worker"
	FateRunning    Fate = "running"
)

// Attempt is one run of a task, or of a batch of tasks, on a worker.
type Attempt struct {
	Job int64 `json:"job"`
	// Name is the job's, or else that of its program.
	Name string `json:"name"`
	// Task is an index, and Number counts that task's attempts from 1. A batch goes by its first task.
	Task   int64 `json:"task"`
	Number int64 `json:"number"`
	// Tasks is more than 1 for a batch, and Succeeded counts those that it completed.
	Tasks     int64  `json:"tasks"`
	Succeeded int64  `json:"succeeded"`
	User      string `json:"user"`
	Queue     string `json:"queue"`
	Worker    string `json:"worker"`
	// Copy is set if its task already had an attempt under way.
	Copy bool `json:"copy"`
	// Member is set if this is only a further worker of an attempt that spans several.
	Member bool `json:"member"`

	// An attempt that is running or was lost is taken to have started when it was assigned.
	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started"`
	Ended     time.Time `json:"ended,omitzero"`
	Duration  Seconds   `json:"duration"`

	// Outcome is empty while it runs. ExitCode is as in [Task].
	Outcome  Outcome `json:"outcome,omitempty"`
	ExitCode *int    `json:"exit_code"`
	Fate     Fate    `json:"fate"`
	// Kept is the part of Duration that was useful although Fate is another: what a snapshot saved, or
	// the share of a batch's tasks that succeeded.
	Kept Seconds `json:"kept"`

	// CPUs, GPUs and Memory are what it reserved.
	CPUs   int     `json:"cpus"`
	GPUs   float64 `json:"gpus"`
	Memory int64   `json:"memory"`
	// CPUUsed and PeakMemory are nil if it is running or was lost.
	CPUUsed    *Seconds `json:"cpu_used"`
	PeakMemory *int64   `json:"peak_memory"`
}

// Attempts lists, whole, the attempts that ran at any time within a filter's, also those of jobs that
// have been forgotten. They come in about the order in which they ended, and the running ones last.
func (c *Client) Attempts(ctx context.Context, f UsageFilter) iter.Seq2[Attempt, error] {
	return lines[Attempt](ctx, c, get("/v1/usage/attempts", f.query()))
}
