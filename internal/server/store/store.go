// Package store has a grid's durable state and its image in memory: the formats of commits and checkpoints,
// the facts that are not the core's, and the layout of a server's directory.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/bus"
	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/history"
	"sheaf/internal/journal"
	"sheaf/internal/ledger"
	"sheaf/internal/server/audit"
	"sheaf/internal/trust"
)

// FormatVersion is that of commits and checkpoints. It rises when an older program
// would misread them.
const FormatVersion = 1

// commit is the facts of one round.
type commit struct {
	Version  int           `cbor:"1,keyasint"`
	Trust    []trust.Fact  `cbor:"2,keyasint,omitempty"`
	Core     []core.Fact   `cbor:"3,keyasint,omitempty"`
	Bundles  []bundleFact  `cbor:"4,keyasint,omitempty"`
	Holdings []holdingFact `cbor:"10,keyasint,omitempty"`
	Audit    []audit.Entry `cbor:"11,keyasint,omitempty"`
}

// Journal is one that this server may write: its own, or its cluster's.
type Journal interface {
	Append(ctx context.Context, commit []byte) error
	Checkpoint(ctx context.Context, name string, through uint64) error
	Seq() uint64
	Backlog() (entries int, bytes int64)
	// Await returns once it is sure that no other server has taken the journal over.
	Await() error
	Close() error
}

// Parts are what a store stands on.
type Parts struct {
	Journal Journal
	// Content is what the journal held when it was opened.
	Content *journal.Content
	Blobs   *blob.Store
}

// Source opens a store's journal and blobs, and starts the bus. The store closes any journal that it returns.
type Source func(*bus.Server) (Parts, error)

// Own is the source of a server that is in no cluster.
func Own(ctx context.Context, dir string, repair bool) Source {
	return func(engine *bus.Server) (Parts, error) {
		blobs, err := blob.Open(filepath.Join(dir, BlobsDir))
		if err != nil {
			return Parts{}, err
		}
		own, content, err := journal.Open(ctx, filepath.Join(dir, JournalDir), engine, repair)
		if err != nil {
			return Parts{}, err
		}
		return Parts{own, content, blobs}, nil
	}
}

// Store is not safe for concurrent use, but for Blobs, History and [Store.HeldBy]. The registry, the bundles and
// the audit log change only through its methods, which keep the facts for the next [Store.Commit].
type Store struct {
	Blobs   *blob.Store
	History *history.Index
	Ledger  *ledger.Ledger

	Core     *core.Core
	Registry trust.Registry
	Bundles  bundles
	AuditLog audit.Log
	// Segments hold the records from before the newest checkpoint.
	Segments []history.Segment

	journal  Journal
	holdings holdings
	// pending has the facts of the current round, but for the core's.
	pending commit
	// unpacked holds the records that only the journal keeps durable.
	unpacked []core.Record
	// checkpoint names the newest one, and checkpointSize is its size.
	checkpoint     string
	checkpointSize int64
}

// Options say how to open a store.
type Options struct {
	Dir    string
	Source Source
	// Repair gives up whatever follows damage.
	Repair bool
	Log    *slog.Logger
}

// Load makes the image of a zero store. After an error the caller still stops the bus, and closes the store.
func (s *Store) Load(ctx context.Context, o Options, engine *bus.Server, config core.Config) error {
	parts, err := o.Source(engine)
	if s.journal, s.Blobs = parts.Journal, parts.Blobs; err != nil {
		return err
	} else if err := s.recall(ctx, o, parts.Content, config); err != nil {
		return err
	}
	dropped := o.Repair && s.dropUnreadableSegments(o.Log)
	if err := s.History.Restore(s.Blobs, s.Segments); err != nil {
		return err
	}
	s.History.Add(s.unpacked)
	lost := s.Ledger.GivenUp()
	if len(lost) > 0 {
		o.Log.Warn("the usage that cannot be read is given up", "error", errors.Join(lost...))
	}
	if dropped || len(lost) > 0 {
		return s.WriteCheckpoint(ctx) // which makes the repair last
	}
	return nil
}

// dropUnreadableSegments reports whether there were any.
func (s *Store) dropUnreadableSegments(log *slog.Logger) bool {
	before := len(s.Segments)
	s.Segments = slices.DeleteFunc(s.Segments, func(segment history.Segment) bool {
		_, err := s.Blobs.Read(segment.Blob)
		lost := errors.Is(err, fs.ErrNotExist) || errors.Is(err, blob.ErrMismatch)
		if lost {
			log.Warn("a part of the history is given up", "jobs", segment.Jobs, "attempts", segment.Count, "error", err)
		}
		return lost
	})
	return len(s.Segments) < before
}

// recall makes the image from what the journal holds.
func (s *Store) recall(ctx context.Context, o Options, content *journal.Content, config core.Config) (err error) {
	dir, repair, log := o.Dir, o.Repair, o.Log
	if content.Notice != "" {
		log.Warn(content.Notice)
	}
	if s.History, err = history.Open(ctx, filepath.Join(dir, HistoryFile)); err != nil {
		return err
	}
	if err := s.restore(content.Checkpoint, config, repair); err != nil {
		return err
	}
	for _, data := range content.Commits {
		if err := s.replay(data); err != nil {
			return fmt.Errorf("replaying the journal in %s: %w", dir, err)
		}
	}
	switch ahead := s.History.Last() > s.Core.LastRecord(); {
	case ahead && s.Registry.Authority == nil:
		return fmt.Errorf("the journal in %s is missing, although the grid has a history: restore the directory from a backup, "+
			"or move it aside to start a new grid", dir)
	case ahead && !repair:
		return fmt.Errorf("the journal in %s is damaged: its end is cut off, and with it at least %d results that the history has. "+
			"Restore the directory from a backup, or run `sheaf server repair` to go on from where it ends",
			dir, s.History.Last()-s.Core.LastRecord())
	case ahead:
		log.Warn("the results that the journal no longer has are given up", "count", s.History.Last()-s.Core.LastRecord())
		return s.History.Truncate(ctx, s.Core.LastRecord())
	}
	return nil
}

func (s *Store) replay(data []byte) error {
	var c commit
	if err := codec.UnmarshalVersioned("a commit", data, &c, &c.Version, FormatVersion); err != nil {
		return err
	}
	for _, fact := range c.Trust {
		if err := s.Registry.Apply(fact); err != nil {
			return err
		}
	}
	for _, fact := range c.Bundles {
		s.Bundles.apply(fact)
	}
	for _, fact := range c.Holdings {
		s.holdings.apply(fact)
	}
	for _, entry := range c.Audit {
		s.AuditLog.Apply(entry)
	}
	records, err := s.Core.Replay(c.Core)
	s.unpacked = append(s.unpacked, records...)
	s.Ledger.Add(records)
	return err
}

// Commit makes a round's facts durable, and returns how long that took, or 0 if there are none. Either way it
// makes sure that this server still leads, since the round's orders renew the workers' leases.
func (s *Store) Commit(ctx context.Context, effects core.Effects) (took time.Duration, _ error) {
	c := s.pending
	if c.Version, c.Core = FormatVersion, effects.Facts; len(c.Trust)+len(c.Core)+len(c.Bundles)+len(c.Holdings)+len(c.Audit) == 0 {
		return 0, s.journal.Await()
	}
	began := time.Now()
	if err := s.journal.Append(ctx, codec.Marshal(c)); err != nil {
		return 0, err
	} else if err := s.journal.Await(); err != nil {
		return 0, err
	}
	took, s.pending = max(time.Since(began), 1), commit{}
	s.unpacked = append(s.unpacked, effects.Records...)
	s.Ledger.Add(effects.Records)
	const maxUnindexed = 20_000
	if s.History.Add(effects.Records) > maxUnindexed {
		return took, s.History.Flush()
	}
	return took, nil
}

// Await returns once it is sure that no other server has taken the journal over.
func (s *Store) Await() error { return s.journal.Await() }

// Recent returns a job's records after a sequence number, if all are still in memory.
func (s *Store) Recent(job int64, after uint64) (records []core.Record, complete bool) {
	first := s.Core.LastRecord() - uint64(len(s.unpacked))
	if after < first || len(s.unpacked) > 0 && s.unpacked[0].Seq != first+1 {
		return nil, false
	}
	for _, r := range s.unpacked[min(after-first, uint64(len(s.unpacked))):] {
		if r.Job == job {
			records = append(records, r)
		}
	}
	return slices.Clip(records), true
}

// Close also takes a store that has failed to load.
func (s *Store) Close() (err error) {
	if s.History != nil {
		err = s.History.Close()
	}
	if s.journal != nil {
		err = errors.Join(err, s.journal.Close())
	}
	return err
}
