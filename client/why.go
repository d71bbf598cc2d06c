package client

import (
	"context"
	"net/url"

	"sheaf/internal/rest"
)

// Explanation says why a job or a task waits, or runs where it does. Its sentences are for
// people, and their wording may change.
type Explanation struct {
	State    State    `json:"state"`
	Summary  string   `json:"summary"`
	Details  []string `json:"details,omitempty"`
	Remedies []string `json:"remedies,omitempty"`

	// The rest is set while something waits for a slot. Workers counts those that are connected,
	// and Fit those of them that could run the job.
	Workers int `json:"workers,omitempty"`
	Fit     int `json:"fit,omitempty"`
	// RuledOut counts a worker under each thing that keeps the job off it.
	RuledOut []Exclusion `json:"ruled_out,omitempty"`
	// Ahead lists the first few jobs that are served before it, and wait for the same workers.
	Ahead []Rival `json:"ahead,omitempty"`
}

// Exclusion is one thing that keeps a job off some workers.
type Exclusion struct {
	Reason  string `json:"reason"`
	Workers int    `json:"workers"`
}

// Rival is a job, its user, and how many of its tasks wait.
type Rival struct {
	Job     int64  `json:"job"`
	User    string `json:"user"`
	Waiting int64  `json:"waiting"`
}

// Why explains a job or, if task is not empty, its task of that index.
func (c *Client) Why(ctx context.Context, job int64, task string) (*Explanation, error) {
	return rest.Call[Explanation](ctx, c.api, get(jobPath(job, "/why"), url.Values{"task": {task}}))
}
