package grid

import (
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file keeps tasks away from the accounts of the grid's servers.

// confine keeps other users' tasks off a worker that would run them under a server's account.
func (g *Grid) confine(m *wire.Machine) {
	m.OwnerOnly = m.OwnerOnly || g.ServerAccounts().Exposed(m.Host, m.UID)
}

// AccountsOf is what a worker must know to choose the account for a user's task. The caller holds the lock.
func (g *Grid) AccountsOf(user string) spec.Accounts {
	return spec.Accounts{Mapped: g.Registry.Users[user].Account, Servers: g.ServerAccounts()}
}

// template is a job's as a worker gets it. The caller holds the lock.
func (g *Grid) template(job *spec.Job) *spec.Run {
	run := job.Run
	run.Accounts = g.AccountsOf(job.Owner)
	return &run
}

// IntroduceServers tells the workers that are connected of a change that the others learn when they
// connect. One that now has a server's account connects again, and is then confined.
func (g *Grid) IntroduceServers(addresses []string) {
	var exposed []string
	_ = g.Read(func() error { // a grid that has stopped has no workers
		servers := g.ServerAccounts()
		for _, w := range g.Core.Workers() {
			if m := &w.Machine; w.Connected && !m.OwnerOnly && servers.Exposed(m.Host, m.UID) {
				exposed = append(exposed, w.Name)
			} else if w.Connected {
				g.Bus.Send(w.Name, &wire.Down{Servers: addresses})
			}
		}
		return nil
	})
	for _, name := range exposed {
		g.Log.Warn("a worker has the account of the new server, whose keys its running tasks can read; from now on it takes only the owner's", "name", name)
		g.Bus.Disconnect(name)
	}
}
