package server

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sheaf/client"
)

// This file serves the metrics, and counts requests. No label may hold what a user or a worker chose.

// otherRoute labels the requests that match no route.
const otherRoute = "other"

// requestCounts are a server's, and outlast its grids. Each request's context has them.
type requestCounts struct{ *prometheus.CounterVec }

type requestCountsKey struct{}

func newRequestCounts() requestCounts {
	return requestCounts{prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "sheaf_http_requests_total", Help: "Requests that this server has finished answering, by route and status.",
	}, []string{"route", "code"})}
}

func (n requestCounts) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestCountsKey{}, n)
}

func (n requestCounts) counting(route string, handle http.HandlerFunc) http.Handler {
	return promhttp.InstrumentHandlerCounter(n.MustCurryWith(prometheus.Labels{"route": route}), handle)
}

func (c *call) showMetrics() error {
	if !c.seesEverybody() {
		return refuse(client.CodeForbidden, "metrics cover the whole grid, and %s is a %s: ask an administrator for a viewer's token", c.grant.Name, c.role)
	}
	state, err := c.measure()
	if err != nil {
		return err
	}
	c.server.measure(state, c.grid)
	own := prometheus.NewRegistry()
	own.MustRegister(state, c.ctx.Value(requestCountsKey{}).(requestCounts))
	c.meters.register(own)
	// The default has the metrics of the process and of Go. Where a system lacks some, the rest are still served.
	all := prometheus.Gatherers{own, prometheus.DefaultGatherer}
	promhttp.HandlerFor(all, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(c.w, c.r)
	return nil
}
