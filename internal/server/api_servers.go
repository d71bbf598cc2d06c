package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"regexp"
	"slices"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/reach"
	"sheaf/internal/refusal"
	"sheaf/internal/trust"
)

// This file has the routes by which a cluster's servers come and go.

var errHasTheKeys = refusal.New(client.CodeForbidden, "only the grid's owner may add and remove servers or make backups, since they hold the grid's keys")

var serverID = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

func checkServer(s cluster.Server) error {
	if !serverID.MatchString(s.ID) || len(s.Addresses) == 0 || len(s.Addresses) > reach.MaxAddresses {
		return refusal.New(client.CodeInvalid, "a server has an id of letters and digits, and from 1 to %d addresses", reach.MaxAddresses)
	}
	for _, address := range s.Addresses {
		if _, _, err := net.SplitHostPort(address); err != nil || len(address) > maxHostName {
			return refusal.New(client.CodeInvalid, "%.300q is not a server's address, which is HOST:PORT", address)
		}
	}
	return nil
}

func (c *call) admitServer() error {
	var e enlistment
	if err := c.decode(&e); err != nil {
		return err
	} else if err := checkServer(e.Server); err != nil {
		return err
	}
	switch m := c.server.member.Load(); {
	case e.Format != formatVersion:
		return refusal.New(client.CodeConflict, "the new server stores format %d and the grid %d: use the same version of sheaf on both", e.Format, formatVersion)
	case e.External && (m == nil || !m.charter().External):
		return refusal.Invalid(errOwnNATS)
	case reach.OnlyLoopback(e.Server.Addresses...) && !reach.OnlyLoopback(c.r.RemoteAddr):
		return refusal.New(client.CodeInvalid, "the new server listens only on loopback, where the others cannot reach it: start it with --listen :PORT")
	}
	m, err := c.server.found(c.ctx)
	if err != nil {
		return err
	}
	m.awaitWord(c.ctx)
	var replaced *cluster.Server
	err = m.amend(func(charter cluster.Charter) (_ cluster.Charter, err error) {
		self, _ := charter.Find(m.id)
		if e.Server.Route = withHost(e.Server.Route, c.r.RemoteAddr); charter.External {
			e.Server.Route = ""
		} else if local, ok := c.r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
			self.Route = withHost(self.Route, local.String())
		}
		if charter, replaced, err = charter.Put(self).Admit(e.Server, m.lost); err != nil {
			return charter, refusal.New(client.CodeConflict, "%v", err)
		}
		_, err = m.hear(checkIn{Server: e.Server})
		return charter, err
	})
	if err != nil {
		return err
	}
	detail := ""
	if replaced != nil {
		detail = "in place of " + replaced.Name()
	}
	c.log.Info("a server has joined", "address", e.Server.Name())
	// It has its seat, which the move that it may have begun must not cost it.
	_ = c.grid.do(func() error { c.audit(c.actor(), "server.join", e.Server.Name(), detail); return nil })
	seat := m.seat.Load()
	return c.reply(welcome{seat.Authority, seat.Charter, seat.NATS})
}

// colleague checks that the path names a server of this one's cluster.
func (c *call) colleague() (*member, error) {
	if m := c.server.member.Load(); m != nil {
		if _, listed := m.charter().Find(c.r.PathValue("server")); listed {
			return m, nil
		} else if slices.Contains(m.charter().Removed, c.r.PathValue("server")) {
			return nil, refusal.New(client.CodeNotFound, "%v", cluster.ErrRemoved)
		}
	}
	return nil, refusal.New(client.CodeConflict, "the server at %s, which was restored from a backup, serves this grid apart from this server's cluster. "+
		"That cluster may have newer data: if two of its servers are left, stop the restored one and start them again", cmp.Or(c.server.addresses...))
}

func (c *call) hearServer() error {
	var report checkIn
	m, err := c.colleague()
	if err != nil {
		return err
	} else if err := c.decode(&report); err != nil {
		return err
	} else if err := checkServer(report.Server); err != nil {
		return err
	}
	reached, err := m.hear(report)
	if err != nil {
		return err
	}
	report.Server.Unreachable = !reached && !m.reach(c.ctx, report.Server)
	answer := checkedIn{Taken: m.term.Load() != nil}
	var next *rules
	err = m.amend(func(charter cluster.Charter) (_ cluster.Charter, err error) {
		s := report.Server
		old, listed := charter.Find(s.ID)
		if !listed {
			return charter, refusal.New(client.CodeNotFound, "%v", cluster.ErrRemoved)
		} else if s.ID != m.id && !slices.Equal(s.Addresses, old.Addresses) {
			s.Route = withHost(s.Route, c.r.RemoteAddr)
		}
		s.Route = withHost(s.Route, old.Route)
		if setup := report.Change.to(charter.Setup); answer.Taken && !reflect.DeepEqual(setup, charter.Setup) {
			charter.Setup = setup
			next, err = c.server.parseRules(setup, report.Change.Order)
		}
		return charter.Put(s), refusal.Invalid(err)
	})
	if err == nil && next != nil {
		err = c.grid.do(func() error {
			if reflect.DeepEqual(next.setup, m.charter().Setup) { // or else a later change has overtaken it
				c.server.enforce(c.grid, next)
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	if charter := m.charter(); charter.Revision != report.Revision {
		answer.Charter = &charter
	}
	return c.reply(answer)
}

func (c *call) listServers() error {
	m := c.server.member.Load()
	if m == nil {
		own := c.server.addresses
		return replyLines(c, []client.Server{{Address: cmp.Or(own...), Addresses: own, State: "leader"}})
	}
	behind := func(string) bool { return true }
	if t := m.term.Load(); t != nil {
		behind = t.node.Behind(c.ctx)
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
	return replyLines(c, listed)
}

func (c *call) removeServer() error {
	if c.grant.Name != trust.Owner {
		return errHasTheKeys
	}
	name := c.r.PathValue("server")
	absent := refusal.New(client.CodeNotFound, "the cluster has no server at %q; `sheaf server list` lists them", name)
	m := c.server.member.Load()
	if m == nil {
		return absent
	}
	m.awaitWord(c.ctx)
	var gone cluster.Server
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
	if err == nil {
		err = c.do(func() error { c.audit(c.actor(), "server.remove", gone.Name(), ""); return nil })
	}
	if err != nil {
		return err
	}
	return c.reply(client.Server{Address: gone.Name(), Addresses: gone.Addresses, ClusterAddress: gone.Route, State: "removed"})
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
