package server

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sheaf/client"
	"sheaf/internal/cluster"
	"sheaf/internal/journal"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/server/grid"
	"sheaf/internal/trust"
)

// retryPause comes before another try at what needs the rest of a cluster.
const retryPause = 500 * time.Millisecond

// member is a server's part in a cluster. It runs two routines: one keeps its replica, stands by and
// leads, and the other checks in with the leader, which may be itself.
type member struct {
	*Server
	id  string
	api *rest.Client
	// seat is replaced whole, under changing, once it is on disk.
	seat     atomic.Pointer[cluster.Seat]
	changing sync.Mutex
	// term is set while this server leads the cluster, and serves.
	term atomic.Pointer[term]

	mu sync.Mutex
	// leader is the id of the server that was last seen to hold the lease, if any does.
	leader string
	// epoch ends when that changes, or this server begins to serve.
	epoch    context.Context
	endEpoch context.CancelFunc
	// heard has each server's last check-in with this one, and listening is since when they could come.
	heard     map[string]heard
	listening time.Time
}

// term is one time that a server leads.
type term struct {
	node  *cluster.Node
	lease *journal.Lease
}

// enlist saves a seat, and makes the server a member.
func (s *Server) enlist(seat cluster.Seat) (*member, error) {
	if err := seat.Save(s.config.Dir); err != nil {
		return nil, err
	}
	m := &member{Server: s, id: seat.ID, heard: map[string]heard{}, listening: time.Now()}
	m.api = rest.NewClient(seat.Authority.ClusterToken(trust.MergeAddresses(s.homeAddresses(), seat.Charter.Addresses())), nil, refusal.Received)
	m.epoch, m.endEpoch = context.WithCancel(s.life)
	m.seat.Store(&seat)
	s.member.Store(m)
	return m, nil
}

func (m *member) start() {
	if m.seat.Load().Stage != cluster.Alone {
		m.standAside("")
	}
	if nats := m.seat.Load().NATS; nats != nil && m.config.NATS == nil {
		m.routines.Go(func() {
			if err := nats.CheckSync(m.life); err != nil && m.life.Err() == nil {
				m.config.Log.Warn("checking the NATS cluster", "error", err)
			}
		})
	}
	m.routines.Go(m.keepReplica)
	m.routines.Go(m.checkInRegularly)
}

func (m *member) charter() cluster.Charter { return m.seat.Load().Charter }

// path is this server's in the API.
func (m *member) path() string { return "/v1/servers/" + m.id }

// leads reports whether this is the server to use, for certain.
func (m *member) leads() bool {
	if t := m.term.Load(); t != nil {
		return t.lease.Held()
	}
	return m.seat.Load().Stage == cluster.Alone
}

// update changes the seat. An error of change's leaves it as it was.
func (m *member) update(change func(*cluster.Seat) error) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	old := m.seat.Load()
	next := *old
	if err := change(&next); err != nil || reflect.DeepEqual(&next, old) {
		return err
	} else if _, listed := next.Charter.Find(m.id); !listed {
		m.stop(m.errRemoved())
		return cluster.ErrRemoved
	} else if err := next.Save(m.config.Dir); err != nil {
		return err
	}
	m.seat.Store(&next)
	if addresses := next.Charter.Addresses(); !slices.Equal(addresses, old.Charter.Addresses()) {
		m.api.Finder().Learn(addresses)
		if g, _ := m.Grid(); g != nil {
			go g.IntroduceServers(addresses)
		}
		return m.certify()
	}
	return nil
}

func (m *member) errRemoved() error {
	return errors.New(cluster.ErrRemoved.Error() + ": to join it again, remove " + m.config.Dir + " and start with --join")
}

// amend changes the charter, which only the server that serves may do.
func (m *member) amend(change func(cluster.Charter) (cluster.Charter, error)) error {
	t, published := m.term.Load(), false
	err := m.update(func(seat *cluster.Seat) error {
		if t == nil && seat.Stage != cluster.Alone {
			return grid.ErrStopped
		}
		next, err := change(seat.Charter)
		if err != nil || reflect.DeepEqual(next, seat.Charter) {
			return err
		}
		next.Revision++
		data, err := next.Encode()
		if err != nil {
			return refusal.Invalid(err)
		} else if published = t != nil; published && t.lease.SetCharter(data) != nil {
			return grid.ErrStopped
		}
		seat.Charter = next
		return nil
	})
	if err != nil && published { // the journal may be ahead of the seat
		t.lease.Abandon(err)
	}
	return err
}

// news ends when it is worth looking for the leader again.
func (m *member) news() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.epoch
}

// announce notes who holds the lease, and reports whether that is news.
func (m *member) announce(leader string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if leader == m.leader {
		return false
	}
	m.endEpoch()
	m.leader = leader
	m.epoch, m.endEpoch = context.WithCancel(m.life)
	return true
}

// standAside has requests refused, with the name of the leader if there is one.
func (m *member) standAside(leader string) {
	message := "this server stands by, and none leads yet"
	if s, ok := m.charter().Find(leader); ok {
		message = "this server stands by, and the one at " + s.Name() + " leads"
	}
	m.set(nil, &client.Error{Code: client.CodeUnavailable, Message: message})
	m.http.SetKeepAlivesEnabled(false) // so that each client looks for the leader
}

// complaints logs a trouble once it has lasted for a while, and then not again until it changes.
type complaints struct {
	warn  func(message string, args ...any)
	after time.Duration
	since time.Time
	last  string
}

// about takes nil for the end of the trouble.
func (c *complaints) about(what string, err error) {
	switch {
	case err == nil:
		c.since, c.last = time.Time{}, ""
	case c.since.IsZero() && c.after > 0:
		c.since = time.Now()
	case time.Since(c.since) >= c.after && err.Error() != c.last:
		c.last = err.Error()
		c.warn(what, "error", err)
	}
}
