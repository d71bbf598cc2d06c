package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/cluster"
	"sheaf/internal/codec"
	"sheaf/internal/disk"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/settings"
	"sheaf/internal/server/store"
	"sheaf/internal/wire"
)

const (
	stagingDir  = "restoring"
	asidePrefix = "replaced-"
	// swapNote is there while a directory has neither its old state nor the new.
	swapNote = "RESTORING"
)

// ErrOccupied means that a directory has a grid, which a backup would replace.
var ErrOccupied = errors.New("the directory has a grid already")

// Restored tells what a backup held.
type Restored struct {
	Made time.Time
	Jobs int
	// Listen is where the server listened, and will again unless it is told otherwise.
	Listen string
	// Aside is where the directory's earlier state has gone, if it had any.
	Aside string
}

// Options say what a restore may override.
type Options struct {
	// Replace lets the directory have a grid already, and Force lets the backup's grid still be served.
	Replace, Force bool
}

// Restore makes a lone server's directory from a backup. The directory changes only once all of the
// backup has been read and checked, and what it held is kept.
func Restore(ctx context.Context, dir string, backup io.Reader, o Options, log *slog.Logger) (r Restored, err error) {
	lock, err := disk.Lock(dir)
	if err != nil {
		return r, err
	}
	defer lock.Close()
	if store.Exists(dir) && !o.Replace {
		return r, ErrOccupied
	}
	// All stays inside the directory, which may be a disk of its own.
	staged := filepath.Join(dir, stagingDir)
	if err := os.RemoveAll(staged); err != nil {
		return r, err
	}
	defer os.RemoveAll(staged) //nolint:errcheck // it is only litter
	if r, err = stage(ctx, staged, backup, o.Force, log); err != nil {
		return r, err
	}
	if err := disk.WriteFile(filepath.Join(dir, swapNote), nil); err != nil {
		return r, err
	}
	aside, err := os.MkdirTemp(dir, time.Now().Format(asidePrefix+"20060102-150405-"))
	if err != nil {
		return r, err
	} else if err := moveState(dir, aside); err != nil {
		return r, err
	} else if os.Remove(aside) != nil { // it is not empty
		r.Aside = aside
	}
	if err := moveState(staged, dir); err != nil {
		return r, err
	}
	return r, cmp.Or(os.Remove(filepath.Join(dir, swapNote)), disk.SyncDir(dir))
}

// Tidy removes what a restore that was killed has left in a directory. It refuses one that has neither
// its old state nor the new.
func Tidy(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, swapNote)); err == nil {
		return fmt.Errorf("a restore into %s was cut short: run `sheaf server restore --replace` again", dir)
	}
	_ = os.RemoveAll(filepath.Join(dir, stagingDir)) // it is only litter
	return nil
}

// moveState moves what a server keeps.
func moveState(from, to string) error {
	for _, name := range []string{
		store.HistoryFile, store.HistoryFile + "-wal", cluster.SeatFile, store.ReplicaDir, store.BlobsDir, settings.File, settings.ConfigName, store.JournalDir,
	} {
		if err := os.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(disk.SyncDir(from), disk.SyncDir(to))
}

func stage(ctx context.Context, dir string, backup io.Reader, force bool, log *slog.Logger) (r Restored, err error) {
	blobs, err := blob.Open(filepath.Join(dir, store.BlobsDir))
	if err != nil {
		return r, err
	}
	m, err := unpack(ctx, tar.NewReader(backup), blobs)
	if err != nil {
		return r, err
	}
	c, _, err := store.ReadCheckpoint(blobs, m.Checkpoint)
	if err != nil || c.Trust.Authority == nil {
		return r, BadError{cmp.Or(err, errors.New("it has no grid in it"))}
	}
	if !force {
		if up := c.Trust.Authority.Pin().Answering(ctx, m.Addresses, ""); up != "" {
			return r, fmt.Errorf("a server of this grid is still up at %s, and the grid would split in two. A cluster that has lost one server needs only "+
				"`sheaf server start --join`. Otherwise stop its servers or, to try the backup at another address, give --force", up)
		}
	}
	// Workers may hold attempts that were made after the backup, and no new one may be taken for those.
	c.Core.LastAttempt = max(c.Core.LastAttempt, wire.AttemptID(time.Now().UnixMicro()))
	name, err := blobs.PutBytes(codec.Marshal(c))
	if err == nil && name != m.Checkpoint {
		err = blobs.Remove(m.Checkpoint)
	}
	if err == nil && len(m.Config) > 0 {
		err = disk.WriteFile(filepath.Join(dir, settings.ConfigName), m.Config)
	}
	if err = cmp.Or(err, m.Settings.Save(dir), store.Found(ctx, dir, name, log)); err != nil {
		return r, err
	}
	// This builds the history's index, and so shows that the grid opens.
	err = grid.WithOwn(ctx, dir, false, log, func(*grid.Grid) error { return nil })
	return Restored{Made: m.Made, Jobs: len(c.Core.Jobs), Listen: m.Settings.Listen}, err
}
