// Package journal is the grid's durable log of commits, in a JetStream stream
// that is synced at every write.
//
// JetStream drops damaged messages without a word, so entries are chained by
// hash and checked at every start. Each is also appended, once acknowledged and
// without a sync, to a plain file beside the stream. That copy tells damage from
// a write that never finished, and supplies what the stream has lost. A cluster's
// journal is [Shared], and has its replicas for that.
package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sheaf/internal/disk"
)

const (
	streamName = "JOURNAL"
	subject    = "journal"
	// timeout is how long a write may take. After it the write's fate is unknown.
	timeout = 30 * time.Second

	streamDir = "stream"
	copyFile  = "copy"
)

// Engine runs JetStream on a directory.
type Engine interface {
	Start(dir string) (*nats.Conn, error)
	Stop()
}

// Journal is an open journal. It is not safe for concurrent use. After any error
// it must be closed and opened again, which finds out what was stored.
type Journal struct {
	dir    string
	js     jetstream.JetStream
	stream jetstream.Stream
	copy   *os.File

	seq  uint64 // of the last entry
	hash hash
	// kept holds the entries since the last checkpoint, as the copy does.
	kept []entry
	size int64
}

// Seq is the sequence number of the last entry.
func (j *Journal) Seq() uint64 { return j.seq }

// Backlog is how much a restart would have to replay.
func (j *Journal) Backlog() (entries int, bytes int64) { return len(j.kept), j.size }

// Append stores a commit, all of it or none, and returns once it is on disk.
func (j *Journal) Append(ctx context.Context, commit []byte) error {
	return inParts(commit, maxData, func(flags byte, data []byte) error { return j.write(ctx, flags, data) })
}

// inParts writes a commit as entries of up to some size.
func inParts(commit []byte, size int, write func(flags byte, data []byte) error) error {
	for flags := byte(flagFirst); ; flags = 0 {
		n := min(len(commit), size)
		if n == len(commit) {
			return write(flags|flagLast, commit)
		}
		if err := write(flags, commit[:n]); err != nil {
			return err
		}
		commit = commit[n:]
	}
}

// Await returns at once: a journal of one server is that server's for as long as it is open.
func (*Journal) Await() error { return nil }

// Checkpoint notes that the named checkpoint, which must be durable, holds
// everything through a sequence number, and cuts those entries.
func (j *Journal) Checkpoint(ctx context.Context, name string, through uint64) error {
	if err := j.write(ctx, flagCheckpoint, checkpointData(through, name)); err != nil {
		return err
	}
	if err := j.stream.Purge(ctx, jetstream.WithPurgeSequence(through+1)); err != nil {
		return fmt.Errorf("cutting the journal: %w", err)
	}
	return j.keep(slices.DeleteFunc(j.kept, func(e entry) bool { return e.seq() <= through }))
}

func (j *Journal) write(ctx context.Context, flags byte, data []byte) error {
	e := newEntry(flags, j.seq+1, j.hash, data)
	if err := j.publish(ctx, e); err != nil {
		return fmt.Errorf("writing the journal: %w", err)
	}
	j.seq, j.hash = e.seq(), e.hash()
	j.kept, j.size = append(j.kept, e), j.size+int64(len(e))
	_, err := j.copy.Write(e)
	return err
}

// publish is the only write to the stream. One is in flight at a time, and it
// names the sequence number that it follows, so that a writer who has been
// overtaken cannot succeed.
func (j *Journal) publish(ctx context.Context, e entry) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := j.js.Publish(ctx, subject, e, jetstream.WithExpectLastSequence(e.seq()-1), jetstream.WithRetryAttempts(0))
	return err
}

// keep replaces the copy with the given entries.
func (j *Journal) keep(entries []entry) error {
	if err := j.Close(); err != nil {
		return err
	}
	content, path := slices.Concat(entries...), filepath.Join(j.dir, copyFile)
	if err := disk.WriteFile(path, content); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	j.copy, j.kept, j.size = file, entries, int64(len(content))
	return err
}

// Close closes the copy. Stopping the engine is the caller's job.
func (j *Journal) Close() error {
	if j.copy == nil {
		return nil
	}
	file := j.copy
	j.copy = nil
	return file.Close()
}

// connect starts the engine and looks for the stream, which may not exist.
func (j *Journal) connect(ctx context.Context, engine Engine) error {
	conn, err := engine.Start(filepath.Join(j.dir, streamDir))
	if err != nil {
		return fmt.Errorf("starting JetStream: %w", err)
	}
	if j.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(timeout)); err != nil {
		return err
	}
	j.stream, err = j.js.Stream(ctx, streamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		j.stream, err = nil, nil
	}
	return err
}

// create makes the stream, and fills it with entries.
func (j *Journal) create(ctx context.Context, first uint64, entries []entry) (err error) {
	j.stream, err = j.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subject}, Storage: jetstream.FileStorage, AllowDirect: true, FirstSeq: first,
	})
	for _, e := range entries {
		if err == nil {
			err = j.publish(ctx, e)
		}
	}
	return err
}
