package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sheaf/internal/rest"
)

// OutputMode says whether and when a watcher gets output.
type OutputMode string

// The modes. The zero value gives only a job's status.
const (
	// NoOutput gives each task as it ends, without its output.
	NoOutput OutputMode = "none"
	// WholeOutput gives each task's accepted output, in one stretch, when it ends.
	WholeOutput OutputMode = "whole"
	// LiveOutput gives output as it is written, also by attempts that then fail. Of a
	// task with copies it follows the oldest attempt, and ends with the winner.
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
// outlasts an outage, unless this client has never reached the server.
func (c *Client) Watch(ctx context.Context, job int64, o WatchOptions) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		w := &watch{
			client: c, job: job, options: o, connected: true, seen: map[streamKey]*progress{}, asked: map[string]bool{},
			failed: map[int64]bool{}, failedEarlier: map[int64]bool{},
		}
		for {
			err := w.follow(ctx, func(e Event) bool { return yield(e, nil) })
			switch refusal, _ := errors.AsType[*Error](err); {
			case err == nil:
				return
			case !c.api.Reached() || !errors.Is(err, ErrUnreachable) && (refusal == nil || refusal.Code != CodeDiskFull):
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

	connected bool
	cursor    uint64
	seen      map[streamKey]*progress // until the task ends or fails
	asked     map[string]bool
	// An ordered watch has passed the failed tasks. The server sends one that then
	// succeeds after all, but knows only those of the current request.
	failed, failedEarlier map[int64]bool
}

// remembered is how much of each stream of a running task a watch keeps.
const remembered = 1 << 20

// progress is how much of one stream of a task has been passed on.
type progress struct {
	attempt int
	bytes   int64
	// start is the beginning of it.
	start []byte
}

type streamKey struct {
	index  int64
	stream Stream
}

// follow makes one request. It returns nil when the watch is over.
func (w *watch) follow(ctx context.Context, yield func(Event) bool) error {
	query := url.Values{
		"tasks": {w.options.Tasks}, "output": {string(w.options.Output)},
		"ordered": {strconv.FormatBool(w.options.Ordered)}, "cursor": {strconv.FormatUint(w.cursor, 10)},
	}
	maps.Copy(w.failedEarlier, w.failed)
	clear(w.failed)
	var last *Event
	for event, err := range lines[Event](ctx, w.client, get(jobPath(w.job, "/events"), query)) {
		if last != nil {
			break
		} else if err != nil {
			return err
		}
		w.connected = true
		switch {
		case event.Output != nil && !w.trim(event.Output):
			continue
		case event.Task != nil:
			t := event.Task
			if delete(w.failed, t.Index); w.options.Ordered && t.State != Succeeded {
				w.failed[t.Index] = true
			}
			if w.cursor = event.Cursor; t.State.Ended() || t.Outcome != OutcomeEvicted && t.Outcome != OutcomeLost {
				delete(w.seen, streamKey{t.Index, Stdout})
				delete(w.seen, streamKey{t.Index, Stderr})
			}
		case event.Job != nil:
			if proved := w.client.prove(ctx, event.Job, w.asked); proved != nil {
				event.Job.Obstacle, event.Job.Unshared = proved.Obstacle, proved.Unshared
			}
		}
		if event.Done {
			last = &event // an answer that is read to its end leaves its connection for the next request
		} else if !yield(event) {
			return nil
		}
	}
	if last == nil {
		return &Error{Code: CodeUnavailable, Message: "the server ended the watch"}
	}
	more, err := w.sendMended(ctx, yield)
	if err == nil && more {
		yield(*last)
	}
	return err
}

// sendMended passes on the tasks that failed before a reconnection and have succeeded
// since. It reports whether the watcher wants more.
func (w *watch) sendMended(ctx context.Context, yield func(Event) bool) (bool, error) {
	for indices := range slices.Chunk(slices.Sorted(maps.Keys(w.failedEarlier)), 1000) {
		selection := strings.ReplaceAll(strings.Trim(fmt.Sprint(indices), "[]"), " ", ",")
		mended, err := rest.Collect(w.client.Tasks(ctx, w.job, TasksOptions{Tasks: selection, State: Succeeded}))
		if err != nil {
			return false, err
		}
		for _, task := range mended {
			options := WatchOptions{Tasks: strconv.FormatInt(task.Index, 10), Output: w.options.Output, Ordered: true}
			for event, err := range w.client.Watch(ctx, w.job, options) {
				if err != nil || event.Job == nil && !yield(event) {
					return false, err
				}
			}
			delete(w.failedEarlier, task.Index)
		}
	}
	return true, nil
}

// trim drops what has been passed on before, and reports whether anything is left.
// That is what a reconnection repeats, and what an attempt repeats of another that it
// takes over from: a copy that won, or one that continues from a snapshot.
func (w *watch) trim(o *Output) bool {
	p := w.seen[streamKey{o.Index, o.Stream}]
	if p == nil {
		p = &progress{attempt: o.Attempt}
		w.seen[streamKey{o.Index, o.Stream}] = p
	}
	repeated := min(max(p.bytes-o.Offset, 0), int64(len(o.Data)))
	for i := int64(0); o.Attempt != p.attempt && i < repeated && o.Offset+i < int64(len(p.start)); i++ {
		if o.Data[i] != p.start[o.Offset+i] {
			// From the line where they part, the new attempt's output is news.
			repeated = int64(bytes.LastIndexByte(o.Data[:i], '\n') + 1)
			p.bytes, p.start = o.Offset+repeated, p.start[:o.Offset+repeated]
		}
	}
	if o.Data, o.Offset = o.Data[repeated:], o.Offset+repeated; len(o.Data) == 0 {
		return false
	}
	p.attempt, p.bytes = o.Attempt, o.Offset+int64(len(o.Data))
	if w.options.Output == LiveOutput {
		p.start = append(p.start, o.Data[:min(len(o.Data), remembered-len(p.start))]...)
	}
	return true
}
