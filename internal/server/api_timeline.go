package server

import (
	"cmp"

	"sheaf/internal/core"
	"sheaf/internal/server/present"
)

const (
	defaultSpans = 1000
	maxSpans     = 10_000
)

func (c *call) showTimeline() error {
	id, job, err := c.job()
	most, badSpans := c.between("spans", defaultSpans, 0, maxSpans)
	if err = cmp.Or(err, badSpans); err != nil {
		return err
	}
	var view *core.TimelineView
	if err := c.read(func() (err error) { view, err = c.core.Timeline(id, c.now()); return err }); err != nil {
		return err
	}
	ended, err := c.history.Spans(id, view.LastRecord, present.EndedRoom(len(view.Running), int(most))+1)
	if err != nil {
		return err
	}
	timeline := present.Timeline(job, view, ended, int(most))
	if timeline.Durations, err = c.results.Durations(id, view); err != nil {
		return err
	}
	return c.reply(timeline)
}
