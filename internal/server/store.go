package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/bus"
	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/history"
	"sheaf/internal/journal"
	"sheaf/internal/ledger"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/metrics"
	"sheaf/internal/trust"
)

// formatVersion is that of commits and checkpoints. It rises when an older program
// would misread them.
const formatVersion = 1

// A checkpoint is due when the journal's backlog reaches either of these, which
// keep a restart well under a second.
const (
	checkpointBytes   = 8 << 20
	checkpointEntries = 4000
)

// commit is the facts of one round.
type commit struct {
	Version  int           `cbor:"1,keyasint"`
	Trust    []trust.Fact  `cbor:"2,keyasint,omitempty"`
	Core     []core.Fact   `cbor:"3,keyasint,omitempty"`
	Bundles  []bundleFact  `cbor:"4,keyasint,omitempty"`
	Holdings []holdingFact `cbor:"10,keyasint,omitempty"`
	Audit    []audit.Entry `cbor:"11,keyasint,omitempty"`
}

// checkpoint is the blob that stands for the part of the journal that was cut.
type checkpoint struct {
	Version  int                 `cbor:"1,keyasint"`
	Trust    trust.Registry      `cbor:"2,keyasint"`
	Core     core.State          `cbor:"3,keyasint"`
	Segments []history.Segment   `cbor:"4,keyasint,omitempty"`
	Bundles  bundles             `cbor:"5,keyasint,omitempty"`
	Ledger   ledger.Root         `cbor:"6,keyasint,omitzero"`
	Holdings map[string][]string `cbor:"10,keyasint,omitempty"`
	Audit    audit.Log           `cbor:"11,keyasint"`
}

// The parts of a server's directory.
const (
	journalDir  = "journal"
	blobsDir    = "blobs"
	historyFile = "history.db"
	// replicaDir has the files of a cluster's embedded NATS server.
	replicaDir = "replica"
)

// commits is a journal that this server may write: its own, or its cluster's.
type commits interface {
	Append(ctx context.Context, commit []byte) error
	Checkpoint(ctx context.Context, name string, through uint64) error
	Seq() uint64
	Backlog() (entries int, bytes int64)
	// Await returns once it is sure that no other server has taken the journal over.
	Await() error
	Close() error
}

// source opens a store's journal and blobs, and starts the bus.
type source func(*store, *bus.Server) (*journal.Content, error)

// ownSource is that of a server that is in no cluster.
func ownSource(ctx context.Context, dir string, repair bool) source {
	return func(s *store, engine *bus.Server) (_ *journal.Content, err error) {
		if s.blobs, err = blob.Open(filepath.Join(dir, blobsDir)); err != nil {
			return nil, err
		}
		own, content, err := journal.Open(ctx, filepath.Join(dir, journalDir), engine, repair)
		if err == nil {
			s.journal = own
		}
		return content, err
	}
}

// store is a grid's durable state, and its image in memory.
type store struct {
	journal commits
	blobs   *blob.Store
	history *history.Index
	ledger  *ledger.Ledger
	meters  *metrics.Rounds

	rules    *atomic.Pointer[rules]
	core     *core.Core
	registry trust.Registry
	bundles  bundles
	// bundleFacts are those of the current round.
	bundleFacts []bundleFact
	holdings    holdings
	auditLog    audit.Log
	auditFacts  []audit.Entry

	segments []history.Segment
	// unpacked holds the records that only the journal keeps durable.
	unpacked []core.Record
	// checkpoint names the newest one, and checkpointSize is its size.
	checkpoint     string
	checkpointSize int64
}

// load makes the image from what the journal holds. After an error the caller still closes the store.
func (s *store) load(ctx context.Context, dir string, content *journal.Content, repair bool, log *slog.Logger) (err error) {
	if content.Notice != "" {
		log.Warn(content.Notice)
	}
	if s.history, err = history.Open(ctx, filepath.Join(dir, historyFile)); err != nil {
		return err
	}
	if err := s.restore(content.Checkpoint, repair); err != nil {
		return err
	}
	for _, data := range content.Commits {
		if err := s.replay(data); err != nil {
			return fmt.Errorf("replaying the journal in %s: %w", dir, err)
		}
	}
	switch ahead := s.history.Last() > s.core.LastRecord(); {
	case ahead && s.registry.Authority == nil:
		return fmt.Errorf("the journal in %s is missing, although the grid has a history: restore the directory from a backup, "+
			"or move it aside to start a new grid", dir)
	case ahead && !repair:
		return fmt.Errorf("the journal in %s is damaged: its end is cut off, and with it at least %d results that the history has. "+
			"Restore the directory from a backup, or run `sheaf server repair` to go on from where it ends",
			dir, s.history.Last()-s.core.LastRecord())
	case ahead:
		log.Warn("the results that the journal no longer has are given up", "count", s.history.Last()-s.core.LastRecord())
		return s.history.Truncate(ctx, s.core.LastRecord())
	}
	if err := s.history.Restore(s.blobs, s.segments); err != nil {
		return err
	}
	s.history.Add(s.unpacked)
	return nil
}

// readCheckpoint gives that of a new grid for the empty name.
func readCheckpoint(blobs *blob.Store, name string) (c checkpoint, size int64, err error) {
	if c.Bundles = (bundles{}); name == "" {
		return c, 0, nil
	}
	data, err := blobs.Read(name)
	if err != nil {
		return c, 0, fmt.Errorf("the journal's checkpoint cannot be read (%w): restore the server's directory from a backup", err)
	}
	err = codec.UnmarshalVersioned("the checkpoint", data, &c, &c.Version, formatVersion)
	return c, int64(len(data)), err
}

func (s *store) restore(name string, repair bool) error {
	c, size, err := readCheckpoint(s.blobs, name)
	if err != nil {
		return err
	}
	s.checkpoint, s.checkpointSize = name, size
	restored, err := core.Restore(s.rules.Load().Config, c.Core)
	s.core, s.registry, s.segments, s.bundles = restored, c.Trust, c.Segments, c.Bundles
	s.holdings.holders, s.auditLog = c.Holdings, c.Audit
	if err == nil {
		s.ledger, err = ledger.Open(s.blobs, c.Ledger, repair)
	}
	return err
}

func (s *store) replay(data []byte) error {
	var c commit
	if err := codec.UnmarshalVersioned("a commit", data, &c, &c.Version, formatVersion); err != nil {
		return err
	}
	for _, fact := range c.Trust {
		if err := s.registry.Apply(fact); err != nil {
			return err
		}
	}
	for _, fact := range c.Bundles {
		s.bundles.apply(fact)
	}
	for _, fact := range c.Holdings {
		s.holdings.apply(fact)
	}
	for _, entry := range c.Audit {
		s.auditLog.Apply(entry)
	}
	records, err := s.core.Replay(c.Core)
	s.unpacked = append(s.unpacked, records...)
	s.ledger.Add(records)
	return err
}

// append makes a round's facts durable. It then makes sure that this server still leads, also if there
// are none, since the round's orders renew the workers' leases.
func (s *store) append(ctx context.Context, identities []trust.Fact, effects core.Effects) error {
	if len(identities)+len(effects.Facts)+len(s.bundleFacts)+len(s.holdings.facts)+len(s.auditFacts) == 0 {
		return s.journal.Await()
	}
	began := time.Now()
	if err := s.journal.Append(ctx, codec.Marshal(commit{formatVersion, identities, effects.Facts, s.bundleFacts, s.holdings.facts, s.auditFacts})); err != nil {
		return err
	}
	if err := s.journal.Await(); err != nil {
		return err
	}
	s.meters.Written(time.Since(began), effects.Records)
	s.bundleFacts, s.holdings.facts, s.auditFacts = nil, nil, nil
	s.unpacked = append(s.unpacked, effects.Records...)
	s.ledger.Add(effects.Records)
	const maxUnindexed = 20_000
	if s.history.Add(effects.Records) > maxUnindexed {
		return s.history.Flush()
	}
	return nil
}

// compact writes a checkpoint if one is due, and cuts the journal behind it. A
// large state is written less often, so that the cost per fact stays level.
func (s *store) compact(ctx context.Context) error {
	entries, bytes := s.journal.Backlog()
	if scale := 1 + s.checkpointSize/checkpointBytes; bytes < checkpointBytes*scale && int64(entries) < checkpointEntries*scale {
		return nil
	}
	return s.writeCheckpoint(ctx)
}

func (s *store) writeCheckpoint(ctx context.Context) error {
	s.unpacked = slices.DeleteFunc(s.unpacked, func(r core.Record) bool { return s.core.Spec(r.Job) == nil })
	if len(s.unpacked) > 0 {
		segment, err := history.WriteSegment(s.blobs, s.unpacked)
		if err != nil {
			return err
		}
		clear(s.unpacked) // its memory is used again, since growing it anew would be most of a busy server's garbage
		s.segments, s.unpacked = append(s.segments, segment), s.unpacked[:0]
	}
	if err := s.auditLog.TurnPage(s.blobs); err != nil {
		return err
	}
	state := s.core.State()
	usage, stale, err := s.ledger.Save(&state)
	if err != nil {
		return err
	}
	data := codec.Marshal(checkpoint{formatVersion, s.registry, state, s.segments, s.bundles, usage, s.holdings.holders, s.auditLog})
	name, err := s.blobs.PutBytes(data)
	if err != nil {
		return err
	}
	if err := s.journal.Checkpoint(ctx, name, s.journal.Seq()); err != nil {
		return err
	}
	for _, name := range stale {
		_ = s.blobs.Remove(name) // or else it goes as an orphan
	}
	old := s.checkpoint
	if s.checkpoint, s.checkpointSize = name, int64(len(data)); old == name {
		return nil
	}
	return s.blobs.Remove(old)
}

func (s *store) close() (err error) {
	if s.history != nil {
		err = s.history.Close()
	}
	if s.journal != nil {
		err = errors.Join(err, s.journal.Close())
	}
	return err
}
