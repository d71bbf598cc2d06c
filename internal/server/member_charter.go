package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/reach"
	"sheaf/internal/refusal"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/store"
)

// This file is the leader's side of the routes by which a cluster's servers come and go.

// Admit gives a seat to a server that has connected from remote to local, and tells which it replaces, if any.
func (s *Server) Admit(ctx context.Context, e cluster.Enlistment, remote, local string) (w cluster.Welcome, replaced *cluster.Server, _ error) {
	switch m := s.member.Load(); {
	case e.Format != store.FormatVersion:
		return w, nil, refusal.New(client.CodeConflict, "the new server stores format %d and the grid %d: use the same version of sheaf on both", e.Format, store.FormatVersion)
	case e.External && (m == nil || !m.charter().External):
		return w, nil, refusal.Invalid(errOwnNATS)
	case reach.OnlyLoopback(e.Server.Addresses...) && !reach.OnlyLoopback(remote):
		return w, nil, refusal.New(client.CodeInvalid, "the new server listens only on loopback, where the others cannot reach it: start it with --listen :PORT")
	}
	m, err := s.found(ctx)
	if err != nil {
		return w, nil, err
	}
	m.awaitWord(ctx)
	err = m.amend(func(charter cluster.Charter) (_ cluster.Charter, err error) {
		self, _ := charter.Find(m.id)
		if e.Server.Route = withHost(e.Server.Route, remote); charter.External {
			e.Server.Route = ""
		} else if local != "" {
			self.Route = withHost(self.Route, local)
		}
		if charter, replaced, err = charter.Put(self).Admit(e.Server, m.lost); err != nil {
			return charter, refusal.New(client.CodeConflict, "%v", err)
		}
		_, err = m.hear(cluster.CheckIn{Server: e.Server})
		return charter, err
	})
	if err != nil {
		return w, nil, err
	}
	seat := m.seat.Load()
	return cluster.Welcome{Authority: seat.Authority, Charter: seat.Charter, NATS: seat.NATS}, replaced, nil
}

// Hear takes a colleague's check-in from some address, and puts the change that it brings in force in a grid.
func (s *Server) Hear(ctx context.Context, g *grid.Grid, report cluster.CheckIn, remote string) (cluster.CheckedIn, error) {
	m := s.member.Load()
	reached, err := m.hear(report)
	if err != nil {
		return cluster.CheckedIn{}, err
	}
	report.Server.Unreachable = !reached && !m.reach(ctx, report.Server)
	answer := cluster.CheckedIn{Taken: m.term.Load() != nil}
	var next *grid.Rules
	err = m.amend(func(charter cluster.Charter) (_ cluster.Charter, err error) {
		s := report.Server
		old, listed := charter.Find(s.ID)
		if !listed {
			return charter, refusal.New(client.CodeNotFound, "%v", cluster.ErrRemoved)
		} else if s.ID != m.id && !slices.Equal(s.Addresses, old.Addresses) {
			s.Route = withHost(s.Route, remote)
		}
		s.Route = withHost(s.Route, old.Route)
		if setup := report.Change.To(charter.Setup); answer.Taken && !reflect.DeepEqual(setup, charter.Setup) {
			charter.Setup = setup
			next, err = m.parseRules(setup, report.Change.Order)
		}
		return charter.Put(s), refusal.Invalid(err)
	})
	if err == nil && next != nil {
		err = g.Do(func() error {
			if reflect.DeepEqual(next.Setup, m.charter().Setup) { // or else a later change has overtaken it
				g.Enforce(next)
			}
			return nil
		})
	}
	if err != nil {
		return cluster.CheckedIn{}, err
	}
	if charter := m.charter(); charter.Revision != report.Revision {
		answer.Charter = &charter
	}
	return answer, nil
}

// CheckColleague refuses an id that is not that of a server of this one's cluster.
func (s *Server) CheckColleague(id string) error {
	if m := s.member.Load(); m != nil {
		if _, listed := m.charter().Find(id); listed {
			return nil
		} else if slices.Contains(m.charter().Removed, id) {
			return refusal.New(client.CodeNotFound, "%v", cluster.ErrRemoved)
		}
	}
	return refusal.New(client.CodeConflict, "the server at %s, which was restored from a backup, serves this grid apart from this server's cluster. "+
		"That cluster may have newer data: if two of its servers are left, stop the restored one and start them again", cmp.Or(s.addresses...))
}

// Servers lists the grid's.
func (s *Server) Servers(ctx context.Context) []client.Server {
	m := s.member.Load()
	if m == nil {
		own := s.addresses
		return []client.Server{{Address: cmp.Or(own...), Addresses: own, State: "leader"}}
	}
	behind := func(string) bool { return true }
	if t := m.term.Load(); t != nil {
		behind = t.node.Behind(ctx)
	}
	charter := m.charter()
	listed := make([]client.Server, len(charter.Servers))
	for i, s := range charter.Servers {
		listed[i] = client.Server{Address: s.Name(), Addresses: s.Addresses, ClusterAddress: s.Route, State: "standby"}
		switch silence, ever := m.silence(s); {
		case s.ID == m.id:
			listed[i].State = "leader"
		case !ever || silence > lostAfter:
			listed[i].State = "lost"
		case s.Unreachable:
			listed[i].State = "unreachable"
		case !charter.Formed:
			listed[i].State = "waiting"
		case behind(s.ID):
			listed[i].State = "behind"
		}
	}
	return listed
}

// RemoveServer takes the server at an address out of the cluster for good.
func (s *Server) RemoveServer(ctx context.Context, name string) (gone cluster.Server, _ error) {
	absent := refusal.New(client.CodeNotFound, "the cluster has no server at %q; `sheaf server list` lists them", name)
	m := s.member.Load()
	if m == nil {
		return gone, absent
	}
	m.awaitWord(ctx)
	err := m.amend(func(charter cluster.Charter) (_ cluster.Charter, err error) {
		var listed bool
		if gone, listed = charter.Find(name); !listed {
			return charter, absent
		}
		charter = charter.Remove(gone.ID)
		if err := m.mayGoOnAs(charter); err != nil {
			return charter, refusal.New(client.CodeConflict, "the server at %s cannot be removed: %v", gone.Name(), err)
		}
		return charter, nil
	})
	return gone, err
}

// mayGoOnAs checks that a cluster would still serve with fewer servers.
func (m *member) mayGoOnAs(charter cluster.Charter) error {
	if _, listed := charter.Find(m.id); !listed {
		return errors.New("it leads; stop it first, and another will")
	} else if charter.External || !charter.Formed {
		return nil
	} else if i := slices.IndexFunc(charter.Servers, m.lost); i >= 0 {
		return fmt.Errorf("the one at %s is lost, and a cluster needs two that are up", charter.Servers[i].Name())
	} else if charter.Wanted() > 1 {
		return errors.New("a cluster needs two; to go back to one, restore a backup")
	}
	return nil
}

// Census counts the grid's servers, and those that this one has not lately heard from.
func (s *Server) Census() (all, lost int) {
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

// ConfigFault is why the file of some server of a cluster is not in force.
func (s *Server) ConfigFault() string {
	if m := s.member.Load(); m != nil {
		return m.configFault()
	}
	return ""
}
