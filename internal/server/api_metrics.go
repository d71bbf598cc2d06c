package server

import (
	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/server/metrics"
	"sheaf/internal/server/present"
)

func (c *call) showMetrics() error {
	if !c.seesEverybody() {
		return refusal.New(client.CodeForbidden, "metrics cover the whole grid, and %s is a %s: ask an administrator for a viewer's token", c.grant.Name, c.role)
	}
	state, err := c.measure()
	if err != nil {
		return err
	}
	servers, lost := c.server.census()
	state.AddServer(c.dir, c.epoch, servers, lost)
	metrics.Handler(state, c.requests, c.meters).ServeHTTP(c.w, c.r)
	return nil
}

// measure reads each part apart, so that rounds can run in between.
func (g *grid) measure() (*metrics.State, error) {
	state := &metrics.State{}
	for _, add := range []func(){
		func() { state.AddJobs(g.core.Jobs()) },
		func() { state.AddWorkers(present.Workers(g.core.Workers(), g.registry.Members)) },
		func() { state.AddQueues(g.core.Queues()) },
	} {
		if err := g.read(func() error { add(); return nil }); err != nil {
			return nil, err
		}
	}
	return state, nil
}

// census counts the grid's servers, and those that this one has not lately heard from.
func (s *Server) census() (all, lost int) {
	m := s.member.Load()
	if m == nil {
		return 1, 0
	}
	servers := m.charter().Servers
	for _, other := range servers {
		if silence, ever := m.silence(other); other.ID != m.id && (!ever || silence > lostAfter) {
			lost++
		}
	}
	return len(servers), lost
}
