package server

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"sheaf/internal/bus"
)

// relayed counts the workers' connections. Like the limit on open files, it is the process's.
var (
	relayed     atomic.Int64
	warnOfFiles = rate.Sometimes{Interval: time.Minute}
)

// relay joins a connection that asked for the bus to the embedded NATS server. Workers get three
// quarters of the files that may be open, so that the store and the API still work when there are
// too many. One that is turned away keeps trying.
func (s *Server) relay(_ *http.Server, outer *tls.Conn, _ http.Handler) {
	defer relayed.Add(-1)
	if limit := bus.FileLimit(); relayed.Add(1) > int64(limit-limit/4) {
		warnOfFiles.Do(func() {
			s.config.Log.Warn("turning workers away, since the server may open too few files: raise `ulimit -Hn`, or LimitNOFILE under systemd, and restart it",
				"files", limit, "workers", limit-limit/4)
		})
		return
	}
	inner, err := s.DialBus(context.Background())
	if err != nil {
		return
	}
	hangUp := func() { _, _ = inner.Close(), outer.NetConn().Close() }
	go func() {
		defer hangUp()
		bus.Pump(inner, outer)
	}()
	defer hangUp()
	bus.Pump(outer, inner)
}
