package client

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"sheaf/internal/rest"
)

func jobPath(id int64, rest string) string { return "/v1/jobs/" + strconv.FormatInt(id, 10) + rest }

func get(path string, query url.Values) rest.Request {
	return rest.Request{Method: http.MethodGet, Path: path, Query: query}
}

func lines[T any](ctx context.Context, c *Client, request rest.Request) iter.Seq2[T, error] {
	return rest.Lines[T](ctx, c.api, request, decodeLine)
}

// decodeLine takes the data out of an output event before it reads the rest as JSON,
// which is several times faster than letting the JSON decoder scan it.
func decodeLine(line []byte, value any) error {
	event, isEvent := value.(*Event)
	head, data, hasData := bytes.Cut(line, []byte(`,"data":"`))
	data, last := bytes.CutSuffix(data, []byte("\"}}\n"))
	if isEvent && hasData && last && bytes.HasPrefix(head, []byte(`{"output":`)) {
		if raw, err := base64.StdEncoding.AppendDecode(nil, data); err == nil {
			event.Output = &Output{Data: raw}
			line = append(head, "}}"...) //nolint:gocritic // the data's place is free
		}
	}
	return json.Unmarshal(line, value)
}

// Job returns a job's status.
func (c *Client) Job(ctx context.Context, id int64) (*Job, error) {
	return rest.Call[Job](ctx, c.api, get(jobPath(id, ""), nil))
}

// JobsOptions choose which jobs to list.
type JobsOptions struct {
	// Ended is how many of the newest ended jobs to include. If it is negative,
	// all are.
	Ended int
	// MaxUnfinished, if it is not 0, is the most of the others to include: first those that run, and then the oldest.
	MaxUnfinished int
}

// Jobs lists every job that has not ended, and some that have, oldest first.
func (c *Client) Jobs(ctx context.Context, o JobsOptions) ([]Job, error) {
	return rest.Collect(lines[Job](ctx, c, get("/v1/jobs", url.Values{"ended": {strconv.Itoa(o.Ended)}, "max_unfinished": {strconv.Itoa(o.MaxUnfinished)}})))
}

// TasksOptions choose which tasks to list.
type TasksOptions struct {
	Tasks string
	// State, if set, keeps only the tasks in that state.
	State State
	// Unfinished keeps only those that have not ended.
	Unfinished bool
	// Singly lists each task by itself, with its item, also if it has had no attempt.
	Singly bool
	// From leaves out those with a lower index, and Limit, if it is not 0, ends the list after so many entries.
	From  int64
	Limit int
}

// Tasks lists a job's tasks in order. Tasks that have had no attempt come as runs,
// unless [TasksOptions.Singly] is set: see [Task.Count].
func (c *Client) Tasks(ctx context.Context, job int64, o TasksOptions) iter.Seq2[Task, error] {
	query := url.Values{"tasks": {o.Tasks}, "state": {string(o.State)}, "unfinished": {strconv.FormatBool(o.Unfinished)}}
	query.Set("singly", strconv.FormatBool(o.Singly))
	query.Set("from", strconv.FormatInt(o.From, 10))
	query.Set("limit", strconv.Itoa(o.Limit))
	return lines[Task](ctx, c, get(jobPath(job, "/tasks"), query))
}

// Failures groups a job's failed tasks by their error and the last line of their
// stderr, the largest group first. It looks at the first 100,000.
func (c *Client) Failures(ctx context.Context, job int64, tasks string) ([]Failure, error) {
	return rest.Collect(lines[Failure](ctx, c, get(jobPath(job, "/failures"), url.Values{"tasks": {tasks}})))
}

// Stream is one of a task's two streams of output.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// LogsOptions choose which output to read.
type LogsOptions struct {
	Tasks string
	// Stream defaults to [Stdout].
	Stream Stream
	// Tail, if it is not 0, keeps only so many bytes from the end of each task's output.
	Tail int64
}

// Logs returns the tasks' output as raw bytes in task order: the accepted output
// of tasks that have ended, and what running ones have written so far.
func (c *Client) Logs(ctx context.Context, job int64, o LogsOptions) (io.ReadCloser, error) {
	query := url.Values{"tasks": {o.Tasks}, "stream": {string(o.Stream)}, "tail": {strconv.FormatInt(o.Tail, 10)}}
	return c.api.Open(ctx, get(jobPath(job, "/logs"), query))
}

// Change is the result of acting on a job's tasks.
type Change struct {
	// Changed counts the tasks that the action applied to.
	Changed int64 `json:"changed"`
	Job     Job   `json:"job"`
}

func (c *Client) change(ctx context.Context, job int64, action string, body map[string]any) (*Change, error) {
	return rest.Call[Change](ctx, c.api, rest.Request{Method: http.MethodPost, Path: jobPath(job, "/"+action), JSON: body})
}

// Cancel ends tasks. Running ones count as running until their processes are gone.
func (c *Client) Cancel(ctx context.Context, job int64, tasks string) (*Change, error) {
	return c.change(ctx, job, "cancel", map[string]any{"tasks": tasks})
}

// Hold keeps tasks from starting. Running ones go on.
func (c *Client) Hold(ctx context.Context, job int64, tasks string) (*Change, error) {
	return c.change(ctx, job, "hold", map[string]any{"tasks": tasks})
}

// Suspend is [Client.Hold] that also freezes the tasks that are running. They keep their slots, and
// their time limits stand still.
func (c *Client) Suspend(ctx context.Context, job int64, tasks string) (*Change, error) {
	return c.change(ctx, job, "suspend", map[string]any{"tasks": tasks})
}

// Release undoes [Client.Hold], [Client.Suspend], and the holds of [JobSpec].
func (c *Client) Release(ctx context.Context, job int64, tasks string) (*Change, error) {
	return c.change(ctx, job, "release", map[string]any{"tasks": tasks})
}

// RetryOptions choose which tasks to run again.
type RetryOptions struct {
	Tasks string
	// Cancelled includes tasks that a user cancelled.
	Cancelled bool
}

// Retry runs failed tasks again, and those that were skipped because MaxFailures
// was reached.
func (c *Client) Retry(ctx context.Context, job int64, o RetryOptions) (*Change, error) {
	return c.change(ctx, job, "retry", map[string]any{"tasks": o.Tasks, "cancelled": o.Cancelled})
}
