package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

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

// A checkpoint is due when the journal's backlog reaches either of these, which
// keep a restart well under a second.
const (
	checkpointBytes   = 8 << 20
	checkpointEntries = 4000
)

// Checkpoint is the blob that stands for the part of the journal that was cut.
type Checkpoint struct {
	Version  int                 `cbor:"1,keyasint"`
	Trust    trust.Registry      `cbor:"2,keyasint"`
	Core     core.State          `cbor:"3,keyasint"`
	Segments []history.Segment   `cbor:"4,keyasint,omitempty"`
	Bundles  bundles             `cbor:"5,keyasint,omitempty"`
	Ledger   ledger.Root         `cbor:"6,keyasint,omitzero"`
	Holdings map[string][]string `cbor:"10,keyasint,omitempty"`
	Audit    audit.Log           `cbor:"11,keyasint"`
}

// ReadCheckpoint gives that of a new grid for the empty name.
func ReadCheckpoint(blobs *blob.Store, name string) (c Checkpoint, size int64, err error) {
	if c.Bundles = (bundles{}); name == "" {
		return c, 0, nil
	}
	data, err := blobs.Read(name)
	if err != nil {
		return c, 0, fmt.Errorf("the journal's checkpoint cannot be read (%w): restore the server's directory from a backup", err)
	}
	err = codec.UnmarshalVersioned("the checkpoint", data, &c, &c.Version, FormatVersion)
	return c, int64(len(data)), err
}

func (s *Store) restore(name string, config core.Config, repair bool) error {
	c, size, err := ReadCheckpoint(s.Blobs, name)
	if err != nil {
		return err
	}
	s.checkpoint, s.checkpointSize = name, size
	restored, err := core.Restore(config, c.Core)
	s.Core, s.Registry, s.Segments, s.Bundles = restored, c.Trust, c.Segments, c.Bundles
	s.holdings.holders, s.AuditLog = c.Holdings, c.Audit
	if err == nil {
		s.Ledger, err = ledger.Open(s.Blobs, c.Ledger, repair)
	}
	return err
}

// Compact writes a checkpoint if one is due, and cuts the journal behind it. A
// large state is written less often, so that the cost per fact stays level.
func (s *Store) Compact(ctx context.Context) error {
	entries, bytes := s.journal.Backlog()
	if scale := 1 + s.checkpointSize/checkpointBytes; bytes < checkpointBytes*scale && int64(entries) < checkpointEntries*scale {
		return nil
	}
	return s.WriteCheckpoint(ctx)
}

// WriteCheckpoint writes one now. After an error the image may be ahead of the disk, so the store is of no more use.
func (s *Store) WriteCheckpoint(ctx context.Context) error {
	s.unpacked = slices.DeleteFunc(s.unpacked, func(r core.Record) bool { return s.Core.Spec(r.Job) == nil })
	if len(s.unpacked) > 0 {
		segment, err := history.WriteSegment(s.Blobs, s.unpacked)
		if err != nil {
			return err
		}
		clear(s.unpacked) // its memory is used again, since growing it anew would be most of a busy server's garbage
		s.Segments, s.unpacked = append(s.Segments, segment), s.unpacked[:0]
	}
	if err := s.AuditLog.TurnPage(s.Blobs); err != nil {
		return err
	}
	state := s.Core.State()
	usage, stale, err := s.Ledger.Save(&state)
	if err != nil {
		return err
	}
	data := codec.Marshal(Checkpoint{FormatVersion, s.Registry, state, s.Segments, s.Bundles, usage, s.holdings.holders, s.AuditLog})
	name, err := s.Blobs.PutBytes(data)
	if err != nil {
		return err
	}
	if err := s.journal.Checkpoint(ctx, name, s.journal.Seq()); err != nil {
		return err
	}
	for _, name := range stale {
		_ = s.Blobs.Remove(name) // or else it goes as an orphan
	}
	old := s.checkpoint
	if s.checkpoint, s.checkpointSize = name, int64(len(data)); old == name {
		return nil
	}
	return s.Blobs.Remove(old)
}

// LastCheckpoint names the newest one's blob.
func (s *Store) LastCheckpoint() string { return s.checkpoint }

// OwnBlobs are those that the store needs, apart from what jobs, their records and bundles name.
func (s *Store) OwnBlobs() []string {
	names := slices.Concat(s.Core.KeptBlobs(), s.Ledger.Blobs(), []string{s.checkpoint})
	for _, segment := range s.Segments {
		names = append(names, segment.Blob)
	}
	for _, page := range s.AuditLog.Pages {
		names = append(names, page.Blob)
	}
	return names
}

// Index brings the history's index in a directory whose store is not open up to a checkpoint.
func Index(ctx context.Context, dir string, blobs *blob.Store, name string) (err error) {
	c, _, err := ReadCheckpoint(blobs, name)
	if err != nil {
		return err
	}
	index, err := history.Open(ctx, filepath.Join(dir, HistoryFile))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, index.Close()) }()
	kept := map[int64]bool{}
	for _, job := range c.Core.Jobs {
		kept[job.ID] = true
	}
	indexed, err := index.Jobs()
	for _, job := range indexed {
		if err == nil && !kept[job] && job <= c.Core.LastJob {
			err = index.Forget(ctx, job)
		}
	}
	return cmp.Or(err, index.Restore(blobs, c.Segments))
}

// Found gives a directory that has a checkpoint among its blobs a journal, which begins with that.
func Found(ctx context.Context, dir, checkpoint string, log *slog.Logger) error {
	engine := &bus.Server{KeyOf: func(string) string { return "" }, Log: log}
	defer engine.Stop()
	j, _, err := journal.Open(ctx, filepath.Join(dir, JournalDir), engine, false)
	if err != nil {
		return err
	}
	return errors.Join(j.Checkpoint(ctx, checkpoint, 0), j.Close())
}
