package api

import (
	"fmt"
	"io"
	"net/http"

	"sheaf/client"
	"sheaf/internal/openapi"
	"sheaf/internal/refusal"
	"sheaf/internal/server/metrics"
)

// healthRoute is the one route that needs no token, so it is not in the table of the others.
const healthRoute = "GET /healthz"

// Healthy is the health of a server that serves.
const Healthy = "ok"

// showHealth tells strangers no more than one word: an outage's own message names paths and servers.
func (h *handler) showHealth(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	word := h.host.Health()
	if word != Healthy {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = fmt.Fprintln(w, word) // the caller may be gone
}

func (c *call) showMetrics() error {
	if !c.seesEverybody() {
		return refusal.New(client.CodeForbidden, "metrics cover the whole grid, and %s is a %s: ask an administrator for a viewer's token", c.grant.Name, c.role)
	}
	state, err := c.Measure(c.host.Census())
	if err != nil {
		return err
	}
	metrics.Handler(state, c.requests, c.Meters).ServeHTTP(c.w, c.r)
	return nil
}

func (c *call) showOpenAPI() error {
	c.w.Header().Set("Content-Type", "application/json")
	_, err := io.WriteString(c.w, openapi.Document)
	return err
}
