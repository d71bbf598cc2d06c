// Package api serves a grid's HTTP API. The table of routes is in routes.go, and access.go enforces it.
package api

import (
	"bufio"
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/refusal"
	"sheaf/internal/server/audit"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/metrics"
	"sheaf/internal/server/settings"
	"sheaf/internal/trust"
)

// Host is the server that runs a grid, alone or in a cluster. Package server documents the methods.
type Host interface {
	Grid() (*grid.Grid, error)
	Health() string
	Settings() settings.Settings
	TokenAddresses(given []string) []string

	Servers(context.Context) []client.Server
	Census() (all, lost int)
	ConfigFault() string
	Admit(ctx context.Context, e cluster.Enlistment, remote, local string) (w cluster.Welcome, replaced *cluster.Server, err error)
	CheckColleague(id string) error
	Hear(ctx context.Context, g *grid.Grid, report cluster.CheckIn, remote string) (cluster.CheckedIn, error)
	RemoveServer(ctx context.Context, name string) (cluster.Server, error)
}

// handler has what outlasts the host's grids.
type handler struct {
	host Host
	// private is set for a grid that lives for one command.
	private     bool
	hostLog     *slog.Logger
	requests    metrics.Requests
	meetings    meetings
	demandAsked atomic.Pointer[time.Time]
}

// New returns the handler of all routes. A private grid keeps no bundles.
func New(host Host, private bool, log *slog.Logger) http.Handler {
	h, mux := &handler{host: host, private: private, hostLog: log, requests: metrics.NewRequests()}, http.NewServeMux()
	for _, r := range routes {
		mux.Handle(r.pattern, h.requests.Counting(r.pattern, func(w http.ResponseWriter, request *http.Request) {
			r.serve(&call{handler: h, w: w, r: request, audience: r.audience})
		}))
	}
	mux.Handle(healthRoute, h.requests.Counting(healthRoute, h.showHealth))
	mux.Handle("/", h.requests.Counting("other", func(w http.ResponseWriter, r *http.Request) {
		(&call{handler: h, w: w}).finish(refusal.New(client.CodeNotFound, "there is no route %s %s", r.Method, r.URL.Path))
	}))
	return mux
}

// call is one request. Its grid is set once that has been authenticated.
type call struct {
	*handler
	*grid.Grid
	// ctx also ends, through cut, when the caller loses the right to the request.
	ctx      context.Context
	cut      context.CancelCauseFunc
	expiry   *time.Timer
	unguard  func()
	w        http.ResponseWriter
	r        *http.Request
	audience audience
	token    trust.Token
	grant    trust.Grant
	role     trust.Role // empty unless the caller is a user
	// intrusion is an act on another user's job that is not yet on record, and intruded stays set after it.
	intrusion *audit.Entry
	intruded  bool
	// out is set once an answer has begun to stream.
	out *bufio.Writer
}
