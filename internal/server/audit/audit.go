// Package audit has the log of administrative acts. Its entries are facts of the journal, until they fill a page.
package audit

import (
	"fmt"
	"slices"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/codec"
	"sheaf/internal/trust"
)

const (
	// Keep is how long an entry of the audit log is kept at least.
	Keep = 366 * 24 * time.Hour
	// PageSize is the number of entries from which a checkpoint moves them out of memory and into a blob.
	PageSize    = 500
	maxDetail   = 4096
	pageVersion = 1
)

// Actor is who does something, with the id of which token, and from where.
type Actor struct {
	User    string `cbor:"1,keyasint,omitempty"`
	Token   string `cbor:"2,keyasint,omitempty"`
	Address string `cbor:"3,keyasint,omitempty"`
}

// Server acts when no request does.
var Server = Actor{User: trust.Server}

// Entry is one act. Its action is NOUN.VERB.
type Entry struct {
	Seq uint64 `cbor:"1,keyasint"`
	// At is in Unix microseconds.
	At     int64  `cbor:"2,keyasint"`
	By     Actor  `cbor:"3,keyasint"`
	Action string `cbor:"4,keyasint"`
	Target string `cbor:"5,keyasint,omitempty"`
	Detail string `cbor:"6,keyasint,omitempty"`
}

// Log is the sum of the entries, and encodes as its own checkpoint. A shallow copy stays as it is.
type Log struct {
	Last   uint64  `cbor:"1,keyasint,omitempty"`
	Pages  []Page  `cbor:"2,keyasint,omitempty"`
	Recent []Entry `cbor:"3,keyasint,omitempty"`
}

// Page names a blob of entries, and gives the number and the time of its last.
type Page struct {
	Blob string `cbor:"1,keyasint"`
	Last uint64 `cbor:"2,keyasint"`
	At   int64  `cbor:"3,keyasint"`
}

type storedPage struct {
	Version int     `cbor:"1,keyasint"`
	Entries []Entry `cbor:"2,keyasint"`
}

// Add makes the next entry, which the caller is to make durable.
func (l *Log) Add(by Actor, action, target, detail string) Entry {
	e := Entry{l.Last + 1, time.Now().UnixMicro(), by, action, target, detail[:min(len(detail), maxDetail)]}
	l.Apply(e)
	return e
}

// Apply takes an entry that Add once made.
func (l *Log) Apply(e Entry) { l.Last, l.Recent = e.Seq, append(l.Recent, e) }

// TurnPage moves the recent entries into a blob, if they are many. A checkpoint must follow.
func (l *Log) TurnPage(blobs *blob.Store) error {
	if len(l.Recent) < PageSize {
		return nil
	}
	name, err := blobs.PutBytes(codec.Marshal(storedPage{pageVersion, l.Recent}))
	if err == nil {
		l.Pages, l.Recent = append(l.Pages, Page{name, l.Last, l.Recent[len(l.Recent)-1].At}), nil
	}
	return err
}

// Expire drops the pages from before some time, and reports whether there were any. A checkpoint must then follow.
func (l *Log) Expire(before time.Time) bool {
	old := 0
	for old < len(l.Pages) && l.Pages[old].At < before.UnixMicro() {
		old++
	}
	l.Pages = slices.Clone(l.Pages[old:])
	return old > 0
}

// Each visits the last so many entries in order, or all if that is not positive.
func (l *Log) Each(blobs *blob.Store, last int64, visit func(Entry) error) error {
	var after uint64
	if last > 0 {
		after = l.Last - min(uint64(last), l.Last)
	}
	visitLater := func(entries []Entry) (err error) {
		for _, e := range entries {
			if e.Seq > after && err == nil {
				err = visit(e)
			}
		}
		return err
	}
	for _, p := range l.Pages {
		if p.Last <= after {
			continue
		}
		var page storedPage
		data, err := blobs.Read(p.Blob)
		if err == nil {
			err = codec.UnmarshalVersioned("a page", data, &page, &page.Version, pageVersion)
		}
		if err != nil {
			return fmt.Errorf("the audit log up to entry %d cannot be read (%w): restore that file from a backup, or ask for fewer entries", p.Last, err)
		} else if err := visitLater(page.Entries); err != nil {
			return err
		}
	}
	return visitLater(l.Recent)
}
