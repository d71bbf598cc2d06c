// Package listen takes a server's connections: on its TLS port, which carries both the API and the bus,
// and from inside its process.
package listen

import (
	"crypto/tls"
	"net"
	"runtime"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"sheaf/internal/bus"
)

// This file lets the server take thousands of connections at once, as it must when it starts again.

// handshakeTimeout is how long a peer may take over its side of a handshake.
const handshakeTimeout = 10 * time.Second

// tlsListener is [tls.NewListener], but its connections come with their handshakes over, well or badly.
// Those take a deep stack, which a goroutine that went on to serve the connection would keep.
type tlsListener struct {
	net.Listener
	config *tls.Config
	// turns has a place for each handshake that may compute at once. Thousands that were all ready
	// to run would keep the rounds, and each other's next steps, waiting for seconds.
	turns    chan struct{}
	accepted chan acceptance
	closed   chan struct{}
	closing  sync.Once
}

type acceptance struct {
	conn net.Conn
	err  error
}

// TLS returns a listener for package http. It leaves an eighth of the files that may be open to the store,
// and further connections wait.
func TLS(inner net.Listener, config *tls.Config) net.Listener {
	files := bus.FileLimit()
	l := &tlsListener{
		Listener: netutil.LimitListener(inner, files-files/8), config: config,
		turns: make(chan struct{}, runtime.GOMAXPROCS(0)), accepted: make(chan acceptance), closed: make(chan struct{}),
	}
	go l.listen()
	return l
}

// listen passes errors on to Accept, whose caller decides whether to go on, and when.
func (l *tlsListener) listen() {
	for {
		if conn, err := l.Listener.Accept(); err == nil {
			go l.greet(conn)
		} else if !l.deliver(acceptance{err: err}) {
			return
		}
	}
}

func (l *tlsListener) greet(conn net.Conn) {
	paced := &pacedConn{Conn: conn, turns: l.turns}
	secured := tls.Server(paced, l.config)
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	_ = secured.Handshake() // package http is given the same error, and deals with it
	paced.endTurn()
	paced.turns = nil
	_ = conn.SetDeadline(time.Time{})
	if !l.deliver(acceptance{conn: secured}) {
		_ = conn.Close()
	}
}

func (l *tlsListener) deliver(a acceptance) bool {
	select {
	case l.accepted <- a:
		return true
	case <-l.closed:
		return false
	}
}

func (l *tlsListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.accepted:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tlsListener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// pacedConn takes a turn to work out its answer to a peer's greeting. It never holds one while it
// waits for the network, so a slow peer delays no other.
type pacedConn struct {
	net.Conn
	turns   chan struct{} // nil once it has answered
	hasTurn bool
}

func (c *pacedConn) Read(p []byte) (int, error) {
	c.endTurn()
	n, err := c.Conn.Read(p)
	if c.turns != nil && err == nil {
		c.turns <- struct{}{}
		c.hasTurn = true
	}
	return n, err
}

func (c *pacedConn) Write(p []byte) (int, error) {
	if c.turns != nil {
		c.endTurn()
		c.turns = nil
	}
	return c.Conn.Write(p)
}

func (c *pacedConn) endTurn() {
	if c.hasTurn {
		c.hasTurn = false
		<-c.turns
	}
}
