package clientx

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"sheaf/client"
	"sheaf/internal/rest"
	"sheaf/internal/wait"
)

// This file has what package skeleton is built on.

// AddCalls gives a [client.JobSpec.Resident] job a task for each argument. First is the index that the first of
// them is to have, counting from 1, so that repeating a request adds nothing. It outlasts an outage.
//
// The job counts as ended whenever it has no calls left, and goes on when it is given more, unless it
// was cancelled. [client.CodeBusy] means that too many bytes of calls are unfinished for now.
func (c Client) AddCalls(ctx context.Context, job, first int64, arguments [][]byte) error {
	request := rest.Request{Method: http.MethodPost, Path: jobPath(job, "/calls"), JSON: map[string]any{"first": first, "arguments": arguments}}
	for {
		if _, err := rest.Call[struct{}](ctx, c.api, request); !errors.Is(err, client.ErrUnreachable) {
			return err
		}
		wait.For(ctx, retryPause)
	}
}

// Return is the end of a call.
type Return struct {
	Index int64 `json:"index"`
	// State is [client.Succeeded], [client.Failed] or [client.Cancelled].
	State client.State `json:"state"`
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

// Returns yields the ends of a [client.JobSpec.Resident] job's calls as they come, until ctx ends. It outlasts
// an outage. A call may be yielded more than once if it was cancelled or retried.
func (c Client) Returns(ctx context.Context, job int64) iter.Seq2[Return, error] {
	return func(yield func(Return, error) bool) {
		for cursor := uint64(0); ; wait.For(ctx, retryPause) {
			for r, err := range rest.Lines[Return](ctx, c.api, get(jobPath(job, "/returns"), url.Values{"cursor": {strconv.FormatUint(cursor, 10)}}), json.Unmarshal) {
				if refusal, _ := errors.AsType[*client.Error](err); errors.Is(err, client.ErrUnreachable) || refusal != nil && refusal.Code == client.CodeDiskFull {
					break
				}
				if cursor = max(cursor, r.Cursor); !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}
