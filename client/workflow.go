package client

import (
	"context"
	"net/http"
	"slices"

	"sheaf/internal/rest"
)

// Wait says what of an earlier job a task waits for.
type Wait string

// The waits. More may be added.
const (
	// WaitSuccess is for the whole job to succeed. It is the default.
	WaitSuccess Wait = "success"
	// WaitEach is for its task of the same index to succeed.
	WaitEach Wait = "each"
	// WaitEnd is for the whole job to end, in any way.
	WaitEnd Wait = "end"
	// WaitEachEnd is for its task of the same index to end, in any way.
	WaitEachEnd Wait = "each_end"
)

// Dependency makes a job's tasks wait for another job. A task fails, without running, once what it
// waits for can no longer happen. Retrying that lets it wait again.
type Dependency struct {
	// Job is the other job's id. Within a workflow, Name may stand for it.
	Job  int64  `json:"job,omitempty"`
	Name string `json:"name,omitempty"`
	For  Wait   `json:"for,omitempty"`
	// Outputs puts the output files of what is waited for into the task's sandbox: with [WaitEach] at
	// their own paths, and with [WaitSuccess] where [Client.Fetch] would deliver them.
	Outputs bool `json:"outputs,omitempty"`
}

// SubmitWorkflow submits jobs that depend on each other by name, either all or none. It returns
// their statuses in the same order. Their ids follow the order in which they are served: a job
// comes after those that it waits for, and otherwise as their policy ranks it within the graph.
func (c *Client) SubmitWorkflow(ctx context.Context, specs []JobSpec) (jobs []Job, err error) {
	for round := 1; ; round++ {
		ready := slices.Clone(specs)
		for i := range ready {
			if err := c.complete(ctx, ready[i], func(s JobSpec) error { ready[i] = c.signed(s); return nil }); err != nil {
				return nil, concerning(ready[i].Name, err)
			}
		}
		answer, err := settle[[]Job](ctx, c, rest.Request{Method: http.MethodPost, Path: "/v1/workflows", JSON: map[string]any{"jobs": ready}})
		if hasCode(err, CodeMissing) && round < maxRounds { // an input was removed meanwhile
			continue
		} else if err != nil {
			return nil, err
		}
		for i := range *answer {
			c.share(ctx, &(*answer)[i])
		}
		return *answer, nil
	}
}
