package trust

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

const (
	// dialTimeout bounds connecting to one address, with its handshake.
	dialTimeout = 10 * time.Second
	// electionTimeout bounds the wait for a leader, while other servers stand by.
	electionTimeout = 20 * time.Second
	probeTimeout    = 3 * time.Second
	// redialPause is the least time between two connections to a server that stands by.
	redialPause = 100 * time.Millisecond
)

// errNoLeader means that servers of a cluster answered, and none of them leads.
var errNoLeader = errors.New("none that answers leads the grid: most of its servers, or of its NATS servers, must be up and reach each other")

// Dial connects to the token's grid, speaking the given TLS application protocol.
func (t Token) Dial(ctx context.Context, protocol string) (net.Conn, error) {
	return NewFinder(t).Dial(ctx, protocol)
}

// Dial connects to the server that leads, speaking the given TLS application protocol. All addresses
// are tried at once, since most are unreachable from any one place, and the first that proves to
// lead wins. It waits for an election.
func (f *Finder) Dial(ctx context.Context, protocol string) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, electionTimeout, errNoLeader)
	defer cancel()
	s := &search{Finder: f, ctx: ctx, protocol: protocol, busy: map[string]bool{}, outcomes: make(chan outcome)}
	err := errors.New("the token has no address")
	s.tryAll()
	for failures := 0; len(s.busy) > 0; {
		var o outcome
		select {
		case o = <-s.outcomes:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		switch {
		case o.conn != nil:
			return f.adopt(o.conn), nil
		case o.err != nil:
			if delete(s.busy, o.address); failures == 0 || errors.Is(o.err, ErrOtherGrid) {
				err = o.err
			}
			failures++
		default: // a server stands by, and may have named others; or it has stopped doing so
			if o.released {
				delete(s.busy, o.address)
			}
			s.tryAll()
		}
	}
	return nil, err
}

func (p Pin) dial(ctx context.Context, address, protocol string) (*tls.Conn, error) {
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol, StandbyProtocol},
		InsecureSkipVerify: true, VerifyConnection: p.Verify, // the pin replaces the system's roots
	}}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*tls.Conn), nil
}

// Answering returns one of some addresses at which a server of the grid answers within a few seconds,
// whether it leads or not, or else "". A server that is given must be that one.
func (p Pin) Answering(ctx context.Context, addresses []string, server string) string {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answers := make(chan string, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := p.dial(ctx, address, "http/1.1")
			if err == nil {
				defer conn.Close()
			}
			if err != nil || server != "" && SignpostOf(conn.ConnectionState()).Server != server {
				address = ""
			}
			answers <- address
		}()
	}
	for range addresses {
		if address := <-answers; address != "" {
			return address
		}
	}
	return ""
}

// search is one Dial.
type search struct {
	*Finder
	ctx      context.Context
	protocol string
	// busy has the addresses that are being tried, or where a server stands by.
	busy     map[string]bool
	outcomes chan outcome
}

type outcome struct {
	address  string
	conn     *tls.Conn
	err      error
	released bool
}

func (s *search) tryAll() {
	for _, address := range s.Addresses() {
		if !s.busy[address] {
			s.busy[address] = true
			go s.try(address)
		}
	}
}

func (s *search) try(address string) {
	conn, err := s.pin.dial(s.ctx, address, s.protocol)
	if err != nil {
		s.tell(outcome{address: address, err: err})
		return
	}
	state := conn.ConnectionState()
	s.Learn(SignpostOf(state).Addresses)
	if state.NegotiatedProtocol != StandbyProtocol {
		if !s.tell(outcome{address: address, conn: conn}) {
			_ = conn.Close()
		}
		return
	}
	soonest := time.After(redialPause)
	s.tell(outcome{address: address})
	stop := context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	_, _ = io.Copy(io.Discard, conn)
	stop()
	_ = conn.Close()
	<-soonest
	s.tell(outcome{address: address, released: true})
}

func (s *search) tell(o outcome) bool {
	select {
	case s.outcomes <- o:
		return true
	case <-s.ctx.Done():
		return false
	}
}
