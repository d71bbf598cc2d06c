package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
)

// relay joins a connection that asked for the bus to the embedded NATS server.
func (s *Server) relay(_ *http.Server, outer *tls.Conn, _ http.Handler) {
	inner, err := s.DialBus(context.Background())
	if err != nil {
		return
	}
	// Thousands of these sit idle, so their buffers are small.
	pump := func(to, from net.Conn) {
		_, _ = io.CopyBuffer(to, from, make([]byte, 8<<10))
		_, _ = inner.Close(), outer.NetConn().Close()
	}
	go pump(inner, outer)
	pump(outer, inner)
}
