package server

import (
	"net/http"
	"testing"

	"sheaf/client"
	"sheaf/internal/refusal"
)

// A server that stands by, and one with a full disk, are in cmd/sheaf.
func TestHealthIsOneWordForAnybody(t *testing.T) {
	f := newFixture(t)
	if answer := f.wantStatus("GET /healthz", "", "", http.StatusOK); answer != "ok\n" {
		t.Errorf("a server that serves says %q", answer)
	}
	f.server.set(nil, refusal.New(client.CodeUnavailable, "the store in %s failed", f.dir))
	if answer := f.wantStatus("GET /healthz", "", "", http.StatusServiceUnavailable); answer != "unavailable\n" {
		t.Errorf("a server without its store says %q", answer)
	}
}
