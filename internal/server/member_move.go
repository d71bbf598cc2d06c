package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"sheaf/internal/blob"
	"sheaf/internal/cluster"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/store"
)

// copyAtOnce is how many blobs move into a cluster at a time.
const copyAtOnce = 8

// move puts a lone server's state into its new cluster. It serves on while most of the blobs are
// copied. A crash at any point is followed by another move, which does what is left.
func (m *member) move(node *cluster.Node) error {
	holder, err := node.Journal.Holder(node.Life)
	switch {
	case err != nil:
		return err
	case holder.Seq != 0 && m.seat.Load().Stage == cluster.Alone:
		return errors.New("this directory is a copy from before its grid moved into the cluster: move it aside, and start with --join")
	case holder.Seq == 0:
		if err := m.hand(node); err != nil {
			return fmt.Errorf("moving the grid into the cluster: %w", err)
		}
	}
	if err := os.RemoveAll(filepath.Join(m.config.Dir, store.JournalDir)); err != nil {
		return err
	}
	return m.update(func(seat *cluster.Seat) error { seat.Stage = cluster.Joined; return nil })
}

func (m *member) hand(node *cluster.Node) error {
	ctx, stop := context.WithCancelCause(node.Life)
	defer stop(nil)
	remote, err := cluster.TakeBlobs(ctx, node.Blobs, 0, stop)
	if err != nil {
		return err
	}
	m.config.Log.Info("moving the grid into the cluster")
	if g, _ := m.Grid(); g != nil {
		if err := copyBlobs(g.Blobs, remote); err != nil {
			return err
		}
	}
	if err := m.update(m.giveUpAlone); err != nil {
		return err
	}
	m.stopAlone()
	m.standAside("")
	return grid.WithOwn(ctx, m.config.Dir, false, m.config.Log, func(g *grid.Grid) error {
		charter, err := m.charter().Encode()
		if err != nil {
			return err
		} else if err := g.WriteCheckpoint(ctx); err != nil {
			return err
		} else if err := copyBlobs(g.Blobs, remote); err != nil {
			return err
		}
		return node.Journal.Found(ctx, m.id, g.LastCheckpoint(), charter)
	})
}

// giveUpAlone puts what is in force into the charter.
func (m *member) giveUpAlone(seat *cluster.Seat) error {
	if seat.Stage != cluster.Alone {
		return nil
	}
	setup := m.rules.Load().Setup
	setup.File = placeOf(setup.File, seat.Self())
	seat.Stage, seat.Config, seat.Charter.Setup = cluster.Moving, blob.Name(setup.Text), setup
	seat.Charter.Revision++
	_, err := seat.Charter.Encode()
	return err
}

// copyBlobs makes a remote store hold the same as a local one.
func copyBlobs(local *blob.Store, remote blob.Remote) error {
	for _, name := range remote.Names() {
		if _, err := local.Stat(name); errors.Is(err, fs.ErrNotExist) {
			remote.Remove(name)
		}
	}
	var copies errgroup.Group
	copies.SetLimit(copyAtOnce)
	for name := range local.All() {
		copies.Go(func() error {
			f, err := local.Open(name)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			defer f.Close()
			return blob.Send(remote, name, f)
		})
	}
	return copies.Wait()
}
