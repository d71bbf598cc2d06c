package client

import (
	"context"
	"net/http"
	"time"

	"sheaf/internal/rest"
)

// Alteration says what to change of a job. Its fields are as in [JobSpec]. One that is nil stays as
// it is, and one that points to zero is as if it had not been given.
type Alteration struct {
	Name       *string    `json:"name,omitempty"`
	Priority   *int       `json:"priority,omitempty"`
	MaxRunning *int       `json:"max_running,omitempty"`
	Retries    *int       `json:"retries,omitempty"`
	Deadline   *time.Time `json:"deadline,omitempty"`
	TimeLimit  *Seconds   `json:"time_limit,omitempty"`
	Signals    *Signals   `json:"signals,omitempty"`
	SoftMemory *bool      `json:"soft_memory,omitempty"`

	// These are replaced whole, unless they are nil.
	Queues  []string `json:"queues,omitzero"`
	Require []string `json:"require,omitzero"`
	Prefer  []string `json:"prefer,omitzero"`
	// Labels are added to the job's. An empty value removes its label.
	Labels map[string]string `json:"labels,omitempty"`

	// These can change only while none of the job's tasks is on a worker. It can wait only for earlier jobs.
	After     []Dependency   `json:"after,omitzero"`
	CPUs      *int           `json:"cpus,omitempty"`
	Memory    *int64         `json:"memory,omitempty"`
	GPUs      *float64       `json:"gpus,omitempty"`
	Resources map[string]int `json:"resources,omitzero"`

	// Only the job's own user can change these, and the server then signs the job on their behalf. Env is
	// added to the job's.
	Env    []Text `json:"env,omitempty"`
	Stdout *Text  `json:"stdout,omitempty"`
	Stderr *Text  `json:"stderr,omitempty"`
}

// Alter changes a job, wholly or not at all, and returns its status. Attempts that have started go on
// as they began.
func (c *Client) Alter(ctx context.Context, job int64, a Alteration) (*Job, error) {
	return rest.Call[Job](ctx, c.api, rest.Request{Method: http.MethodPost, Path: jobPath(job, "/alter"), JSON: a})
}
