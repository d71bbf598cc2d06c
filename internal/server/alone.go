package server

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/disk"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/store"
	"sheaf/internal/wait"
)

// This file keeps the grid of a server that is in no cluster open.

// reopenPause is the time between attempts to open a store that has failed.
const reopenPause = 500 * time.Millisecond

// open opens the grid, waiting while the disk is full.
func (s *Server) open(ctx context.Context) (*grid.Grid, error) {
	for warned := false; ; warned = true {
		full := store.CheckSpace(s.config.Dir, store.NoSpace)
		if full == nil {
			g, err := grid.Open(ctx, store.Options{Dir: s.config.Dir, Source: store.Own(ctx, s.config.Dir, false), Log: s.config.Log}, &s.rules, s.accounts)
			if err == nil {
				return g, nil
			} else if full = store.CheckSpace(s.config.Dir, store.NoSpace); full == nil {
				return nil, err
			}
		}
		if s.set(nil, full); !warned {
			s.config.Log.Warn(full.Error())
		}
		if !wait.For(ctx, reopenPause) {
			return nil, full
		}
	}
}

// supervise runs a lone server's grid, and opens it again whenever its store fails.
func (s *Server) supervise(ctx context.Context, g *grid.Grid) {
	log := s.config.Log
	for {
		if !s.config.Private {
			g.StartChores()
			g.Go(func() { s.watchConfig(g) })
		}
		err := g.Run(ctx)
		s.set(nil, grid.ErrStopped)
		if closeErr := g.Close(); err == nil {
			if closeErr != nil {
				log.Warn("closing the store", "error", closeErr)
			}
			return
		}
		for g = nil; g == nil; {
			log.Error("the store failed; opening it again", "error", err)
			s.set(nil, &client.Error{Code: client.CodeUnavailable, Message: "the server's store failed, and is being opened again: " + err.Error()})
			if !wait.For(ctx, reopenPause) {
				return
			}
			g, err = s.open(ctx)
		}
		log.Info("the store is open again")
		s.set(g, nil)
	}
}

// Repair opens a server's directory, giving up whatever follows damage in its
// journal. It reports what it did to the log.
func Repair(ctx context.Context, dir string, log *slog.Logger) error {
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("there is no server's state to repair: %w", err)
	}
	lock, err := disk.Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if seat, err := cluster.ReadSeat(dir); err != nil {
		return err
	} else if seat != nil && seat.Stage == cluster.Joined {
		return fmt.Errorf("this server is one of a cluster, and needs no repair: while the other two are up, move %s aside and start it with --join; "+
			"if they are lost for good, restore a backup", dir)
	}
	return grid.WithOwn(ctx, dir, true, log, func(*grid.Grid) error { return nil })
}
