package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"sheaf/internal/cluster"
	"sheaf/internal/probe"
	"sheaf/internal/reach"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

const defaultListen = "127.0.0.1:0"

// bind opens the server's port. Asked for any port, it prefers the one it had.
func (s *Server) bind(ctx context.Context) (net.Listener, error) {
	last, next := s.settings, &s.settings
	next.Listen, next.Advertise = cmp.Or(s.config.Listen, last.Listen, defaultListen), s.config.Advertise
	host, port, err := net.SplitHostPort(next.Listen)
	if err != nil {
		return nil, err
	}
	lastHost, lastPort, _ := net.SplitHostPort(last.Listen)
	if len(next.Advertise) == 0 && host == lastHost {
		next.Advertise = last.Advertise
	}
	var listener net.Listener
	if port == "0" && lastPort != "" {
		listener, _ = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, lastPort))
	}
	if listener == nil {
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", next.Listen); err != nil {
			return nil, fmt.Errorf("%w; choose another address with --listen", err)
		}
	}
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	next.Listen = net.JoinHostPort(host, port)
	s.bound, s.addresses = next.Listen, reach.Advertised(next.Advertise, host, port)
	if err := s.settings.Save(s.config.Dir); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Bound is the address that the server listens on, with the port that it got.
func (s *Server) Bound() string { return s.bound }

// Addresses are those that its tokens carry.
func (s *Server) Addresses() []string {
	if m := s.member.Load(); m != nil {
		return trust.MergeAddresses(s.addresses, m.charter().Addresses())
	}
	return s.addresses
}

// TokenAddresses are those for a token whose request may have given others.
func (s *Server) TokenAddresses(given []string) []string {
	if len(given) == 0 {
		return s.Addresses()
	}
	_, port, _ := net.SplitHostPort(s.bound)
	return reach.Advertised(given, "", port)
}

// homeAddresses are how the server's own home reaches it, which other machines may
// share. A server that listens everywhere is also reached on loopback.
func (s *Server) homeAddresses() []string {
	host, port, err := net.SplitHostPort(s.bound)
	if err != nil {
		return nil
	}
	if reach.Everywhere(host) {
		host = "127.0.0.1"
	}
	return trust.MergeAddresses([]string{net.JoinHostPort(host, port)}, s.Addresses())
}

// routeOffset is how far a cluster's port is from the server's own, so that several servers on one
// machine can have ports in a row.
const routeOffset = 1000

// chooseRoute decides where the embedded NATS server of a cluster will listen: as the settings say,
// or else as it chose earlier, or at the usual distance from the server's port or, if that is taken, on a free one.
func (s *Server) chooseRoute(ctx context.Context, earlier string) (string, error) {
	host, port, _ := net.SplitHostPort(s.bound)
	number, _ := strconv.Atoi(port)
	wanted := cmp.Or(s.settings.ClusterListen, earlier, net.JoinHostPort(host, strconv.Itoa(number+routeOffset)))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", wanted)
	if err != nil && s.settings.ClusterListen == "" {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return "", fmt.Errorf("%w; choose another address with --cluster-listen", err)
	}
	host, _, _ = net.SplitHostPort(wanted)
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(host, port), listener.Close()
}

// introduce describes this server to a cluster. If its route has no host, the leader gives it the
// one that the two reach each other by.
func (s *Server) introduce(seat cluster.Seat) cluster.Server {
	self := cluster.Server{ID: seat.ID, Addresses: s.addresses, Host: here().Host, UID: here().UID, Route: seat.RouteListen}
	if host, port, err := net.SplitHostPort(seat.RouteListen); err == nil && reach.Everywhere(host) {
		if host = ""; len(s.settings.Advertise) > 0 {
			host, _, _ = net.SplitHostPort(s.addresses[0])
		}
		self.Route = net.JoinHostPort(host, port)
	}
	return self
}

// withHost completes a route that has no host by that of an address.
func withHost(route, address string) string {
	if host, port, err := net.SplitHostPort(route); err == nil && host == "" {
		host, _, _ = net.SplitHostPort(address)
		return net.JoinHostPort(host, port)
	}
	return route
}

// here is where this server runs, and as whom.
var here = sync.OnceValue(func() spec.ServerAccount { return spec.ServerAccount{Host: probe.Host(), UID: probe.UID()} })

// accounts are those of all the grid's servers.
func (s *Server) accounts() spec.ServerAccounts {
	accounts := spec.ServerAccounts{here()}
	if m := s.member.Load(); m != nil {
		for _, other := range m.charter().Servers {
			if other.ID != m.id {
				accounts = append(accounts, spec.ServerAccount{Host: other.Host, UID: other.UID})
			}
		}
	}
	return accounts
}
