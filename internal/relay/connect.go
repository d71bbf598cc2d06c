package relay

import (
	"context"
	"crypto/rand"
	"io"
	"sync"
	"time"
)

// Protocol is what both sides ask the server to upgrade their requests to.
const Protocol = "sheaf-relay/1"

// Hold is how long the server keeps a request that waits for the other side. It then answers
// that it is busy, and is asked again, which shows up a connection that has died in silence.
const Hold = 10 * time.Second

// Pause is the time between attempts to connect.
const Pause = 200 * time.Millisecond

// Connector returns a new connection once the other side is at its far end. It tries for as
// long as that makes sense, so its error is final.
type Connector func(context.Context) (io.ReadWriteCloser, error)

// id opens each connection, and says which link that is for.
type id [16]byte

// Dial starts a link, which connects in the background until it ends, or ctx does.
func Dial(ctx context.Context, connect Connector) *Link {
	var session id
	rand.Read(session[:])
	l := newLink(0)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-ctx.Done():
			l.Close()
		case <-l.done:
		}
		cancel()
	}()
	go func() {
		for {
			conn, err := connect(ctx)
			if err != nil {
				l.end(err)
				return
			}
			if _, err := conn.Write(session[:]); err == nil {
				l.carry(conn)
			} else {
				_ = conn.Close()
			}
			select {
			case <-l.done:
				return
			case <-time.After(Pause):
			}
		}
	}()
	return l
}

// Listen calls serve, in a goroutine, with each link that the other side dials, and closes the
// link afterwards. It returns connect's error. A link ends when it has been without a connection
// for patience, unless that is 0.
func Listen(ctx context.Context, connect Connector, patience time.Duration, serve func(*Link)) error {
	var mu sync.Mutex
	// Links that have ended stay, so that a late connection cannot run its command again.
	links := map[id]*Link{}
	find := func(session id) *Link {
		mu.Lock()
		defer mu.Unlock()
		if links[session] == nil {
			l := newLink(patience)
			links[session] = l
			go func() {
				serve(l)
				l.Close()
				l.dropUnread()
			}()
		}
		return links[session]
	}
	for {
		conn, err := connect(ctx)
		if err != nil {
			return err
		}
		go func() {
			var session id
			late := time.AfterFunc(silence, func() { _ = conn.Close() })
			_, err := io.ReadFull(conn, session[:])
			if late.Stop(); err != nil {
				_ = conn.Close()
				return
			}
			find(session).carry(conn)
		}()
	}
}

// Splice copies between two connections until either ends, or ctx does, and closes both.
func Splice(ctx context.Context, a, b io.ReadWriteCloser) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // the link mends whatever went wrong
		cancel()
	}
	go pump(a, b)
	go pump(b, a)
	<-ctx.Done()
	go a.Close() // TLS may wait for a write
	_ = b.Close()
}
