package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

func (c *call) listTasks() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	state, err := choice(c, "state", core.IsWaiting, core.IsHeld, core.IsRunning, core.IsSucceeded, core.IsFailed, core.IsCancelled)
	unfinished, otherErr := choice(c, "unfinished", "true", "false")
	if err := cmp.Or(err, otherErr); err != nil {
		return err
	}
	if state != "" {
		s.tasks.And(s.With(state))
	}
	if unfinished == "true" {
		s.tasks.AndNot(roaring.FastOr(s.Succeeded, s.Failed, s.Cancelled))
	}
	lines := c.lines()
	return c.walk(s, s.tasks, func(st stretch) error { return lines.Encode(c.present(s, st)) })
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
		if st.status != core.IsRunning || st.live.Follows || silent[st.live.Worker] {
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
