package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

// How much of a job's failures is looked at and shown.
const (
	maxFailuresRead = 100_000
	maxGroups       = 100
	maxRangesShown  = 8
	stderrTail      = 2048
)

func (c *call) listTasks() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	state, err := choice(c, "state", core.IsWaiting, core.IsHeld, core.IsRunning, core.IsSucceeded, core.IsFailed, core.IsCancelled)
	if err != nil {
		return err
	}
	if state != "" {
		s.tasks.And(s.With(state))
	}
	lines := c.lines()
	return c.walk(s, s.tasks, func(st stretch) error { return lines.Encode(c.present(s, st)) })
}

func (c *call) listFailures() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	s.tasks.And(s.Failed)
	if cutoff, err := s.tasks.Select(maxFailuresRead); err == nil {
		s.tasks.RemoveRange(uint64(cutoff), 1<<32)
	}
	type group struct {
		example core.Record
		tasks   *roaring.Bitmap
	}
	var groups []*group
	byError := map[string]*group{}
	err = c.walk(s, s.tasks, func(st stretch) error {
		if st.record == nil {
			return nil
		}
		cause := describeFailure(&st.record.Result)
		if byError[cause] == nil && len(groups) < maxGroups {
			byError[cause] = &group{*st.record, roaring.New()}
			groups = append(groups, byError[cause])
		}
		if g := byError[cause]; g != nil {
			g.tasks.Add(st.first)
		}
		return c.ctx.Err()
	})
	if err != nil {
		return err
	}
	failures := make([]client.Failure, len(groups))
	for i, g := range groups {
		example, stderr := c.presentAttempt(s.Spec, &g.example, core.IsFailed), g.example.Result.Stderr
		var tail bytes.Buffer
		if err := c.copyLog(&tail, stderr, max(stderr.Len()-stderrTail, 0)); err != nil {
			return err
		}
		failures[i] = client.Failure{
			Error: example.Error, Count: int64(g.tasks.GetCardinality()), Tasks: s.Spec.Sources.Format(g.tasks, maxRangesShown),
			Example: *example, Stderr: client.Text(tail.String()),
		}
	}
	slices.SortStableFunc(failures, func(a, b client.Failure) int { return cmp.Compare(b.Count, a.Count) })
	return replyLines(c, failures)
}

// openLog reads a log from an offset on.
func (g *grid) openLog(log wire.Log, from int64) (io.ReadCloser, error) {
	if from = min(from, log.Len()); log.Blob == "" {
		return io.NopCloser(bytes.NewReader(log.Data[from:])), nil
	}
	file, err := g.blobs.Open(log.Blob)
	if err != nil {
		return nil, fmt.Errorf("reading a task's output: %w", err)
	}
	if info, err := file.Stat(); err != nil || info.Size() < log.Offset+log.Size {
		return nil, errors.Join(fmt.Errorf("a task's output is damaged: %s is cut short", file.Name()), file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, log.Offset+from, log.Size-from), file}, nil
}

func (g *grid) copyLog(w io.Writer, log wire.Log, from int64) error {
	content, err := g.openLog(log, from)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return err
}

var streams = [2]client.Stream{client.Stdout, client.Stderr}

func (c *call) logs() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	name, err := choice(c, "stream", streams[:]...)
	if err != nil {
		return err
	}
	stream := max(slices.Index(streams[:], name), 0)
	out, silent := c.stream("application/octet-stream"), map[string]bool{}
	return c.walk(s, s.tasks, func(st stretch) error {
		if r := st.accepted(); r != nil {
			return cmp.Or(c.copyLog(out, *r.Result.Logs()[stream], 0), c.ctx.Err())
		}
		if st.status != core.IsRunning || silent[st.live.Worker] {
			return nil
		}
		// Read up to where the output ended at first, or a flood would never end.
		for offset, end := int64(0), int64(1); offset < end; {
			answer := c.ask(c.ctx, st.live.Worker, wire.Question{Peek: []wire.Peek{{Attempt: st.live.Attempt, Stream: stream, Offset: offset}}})
			if silent[st.live.Worker] = answer == nil; answer == nil || len(answer.Peek) == 0 || len(answer.Peek[0].Data) == 0 {
				break
			}
			peek := answer.Peek[0]
			if offset == 0 {
				end = peek.Size
			}
			if _, err := out.Write(peek.Data); err != nil {
				return err
			}
			offset += int64(len(peek.Data))
		}
		return nil
	})
}
