// Package server has a server's life: it starts from its flags and directory, listens, and keeps a grid
// open, alone or in turn with the others of a cluster. Package grid runs that, and package api serves it.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"sheaf/internal/cluster"
	"sheaf/internal/disk"
	"sheaf/internal/server/api"
	"sheaf/internal/server/backup"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/listen"
	"sheaf/internal/server/settings"
	"sheaf/internal/server/shield"
	"sheaf/internal/server/store"
	"sheaf/internal/trust"
	"sheaf/policy"
)

// Config is what a server is started with.
type Config struct {
	// Dir holds all the server's state.
	Dir string
	// Private opens no port: the server is reached only from inside its process.
	Private bool
	// Listen is HOST:PORT, and Advertise replaces the addresses that tokens carry.
	// What is not given is as it was the last time.
	Listen    string
	Advertise []string
	// Keep is how long jobs are kept after they have ended. It too is remembered.
	Keep time.Duration
	// Policy is for the jobs that name none, and Order is the job order, if not the policy's
	// own. They too are remembered.
	Policy, Order string
	// File is the absolute path of the configuration file, which is remembered as well.
	// UsualFile goes back to the one in Dir.
	File      string
	UsualFile bool
	// ApproveWorkers says whether new workers wait for an administrator. If nil, that is as it was.
	ApproveWorkers *bool
	// Join is a token with which a new server joins a cluster.
	Join string
	// ClusterListen is where its embedded NATS server listens for the others. It is remembered.
	ClusterListen string
	// NATS, if set, keeps the grid's state. It is remembered.
	NATS *cluster.External
	// Extra are policies beside the built-in ones.
	Extra []policy.Policy
	Log   *slog.Logger
}

// Server is a running server.
type Server struct {
	config      Config
	settings    settings.Settings
	rules       atomic.Pointer[grid.Rules]
	shield      *shield.Shield
	lock        io.Closer
	http        *http.Server
	inside      *listen.Pipe
	authority   *trust.Authority
	certificate atomic.Pointer[tls.Certificate]
	// member is nil until the server has a part in a cluster. Enlisting guards making it.
	member    atomic.Pointer[member]
	enlisting sync.Mutex
	// bound is the address that it listens on, and addresses those in its tokens.
	bound     string
	addresses []string

	// approvalChanged is set if this start has changed the setting ApproveWorkers.
	approvalChanged bool

	// life ends, with the cause, when the server closes or cannot go on. Close waits for the routines.
	life     context.Context
	stop     context.CancelCauseFunc
	routines sync.WaitGroup
	// stopAlone ends serving from the server's own journal, and returns once that is closed.
	stopAlone func()

	mu     sync.Mutex
	grid   *grid.Grid // nil during an outage
	outage error
}

// ErrInUse means that another server has the directory.
var ErrInUse = disk.ErrLocked

// Start opens a server's directory and starts serving. On a full disk it waits
// for space until ctx ends. Once started, the server runs until Close.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	s := &Server{config: config, shield: shield.New(config.Log), stopAlone: func() {}, outage: grid.ErrStopped}
	if s.lock, err = disk.Lock(config.Dir); err != nil {
		return nil, err
	}
	s.life, s.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := s.begin(ctx); err != nil {
		if s.stop(err); s.grid != nil {
			err = errors.Join(err, s.grid.Close())
		}
		return nil, errors.Join(err, s.lock.Close())
	}
	return s, nil
}

func (s *Server) begin(ctx context.Context) (err error) {
	seat, err := cluster.ReadSeat(s.config.Dir)
	if err = cmp.Or(backup.Tidy(s.config.Dir), err, s.recall()); err != nil {
		return err
	}
	if seat == nil && s.config.Join != "" && store.Exists(s.config.Dir) { // before any of its settings change
		return SetupError{fmt.Errorf("%s has a grid's state, and only a blank server can join: move it aside, or use another SHEAF_HOME", s.config.Dir)}
	}
	alone := seat == nil && s.config.Join == "" || seat != nil && seat.Stage == cluster.Alone
	if alone {
		if s.grid, err = s.open(ctx); err != nil {
			return err
		} else if err := s.auditSettings(s.grid); err != nil {
			return err
		}
		s.authority = s.grid.Registry.Authority
	}
	var outside net.Listener
	if !s.config.Private {
		if outside, err = s.bind(ctx); err != nil {
			return err
		}
	}
	if err = s.takeSeat(ctx, seat); err == nil {
		err = s.listen(outside)
	}
	if err != nil {
		if outside != nil {
			_ = outside.Close()
		}
		return err
	}
	if g := s.grid; alone {
		serving, stop := context.WithCancel(s.life)
		done := make(chan struct{})
		s.stopAlone = func() { stop(); <-done }
		s.routines.Go(func() { defer close(done); s.supervise(serving, g) })
	}
	if m := s.member.Load(); m != nil {
		m.start()
	}
	return nil
}

// Clustered reports whether the server has a part in a cluster.
func (s *Server) Clustered() bool { return s.member.Load() != nil }

// Life ends, with the cause, if the server cannot go on. It must still be closed.
func (s *Server) Life() context.Context { return s.life }

// Close stops the server. Its workers keep running their tasks.
func (s *Server) Close() error {
	s.enlisting.Lock()
	s.stop(grid.ErrStopped)
	s.enlisting.Unlock()
	s.routines.Wait()
	return errors.Join(s.http.Close(), s.lock.Close())
}

func (s *Server) set(g *grid.Grid, outage error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grid, s.outage = g, outage
}

// Grid returns the grid, or why there is none.
func (s *Server) Grid() (*grid.Grid, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grid == nil {
		return nil, s.outage
	}
	return s.grid, nil
}

// Health is one word for whether to send requests here. It does not wait for a round, so a busy
// server is still a healthy one.
func (s *Server) Health() string {
	_, outage := s.Grid()
	switch {
	case store.CheckSpace(s.config.Dir, store.LowSpace) != nil:
		return "disk_full"
	case !s.leads():
		return "standby"
	case outage != nil:
		return "unavailable"
	}
	return api.Healthy
}
