package client

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"sheaf/internal/rest"
)

// This file has what package skeleton is built on. Most programs should use that.

// AddCalls gives a [JobSpec.Resident] job a task for each argument. First is the index that the first of
// them is to have, counting from 1, so that repeating a request adds nothing. It outlasts an outage.
//
// The job counts as ended whenever it has no calls left, and goes on when it is given more, unless it
// was cancelled. [CodeBusy] means that too many bytes of calls are unfinished for now.
func (c *Client) AddCalls(ctx context.Context, job, first int64, arguments [][]byte) error {
	request := rest.Request{Method: http.MethodPost, Path: jobPath(job, "/calls"), JSON: map[string]any{"first": first, "arguments": arguments}}
	for {
		if _, err := rest.Call[struct{}](ctx, c.api, request); !errors.Is(err, ErrUnreachable) {
			return err
		}
		pause(ctx)
	}
}

// Return is the end of a call.
type Return struct {
	Index int64 `json:"index"`
	// State is [Succeeded], [Failed] or [Cancelled].
	State State `json:"state"`
	// Value is what the program answered, if it did: the result, or the details of Error.
	Value  []byte `json:"value,omitempty"`
	Error  string `json:"error,omitempty"`
	Worker string `json:"worker,omitempty"`
	// Stdout and Stderr are the ends, up to 64 KiB, of what the program wrote during the batch of calls
	// that began with this one.
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	// Cursor is where a new request can take up.
	Cursor uint64 `json:"cursor,omitempty"`
}

// Returns yields the ends of a [JobSpec.Resident] job's calls as they come, until ctx ends. It outlasts
// an outage. A call may be yielded more than once if it was cancelled or retried.
func (c *Client) Returns(ctx context.Context, job int64) iter.Seq2[Return, error] {
	return func(yield func(Return, error) bool) {
		for cursor := uint64(0); ; pause(ctx) {
			for r, err := range lines[Return](ctx, c, get(jobPath(job, "/returns"), url.Values{"cursor": {strconv.FormatUint(cursor, 10)}})) {
				if errors.Is(err, ErrUnreachable) || hasCode(err, CodeDiskFull) {
					break
				}
				if cursor = max(cursor, r.Cursor); !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}
