// Package metrics names a server's metrics, and serves them to Prometheus. No label may hold what a user or a worker chose.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Requests counts a server's, and outlasts its grids.
type Requests struct{ counts *prometheus.CounterVec }

// NewRequests has counted none.
func NewRequests() Requests {
	return Requests{prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sheaf_http_requests_total", Help: "Requests that this server has finished answering, by route and status.",
	}, []string{"route", "code"})}
}

// Counting counts the answers of a route's handler.
func (n Requests) Counting(route string, handle http.HandlerFunc) http.Handler {
	return promhttp.InstrumentHandlerCounter(n.counts.MustCurryWith(prometheus.Labels{"route": route}), handle)
}

// Handler answers one scrape.
func Handler(state *State, requests Requests, m *Rounds) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(&state.gauges, requests.counts, m.rounds, m.writes, m.attempts, m.succeeded)
	// The default has the metrics of the process and of Go. Where a system lacks some, the rest are still served.
	all := prometheus.Gatherers{own, prometheus.DefaultGatherer}
	return promhttp.HandlerFor(all, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}
