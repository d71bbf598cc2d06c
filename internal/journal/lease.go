package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/replica"
)

const (
	// LeaseTime is how long a lease holds. Its holder counts from before it wrote the entry, and the
	// others from after they read it, so no two clocks need agree.
	LeaseTime  = 5 * time.Second
	renewEvery = time.Second
	// giveUpAfter outlasts the election of a stream's leader, after which the same server may lead on.
	giveUpAfter = 15 * time.Second
	// resignWithin bounds the last write, which only saves the successor a wait.
	resignWithin = 2 * time.Second

	// MaxCharter bounds a charter, which takes one entry.
	MaxCharter = replica.MaxMessage - 1<<10
)

// The reasons why a lease ends.
var (
	ErrDeposed = errors.New("another server has taken the lead")
	errCutOff  = errors.New("this server has not reached a majority of the cluster for " + giveUpAfter.String())
	errClosed  = errors.New("this server has given up the lead")
)

// Lease is a shared journal as its leader holds it. It is safe for concurrent use. Any write that
// fails ends it.
type Lease struct {
	stream *replica.Stream
	server string
	term   uint64

	life    context.Context
	end     context.CancelCauseFunc
	renewal sync.WaitGroup
	// renewed is when the last lease entry that was stored had been sent.
	renewed atomic.Pointer[time.Time]

	writing sync.Mutex
	seq     uint64
	hash    hash
	charter []byte
	entries int
	bytes   int64
}

// begin writes the first lease entry, and goes on renewing it.
func (l *Lease) begin(ctx context.Context) error {
	sent := time.Now()
	if err := l.put(ctx, flagLease, codec.Marshal(Holder{Server: l.server})); err != nil {
		return err
	}
	l.term = l.seq
	l.renewed.Store(&sent)
	l.life, l.end = context.WithCancelCause(context.Background())
	l.renewal.Go(func() {
		for err := error(nil); err == nil; err = l.renew() {
			select {
			case <-l.life.Done():
				return
			case <-time.After(renewEvery):
			}
		}
	})
	return nil
}

func (l *Lease) renew() error {
	sent := time.Now()
	if err := l.write(flagLease, codec.Marshal(Holder{Server: l.server})); err != nil {
		return err
	}
	l.renewed.Store(&sent)
	return nil
}

// Term is the sequence number of the entry that won the lease. A later lease has a higher one.
func (l *Lease) Term() uint64 { return l.term }

// Life ends, with the cause, when the lease does.
func (l *Lease) Life() context.Context { return l.life }

// Abandon ends the lease because of a failure elsewhere.
func (l *Lease) Abandon(cause error) { l.end(cause) }

// Held reports whether no other server can be leading at this moment.
func (l *Lease) Held() bool { return l.life.Err() == nil && time.Since(*l.renewed.Load()) < LeaseTime }

// Await returns once the lease is held, or else why it has ended.
func (l *Lease) Await() error {
	for !l.Held() {
		if err := l.renew(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lease) write(flags byte, data []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.writeLocked(flags, data)
}

func (l *Lease) writeLocked(flags byte, data []byte) error {
	if l.life.Err() != nil {
		return context.Cause(l.life)
	}
	ctx, cancel := context.WithDeadlineCause(l.life, l.renewed.Load().Add(giveUpAfter), errCutOff)
	defer cancel()
	switch err := l.put(ctx, flags, data); {
	case errors.Is(err, replica.ErrOvertaken):
		l.end(ErrDeposed)
	case ctx.Err() != nil && err != nil:
		l.end(context.Cause(ctx))
	case err != nil:
		l.end(fmt.Errorf("writing the journal: %w", err))
	default:
		return nil
	}
	return context.Cause(l.life)
}

// put appends an entry. If its place is taken, that may be by an earlier try whose answer was lost.
func (l *Lease) put(ctx context.Context, flags byte, data []byte) error {
	e := newEntry(flags, l.seq+1, l.hash, data)
	for {
		_, err := l.stream.Publish(ctx, subjectOf(flags), e, replica.After(l.seq))
		if errors.Is(err, replica.ErrOvertaken) {
			var end uint64
			if end, err = l.stream.End(ctx); err == nil && end < e.seq() {
				time.Sleep(10 * time.Millisecond) // whatever took the place is still being stored
				continue
			} else if err == nil {
				err = l.confirm(ctx, e)
			}
		}
		if err == nil {
			l.seq, l.hash = e.seq(), e.hash()
			l.count(e)
		}
		return err
	}
}

func (l *Lease) confirm(ctx context.Context, e entry) error {
	stored, err := l.stream.Get(ctx, e.seq())
	if errors.Is(err, replica.ErrNoMessage) || err == nil && !bytes.Equal(stored.Data, e) {
		return replica.ErrOvertaken
	}
	return err
}

func (l *Lease) count(e entry) { l.entries, l.bytes = l.entries+1, l.bytes+int64(len(e)) }

// Seq is the sequence number of the last entry.
func (l *Lease) Seq() uint64 {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.seq
}

// Backlog is how much a successor would have to read.
func (l *Lease) Backlog() (entries int, bytes int64) {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.entries, l.bytes
}

// Append stores a commit, all of it or none, and returns once most replicas have it on disk.
func (l *Lease) Append(_ context.Context, commit []byte) error {
	return inParts(commit, MaxCharter, l.write)
}

// Checkpoint is [Journal.Checkpoint]. No commit may have been appended after through.
func (l *Lease) Checkpoint(_ context.Context, name string, through uint64) error {
	l.writing.Lock()
	l.entries, l.bytes = 0, 0
	err := l.writeLocked(flagCharter, l.charter) // both are written again, so that the cut spares them
	if err == nil {
		err = l.writeLocked(flagLease, codec.Marshal(Holder{Server: l.server}))
	}
	if err == nil {
		err = l.writeLocked(flagCheckpoint, checkpointData(through, name))
	}
	if l.writing.Unlock(); err != nil {
		return err
	}
	return l.stream.Purge(l.life, ">", through+1)
}

// Charter is the last that was set.
func (l *Lease) Charter() []byte {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.charter
}

// SetCharter stores a charter of up to [MaxCharter] bytes.
func (l *Lease) SetCharter(charter []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.charter = charter
	return l.writeLocked(flagCharter, charter)
}

// Close ends the lease and, if it still held, tells the other servers.
func (l *Lease) Close() error {
	held := l.Held()
	l.end(errClosed)
	l.renewal.Wait()
	if held {
		l.writing.Lock()
		defer l.writing.Unlock()
		ctx, cancel := context.WithTimeout(context.Background(), resignWithin)
		defer cancel()
		_ = l.put(ctx, flagLease, codec.Marshal(Holder{Server: l.server, Resigned: true})) // or else it runs out
	}
	return nil
}
