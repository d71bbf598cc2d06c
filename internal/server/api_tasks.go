package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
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
		s.tasks.AndNot(roaring.FastOr(s.Succeeded, s.Failed, s.Cancelled))
	}
	lines := c.lines()
	return c.walkFirst(most, s, s.tasks, func(st stretch) error { return lines.Encode(c.present(s, st)) })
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
	return &logReader{file: file, part: io.NewSectionReader(file, log.Offset+from, log.Size-from), log: log}, nil
}

// logReader reads part of a blob. If that is a whole log, it checks it at the end.
type logReader struct {
	file *os.File
	part *io.SectionReader
	log  wire.Log
	sum  uint32
}

func (r *logReader) Read(p []byte) (int, error) {
	n, err := r.part.Read(p)
	r.sum = crc32.Update(r.sum, crc32.IEEETable, p[:n])
	if errors.Is(err, io.EOF) && r.part.Size() == r.log.Size && r.sum != r.log.Sum {
		err = fmt.Errorf("a task's output is damaged: part of %s fails its checksum", r.file.Name())
	}
	return n, err
}

func (r *logReader) Close() error { return r.file.Close() }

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
	return c.walk(s, s.tasks, func(st stretch) (err error) {
		if r := st.accepted(); r != nil {
			log := *r.Result.Logs()[stream]
			return cmp.Or(c.copyLog(out, log, tailOffset(log.Len(), tail)), c.ctx.Err())
		}
		if st.status == core.IsRunning && !st.live.Follows && !silent[st.live.Worker] {
			silent[st.live.Worker], err = c.copyRunningLog(out, st.live, stream, tail)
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
