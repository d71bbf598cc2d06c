package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/present"
	"sheaf/internal/server/results"
	"sheaf/internal/wire"
)

// The rhythm of a watch.
const (
	// While a job is busy, a watcher is served no more often than this.
	watchBatch = 40 * time.Millisecond
	// Running tasks are asked for their output this often.
	watchPeek = 50 * time.Millisecond
	// A status is sent this often even if nothing has changed, since obstacles
	// come and go with workers.
	watchIdle = time.Second
)

// watcher streams a job's events to one client.
type watcher struct {
	*call
	*results.Selection
	lines   *json.Encoder
	mode    client.OutputMode
	ordered bool
	// cursor is the last record sent or, if ordered, the next task to send.
	cursor uint64
	// passed holds the tasks before an ordered cursor that had not succeeded.
	passed roaring.Bitmap
	sent   map[uint32]*sentOutput // by task, until it ends
}

// sentOutput is how much of each stream of an attempt a watcher has been sent.
type sentOutput struct {
	number int
	bytes  [2]int64
}

func (c *call) events() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	mode, err1 := choice(c, "output", client.NoOutput, client.WholeOutput, client.LiveOutput)
	ordered, err2 := choice(c, "ordered", "true", "false")
	cursor, err3 := c.number("cursor", 0)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return err
	}
	w := &watcher{
		call: c, Selection: s, lines: c.lines(), mode: mode, ordered: ordered == "true",
		cursor: uint64(max(cursor, 0)), sent: map[uint32]*sentOutput{},
	}
	return w.run()
}

func (w *watcher) run() error {
	for first := true; ; first = false {
		var status *client.Job
		var changed <-chan struct{}
		err := w.Read(func() (err error) {
			if status, err = w.describe(w.ID); err == nil {
				w.TasksView, err = w.look()
			}
			if err == nil && !status.State.Ended() {
				changed = w.Changes(w.ID)
			}
			return err
		})
		if err == nil && first {
			err = w.lines.Encode(client.Event{Job: status})
		}
		if err != nil {
			return err
		}
		unfinished := roaring.AndNot(w.Tasks, roaring.FastOr(w.Succeeded, w.Failed, w.Cancelled))
		more, err := w.catchUp(unfinished)
		done := unfinished.IsEmpty()
		if err := cmp.Or(err, w.lines.Encode(client.Event{Job: status, Done: done && err == nil})); err != nil || done {
			return err // the last event travels with the end of the answer
		} else if err := w.flush(); err != nil {
			return err
		}
		if !more {
			if err := w.pause(status, changed); err != nil {
				return err
			}
		}
	}
}

// look leaves out the attempts that are under way, unless their output is wanted. The caller holds the lock.
func (w *watcher) look() (*core.TasksView, error) {
	if w.mode == client.LiveOutput {
		return w.Core.Tasks(w.ID)
	}
	return w.Core.Outcomes(w.ID)
}

// pause waits for something to send. It lets changes gather while many tasks
// remain, and passes the last ones on at once.
func (w *watcher) pause(status *client.Job, changed <-chan struct{}) error {
	limit := watchIdle
	if w.mode == client.LiveOutput && status.Tasks.Running > 0 {
		limit = watchPeek
	}
	if status.Tasks.Waiting > 0 && status.Tasks.Running > 0 {
		gather := watchBatch
		if status.ETA != nil {
			gather = min(gather, status.ETA.Duration()/2)
		}
		time.Sleep(gather)
		limit -= gather
	}
	select {
	case <-changed:
	case <-time.After(limit):
	case <-w.Stopped():
		return grid.ErrStopped
	case <-w.ctx.Done():
	}
	return w.ctx.Err()
}

// catchUp sends what has happened, and reports whether more output is waiting.
func (w *watcher) catchUp(unfinished *roaring.Bitmap) (more bool, err error) {
	switch {
	case w.mode == "":
		return false, nil
	case w.ordered:
		err = w.sendInOrder(unfinished)
	default:
		err = w.sendAsEnded()
	}
	if err != nil || w.mode != client.LiveOutput || unfinished.IsEmpty() {
		return false, err
	}
	running := map[string][]core.AttemptView{}
	for _, task := range slices.Sorted(maps.Keys(w.Live)) {
		if a := w.Live[task]; a.Running && !a.Follows && unfinished.Contains(task) && (!w.ordered || task == unfinished.Minimum()) {
			running[a.Worker] = append(running[a.Worker], a)
		}
	}
	return w.sendLive(running)
}

func (w *watcher) sendInOrder(unfinished *roaring.Bitmap) error {
	due := w.Tasks.Clone()
	due.RemoveRange(0, w.cursor)
	if !unfinished.IsEmpty() {
		due.RemoveRange(uint64(unfinished.Minimum()), 1<<32)
	}
	// A task that was passed as failed may have run again since. Its output is late,
	// which is better than missing.
	mended := roaring.And(&w.passed, w.Succeeded)
	w.passed.Or(roaring.AndNot(due, w.Succeeded))
	w.passed.AndNot(mended)
	due.Or(mended)
	return w.Results.Walk(w.Selection, due, func(st results.Stretch) error {
		w.cursor = max(w.cursor, uint64(st.First)+uint64(st.Count))
		if r := st.Accepted(); r != nil {
			return w.sendAttempt(r)
		}
		return nil
	})
}

func (w *watcher) sendAsEnded() error {
	for w.cursor < w.LastRecord {
		page, err := w.History.After(w.ID, w.cursor, w.LastRecord)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			w.cursor = w.LastRecord
		}
		for i := range page {
			if w.cursor = page[i].Seq; w.Tasks.Contains(page[i].Task) {
				if err := w.sendAttempt(&page[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sendAttempt sends the rest of an ended attempt's output, and then its end.
func (w *watcher) sendAttempt(r *core.Record) error {
	if w.mode == client.LiveOutput || w.mode == client.WholeOutput && r.Verdict != core.Again {
		for stream, log := range r.Result.Logs() {
			if !log.IsZero() {
				out := w.outputOf(r.Task, r.Number, stream)
				if err := w.Contents.CopyLog(out, *log, *out.offset); err != nil {
					return err
				}
			}
		}
	}
	if r.Verdict != core.Again {
		delete(w.sent, r.Task)
	}
	return w.lines.Encode(client.Event{Task: present.Attempt(w.Contents.Row, w.Spec, r, present.Verdicts[r.Verdict]), Cursor: w.cursor})
}

// sendLive asks workers for what their running attempts have written.
func (w *watcher) sendLive(running map[string][]core.AttemptView) (more bool, err error) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	questions := map[string]wire.Question{}
	for worker, attempts := range running {
		var q wire.Question
		for _, a := range attempts {
			for stream := range streams {
				q.Peek = append(q.Peek, wire.Peek{Attempt: a.Attempt, Stream: stream, Offset: w.progress(a.Task, a.Number).bytes[stream]})
			}
		}
		questions[worker] = q
	}
	for worker, attempts := range running {
		wg.Go(func() {
			answer := w.Ask(w.ctx, worker, questions[worker])
			if answer == nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, peek := range answer.Peek {
				i := slices.IndexFunc(attempts, func(a core.AttemptView) bool { return a.Attempt == peek.Attempt })
				if i >= 0 && err == nil && len(peek.Data) > 0 {
					_, err = w.outputOf(attempts[i].Task, attempts[i].Number, peek.Stream&1).Write(peek.Data)
					more = more || peek.Offset+int64(len(peek.Data)) < peek.Size
				}
			}
		})
	}
	wg.Wait()
	return more, err
}

func (w *watcher) progress(task uint32, number int) *sentOutput {
	if sent := w.sent[task]; sent == nil || sent.number != number {
		w.sent[task] = &sentOutput{number: number}
	}
	return w.sent[task]
}

// outputWriter sends what is written to it as events of one stream.
type outputWriter struct {
	lines  *json.Encoder
	event  client.Output
	offset *int64
}

func (w *watcher) outputOf(task uint32, number, stream int) *outputWriter {
	return &outputWriter{w.lines, client.Output{
		Index: w.Spec.Sources.Indices().At(task), Item: present.Task(w.Contents.Row, w.Spec, task, core.IsRunning).Item, Attempt: number, Stream: streams[stream],
	}, &w.progress(task, number).bytes[stream]}
}

func (o *outputWriter) Write(data []byte) (int, error) {
	o.event.Offset, o.event.Data = *o.offset, data
	*o.offset += int64(len(data))
	return len(data), o.lines.Encode(client.Event{Output: &o.event})
}
