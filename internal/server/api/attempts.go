package api

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/peer"
	"sheaf/internal/refusal"
	"sheaf/internal/server/results"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file has the routes by which a worker gets and stores the files of its own attempts.

// attempt is the one that the path names.
func (c *call) attempt() wire.AttemptID {
	id, _ := strconv.ParseUint(c.r.PathValue("attempt"), 10, 64)
	return wire.AttemptID(id)
}

func (c *call) ownAttempt() (attempt core.Assigned, err error) {
	err = c.LookAtAttempt(c.grant.Name, c.attempt(), func(a core.Assigned, _ core.Snapshot) error {
		attempt = a
		return nil
	})
	return attempt, err
}

// getInput serves a blob as it is stored.
func (c *call) getInput() error {
	content, err := c.Input(c.grant.Name, c.attempt(), c.r.PathValue("blob"))
	if err != nil {
		return err
	}
	file, err := c.Blobs.Open(content.Blob)
	if err != nil {
		return fmt.Errorf("the server cannot read it: %w", err)
	}
	return c.serveFile(file)
}

// getPiece serves a segment of a large file, or the only piece of other content.
func (c *call) getPiece() error {
	content, err := c.Input(c.grant.Name, c.attempt(), c.r.PathValue("blob"))
	if err != nil {
		return err
	}
	piece, err := strconv.Atoi(c.r.PathValue("piece"))
	if err != nil || piece < 0 || piece >= content.Pieces() {
		return refusal.New(client.CodeInvalid, "the input has no piece %s", c.r.PathValue("piece"))
	}
	name := content.Blob
	if content.Segments > 0 {
		if name, err = c.Contents.Segment(name, piece); err != nil {
			return fmt.Errorf("the server cannot read it: %w", err)
		}
	}
	file, err := c.Blobs.Open(name)
	if err != nil {
		return fmt.Errorf("the server cannot read it: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return peer.Send(c.w, c.r, io.NewSectionReader(file, 0, info.Size()))
}

// getUpstream streams the outputs of the single tasks that an attempt's have waited for, as one archive.
func (c *call) getUpstream() error {
	var job *spec.Job
	var tasks []uint32
	parents := map[int64]*spec.Job{}
	var through uint64
	err := c.LookAtAttempt(c.grant.Name, c.attempt(), func(a core.Assigned, _ core.Snapshot) error {
		job, tasks, through = c.Core.Spec(a.Job), append([]uint32{a.Task}, a.More...), c.Core.LastRecord()
		for _, d := range job.After {
			parents[d.Job] = c.Core.Spec(d.Job)
		}
		return nil
	})
	if err != nil {
		return err
	}
	all := tar.NewWriter(c.stream("application/x-tar"))
	for _, d := range job.After {
		parent := parents[d.Job]
		if !d.Outputs || d.For != spec.ForEach || parent == nil {
			continue
		}
		delete(parents, d.Job)
		// They have all succeeded, which is all that a walk needs to know.
		theirs := roaring.New()
		for _, task := range tasks {
			position, _ := parent.Sources.Indices().Position(job.Sources.Indices().At(task))
			theirs.Add(position)
		}
		s := &results.Selection{ID: d.Job, TasksView: core.SucceededView(parent, theirs, through)}
		if err := c.Results.Walk(s, theirs, func(st results.Stretch) error { return c.Results.PassOn(all, parent, st) }); err != nil {
			return err
		}
	}
	return all.Close()
}

func (c *call) serveFile(file *os.File) error {
	defer file.Close()
	_, err := io.Copy(c.stream("application/octet-stream"), file)
	return err
}

// getSnapshot serves the best snapshot of an attempt's task, which a better one may replace at any
// moment. Opening it may mean fetching it, for which no round waits.
func (c *call) getSnapshot() error {
	for gone := ""; ; {
		var name string
		err := c.LookAtAttempt(c.grant.Name, c.attempt(), func(_ core.Assigned, s core.Snapshot) error { name = s.Blob; return nil })
		if err != nil {
			return err
		}
		file, err := c.Blobs.Open(name)
		if err == nil {
			return c.serveFile(file)
		} else if !errors.Is(err, fs.ErrNotExist) || name == gone {
			return fmt.Errorf("the server cannot read it: %w", err)
		}
		gone = name
	}
}

func (c *call) putSnapshot() error {
	own, err := c.ownAttempt()
	if err != nil {
		return err
	}
	work, err := c.number("work", 0)
	if err != nil {
		return err
	}
	size, write, err := c.body()
	if err != nil {
		return err
	}
	// Random bytes after the archive make the blob this upload's own, whatever the
	// worker sends, so that deleting it can never harm another.
	id, err := c.Blobs.Put(func(w io.Writer) error {
		if err := write(w); err != nil {
			return err
		}
		_, err := io.WriteString(w, rand.Text())
		return err
	})
	if err != nil {
		return err
	}
	err = c.Do(func() error {
		return c.Core.Save(c.grant.Name, own.Attempt, core.Snapshot{Blob: id, Size: size, Work: time.Duration(max(work, 0))})
	})
	if errors.Is(err, core.ErrNoAttempt) {
		return refusal.New(client.CodeNotFound, "%v", err)
	} else if err != nil {
		return err
	}
	return c.reply(struct{}{})
}

// uploadBlob stores a worker's packed logs and outputs.
func (c *call) uploadBlob() error {
	_, write, err := c.body()
	if err != nil {
		return err
	}
	id, err := c.Blobs.Put(write)
	if err == nil {
		err = c.Hold(id)
	}
	if err != nil {
		return err
	}
	return c.reply(map[string]string{"blob": id})
}
