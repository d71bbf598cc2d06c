package api

import (
	"archive/tar"
	"cmp"
	"io"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/present"
	"sheaf/internal/server/results"
	"sheaf/internal/spec"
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
