package api

import (
	"net"
	"net/http"
	"regexp"
	"time"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/reach"
	"sheaf/internal/refusal"
	"sheaf/internal/server/backup"
	"sheaf/internal/server/grid"
	"sheaf/internal/trust"
)

// This file has the routes by which a cluster's servers come and go, and that of backups.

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
	var e cluster.Enlistment
	if err := c.decode(&e); err != nil {
		return err
	} else if err := checkServer(e.Server); err != nil {
		return err
	}
	local := ""
	if address, ok := c.r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
		local = address.String()
	}
	welcome, replaced, err := c.host.Admit(c.ctx, e, c.r.RemoteAddr, local)
	if err != nil {
		return err
	}
	detail := ""
	if replaced != nil {
		detail = "in place of " + replaced.Name()
	}
	c.Log.Info("a server has joined", "address", e.Server.Name())
	// It has its seat, which the move that it may have begun must not cost it.
	_ = c.Grid.Do(func() error { c.Audit(c.actor(), "server.join", e.Server.Name(), detail); return nil })
	return c.reply(welcome)
}

// decodeColleague reads the request of the server that the path names, if that is one of this cluster's.
func (c *call) decodeColleague(request any) error {
	if err := c.host.CheckColleague(c.r.PathValue("server")); err != nil {
		return err
	}
	return c.decode(request)
}

func (c *call) hearServer() error {
	var report cluster.CheckIn
	if err := c.decodeColleague(&report); err != nil {
		return err
	} else if err := checkServer(report.Server); err != nil {
		return err
	}
	answer, err := c.host.Hear(c.ctx, c.Grid, report, c.r.RemoteAddr)
	if err != nil {
		return err
	}
	return c.reply(answer)
}

func (c *call) issueForServer() error {
	var request grid.LocalRequest
	if err := c.decodeColleague(&request); err != nil {
		return err
	}
	issued, err := c.IssueLocal(request)
	if err != nil {
		return err
	}
	return c.reply(issued)
}

func (c *call) listServers() error { return replyLines(c, c.host.Servers(c.ctx)) }

func (c *call) removeServer() error {
	if c.grant.Name != trust.Owner {
		return errHasTheKeys
	}
	gone, err := c.host.RemoveServer(c.ctx, c.r.PathValue("server"))
	if err == nil {
		err = c.Do(func() error { c.Audit(c.actor(), "server.remove", gone.Name(), ""); return nil })
	}
	if err != nil {
		return err
	}
	return c.reply(client.Server{Address: gone.Name(), Addresses: gone.Addresses, ClusterAddress: gone.Route, State: "removed"})
}

// backUp sends the grid as it is at one moment, and holds it up only to write a checkpoint.
func (c *call) backUp() error {
	if c.grant.Name != trust.Owner {
		return errHasTheKeys
	} else if err := c.Do(func() error { c.Audit(c.actor(), "backup.create", "", ""); return nil }); err != nil {
		return err
	}
	if err := c.Blobs.Settle(); err != nil {
		return err
	}
	hold, err := c.Blobs.Hold()
	if err != nil {
		return err
	}
	defer hold.Release()
	checkpoint, names, err := c.Freeze()
	if err != nil {
		return err
	}
	setup := c.Rules().Setup
	return backup.Write(c.stream("application/x-tar"), backup.Manifest{
		Made: time.Now().UTC(), Checkpoint: checkpoint, Settings: c.host.Settings().Portable(setup), Config: setup.Text, Addresses: c.host.TokenAddresses(nil),
	}, hold, names)
}
