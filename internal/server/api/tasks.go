package api

import (
	"archive/tar"
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/present"
	"sheaf/internal/server/results"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

func (c *call) listTasks() error {
	var errs [5]error
	var state core.Status
	var unfinished, singly string
	var from int64
	var most int
	state, errs[0] = choice(c, "state", core.IsWaiting, core.IsHeld, core.IsRunning, core.IsSucceeded, core.IsFailed, core.IsCancelled)
	unfinished, errs[1] = choice(c, "unfinished", "true", "false")
	singly, errs[2] = choice(c, "singly", "true", "false")
	from, errs[3] = c.between("from", 0, 0, math.MaxInt64)
	most, errs[4] = c.limit("limit")
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	s, err := c.narrowed(state, from, most)
	if err != nil {
		return err
	}
	if unfinished == "true" {
		s.Tasks.AndNot(roaring.FastOr(s.Succeeded, s.Failed, s.Cancelled))
	}
	lines := c.lines()
	pace := results.Pace{Most: most, Singly: singly == "true"}
	return c.Results.WalkAt(pace, s, s.Tasks, func(st results.Stretch) error { return lines.Encode(c.Results.Present(s, st)) })
}

var streams = [2]client.Stream{client.Stdout, client.Stderr}

func (c *call) logs() error {
	s, err := c.narrowed("", 0, noLimit)
	if err != nil {
		return err
	}
	name, err := choice(c, "stream", streams[:]...)
	tail, otherErr := c.between("tail", 0, 0, math.MaxInt64)
	if err = cmp.Or(err, otherErr); err != nil {
		return err
	}
	stream := max(slices.Index(streams[:], name), 0)
	out, silent := c.stream("application/octet-stream"), map[string]bool{}
	return c.Results.Walk(s, s.Tasks, func(st results.Stretch) (err error) {
		if st.Accepted() != nil || st.Record != nil && s.Halted.Contains(st.First) { // which is why it was held
			log := *st.Record.Result.Logs()[stream]
			return cmp.Or(c.Contents.CopyLog(out, log, tailOffset(log.Len(), tail)), c.ctx.Err())
		}
		if st.Status == core.IsRunning && !st.Live.Follows && !silent[st.Live.Worker] {
			silent[st.Live.Worker], err = c.copyRunningLog(out, st.Live, stream, tail)
		}
		return err
	})
}

// tailOffset is where the last so many bytes of a log begin. A tail of 0 is the whole.
func tailOffset(size, tail int64) int64 {
	if tail == 0 {
		return 0
	}
	return max(size-tail, 0)
}

// copyRunningLog reads up to where the output ended at first, or a flood would never end. It reports
// whether the worker failed to answer.
func (c *call) copyRunningLog(out io.Writer, a *core.AttemptView, stream int, tail int64) (silent bool, _ error) {
	peek := func(offset int64) (found wire.Peek) {
		answer := c.Ask(c.ctx, a.Worker, wire.Question{Peek: []wire.Peek{{Attempt: a.Attempt, Stream: stream, Offset: offset}}})
		if silent = answer == nil; !silent && len(answer.Peek) > 0 {
			found = answer.Peek[0]
		}
		return found
	}
	offset, end := int64(0), int64(math.MaxInt64)
	if tail > 0 {
		end = peek(end).Size // which brings no data
		offset = tailOffset(end, tail)
	}
	for offset < end {
		found := peek(offset)
		end = min(end, found.Size)
		data := found.Data[:max(min(int64(len(found.Data)), end-offset), 0)]
		if _, err := out.Write(data); err != nil || len(data) == 0 {
			return silent, err
		}
		offset += int64(len(data))
	}
	return silent, nil
}

func (c *call) listFailures() error {
	s, err := c.narrowed(core.IsFailed, 0, noLimit)
	quick, otherErr := choice(c, "quick", "true", "false")
	if err = cmp.Or(err, otherErr); err != nil {
		return err
	}
	failures, err := c.Results.Failures(c.ctx, s, c.r.URL.Query().Get("tasks") == "", quick == "true")
	if err != nil {
		return err
	}
	return replyLines(c, failures)
}

// selected reads the job that the path names and the tasks that the query does.
func (c *call) selected() (*results.Selection, error) {
	id, job, err := c.job()
	if err != nil {
		return nil, err
	}
	s := &results.Selection{ID: id}
	if s.Tasks, err = selectTasks(job, c.r.URL.Query().Get("tasks")); err != nil {
		return nil, err
	}
	return s, c.Read(func() (err error) {
		s.TasksView, err = c.Core.Tasks(id)
		return err
	})
}

// narrowed is selected for a walk of so many stretches of the tasks from an index on that are in a state,
// or in any if that is empty. Its view is right about no others, and so is quick to take.
func (c *call) narrowed(state core.Status, from int64, most int) (*results.Selection, error) {
	id, job, err := c.job()
	if err != nil {
		return nil, err
	}
	s := &results.Selection{ID: id}
	if s.Tasks, err = selectTasks(job, c.r.URL.Query().Get("tasks")); err != nil {
		return nil, err
	}
	if indices := job.Sources.Indices(); from > indices.First {
		s.Tasks.RemoveRange(0, uint64(min((from-indices.First-1)/indices.Step+1, indices.Count())))
	}
	err = c.Read(func() (err error) {
		s.TasksView, err = c.Core.TasksAmong(id, s.Tasks, state, most)
		return err
	})
	if err == nil && state != "" {
		s.Tasks.And(s.With(state))
	}
	return s, err
}

// selectTasks reads a selection. The empty one is the whole job.
func selectTasks(job *spec.Job, selection string) (*roaring.Bitmap, error) {
	if selection == "" {
		return roaring.Flip(roaring.New(), 0, uint64(job.Sources.Count())), nil
	}
	tasks, err := job.Sources.Select(selection)
	return tasks, refusal.Invalid(err)
}

const (
	defaultSpans = 1000
	maxSpans     = 10_000
)

func (c *call) showTimeline() error {
	id, job, err := c.job()
	most, badSpans := c.between("limit", defaultSpans, 0, maxSpans)
	if err = cmp.Or(err, badSpans); err != nil {
		return err
	}
	var view *core.TimelineView
	if err := c.Read(func() (err error) { view, err = c.Core.Timeline(id, c.Now()); return err }); err != nil {
		return err
	}
	ended, err := c.History.Spans(id, view.LastRecord, present.EndedRoom(len(view.Running), int(most))+1)
	if err != nil {
		return err
	}
	timeline := present.Timeline(job, view, ended, int(most))
	if timeline.Durations, err = c.Results.Durations(id, view); err != nil {
		return err
	}
	return c.reply(timeline)
}

// outputs streams the files of the tasks that succeeded, as one tar archive.
func (c *call) outputs() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	if s.Tasks.And(s.Succeeded); s.Spec.Run.Resident { // its values are no files
		s.Tasks.Clear()
	}
	all := tar.NewWriter(c.stream("application/x-tar"))
	err = c.Results.Walk(s, s.Tasks, func(st results.Stretch) error {
		if r := st.Accepted(); r != nil && !r.Result.Outputs.IsZero() {
			return c.Contents.ReadArchive(r.Result.Outputs, func(h *tar.Header, content io.Reader) error { return contents.CopyEntry(all, h, content) })
		}
		return nil
	})
	if err != nil {
		return err
	}
	return all.Close()
}
