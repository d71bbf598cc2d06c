package bus

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"sheaf/internal/codec"
	"sheaf/internal/wire"
)

// ErrRefused means that the server does not know the worker by its key.
var ErrRefused = errors.New("the server does not know this worker's key")

// Conn is a worker's connection. Once it has broken, the worker makes another.
type Conn struct {
	nats    *nats.Conn
	subject string
	closed  chan struct{}
}

type dialed struct{ conn net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.conn, nil }

// Connect authenticates over a connection to the server, and calls handle with
// each message for the worker, one at a time. It takes the connection over.
func Connect(ctx context.Context, conn net.Conn, worker string, key nkeys.KeyPair, handle func(*wire.Down)) (*Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	public, err := key.PublicKey()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	c := &Conn{subject: subject(upPrefix, worker), closed: make(chan struct{})}
	c.nats, err = nats.Connect("", nats.SetCustomDialer(dialed{conn}), nats.SkipHostLookup(), nats.NoReconnect(),
		nats.Name(worker), nats.Nkey(public, key.Sign), nats.Timeout(wire.Lease),
		nats.PingInterval(wire.Lease/2), nats.FlusherTimeout(time.Minute),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }))
	if err != nil {
		_ = conn.Close()
		if errors.Is(err, nats.ErrAuthorization) {
			return nil, ErrRefused
		}
		return nil, err
	}
	var parts joiner
	subscription, err := c.nats.Subscribe(subject(downPrefix, worker), func(m *nats.Msg) {
		var down wire.Down
		if message, whole := parts.add(m.Data); whole && codec.Unmarshal(message, &down) == nil {
			handle(&down)
		}
	})
	if err == nil {
		err = subscription.SetPendingLimits(-1, maxPending)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Send sends a message to the server. It may be lost, which the link mends.
func (c *Conn) Send(up *wire.Up) { _ = c.nats.Publish(c.subject, codec.Marshal(up)) }

// Closed is closed when the connection has broken.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }
