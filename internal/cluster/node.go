package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"sheaf/internal/journal"
	"sheaf/internal/replica"
	"sheaf/internal/wait"
)

const (
	// lookEvery is how often a server that stands by reads the lease.
	lookEvery = 250 * time.Millisecond
	// lookWithin bounds one such reading, and any other request that is not repeated.
	lookWithin = 1500 * time.Millisecond
	// incumbency is how long the leader has to renew its lease once the journal can be written again,
	// so that the loss of another server does not cost it the lead.
	incumbency = 1500 * time.Millisecond
	// forsakeAfter outlasts an election. An external server that has been of no use for so long may be
	// cut off from the rest of its cluster.
	forsakeAfter = 10 * time.Second
)

// Node is one server's connection to the NATS cluster, and its part of that if it is embedded.
type Node struct {
	// Life ends, with the cause, if the node must be closed and started again.
	Life context.Context
	end  context.CancelCauseFunc

	id, prefix string
	conn       *nats.Conn
	embedded   *embedded // nil for an external cluster
	charter    func() Charter
	log        *slog.Logger
	// damaged has the NATS servers that have been warned of, as its keys.
	damaged sync.Map

	// These are set by Open.
	Journal journal.Shared
	Blobs   *replica.Stream
}

// Start starts a node, whose files are in dir. It asks charter for the latest, at any time.
func Start(ctx context.Context, seat Seat, dir string, charter func() Charter, log *slog.Logger) (_ *Node, err error) {
	n := &Node{id: seat.ID, prefix: "sheaf-" + seat.Charter.ID + "-", charter: charter, log: log}
	n.Life, n.end = context.WithCancelCause(ctx)
	if seat.NATS != nil {
		n.conn, err = seat.NATS.connect(n.end)
	} else if n.embedded, err = startEmbedded(seat, dir, charter, n.end, log); err == nil {
		n.conn = n.embedded.grid
	}
	if err != nil {
		n.end(err)
		return nil, err
	}
	return n, nil
}

// Prepare makes a grid's streams in an external cluster, which shows that it can have them.
func Prepare(ctx context.Context, seat Seat, log *slog.Logger) (err error) {
	ctx, cancel := context.WithTimeout(ctx, checkWithin)
	defer cancel()
	n, err := Start(ctx, seat, "", func() Charter { return seat.Charter }, log)
	if err != nil {
		return err
	}
	defer n.Close()
	if n.Open(true, func(trouble error) {
		if err == nil || !errors.Is(trouble, context.DeadlineExceeded) {
			err = trouble
		}
	}) != nil {
		return fmt.Errorf("making the grid's streams, with %d replicas: %w", replica.Copies, err)
	}
	return nil
}

// Close stops the node. An embedded server first hands over the streams that it leads.
func (n *Node) Close() {
	n.end(context.Canceled)
	if n.conn.Close(); n.embedded != nil {
		n.embedded.stop()
	}
}

// Open waits for the grid's streams, and if asked makes them. It tells waiting what it waits for.
func (n *Node) Open(create bool, waiting func(error)) error {
	for {
		ctx, cancel := context.WithTimeout(n.Life, lookWithin)
		var err error
		if n.Blobs, err = replica.Open(ctx, n.conn, n.prefix+"blobs", create); err == nil {
			n.Journal.Stream, err = replica.Open(ctx, n.conn, n.prefix+"journal", create)
		}
		if cancel(); err == nil {
			n.Blobs.OnGap, n.Journal.Stream.OnGap = n.warnOfGap, n.warnOfGap
			return nil
		}
		if waiting(err); !wait.For(n.Life, lookEvery) {
			return context.Cause(n.Life)
		}
	}
}

func (n *Node) warnOfGap(name string) {
	if _, again := n.damaged.LoadOrStore(name, nil); !again {
		s, _ := n.charter().Find(name)
		n.log.Warn("a replica lacks something, which is read from another; if that recurs, its files are damaged, and its server should be replaced by a blank one",
			"server", cmp.Or(s.Name(), name))
	}
}

// StandBy watches the lease until it may be claimed, and returns it as it was last seen. It tells
// sees of each reading that finds another server leading, and that server's id, or else "".
func (n *Node) StandBy(sees func(leader string)) (journal.Holder, error) {
	var last journal.Holder
	changed, readable, answered := time.Now(), time.Now(), time.Now()
	for {
		ctx, cancel := context.WithTimeout(n.Life, lookWithin)
		asked := time.Now()
		holder, err := n.Journal.Holder(ctx)
		if cancel(); err != nil || time.Since(asked) > lookWithin/2 {
			readable = time.Now()
		}
		if err == nil {
			answered = time.Now()
		} else if n.embedded == nil && time.Since(answered) > forsakeAfter {
			answered, _ = time.Now(), n.conn.ForceReconnect() // it fails only if the connection is closed
		}
		if err == nil && holder.Seq > last.Seq {
			last, changed = holder, time.Now()
		}
		// This server's own lease is that of a process that is gone, or has given it up.
		free := last.Resigned || last.Server == n.id
		expired := asked.Sub(changed) > journal.LeaseTime
		switch {
		case err == nil && last.Seq != 0 && (free || expired && asked.Sub(readable) > incumbency):
			return last, nil
		case free || expired:
			sees("")
		default:
			sees(last.Server)
		}
		if !wait.For(n.Life, lookEvery) {
			return last, context.Cause(n.Life)
		}
	}
}

// Behind reports, for the id of a server, whether its replicas lack something. Those of an external
// cluster are everybody's.
func (n *Node) Behind(ctx context.Context) func(id string) bool {
	ctx, cancel := context.WithTimeout(ctx, lookWithin)
	defer cancel()
	journal, _ := n.Journal.Stream.Current(ctx) // during an election, none counts as current
	blobs, _ := n.Blobs.Current(ctx)
	if n.embedded == nil {
		return func(string) bool { return min(len(journal), len(blobs)) < replica.Copies }
	}
	return func(id string) bool { return !slices.Contains(journal, id) || !slices.Contains(blobs, id) }
}

// Dismiss has NATS forget servers that were removed, so that it gives their replicas to new ones.
// It may have to be called again.
func (n *Node) Dismiss(ctx context.Context, ids []string) error {
	if n.embedded == nil {
		return nil
	}
	return n.embedded.dismiss(ctx, ids)
}
