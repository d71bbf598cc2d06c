package server

import (
	"fmt"
	"net/http"
)

// healthRoute is the one route that needs no token, so it is not in the table of the others.
const healthRoute = "GET /healthz"

const healthy = "ok"

// health is one word for whether to send requests here. It does not wait for a round, so a busy
// server is still a healthy one.
func (s *Server) health() string {
	_, outage := s.current()
	switch {
	case s.checkSpace(lowSpace) != nil:
		return "disk_full"
	case !s.leads():
		return "standby"
	case outage != nil:
		return "unavailable"
	}
	return healthy
}

// showHealth tells strangers no more than that word: an outage's own message names paths and servers.
func (s *Server) showHealth(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	word := s.health()
	if word != healthy {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = fmt.Fprintln(w, word) // the caller may be gone
}
