package server

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"sheaf/internal/bus"
	"sheaf/internal/disk"
	"sheaf/internal/server/api"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/listen"
	"sheaf/internal/trust"
)

// How long a server that stands by holds a connection if nothing changes: when it has just led and
// may go on, and otherwise.
const (
	briefHold = 500 * time.Millisecond
	longHold  = 10 * time.Second
)

// listen starts serving inside the process and, if there is a listener, on that one TLS port, which
// carries both the API and the bus.
func (s *Server) listen(outside net.Listener) error {
	s.http = &http.Server{
		Handler: api.New(s, s.config.Private, s.config.Log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog:     slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
		TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){bus.Protocol: s.relay, trust.StandbyProtocol: s.hold},
	}
	if outside != nil {
		// For programs such as curl, which cannot use the pin in a token.
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.authority.Certificate})
		if err := errors.Join(disk.Ensure(filepath.Join(s.config.Dir, "authority.pem"), authority), s.certify()); err != nil {
			return err
		}
		go s.serve(listen.TLS(outside, &tls.Config{GetConfigForClient: s.greet}))
	}
	s.inside = listen.NewPipe()
	go s.serve(s.inside)
	return nil
}

// certify issues the server's certificate, which in a cluster names all its servers.
func (s *Server) certify() error {
	hosts := []string{"localhost", "127.0.0.1", "::1"}
	for _, address := range s.addresses {
		host, _, _ := net.SplitHostPort(address)
		hosts = append(hosts, host)
	}
	var post trust.Signpost
	if m := s.member.Load(); m != nil {
		post = trust.Signpost{Server: m.id, Addresses: m.charter().Addresses()}
	}
	certificate, err := s.authority.ClusterCertificate(hosts, post)
	if err == nil {
		s.certificate.Store(&certificate)
	}
	return err
}

// greet tells whoever connects, by the protocol that it chooses, whether this server leads.
func (s *Server) greet(*tls.ClientHelloInfo) (*tls.Config, error) {
	first := bus.Protocol
	if !s.leads() {
		first = trust.StandbyProtocol
	}
	return &tls.Config{Certificates: []tls.Certificate{*s.certificate.Load()}, MinVersion: tls.VersionTLS13, NextProtos: []string{first, "http/1.1"}}, nil
}

func (s *Server) leads() bool {
	m := s.member.Load()
	return m == nil || m.leads()
}

// hold keeps a connection that looks for the leader until that is worth doing again.
func (s *Server) hold(_ *http.Server, conn *tls.Conn, _ http.Handler) {
	m := s.member.Load()
	if m == nil {
		return
	}
	news, patience := m.news(), longHold
	if g, _ := s.Grid(); g != nil {
		patience = briefHold
	}
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	defer context.AfterFunc(news, func() { _ = conn.SetReadDeadline(time.Now()) })()
	_, _ = conn.Read(make([]byte, 1))
}

func (s *Server) serve(listener net.Listener) {
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		s.config.Log.Error("no longer accepting connections", "error", err)
	}
}

// DialBus connects to the bus from inside the process or, if another server leads, to that one's.
func (s *Server) DialBus(ctx context.Context) (net.Conn, error) {
	if !s.leads() {
		return s.member.Load().api.Finder().Dial(ctx, bus.Protocol)
	}
	return s.dialOwnBus()
}

func (s *Server) dialOwnBus() (net.Conn, error) {
	g, err := s.Grid()
	if err != nil {
		return nil, err
	}
	return g.Bus.Dial()
}

// DialAPI is DialBus for the HTTP API.
func (s *Server) DialAPI(ctx context.Context) (net.Conn, error) {
	if !s.leads() {
		return s.member.Load().api.Finder().Dial(ctx, "http/1.1")
	}
	conn, err := s.inside.Dial(ctx)
	if errors.Is(err, net.ErrClosed) {
		err = grid.ErrStopped
	}
	return conn, err
}

func (s *Server) relay(_ *http.Server, conn *tls.Conn, _ http.Handler) {
	listen.Relay(conn, s.dialOwnBus, s.config.Log)
}

// NoteVisitors is for pages that make a connection by [Server.DialAPI] for each request. The audit log then has
// the address of their visitor, unless the request is passed on to another server.
func NoteVisitors(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pages.ServeHTTP(w, r.WithContext(listen.ForVisitor(r.Context(), r.RemoteAddr)))
	})
}
