package server

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/bus"
	"sheaf/internal/cluster"
	"sheaf/internal/journal"
	"sheaf/internal/replica"
	"sheaf/internal/server/grid"
	"sheaf/internal/server/store"
	"sheaf/internal/wait"
)

// This file has a cluster's server stand by, and lead when its turn comes.

const (
	// windUp is how long a leader that is stopping gives its last round.
	windUp = 2 * time.Second
	// yieldFor lets the others go first after a server has failed to take the lead.
	yieldFor = 2 * time.Second
	// warmEvery is how often a server that stands by looks for new history to index.
	warmEvery = 5 * time.Second
	// patience is how long a cluster may take to assemble without a warning.
	patience = 15 * time.Second
)

// keepReplica keeps a node running, from when the cluster has its servers.
func (m *member) keepReplica() {
	log := m.config.Log
	for began, said := time.Now(), false; !m.charter().Formed; {
		if !said && len(m.charter().Servers) > 1 && time.Since(began) > 2*checkInEvery { // by when it would know better
			said = true
			log.Info("there is no failover until a third server joins")
		}
		if !wait.For(m.life, checkInEvery/10) {
			return
		}
	}
	trouble := complaints{warn: log.Error}
	for ok := true; ok; ok = wait.For(m.life, retryPause) {
		if err := m.runNode(); m.life.Err() == nil {
			trouble.about("this server has left its cluster, and keeps trying to return", err)
		}
	}
}

func (m *member) runNode() error {
	if full := store.CheckSpace(m.config.Dir, store.NoSpace); full != nil {
		return full
	}
	if err := m.secureRoute(); err != nil {
		return err
	}
	node, err := cluster.Start(m.life, *m.seat.Load(), filepath.Join(m.config.Dir, store.ReplicaDir), m.charter, m.config.Log)
	if err != nil {
		return err
	}
	var dismissing sync.WaitGroup
	defer dismissing.Wait()
	defer node.Close()
	dismissing.Go(func() {
		for wait.For(node.Life, retryPause) {
			_ = node.Dismiss(node.Life, m.charter().Removed) // it fails during an election
		}
	})
	founder, waiting := m.seat.Load().Stage != cluster.Joined, complaints{warn: m.config.Log.Warn, after: patience}
	err = node.Open(founder, func(err error) {
		waiting.about("waiting for the cluster: "+m.charter().Needs(), err)
	})
	if err == nil && founder {
		err = m.move(node)
	}
	for trouble := (complaints{warn: m.config.Log.Error}); err == nil; {
		var holder journal.Holder
		if holder, err = m.standBy(node); err != nil {
			break
		}
		failure := m.lead(node, holder)
		if failure != nil && node.Life.Err() == nil && !errors.Is(failure, replica.ErrOvertaken) {
			trouble.about("cannot take the lead", failure)
			wait.For(node.Life, yieldFor)
		}
		err = context.Cause(node.Life)
	}
	return err
}

// secureRoute chooses another port if the one that a server chose has been taken before its first use.
func (m *member) secureRoute() error {
	if _, err := os.Stat(filepath.Join(m.config.Dir, store.ReplicaDir)); err == nil {
		return nil
	}
	return m.update(func(seat *cluster.Seat) (err error) {
		if seat.NATS == nil {
			seat.RouteListen, err = m.chooseRoute(m.life, seat.RouteListen)
		}
		return err
	})
}

// standBy returns once the lease may be claimed.
func (m *member) standBy(node *cluster.Node) (journal.Holder, error) {
	ctx, stop := context.WithCancel(node.Life)
	var warming sync.WaitGroup
	defer warming.Wait()
	defer stop()
	warming.Go(func() {
		for last := ""; wait.For(ctx, warmEvery); {
			m.readCharter(ctx, node)
			if name, err := node.Journal.LastCheckpoint(ctx); err == nil && name != last && m.warm(ctx, node, name) == nil {
				last = name
			}
		}
	})
	return node.StandBy(func(leader string) {
		if m.announce(leader) {
			if m.standAside(leader); leader != "" {
				s, _ := m.charter().Find(leader)
				m.config.Log.Info("standing by", "leader", cmp.Or(s.Name(), "a new server"))
			}
		}
	})
}

// readCharter is for a server that cannot check in, as when the leader's address has changed.
func (m *member) readCharter(ctx context.Context, node *cluster.Node) {
	data, _ := node.Journal.LastCharter(ctx)
	if charter, err := cluster.DecodeCharter(data); err == nil {
		_ = m.update(func(seat *cluster.Seat) error { seat.Learn(charter); return nil }) // it is read again soon
	}
}

// warm brings the history's index up to a checkpoint, so that taking the lead does not take longer
// as a grid ages. What it leaves undone is done then.
func (m *member) warm(ctx context.Context, node *cluster.Node, name string) error {
	// The copies that it kept while it led are of little use, and some may have been forgotten since.
	cache := filepath.Join(m.config.Dir, store.BlobsDir)
	defer os.RemoveAll(cache) //nolint:errcheck // the next opening drops what is stale
	if err := os.RemoveAll(cache); err != nil {
		return err
	}
	blobs, err := blob.OpenCache(cache, cluster.ViewBlobs(ctx, node.Blobs))
	if err != nil {
		return err
	}
	return store.Index(ctx, m.config.Dir, blobs, name)
}

// lead claims the lease, and serves until it ends. Its error is why it could not begin to.
func (m *member) lead(node *cluster.Node, holder journal.Holder) error {
	if _, err := m.parseRules(m.charter().Setup, ""); err != nil {
		return err
	} else if full := store.CheckSpace(m.config.Dir, store.NoSpace); full != nil {
		return full
	}
	if m.seat.Load().Self().Unreachable {
		wait.For(node.Life, patience) // it is the last resort
	}
	lease, content, err := node.Journal.Claim(node.Life, m.id, holder)
	if err != nil {
		return err
	}
	defer lease.Close()
	m.config.Log.Info("taking the lead")
	serving, stop := context.WithCancelCause(lease.Life())
	defer stop(nil)
	defer context.AfterFunc(node.Life, func() {
		stop(context.Cause(node.Life))
		time.AfterFunc(windUp, func() { lease.Abandon(grid.ErrStopped) })
	})()
	g, err := m.assume(serving, term{node, lease}, content)
	if err != nil {
		return err
	}
	m.mu.Lock()
	clear(m.heard)
	m.listening = time.Now()
	m.mu.Unlock()
	m.set(g, nil)
	m.term.Store(&term{node, lease})
	m.http.SetKeepAlivesEnabled(true)
	m.announce(m.id)
	m.config.Log.Info("leading the grid", "term", lease.Term())
	g.StartChores()
	err = cmp.Or(g.Run(serving), context.Cause(serving))
	m.term.Store(nil)
	m.standAside("")
	m.announce("")
	if err = errors.Join(err, g.Close()); m.life.Err() == nil {
		m.config.Log.Warn("no longer leading the grid", "error", err)
	}
	return nil
}

// assume opens the grid from the cluster's journal and blobs.
func (m *member) assume(ctx context.Context, t term, content *journal.Content) (*grid.Grid, error) {
	charter, err := cluster.DecodeCharter(t.lease.Charter())
	if err != nil {
		return nil, err
	} else if err := m.update(func(seat *cluster.Seat) error { seat.Charter = charter; return nil }); err != nil {
		return nil, err
	}
	r, err := m.parseRules(charter.Setup, "")
	if err != nil {
		return nil, err
	}
	m.rules.Store(r)
	remote, err := cluster.TakeBlobs(t.lease.Life(), t.node.Blobs, t.lease.Term(), t.lease.Abandon)
	if err != nil {
		return nil, err
	}
	source := func(engine *bus.Server) (parts store.Parts, err error) {
		parts.Journal, parts.Content = t.lease, content
		if parts.Blobs, err = blob.OpenCache(filepath.Join(m.config.Dir, store.BlobsDir), remote); err == nil {
			_, err = engine.Start("")
		}
		return parts, err
	}
	return grid.Open(ctx, store.Options{Dir: m.config.Dir, Source: source, Log: m.config.Log}, &m.rules, m.accounts)
}
