package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"sheaf/client"
	"sheaf/internal/bus"
	"sheaf/internal/refusal"
	"sheaf/internal/rest"
	"sheaf/internal/trust"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
)

const (
	// The pause between attempts to connect grows from the one to the other. It
	// stays well under the lease that a restarted server gives.
	shortestRedial = 50 * time.Millisecond
	longestRedial  = 2 * time.Second
)

// stayConnected keeps a connection to the server until ctx ends.
func (w *Worker) stayConnected(ctx context.Context) {
	log, complaint := w.config.Log, ""
	w.api.Finder().OnLearning(func(addresses []string) {
		if err := w.identity.readdress(addresses); err != nil {
			log.Warn("cannot save the addresses of the grid's servers", "error", err)
		}
	})
	for delay := shortestRedial; ctx.Err() == nil; delay = min(2*delay, longestRedial) {
		conn, err := w.connect(ctx)
		switch {
		case err == nil:
			log.Info("connected to the server", "name", w.config.Name)
			w.converse(ctx, conn)
			if delay, complaint = shortestRedial, ""; ctx.Err() == nil {
				log.Info("lost the server; running tasks go on, and their results are kept")
			}
		case errors.Is(err, ErrShutOut):
			w.failed <- err
			return
		case errors.Is(err, errPending):
			if complaint != err.Error() {
				log.Info("waiting for approval: an administrator gives it with `sheaf worker approve "+w.config.Name+"`", "key", w.identity.fingerprint())
			}
			complaint = err.Error()
		case ctx.Err() == nil && err.Error() != complaint:
			complaint = err.Error()
			log.Info("cannot reach the server; still trying", "error", err)
		}
		wait.For(ctx, delay/2+rand.N(delay/2))
	}
}

func (w *Worker) connect(ctx context.Context) (*bus.Conn, error) {
	dial := w.config.DialBus
	if dial == nil {
		dial = func(ctx context.Context) (net.Conn, error) { return w.api.Finder().Dial(ctx, bus.Protocol) }
	} else if err := w.standing(ctx); err != nil {
		return nil, err // a pipe has no buffer, so the bus's refusal would cross the greeting, and both would wait
	}
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	at := w.locate(ctx, conn.LocalAddr())
	w.update(func(time.Duration) { w.state.SetPeer(at) })
	connected, err := bus.Connect(ctx, conn, w.config.Name, w.identity.key, w.receive)
	if err != nil {
		return nil, cmp.Or(w.standing(ctx), err)
	}
	return connected, nil
}

// ErrShutOut means that the grid has revoked the worker, or does not know it.
var ErrShutOut = errors.New("this worker is shut out of the grid")

var errPending = errors.New("this worker waits for approval")

// standing asks why the bus has refused the worker, since the bus does not say. It is nil if the
// server knows no reason, or does not answer.
func (w *Worker) standing(ctx context.Context) error {
	anew := "to join as a new worker, remove " + w.identity.path + " and start it with --join TOKEN"
	membership, err := rest.Call[trust.Membership](ctx, w.api, rest.Request{Method: http.MethodGet, Path: "/v1/membership"})
	switch {
	case refusal.Code(err) == client.CodeUnauthorized:
		return fmt.Errorf("%w: the server does not know its key, as after another has taken its name; %s", ErrShutOut, anew)
	case err != nil:
	case membership.Standing == trust.Pending:
		return errPending
	case membership.Standing == trust.Revoked:
		return fmt.Errorf("%w: an administrator has revoked it, and can undo that with `sheaf worker approve %s`; %s", ErrShutOut, w.config.Name, anew)
	}
	return nil
}

// converse opens a link and sends messages until the connection breaks.
func (w *Worker) converse(ctx context.Context, conn *bus.Conn) {
	defer conn.Close()
	defer w.api.Finder().Expect()() // every heartbeat is answered
	w.update(func(time.Duration) {
		w.connected = true
		w.state.Relink()
	})
	defer w.update(func(time.Duration) { w.connected = false })
	for {
		select {
		case up := <-w.outbox:
			conn.Send(up)
		case <-conn.Closed():
			return
		case <-ctx.Done():
			return
		}
	}
}

// send never waits. If the connection is that far behind, the link mends the gap.
func (w *Worker) send(up *wire.Up) {
	select {
	case w.outbox <- up:
	default:
	}
}

func (w *Worker) receive(down *wire.Down) {
	if orders := down.Orders; orders != nil {
		w.update(func(now time.Duration) {
			w.state.Orders(now, orders)
			if orders.Skew != 0 && !w.warned {
				w.warned = true
				w.config.Log.Warn("this machine's clock differs from the server's; Sheaf does not mind, but tasks may", "ahead", orders.Skew)
			}
		})
	}
	if down.Servers != nil {
		w.api.Finder().Learn(down.Servers)
	}
	if down.Question != nil {
		go w.answer(down.Question) // a network file system may hang
	}
}
