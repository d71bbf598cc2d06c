package api

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
	"sheaf/internal/trust"
	"sheaf/internal/wire"
)

// This file lists workers, and decides which may work.

func (c *call) listWorkers() error {
	workers, err := c.workers()
	if err != nil {
		return err
	}
	return replyLines(c, workers)
}

func (c *call) workers() (workers []client.Worker, err error) {
	err = c.Read(func() error { workers = present.Workers(c.Core.Workers(), c.Registry.Members); return nil })
	return workers, err
}

func (c *call) drain() error {
	var request client.DrainOptions
	if err := c.decode(&request); err != nil {
		return err
	}
	drain := core.DrainGently
	if request.Now {
		drain = core.DrainNow
	}
	return c.changeWorker("drain", func(name string) error { return c.Core.Drain(name, drain) })
}

func (c *call) resume() error { return c.changeWorker("resume", c.Core.Resume) }

// changeWorker acts on the member that the path names, and puts that on record.
func (c *call) changeWorker(verb string, change func(name string) error) error {
	name := c.r.PathValue("worker")
	err := c.Do(func() error {
		member, joined := c.Registry.Members[name]
		if !joined {
			return refusal.New(client.CodeNotFound, "there is no worker %q; `sheaf worker list` lists them", name)
		} else if err := change(name); err != nil {
			return err
		}
		c.Audit(c.actor(), "worker."+verb, name, "key "+present.WorkerKey(member))
		return nil
	})
	if errors.Is(err, core.ErrNoWorker) {
		return refusal.New(client.CodeConflict, "the worker %s has never connected, so there is nothing to %s; see `sheaf worker list`", name, verb)
	} else if err != nil {
		return err
	}
	workers, err := c.workers()
	if err != nil {
		return err
	}
	return c.reply(workers[slices.IndexFunc(workers, func(w client.Worker) bool { return w.Name == name })])
}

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
	token := trust.NewToken(trust.MachineToken, c.Registry.Authority.Pin(), c.token.Addresses)
	err := c.Do(func() error {
		member, taken := c.Registry.Members[application.Name]
		if pilot := c.grant.Pilot; pilot != "" && (pilot != application.Name || taken && member.Key != application.Key) {
			return refusal.New(client.CodeForbidden, "that token admits only the pilot %s, and only once", pilot)
		} else if err := c.Registry.Admit(application); err != nil {
			return refusal.New(client.CodeConflict, "%v", err)
		}
		if member.Key != application.Key {
			member = c.newMember(application)
		}
		member.Credential = token.Digest()
		return c.Identify(trust.Fact{Joined: &member})
	})
	if err != nil {
		return err
	}
	return c.reply(trust.Admission{Token: token.Encode(), Authority: c.Registry.Authority.Certificate})
}

// newMember takes in a key that is new under its name, inside a round.
func (c *call) newMember(a trust.Application) trust.Member {
	by := c.actor()
	m := trust.Member{Name: a.Name, Key: a.Key, Standing: trust.Approved, Since: time.Now().Unix(), From: by.Address, Pilot: c.grant.Pilot != ""}
	if c.Rules().Setup.ApproveWorkers && !c.grant.Local && !m.Pilot {
		m.Standing = trust.Pending
		c.Log.Info("a worker waits for `sheaf worker approve "+m.Name+"`", "from", m.From, "key", present.WorkerKey(m))
	}
	_ = c.Core.Resume(m.Name) // the drain or quarantine of an earlier worker of that name, if there was one
	c.Audit(by, "worker.join", m.Name, fmt.Sprintf("key %s, %s", present.WorkerKey(m), m.Standing))
	return m
}

// showMembership tells a worker why the bus refuses it.
func (c *call) showMembership() error {
	var answer trust.Membership
	if err := c.Read(func() error { answer.Standing = c.Registry.Members[c.grant.Name].Standing; return nil }); err != nil {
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
			c.Bus.Disconnect(revoked)
		}
	}()
	return c.changeWorker("revoke", func(name string) error {
		revoked = name
		c.Core.Expel(name)
		return c.setStanding(name, trust.Revoked)
	})
}

func (c *call) setStanding(name string, standing trust.Standing) error {
	m := c.Registry.Members[name]
	if m.Standing == standing {
		return nil
	}
	m.Standing, m.Since = standing, time.Now().Unix()
	return c.Withdraw(trust.Fact{Joined: &m})
}
