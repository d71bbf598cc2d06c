package server

import (
	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/results"
	"sheaf/internal/spec"
)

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
	return s, c.read(func() (err error) {
		s.TasksView, err = c.core.Tasks(id)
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
	err = c.read(func() (err error) {
		s.TasksView, err = c.core.TasksAmong(id, s.Tasks, state, most)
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
