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
	"sync"
	"time"

	"sheaf/internal/bus"
	"sheaf/internal/disk"
)

// listen starts serving inside the process and, if asked, on one TLS port that
// carries both the API and the bus.
func (s *Server) listen(ctx context.Context) error {
	s.http = &http.Server{
		Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog:     slog.NewLogLogger(s.config.Log.Handler(), slog.LevelDebug),
		TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){bus.Protocol: s.relay},
	}
	if !s.config.Private {
		if err := s.listenOutside(ctx); err != nil {
			return err
		}
	}
	s.inside = &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	go s.serve(s.inside)
	return nil
}

func (s *Server) listenOutside(ctx context.Context) error {
	// For programs such as curl, which cannot use the pin in a token.
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.authority.Certificate})
	if err := disk.WriteFile(filepath.Join(s.config.Dir, "authority.pem"), authority); err != nil {
		return err
	}
	listener, err := s.bind(ctx)
	if err != nil {
		return err
	}
	hosts := []string{"localhost", "127.0.0.1", "::1"}
	for _, address := range s.addresses {
		host, _, _ := net.SplitHostPort(address)
		hosts = append(hosts, host)
	}
	certificate, err := s.authority.ServerCertificate(hosts)
	if err != nil {
		_ = listener.Close()
		return err
	}
	go s.serve(tls.NewListener(listener, &tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13, NextProtos: []string{bus.Protocol, "http/1.1"},
	}))
	return nil
}

func (s *Server) serve(listener net.Listener) {
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		s.config.Log.Error("no longer accepting connections", "error", err)
	}
}

// DialBus connects to the bus from inside the process.
func (s *Server) DialBus(context.Context) (net.Conn, error) {
	g, err := s.current()
	if err != nil {
		return nil, err
	}
	return g.bus.Dial()
}

// DialAPI connects to the HTTP API from inside the process.
func (s *Server) DialAPI(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case s.inside.conns <- far:
		return near, nil
	case <-s.inside.closed:
		return nil, errStopped
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pipeListener accepts the connections of DialAPI.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "inside", Net: "pipe"} }
