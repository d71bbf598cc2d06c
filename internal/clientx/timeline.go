package clientx

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	"sheaf/client"
	"sheaf/internal/rest"
)

// Timeline is when and where a job's latest attempts ran, and how long its tasks take.
type Timeline struct {
	// Spans are those that are running and the last to have ended, by when they took their slots.
	// If the running do not all fit, they are those that began first, and leave half the room to the ended.
	// Earlier is set if the job has others.
	Spans   []Span `json:"spans"`
	Earlier bool   `json:"earlier,omitempty"`
	// Durations are those of the tasks that have succeeded.
	Durations Durations `json:"durations"`
}

// Span is one attempt's time in its slots.
type Span struct {
	// Task is an index, and Number counts that task's attempts from 1. A batch of several Tasks goes by its first.
	Task   int64  `json:"task"`
	Number int64  `json:"number"`
	Tasks  int64  `json:"tasks"`
	Worker string `json:"worker"`
	// Started is when it took its slots. It then waited for its inputs for TransferWait, and ran for
	// Duration, which for one that is running is up to now.
	Started      time.Time      `json:"started"`
	TransferWait client.Seconds `json:"transfer_wait,omitempty"`
	Duration     client.Seconds `json:"duration"`
	Fate         client.Fate    `json:"fate"`
	// Copy is set if its task already had an attempt under way, and Resumed if it went on from a snapshot.
	Copy    bool `json:"copy,omitempty"`
	Resumed bool `json:"resumed,omitempty"`
}

// Durations describes how long tasks took.
type Durations struct {
	// Count is how many tasks it rests on. For a large job, those are a sample from all through it.
	Count  int64          `json:"count"`
	Min    client.Seconds `json:"min"`
	Median client.Seconds `json:"median"`
	P90    client.Seconds `json:"p90"`
	Max    client.Seconds `json:"max"`
	// Bins count them in equal steps from Min to Max or, if Logarithmic, in equal ratios.
	Bins        []int64 `json:"bins"`
	Logarithmic bool    `json:"logarithmic,omitempty"`
}

// Timeline returns up to so many of a job's spans, and at most 10,000.
func (c Client) Timeline(ctx context.Context, job int64, spans int) (*Timeline, error) {
	return rest.Call[Timeline](ctx, c.api, get(jobPath(job, "/timeline"), url.Values{"limit": {fmt.Sprint(spans)}}))
}

// FailuresSoFar is [client.Client.Failures] for a caller that asks again and again, and cannot wait. Each call
// looks at up to 5,000 tasks that none before it has, so the groups may have fewer than have failed.
func (c Client) FailuresSoFar(ctx context.Context, job int64) ([]client.Failure, error) {
	return rest.Collect(rest.Lines[client.Failure](ctx, c.api, get(jobPath(job, "/failures"), url.Values{"quick": {"true"}}), json.Unmarshal))
}
