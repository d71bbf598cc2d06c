package listen

import (
	"context"
	"net"
	"sync"
)

// Pipe is a listener for connections from inside the process.
type Pipe struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewPipe returns one that is open.
func NewPipe() *Pipe { return &Pipe{conns: make(chan net.Conn), closed: make(chan struct{})} }

// Dial returns once the connection has been accepted. Its error is [net.ErrClosed] if that never will be.
func (l *Pipe) Dial(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	if address, ok := ctx.Value(visitorKey{}).(string); ok {
		far = visiting{far, pipeAddr(address)}
	}
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Accept implements [net.Listener].
func (l *Pipe) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (l *Pipe) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr implements [net.Listener].
func (*Pipe) Addr() net.Addr { return pipeAddr("inside") }

type pipeAddr string

func (pipeAddr) Network() string  { return "pipe" }
func (a pipeAddr) String() string { return string(a) }

type visitorKey struct{}

// ForVisitor marks the context of a request that has come from some address. A connection that
// [Pipe.Dial] makes with it seems to come from there too.
func ForVisitor(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, visitorKey{}, address)
}

type visiting struct {
	net.Conn
	from net.Addr
}

func (v visiting) RemoteAddr() net.Addr { return v.from }
