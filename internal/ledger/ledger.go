// Package ledger keeps what each attempt used, for longer than its job is kept.
//
// Entries fill pages, which are blobs that a catalogue lists. A checkpoint names only that and
// the head, which has the page that is being filled. A ledger is opened as of a checkpoint and
// given the records of the journal after it, so each is entered once.
package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

// formatVersion is that of the head, the catalogue and pages.
const formatVersion = 1

// Root names the blobs that a ledger is opened from. The zero value is an empty ledger.
type Root struct {
	Head      string `cbor:"1,keyasint,omitempty"`
	Catalogue string `cbor:"2,keyasint,omitempty"`
}

type head struct {
	Version int                      `cbor:"1,keyasint"`
	Open    page                     `cbor:"2,keyasint"`
	Adrift  map[wire.AttemptID]Entry `cbor:"3,keyasint,omitempty"`
	Leaders map[wire.AttemptID]Fate  `cbor:"4,keyasint,omitempty"`
}

type catalogue struct {
	Version int          `cbor:"1,keyasint"`
	Pages   []storedPage `cbor:"2,keyasint,omitempty"`
}

type storedPage struct {
	Blob   string `cbor:"1,keyasint"`
	Bounds bounds `cbor:"2,keyasint"`
	// Summary is nil for a page of many accounts, which would swell the catalogue.
	Summary []subtotal `cbor:"3,keyasint,omitempty"`
}

// Ledger is not safe for concurrent use, but its views are.
type Ledger struct {
	blobs *blob.Store
	// stored, full and open have the entries in that order. Views share the slices, so their
	// elements never change.
	stored []storedPage
	full   []page
	open   *writer
	// adrift has the attempts that were lost with workers which may still come back with them. They
	// stay out of the pages, since the end of one that resumes takes the place of its loss.
	adrift map[wire.AttemptID]Entry
	// leaders has the fates of attempts that spanned workers, for those that held the others.
	leaders map[wire.AttemptID]Fate

	// root is as last saved. relist is set once stored differs from that catalogue.
	root    Root
	relist  bool
	givenUp []error

	summaries summaries
}

// damage is a blob of the ledger that cannot be read.
type damage struct{ error }

func read(blobs *blob.Store, name string, v any, version *int) error {
	data, err := blobs.Read(name)
	if err == nil {
		err = codec.UnmarshalVersioned("the ledger of usage", data, v, version, formatVersion)
	}
	if err == nil || *version > formatVersion {
		return err
	}
	return damage{err}
}

func (d damage) Error() string {
	return fmt.Sprintf("a part of the ledger of usage cannot be read (%v): restore that file from a backup, "+
		"or stop the server and run `sheaf server repair` to go on without it", d.error)
}

// Open reads a ledger. With repair it checks every page, and gives up what cannot be read.
func Open(blobs *blob.Store, root Root, repair bool) (*Ledger, error) {
	l := &Ledger{blobs: blobs, root: root, open: newWriter(), adrift: map[wire.AttemptID]Entry{}, leaders: map[wire.AttemptID]Fate{}}
	l.summaries.kept = map[summaryKey][]subtotal{}
	var failure error
	load := func(name string, v any, version *int) bool {
		if name == "" {
			return false
		}
		err := read(blobs, name, v, version)
		if d, damaged := errors.AsType[damage](err); damaged && repair {
			l.givenUp, l.relist = append(l.givenUp, d.error), true
		} else {
			failure = cmp.Or(failure, err)
		}
		return err == nil
	}
	var h head
	var c catalogue
	load(root.Head, &h, &h.Version)
	load(root.Catalogue, &c, &c.Version)
	if l.stored = c.Pages; repair {
		l.stored = slices.DeleteFunc(l.stored, func(s storedPage) bool {
			var p page
			return !load(s.Blob, &p, &p.Version)
		})
	}
	maps.Copy(l.adrift, h.Adrift)
	maps.Copy(l.leaders, h.Leaders)
	return l, cmp.Or(failure, h.Open.each(func(e *Entry) error { l.open.add(e); return nil }))
}

// GivenUp says what a repair could not read. That lasts only once the ledger is saved.
func (l *Ledger) GivenUp() []error { return l.givenUp }

// Add enters the attempts of some records. It does no I/O.
func (l *Ledger) Add(records []core.Record) {
	for i := range records {
		r := &records[i]
		if r.Usage.Spec == nil {
			continue
		}
		account, e := accountOf(r), entryOf(r)
		if fate, known := l.leaders[r.Usage.Leader]; known && e.Fate == Useful {
			e.Fate = fate
		} else if r.Usage.Spec.Nodes > 1 && !e.Holder {
			l.leaders[e.Attempt] = e.Fate
		}
		if delete(l.adrift, e.Attempt); r.Usage.Adrift {
			e.Account = new(account)
			l.adrift[e.Attempt] = e
		} else {
			e.Account = &account
			l.enter(&e)
		}
	}
}

func (l *Ledger) enter(e *Entry) {
	if !l.open.takes(e) {
		l.full, l.open = append(l.full, l.open.close()), newWriter()
	}
	l.open.add(e)
}

// settle lets go of what was kept for attempts that can no longer end.
func (l *Ledger) settle(state *core.State) {
	if len(l.adrift)+len(l.leaders) == 0 {
		return
	}
	open := map[wire.AttemptID]bool{}
	for _, a := range state.Attempts {
		open[a.Attempt], open[a.Leader] = true, true
	}
	for _, w := range state.Workers {
		for _, stray := range w.Strays {
			open[stray.Attempt] = true
		}
	}
	maps.DeleteFunc(l.leaders, func(id wire.AttemptID, _ Fate) bool { return !open[id] })
	for _, id := range slices.Sorted(maps.Keys(l.adrift)) {
		if e := l.adrift[id]; !open[id] {
			l.enter(&e)
			delete(l.adrift, id)
		}
	}
}

// Save makes the ledger durable for a checkpoint of some state. The stale blobs are to be removed
// once the checkpoint is durable too. After an error it must be opened again.
func (l *Ledger) Save(state *core.State) (root Root, stale []string, err error) {
	l.settle(state)
	for _, p := range l.full {
		name, err := l.blobs.PutBytes(codec.Marshal(p))
		if err != nil {
			return root, nil, err
		}
		l.stored, l.relist = append(l.stored, storedPage{name, p.Bounds, p.summary}), true
	}
	replace := func(name *string, v any) error {
		data, old := codec.Marshal(v), *name
		if *name = blob.Name(data); *name == old && l.givenUp == nil {
			return nil
		} else if old != "" && *name != old {
			stale = append(stale, old)
		}
		_, err := l.blobs.PutBytes(data)
		return err
	}
	if l.relist {
		err = replace(&l.root.Catalogue, catalogue{formatVersion, l.stored})
	}
	if err == nil {
		err = replace(&l.root.Head, head{formatVersion, l.open.page, l.adrift, l.leaders})
	}
	l.full, l.relist, l.givenUp = nil, false, nil
	return l.root, stale, err
}

// Blobs names all that the ledger needs.
func (l *Ledger) Blobs() []string {
	names := []string{l.root.Head, l.root.Catalogue}
	for _, p := range l.stored {
		names = append(names, p.Blob)
	}
	return names
}

// Expire drops the pages whose attempts all ended before some time, and reports whether there were
// any. If so, the ledger must be saved before anything relies on [Ledger.Blobs].
func (l *Ledger) Expire(before time.Time) bool {
	old := func(b bounds) bool { return b.Ended < before.UnixMicro() }
	count := len(l.stored) + len(l.full) + len(l.adrift)
	if !l.open.empty() && old(l.open.Bounds) {
		l.open, count = newWriter(), count+1
	}
	l.stored = slices.DeleteFunc(slices.Clone(l.stored), func(p storedPage) bool { return old(p.Bounds) })
	l.full = slices.DeleteFunc(slices.Clone(l.full), func(p page) bool { return old(p.Bounds) })
	maps.DeleteFunc(l.adrift, func(_ wire.AttemptID, e Entry) bool { return e.Ended < before.UnixMicro() })
	expired := len(l.stored)+len(l.full)+len(l.adrift) < count
	l.relist = l.relist || expired
	return expired
}
