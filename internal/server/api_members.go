package server

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/probe"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// This file decides which workers may work, and for whom.

// join binds a worker's name to its key, and gives it its own credential.
func (c *call) join() error {
	var application trust.Application
	if err := c.decode(&application); err != nil {
		return err
	}
	if application.Protocol != wire.Protocol {
		return refusal.New(client.CodeConflict, "the worker speaks protocol %d and the server %d: use the same version of sheaf on both",
			application.Protocol, wire.Protocol)
	}
	token := trust.NewToken(trust.MachineToken, c.server.authority.Pin(), c.token.Addresses)
	err := c.do(func() error {
		member, taken := c.registry.Members[application.Name]
		if pilot := c.grant.Pilot; pilot != "" && (pilot != application.Name || taken && member.Key != application.Key) {
			return refusal.New(client.CodeForbidden, "that token admits only the pilot %s, and only once", pilot)
		} else if err := c.registry.Admit(application); err != nil {
			return refusal.New(client.CodeConflict, "%v", err)
		}
		if member.Key != application.Key {
			member = c.newMember(application)
		}
		member.Credential = token.Digest()
		return c.identify(trust.Fact{Joined: &member})
	})
	if err != nil {
		return err
	}
	return c.reply(trust.Admission{Token: token.Encode(), Authority: c.server.authority.Certificate})
}

// newMember takes in a key that is new under its name, inside a round.
func (c *call) newMember(a trust.Application) trust.Member {
	by := c.actor()
	m := trust.Member{Name: a.Name, Key: a.Key, Standing: trust.Approved, Since: time.Now().Unix(), From: by.Address, Pilot: c.grant.Pilot != ""}
	if c.rules.Load().setup.ApproveWorkers && !c.grant.Local && !m.Pilot {
		m.Standing = trust.Pending
		c.log.Info("a worker waits for `sheaf worker approve "+m.Name+"`", "from", m.From, "key", present.WorkerKey(m))
	}
	_ = c.core.Resume(m.Name) // the drain or quarantine of an earlier worker of that name, if there was one
	c.audit(by, "worker.join", m.Name, fmt.Sprintf("key %s, %s", present.WorkerKey(m), m.Standing))
	return m
}

// showMembership tells a worker why the bus refuses it.
func (c *call) showMembership() error {
	var answer trust.Membership
	if err := c.read(func() error { answer.Standing = c.registry.Members[c.grant.Name].Standing; return nil }); err != nil {
		return err
	}
	return c.reply(answer)
}

func (c *call) approveWorker() error {
	return c.changeWorker("approve", func(name string) error { return c.setStanding(name, trust.Approved) })
}

func (c *call) revokeWorker() error {
	// Only after the round, since a connection that is being admitted waits for that.
	revoked := ""
	defer func() {
		if revoked != "" {
			c.bus.Disconnect(revoked)
		}
	}()
	return c.changeWorker("revoke", func(name string) error {
		revoked = name
		c.core.Expel(name)
		return c.setStanding(name, trust.Revoked)
	})
}

func (g *grid) setStanding(name string, standing trust.Standing) error {
	m := g.registry.Members[name]
	if m.Standing == standing {
		return nil
	}
	m.Standing, m.Since = standing, time.Now().Unix()
	return g.withdraw(trust.Fact{Joined: &m})
}

// here is where this server runs, and as whom.
var here = sync.OnceValue(func() spec.ServerAccount { return spec.ServerAccount{Host: probe.Host(), UID: probe.UID()} })

// accounts are those of all the grid's servers.
func (s *Server) accounts() spec.ServerAccounts {
	accounts := spec.ServerAccounts{here()}
	if m := s.member.Load(); m != nil {
		for _, other := range m.charter().Servers {
			if other.ID != m.id {
				accounts = append(accounts, spec.ServerAccount{Host: other.Host, UID: other.UID})
			}
		}
	}
	return accounts
}

// confine keeps other users' tasks off a worker that would run them under a server's account.
func (g *grid) confine(m *wire.Machine) {
	m.OwnerOnly = m.OwnerOnly || g.servers().Exposed(m.Host, m.UID)
}

// accountsOf is what a worker must know to choose the account for a user's task. The caller holds mu.
func (g *grid) accountsOf(user string) spec.Accounts {
	return spec.Accounts{Mapped: g.registry.Users[user].Account, Servers: g.servers()}
}

// warnOfNobody is for a job that would work in its user's directory without that user's rights.
func (g *grid) warnOfNobody(job *spec.Job) (warnings []string) {
	if job.Run.Sandboxed() {
		return nil
	}
	demotes := func(w core.WorkerView) bool {
		m := &w.Machine
		return w.Connected && m.UID == "0" && !m.AllowRoot && (job.Owner != trust.Owner || g.servers().On(m.Host) == "")
	}
	_ = g.read(func() error { // a grid that has stopped refuses the job
		if g.accountsOf(job.Owner).Mapped == "" && slices.ContainsFunc(g.core.Workers(), demotes) {
			warnings = []string{fmt.Sprintf("workers that are root run the tasks of %s as nobody, who may not be able to use this directory: "+
				"use --sandbox, or have an administrator run `sheaf user set %[1]s --account LOCAL`", job.Owner)}
		}
		return nil
	})
	return warnings
}

// template is a job's as a worker gets it. The caller holds mu.
func (g *grid) template(job *spec.Job) *spec.Run {
	run := job.Run
	run.Accounts = g.accountsOf(job.Owner)
	return &run
}
