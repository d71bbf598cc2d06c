package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"sheaf/internal/codec"
	"sheaf/internal/replica"
)

// The subjects of a shared journal, by which the last entry of a kind is found.
const (
	commitSubject     = "commit"
	checkpointSubject = "checkpoint"
	leaseSubject      = "lease"
	charterSubject    = "charter"
)

// readAhead is how many entries are asked for at once.
const readAhead = 64

// foundingEntries is how many entries a journal has once it is founded, at the least.
const foundingEntries = 3

// Shared is a cluster's journal, as any of its servers sees it.
//
// It is also the cluster's lease. The leader appends a lease entry every second, and a server
// that has seen none for a while appends its own. Every entry names the sequence number that it
// follows, so that one entry both wins the election and fences the old leader off.
//
// Beside commits it keeps a charter, which says who the servers are and how they are set up.
type Shared struct{ Stream *replica.Stream }

// Holder is what the last lease entry says.
type Holder struct {
	Server string `cbor:"1,keyasint"`
	// Resigned lets another server claim the lease at once.
	Resigned bool `cbor:"2,keyasint,omitempty"`
	// Seq is the entry's, and 0 if the journal has not been founded.
	Seq uint64 `cbor:"-"`
}

func subjectOf(flags byte) string {
	switch flags {
	case flagCheckpoint:
		return checkpointSubject
	case flagLease:
		return leaseSubject
	case flagCharter:
		return charterSubject
	}
	return commitSubject
}

// read returns nil for an entry that the stream's leader does not have whole.
func read(m replica.Message, err error) (entry, error) {
	if errors.Is(err, replica.ErrNoMessage) {
		return nil, nil
	} else if e := parseEntry(m.Data); err == nil && e != nil && e.seq() == m.Seq {
		return e, codec.CheckVersion("the journal", e.version(), version)
	}
	return nil, err
}

// Holder reads the last lease entry.
func (s Shared) Holder(ctx context.Context) (h Holder, err error) {
	var e entry
	_, err = s.Stream.FromAnyReplica(ctx, func() (_ bool, err error) {
		if e, err = read(s.Stream.Last(ctx, leaseSubject)); e != nil || err != nil {
			return true, err
		}
		end, err := s.Stream.End(ctx)
		return end < foundingEntries, err
	})
	if e != nil && err == nil {
		err, h.Seq = codec.Unmarshal(e.data(), &h), e.seq()
	}
	return h, err
}

// LastCheckpoint names the newest checkpoint, if there is one.
func (s Shared) LastCheckpoint(ctx context.Context) (name string, err error) {
	e, err := read(s.Stream.Last(ctx, checkpointSubject))
	if e != nil && err == nil {
		_, name = e.checkpoint()
	}
	return name, err
}

// LastCharter reads the newest charter, or nil.
func (s Shared) LastCharter(ctx context.Context) ([]byte, error) {
	e, err := read(s.Stream.Last(ctx, charterSubject))
	if e == nil || err != nil {
		return nil, err
	}
	return e.data(), nil
}

// writerAtEnd returns a lease that is not yet held, and whose next entry would follow the last one.
func (s Shared) writerAtEnd(ctx context.Context, server string) (*Lease, error) {
	l := &Lease{stream: s.Stream, server: server}
	end, err := s.Stream.End(ctx)
	if err != nil || end == 0 {
		return l, err
	}
	last, err := s.insistOn(ctx, end, func(entry) bool { return true })
	if err == nil {
		l.seq, l.hash = last.seq(), last.hash()
	}
	return l, err
}

// insistOn reads an entry from whichever replica has it as it should be.
func (s Shared) insistOn(ctx context.Context, seq uint64, fits func(entry) bool) (e entry, err error) {
	whole, err := s.Stream.FromAnyReplica(ctx, func() (_ bool, err error) {
		if e, err = read(s.Stream.Get(ctx, seq)); e != nil || err != nil {
			return e != nil && fits(e), err
		}
		// A leader that has come since may have cut it away.
		if marker, err := read(s.Stream.Last(ctx, checkpointSubject)); marker != nil && err == nil {
			if through, _ := marker.checkpoint(); through >= seq {
				return false, replica.ErrOvertaken
			}
		}
		return false, nil
	})
	if err == nil && !whole {
		err = &DamageError{fmt.Sprintf("the cluster's journal is damaged: entry %d is unreadable on every replica that is up. "+
			"Start the server that is down, or restore a backup with `sheaf server restore`", seq)}
	}
	return e, err
}

// Found starts a journal from a checkpoint, for any server to claim. It does nothing to one that
// has been founded, and completes a founding that was cut short.
func (s Shared) Found(ctx context.Context, server, checkpoint string, charter []byte) error {
	l, err := s.writerAtEnd(ctx, server)
	if err != nil {
		return err
	}
	if holder, err := s.Holder(ctx); err != nil || holder.Seq != 0 {
		return err
	}
	if err := l.put(ctx, flagCheckpoint, checkpointData(l.seq, checkpoint)); err != nil {
		return err
	} else if err := l.put(ctx, flagCharter, charter); err != nil {
		return err
	}
	return l.put(ctx, flagLease, codec.Marshal(Holder{Server: server, Resigned: true}))
}

// Claim takes the lease, unless it has been renewed since it was seen, and reads the journal. The
// caller has watched it stand still for [LeaseTime], or knows that its holder is gone.
func (s Shared) Claim(ctx context.Context, server string, seen Holder) (*Lease, *Content, error) {
	l, err := s.writerAtEnd(ctx, server)
	if err != nil {
		return nil, nil, err
	}
	if now, err := s.Holder(ctx); err != nil {
		return nil, nil, err
	} else if now.Seq > seen.Seq {
		return nil, nil, replica.ErrOvertaken
	}
	if err := l.begin(ctx); err != nil {
		return nil, nil, err
	}
	entries, err := s.readBack(ctx, l.term)
	if err != nil {
		return nil, nil, errors.Join(err, l.Close())
	}
	content := &Content{Commits: commitsOf(entries)}
	l.writing.Lock()
	defer l.writing.Unlock()
	for _, e := range entries {
		if l.count(e); e.has(flagCheckpoint) {
			_, content.Checkpoint = e.checkpoint()
		} else if e.has(flagCharter) {
			l.charter = e.data()
		}
	}
	return l, content, nil
}

// readBack follows the chain of hashes from an entry back to where the newest checkpoint ends, and
// returns those entries in order.
func (s Shared) readBack(ctx context.Context, last uint64) (entries []entry, err error) {
	var page []entry
	for seq, through := last, uint64(0); seq > through; seq-- {
		if len(page) == 0 {
			page = s.readPage(ctx, seq, min(seq-through, readAhead))
		}
		e := page[0]
		page = page[1:]
		fits := func(e entry) bool { return len(entries) == 0 || e.hash() == entries[len(entries)-1].previous() }
		if e == nil || !fits(e) {
			if e, err = s.insistOn(ctx, seq, fits); err != nil {
				return nil, err
			}
		}
		if entries = append(entries, e); e.has(flagCheckpoint) && through == 0 {
			through, _ = e.checkpoint()
		}
	}
	slices.Reverse(entries)
	return entries, nil
}

// readPage reads some entries, downward from one. Those that it cannot read are nil.
func (s Shared) readPage(ctx context.Context, from, count uint64) []entry {
	page := make([]entry, count)
	var readers sync.WaitGroup
	for i := range count {
		readers.Go(func() {
			if e, err := read(s.Stream.Get(ctx, from-i)); err == nil {
				page[i] = e
			}
		})
	}
	readers.Wait()
	return page
}
