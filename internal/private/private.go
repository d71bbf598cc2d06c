// Package private runs a whole grid inside the calling process, with no open port.
package private

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"sheaf/client"
	"sheaf/internal/cache"
	"sheaf/internal/server"
	"sheaf/internal/worker"
	"sheaf/policy"
)

// Config is what a private grid is started with.
type Config struct {
	// Dir keeps the grid's state. If it is empty, a temporary directory does.
	Dir   string
	Slots int
	// Env holds NAME=VALUE pairs that tasks get on top of this process's whole
	// environment. Neither is ever stored.
	Env     []string
	Version string
	Extra   []policy.Policy
	Log     *slog.Logger
}

// Grid is a running private grid.
type Grid struct {
	Client *client.Client
	// Last is the job of the previous run in the same directory, or 0. It has ended.
	Last int64

	temporary string
	server    *server.Server
	worker    *worker.Worker
}

// Start starts a server and one worker.
func Start(ctx context.Context, config Config) (_ *Grid, err error) {
	g := &Grid{}
	if config.Dir == "" {
		g.temporary, err = os.MkdirTemp("", "sheaf-")
		config.Dir = g.temporary
	}
	if err == nil {
		config.Dir, err = filepath.Abs(config.Dir)
	}
	if err == nil {
		err = g.start(ctx, config)
	}
	if errors.Is(err, server.ErrInUse) {
		err = fmt.Errorf("another `sheaf run` is using %s", config.Dir)
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Grid) start(ctx context.Context, config Config) (err error) {
	g.server, err = server.Start(ctx, server.Config{Dir: filepath.Join(config.Dir, "server"), Private: true, Extra: config.Extra, Log: config.Log})
	if err != nil {
		return err
	}
	owner, err := g.server.OwnerToken(ctx, "")
	if err != nil {
		return err
	}
	if g.Client, err = client.New(owner, client.WithDialer(g.server.DialAPI)); err != nil {
		return err
	}
	// A run that was killed left its job unfinished. Cancelling it before the worker
	// starts keeps anything new from starting, and still lets the worker deliver the
	// successes that it has on disk.
	jobs, err := g.Client.Jobs(ctx, client.JobsOptions{Ended: 1})
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if _, err := g.Client.Cancel(ctx, job.ID, ""); err != nil {
			return err
		}
		g.Last = job.ID
	}
	join, err := g.server.JoinToken(ctx)
	if err != nil {
		return err
	}
	g.worker, err = worker.Start(ctx, worker.Config{
		Dir: filepath.Join(config.Dir, "worker"), Name: "local", Join: join, Slots: config.Slots, Env: config.Env, Private: true, Cache: cache.Endless,
		Version: config.Version, DialAPI: g.server.DialAPI, DialBus: g.server.DialBus, Log: config.Log,
	})
	if err != nil {
		return err
	}
	if err = g.worker.Ready(ctx); err == nil && g.Last != 0 {
		_, err = g.Client.Wait(ctx, g.Last)
	}
	return err
}

// Close stops the grid's tasks and the grid.
func (g *Grid) Close() (err error) {
	if g.worker != nil {
		err = g.worker.Close()
	}
	if g.Client != nil {
		g.Client.Close()
	}
	if g.server != nil {
		err = errors.Join(err, g.server.Close())
	}
	return errors.Join(err, os.RemoveAll(g.temporary))
}
