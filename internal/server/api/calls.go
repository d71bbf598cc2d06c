package api

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/resident"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file has the routes of resident jobs.

const (
	// An argument up to inlineCall is journalled with its call, and a larger one is a blob.
	inlineCall = 16 << 10
	// maxCallsBody leaves room for the largest argument in base64.
	maxCallsBody = 2 * resident.MaxValue
	// returnedLog is how much of the end of a log goes to the caller.
	returnedLog = 64 << 10
)

func (c *call) addCalls() error {
	var request struct {
		First     int64    `json:"first"`
		Arguments [][]byte `json:"arguments"`
	}
	id, job, err := c.job()
	if err = cmp.Or(err, c.CheckSpace(max(c.r.ContentLength, 0))); err != nil {
		return err
	} else if job.Owner != c.grant.Name {
		return refusal.New(client.CodeForbidden, "job %d is %s's, and only its own user can call it", id, job.Owner)
	} else if err := c.decodeUpTo(maxCallsBody, &request); err != nil {
		return err
	}
	calls := make([]spec.Call, len(request.Arguments))
	for i, argument := range request.Arguments {
		switch {
		case len(argument) > resident.MaxValue:
			return refusal.New(client.CodeInvalid, "an argument has %d bytes, and the limit is %d MiB", len(argument), resident.MaxValue>>20)
		case len(argument) <= inlineCall:
			calls[i].Data = argument
		default: // random bytes after it make the blob this call's own, as for a snapshot
			calls[i].Size = int64(len(argument))
			if calls[i].Blob, err = c.Blobs.PutBytes(append(argument, rand.Text()...)); err != nil {
				return err
			}
		}
	}
	err = c.Do(func() error {
		if err := c.Core.AddCalls(id, request.First, calls); errors.Is(err, core.ErrBusy) {
			return refusal.New(client.CodeBusy, "%v", err)
		} else if err != nil {
			return refusal.New(client.CodeConflict, "%v", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.reply(struct{}{})
}

// getArgument serves the large argument of one of an attempt's calls, by its place there.
func (c *call) getArgument() error {
	place, err := c.number("place", 0)
	if err != nil {
		return err
	}
	var argument spec.Call
	err = c.LookAtAttempt(c.grant.Name, c.attempt(), func(a core.Assigned, _ core.Snapshot) error {
		if tasks := append([]uint32{a.Task}, a.More...); place >= 0 && place < int64(len(tasks)) {
			argument = c.Core.Call(a.Job, tasks[place])
		}
		return nil
	})
	if err != nil {
		return err
	}
	file, err := c.Blobs.Open(argument.Blob)
	if err != nil {
		return fmt.Errorf("the server cannot read it: %w", err)
	}
	defer file.Close()
	_, err = io.CopyN(c.stream("application/octet-stream"), file, argument.Size)
	return err
}

// returns streams the ends of a job's calls for as long as the caller listens.
func (c *call) returns() error {
	id, job, err := c.job()
	after, cursorErr := c.number("cursor", 0)
	if err = cmp.Or(err, cursorErr); err != nil {
		return err
	} else if !job.Run.Resident {
		return refusal.New(client.CodeInvalid, "job %d runs a command, and has no calls", id)
	}
	lines, cursor, cancelled := c.lines(), uint64(max(after, 0)), roaring.New()
	for {
		var news *roaring.Bitmap
		var changed <-chan struct{}
		var recent []core.Record
		var last uint64
		var complete bool
		err := c.Read(func() (err error) {
			news, err = c.Core.Cancelled(id)
			last, changed = c.Core.LastRecord(), c.Changes(id)
			recent, complete = c.Recent(id, cursor)
			return err
		})
		if err == nil && !complete {
			recent, err = c.History.After(id, cursor, last)
		}
		if cursor = last; !complete && len(recent) > 0 {
			cursor = recent[len(recent)-1].Seq
		}
		for i := 0; i < len(recent) && err == nil; i++ {
			err = c.sendReturn(lines, &recent[i])
		}
		if err != nil {
			return err
		}
		for task := range roaring.Values(roaring.AndNot(news, cancelled)) {
			err = cmp.Or(err, lines.Encode(clientx.Return{Index: int64(task) + 1, State: client.Cancelled}))
		}
		if cancelled, err = news, cmp.Or(err, c.flush()); err != nil {
			return err
		} else if cursor < last {
			continue
		}
		select {
		case <-changed:
		case <-time.After(time.Minute): // so that the cursor keeps up with other jobs' records
		case <-c.Stopped():
			return grid.ErrStopped
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
}

func (c *call) sendReturn(lines *json.Encoder, r *core.Record) (err error) {
	if r.Verdict != core.Succeeded && r.Verdict != core.Failed {
		return nil
	}
	read := func(log wire.Log, most int64) []byte {
		if log.Blob == "" {
			return log.Data
		}
		var content strings.Builder
		err = cmp.Or(err, c.Contents.CopyLog(&content, log, max(log.Len()-most, 0)))
		return []byte(content.String())
	}
	result := &r.Result
	answer := clientx.Return{
		Index: int64(r.Task) + 1, State: client.State(present.Verdicts[r.Verdict]), Error: present.Failure(result), Worker: r.Worker, Cursor: r.Seq,
		Value: read(result.Outputs, resident.MaxValue), Stdout: read(result.Stdout, returnedLog), Stderr: read(result.Stderr, returnedLog),
	}
	if err != nil { // the other calls can still be answered
		answer.State, answer.Value, answer.Error = client.Failed, nil, err.Error()
	}
	return lines.Encode(answer)
}
