package client

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"strconv"
)

// OutputMode says whether and when a watcher gets output.
type OutputMode string

// The modes. The zero value gives only a job's status.
const (
	// NoOutput gives each task as it ends, without its output.
	NoOutput OutputMode = "none"
	// WholeOutput gives each task's accepted output, in one stretch, when it ends.
	WholeOutput OutputMode = "whole"
	// LiveOutput gives output as it is written, also by attempts that then fail.
	LiveOutput OutputMode = "live"
)

// WatchOptions choose what to watch.
type WatchOptions struct {
	Tasks  string
	Output OutputMode
	// Ordered gives tasks and their output in task order, and not as they end.
	Ordered bool
}

// Event is something that a watcher is told. One of Job, Task, Output and
// Disconnected is set.
type Event struct {
	// Job is the job's status. It comes first, whenever it changes, and last.
	Job *Job `json:"job,omitempty"`
	// Task comes when an attempt has ended, after all its output. If the task
	// will be tried again, its state is [Waiting].
	Task   *Task   `json:"task,omitempty"`
	Output *Output `json:"output,omitempty"`
	// Disconnected says that the server has gone away. The watch goes on when it
	// is back, with nothing missed or repeated.
	Disconnected error `json:"-"`

	// Cursor, on a Task, is where a new request can take up.
	Cursor uint64 `json:"cursor,omitempty"`
	// Done is set on the last event: all the tasks that are watched have ended.
	Done bool `json:"done,omitempty"`
}

// Output is a piece of what an attempt wrote.
type Output struct {
	Index   int64  `json:"index"`
	Item    Text   `json:"item,omitempty"`
	Attempt int    `json:"attempt"`
	Stream  Stream `json:"stream"`
	Offset  int64  `json:"offset"`
	Data    []byte `json:"data"`
}

// Watch follows a job from its beginning until the chosen tasks have ended. It
// fails if the server cannot be reached at first, and outlasts any later outage.
func (c *Client) Watch(ctx context.Context, job int64, o WatchOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		w := &watch{client: c, job: job, options: o, seen: map[int64]*progress{}, asked: map[string]bool{}}
		for {
			err := w.follow(ctx, func(e Event) bool { return yield(e, nil) })
			switch refusal, _ := errors.AsType[*Error](err); {
			case err == nil:
				return
			case !w.begun || !errors.Is(err, ErrUnreachable) && (refusal == nil || refusal.Code != CodeDiskFull):
				yield(Event{}, err)
				return
			case w.connected:
				if w.connected = false; !yield(Event{Disconnected: err}, nil) {
					return
				}
			}
			pause(ctx)
		}
	}
}

// Wait returns a job's status once it has ended. Like [Client.Watch], it outlasts a
// restart of the server.
func (c *Client) Wait(ctx context.Context, job int64) (*Job, error) {
	var last *Job
	for event, err := range c.Watch(ctx, job, WatchOptions{}) {
		if err != nil {
			return nil, err
		}
		if event.Job != nil {
			last = event.Job
		}
	}
	return last, nil
}

type watch struct {
	client  *Client
	job     int64
	options WatchOptions

	begun, connected bool
	cursor           uint64
	seen             map[int64]*progress // by index, until the task ends
	asked            map[string]bool
}

// progress is how much of an attempt's output has been passed on.
type progress struct {
	attempt int
	bytes   map[Stream]int64
}

// follow makes one request. It returns nil when the watch is over.
func (w *watch) follow(ctx context.Context, yield func(Event) bool) error {
	query := url.Values{
		"tasks": {w.options.Tasks}, "output": {string(w.options.Output)},
		"ordered": {strconv.FormatBool(w.options.Ordered)}, "cursor": {strconv.FormatUint(w.cursor, 10)},
	}
	for event, err := range lines[Event](ctx, w.client, get(jobPath(w.job, "/events"), query)) {
		if err != nil {
			return err
		}
		w.begun, w.connected = true, true
		switch {
		case event.Output != nil && !w.trim(event.Output):
			continue
		case event.Task != nil:
			if w.cursor = event.Cursor; event.Task.State.Ended() {
				delete(w.seen, event.Task.Index)
			}
		case event.Job != nil:
			if proved := w.client.prove(ctx, event.Job, w.asked); proved != nil {
				event.Job.Obstacle, event.Job.Unshared = proved.Obstacle, proved.Unshared
			}
		}
		if !yield(event) || event.Done {
			return nil
		}
	}
	return &Error{CodeUnavailable, "the server ended the watch"}
}

// trim drops what was passed on before a reconnection, and reports whether
// anything is left.
func (w *watch) trim(o *Output) bool {
	p := w.seen[o.Index]
	if p == nil || p.attempt != o.Attempt {
		p = &progress{o.Attempt, map[Stream]int64{}}
		w.seen[o.Index] = p
	}
	repeated := min(max(p.bytes[o.Stream]-o.Offset, 0), int64(len(o.Data)))
	o.Data, o.Offset = o.Data[repeated:], o.Offset+repeated
	p.bytes[o.Stream] = max(p.bytes[o.Stream], o.Offset+int64(len(o.Data)))
	return len(o.Data) > 0
}
