package trust

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// suspectAfter is a silence after which it is worth asking whether another server leads. It is
// longer than a worker's heartbeat, and shorter than a leader's lease.
const suspectAfter = 4 * time.Second

// Finder makes connections to whichever server leads a grid, and learns the addresses of the others.
//
// A leader that freezes or is cut off leaves its connections open. So a Finder that hears nothing
// while it expects to looks for the leader again, and if it finds another, closes those to the old one.
// It is safe for concurrent use.
type Finder struct {
	pin Pin
	// heard is when the leader last sent anything, counted from start.
	start time.Time
	heard atomic.Int64

	learning sync.Mutex
	learnt   func([]string)

	mu        sync.Mutex
	addresses []string
	// open has the connections to leader. A lone server's are not tracked.
	leader    string
	open      map[*found]bool
	expecting int
	watching  bool
}

// NewFinder returns a Finder that begins with a token's addresses.
func NewFinder(t Token) *Finder {
	return &Finder{pin: t.Pin, addresses: t.Addresses, start: time.Now(), open: map[*found]bool{}}
}

// Addresses are those that it knows.
func (f *Finder) Addresses() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.addresses
}

// OnLearning has a function told all the addresses whenever there are new ones, one call at a time.
func (f *Finder) OnLearning(learnt func(addresses []string)) {
	f.learning.Lock()
	defer f.learning.Unlock()
	f.learnt = learnt
}

// Learn adds addresses.
func (f *Finder) Learn(addresses []string) {
	f.learning.Lock()
	defer f.learning.Unlock()
	known := f.Addresses()
	if !slices.ContainsFunc(addresses, func(a string) bool { return !slices.Contains(known, a) }) {
		return
	}
	known = MergeAddresses(addresses, known)
	f.mu.Lock()
	f.addresses = known
	if f.mu.Unlock(); f.learnt != nil {
		f.learnt(known)
	}
}

// found is a connection to a cluster's leader.
type found struct {
	net.Conn
	finder *Finder
	raw    net.Conn
}

func (c *found) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.finder.hear()
	}
	return n, err
}

func (c *found) Close() error {
	c.finder.mu.Lock()
	delete(c.finder.open, c)
	c.finder.mu.Unlock()
	return c.Conn.Close()
}

func (f *Finder) hear() { f.heard.Store(int64(time.Since(f.start))) }

// adopt takes in a new connection to the leader.
func (f *Finder) adopt(conn *tls.Conn) net.Conn {
	leader := SignpostOf(conn.ConnectionState()).Server
	if leader == "" {
		return conn
	}
	f.hear()
	f.mu.Lock()
	defer f.mu.Unlock()
	if leader != f.leader {
		for old := range f.open {
			_ = old.raw.Close() // closing its TLS would wait for the old leader
		}
		clear(f.open)
	}
	c := &found{conn, f, conn.NetConn()}
	f.leader, f.open[c] = leader, true
	f.watch()
	return c
}

// Expect says that the caller waits for the leader to send something, until it calls done.
func (f *Finder) Expect() (done func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expecting++
	f.watch()
	return sync.OnceFunc(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.expecting--
	})
}

// watch makes sure that a silence is noticed. The caller holds mu.
func (f *Finder) watch() {
	if !f.watching && f.expecting > 0 && len(f.open) > 0 {
		f.watching = true
		time.AfterFunc(suspectAfter, f.suspect)
	}
}

func (f *Finder) suspect() {
	f.mu.Lock()
	f.watching = f.expecting > 0 && len(f.open) > 0
	watching := f.watching
	if f.mu.Unlock(); !watching {
		return
	}
	wait := suspectAfter - time.Since(f.start) + time.Duration(f.heard.Load())
	if wait <= 0 {
		if conn, err := f.Dial(context.Background(), "http/1.1"); err == nil {
			_ = conn.Close()
		}
		wait = time.Second
	}
	time.AfterFunc(wait, f.suspect)
}
