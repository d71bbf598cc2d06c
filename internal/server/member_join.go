package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/settings"
	"sheaf/internal/server/store"
	"sheaf/internal/trust"
)

// This file gives a server its seat in a cluster.

var errOwnNATS = errors.New("this grid's servers keep its state among themselves: leave out --nats, or restore a backup to move it")

func newSeat() *cluster.Seat { return &cluster.Seat{ID: cluster.NewID()} }

// takeSeat makes the server a member if it was one, or its flags ask for that.
func (s *Server) takeSeat(ctx context.Context, seat *cluster.Seat) (err error) {
	c := &s.config
	if c.NATS != nil {
		if err := c.NATS.Check(ctx); err != nil {
			return err
		}
	}
	var join trust.Token
	if c.Join != "" {
		if join, err = trust.ParseToken(c.Join); err != nil {
			return &client.Error{Code: client.CodeUnauthorized, Message: err.Error()}
		}
	}
	switch {
	case seat == nil && c.Join != "":
		if seat, err = s.join(ctx, join); err != nil {
			os.Remove(filepath.Join(s.config.Dir, settings.File)) // or else a start without flags would found a grid at the same address
		}
	case c.NATS != nil && (seat == nil || seat.Stage == cluster.Alone && len(seat.Charter.Servers) == 1):
		if seat, err = s.foundingSeat(ctx); err == nil {
			err = cluster.Prepare(ctx, *seat, c.Log)
		}
	case seat == nil:
		return nil
	default:
		err = s.reseat(ctx, seat, join)
	}
	if err != nil {
		return err
	}
	s.authority = seat.Authority
	m, err := s.enlist(*seat)
	if err == nil && seat.Stage != cluster.Alone {
		m.api.Finder().Learn(join.Addresses)
	}
	return err
}

// reseat changes a seat by the flags. A member needs no token, so a service that always passes its
// first one goes on after that has expired.
func (s *Server) reseat(ctx context.Context, seat *cluster.Seat, join trust.Token) (err error) {
	switch c := &s.config; {
	case c.Join != "" && join.Pin != seat.Authority.Pin():
		return SetupError{fmt.Errorf("%s belongs to another grid than the token does: use another SHEAF_HOME", c.Dir)}
	case c.NATS != nil && seat.NATS == nil:
		return SetupError{errOwnNATS}
	case c.ClusterListen != "" && seat.NATS != nil:
		return SetupError{errors.New("this grid uses a NATS cluster of somebody else's: leave out --cluster-listen")}
	case c.NATS != nil:
		seat.NATS = c.NATS
	case seat.NATS == nil && (c.ClusterListen != "" || s.settings.ClusterListen == "" && hostOf(seat.RouteListen) != hostOf(s.bound)):
		// Otherwise it stays where the others expect it, since they learn of a change only from a leader.
		seat.RouteListen, err = s.chooseRoute(ctx, "")
	}
	return err
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// foundingSeat is that of a lone server that others are to join.
func (s *Server) foundingSeat(ctx context.Context) (seat *cluster.Seat, err error) {
	seat = newSeat()
	if seat.Authority, seat.Stage, seat.NATS = s.authority, cluster.Alone, s.config.NATS; seat.NATS == nil {
		seat.RouteListen, err = s.chooseRoute(ctx, "")
	}
	seat.Charter = cluster.NewCharter(s.introduce(*seat), seat.NATS != nil)
	return seat, err
}

// found makes a lone server a member while it runs, unless it is one.
func (s *Server) found(ctx context.Context) (*member, error) {
	s.enlisting.Lock()
	defer s.enlisting.Unlock()
	if m := s.member.Load(); m != nil {
		return m, nil
	} else if s.life.Err() != nil {
		return nil, grid.ErrStopped
	}
	seat, err := s.foundingSeat(ctx)
	if err != nil {
		return nil, err
	}
	m, err := s.enlist(*seat)
	if err == nil {
		m.start()
	}
	return m, err
}

func (s *Server) join(ctx context.Context, token trust.Token) (seat *cluster.Seat, err error) {
	seat = newSeat()
	if seat.RouteListen, err = s.chooseRoute(ctx, ""); err != nil {
		return nil, err
	}
	api := rest.NewClient(token, nil, refusal.Received)
	defer api.Close()
	w, err := rest.Call[cluster.Welcome](ctx, api, rest.Request{
		Method: http.MethodPost, Path: "/v1/servers", JSON: cluster.Enlistment{Server: s.introduce(*seat), Format: store.FormatVersion, External: s.config.NATS != nil},
	})
	if err != nil {
		return nil, err
	}
	if seat.Authority, seat.Charter, seat.NATS = w.Authority, w.Charter, w.NATS; s.config.NATS != nil {
		seat.NATS = s.config.NATS
	}
	if seat.NATS != nil {
		seat.RouteListen = ""
	}
	return seat, nil
}
