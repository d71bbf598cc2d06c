package api

import (
	"cmp"
	"io"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/server/results"
	"sheaf/internal/wire"
)

// This file streams the output of tasks that have ended, and of those that run.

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
			silent[st.Live.Worker], err = c.copyRunningLog(out, s, st, stream, tail)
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
func (c *call) copyRunningLog(out io.Writer, s *results.Selection, st results.Stretch, stream int, tail int64) (silent bool, _ error) {
	a := st.Live
	peek := func(offset int64) (found wire.Peek) {
		answer := c.Ask(c.ctx, a.Worker, wire.Question{Peek: []wire.Peek{{Attempt: a.Attempt, Stream: stream, Offset: offset}}})
		if silent = answer == nil; !silent && len(answer.Peek) > 0 {
			found = answer.Peek[0]
		}
		return found
	}
	offset, end := int64(0), int64(math.MaxInt64)
	if tail > 0 {
		if size := peek(end).Size; size > 0 { // which brings no data
			offset, end = tailOffset(size, tail), size
		}
	}
	for begin := offset; offset < end; {
		found := peek(offset)
		if found.Size == 0 {
			return silent, c.copyIfEnded(out, s, st, stream, tail, offset-begin, offset)
		}
		end = min(end, found.Size)
		data := found.Data[:max(min(int64(len(found.Data)), end-offset), 0)]
		if _, err := out.Write(data); err != nil || len(data) == 0 {
			return silent, err
		}
		offset += int64(len(data))
	}
	return silent, nil
}

// copyIfEnded is for a task that has ended since the view of a selection was taken, as while
// a slow reader got the logs before it. So many bytes of its attempt's log were sent, up to an offset.
func (c *call) copyIfEnded(out io.Writer, s *results.Selection, was results.Stretch, stream int, tail, sent, offset int64) error {
	now := &results.Selection{ID: s.ID, Tasks: roaring.BitmapOf(was.First)}
	err := c.Read(func() (err error) {
		now.TasksView, err = c.Core.TasksAmong(s.ID, now.Tasks, "", 1)
		return err
	})
	if err != nil {
		return err
	}
	return c.Results.Walk(now, now.Tasks, func(st results.Stretch) error {
		record := st.Accepted()
		if record == nil {
			return nil
		}
		log := *record.Result.Logs()[stream]
		if sent == 0 || record.Result.Attempt != was.Live.Attempt {
			offset = tailOffset(log.Len(), tail)
		}
		return c.Contents.CopyLog(out, log, min(offset, log.Len()))
	})
}
