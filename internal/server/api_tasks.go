package server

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

func (c *call) listTasks() error {
	var errs [4]error
	var state core.Status
	var unfinished string
	var from int64
	var most int
	state, errs[0] = choice(c, "state", core.IsWaiting, core.IsHeld, core.IsRunning, core.IsSucceeded, core.IsFailed, core.IsCancelled)
	unfinished, errs[1] = choice(c, "unfinished", "true", "false")
	from, errs[2] = c.between("from", 0, 0, math.MaxInt64)
	most, errs[3] = c.limit("limit")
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
	return c.results.WalkFirst(most, s, s.Tasks, func(st results.Stretch) error { return lines.Encode(c.results.Present(s, st)) })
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
	return c.results.Walk(s, s.Tasks, func(st results.Stretch) (err error) {
		if r := st.Accepted(); r != nil {
			log := *r.Result.Logs()[stream]
			return cmp.Or(c.contents.CopyLog(out, log, tailOffset(log.Len(), tail)), c.ctx.Err())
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
		answer := c.ask(c.ctx, a.Worker, wire.Question{Peek: []wire.Peek{{Attempt: a.Attempt, Stream: stream, Offset: offset}}})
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
	failures, err := c.results.Failures(c.ctx, s, c.r.URL.Query().Get("tasks") == "", quick == "true")
	if err != nil {
		return err
	}
	return replyLines(c, failures)
}
