package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

// View is a ledger at one moment. Taking it costs nothing for each attempt that has ended, and
// reading it needs no lock.
type View struct {
	blobs     *blob.Store
	stored    []storedPage
	pages     []page
	adrift    map[wire.AttemptID]Entry
	running   []core.Record
	summaries *summaries
}

// View shows the ledger together with the attempts that are running.
func (l *Ledger) View(running []core.Record) *View {
	return &View{l.blobs, l.stored, append(slices.Clone(l.full), l.open.page), maps.Clone(l.adrift), running, &l.summaries}
}

// Filter chooses attempts. A name that is empty, or a job of 0, stands for any.
type Filter struct {
	// Since and Until are Unix microseconds. The moment Until is left out.
	Since, Until        int64
	User, Queue, Worker string
	Job                 int64
}

func (f *Filter) overlaps(b bounds) bool {
	return b.Ended >= f.Since && b.Started < f.Until && (f.Job == 0 || b.FirstJob <= f.Job && f.Job <= b.LastJob)
}

func (f *Filter) admits(a *Account, worker string) bool {
	return (f.Job == 0 || f.Job == a.Job) && (f.User == "" || f.User == a.User) && (f.Queue == "" || f.Queue == a.Queue) &&
		(f.Worker == "" || f.Worker == worker)
}

// only passes on the entries that the filter chooses.
func (f *Filter) only(visit func(*Entry) error) func(*Entry) error {
	return func(e *Entry) error {
		if e.Ended < f.Since || e.Started() >= f.Until || !f.admits(e.Account, e.Worker) {
			return nil
		}
		return visit(e)
	}
}

func (v *View) read(ctx context.Context, s storedPage) (*page, error) {
	var p page
	return &p, cmp.Or(ctx.Err(), read(v.blobs, s.Blob, &p, &p.Version))
}

// Each visits the attempts that ran at any time within a filter's, in about the order in which they
// ended. It has one page in memory at a time, and visit must not keep the pointer.
func (v *View) Each(ctx context.Context, f Filter, visit func(*Entry) error) error {
	admitted := f.only(visit)
	for _, s := range v.stored {
		if !f.overlaps(s.Bounds) {
			continue
		}
		p, err := v.read(ctx, s)
		if err == nil {
			err = p.each(admitted)
		}
		if err != nil {
			return err
		}
	}
	for _, p := range v.pages {
		if err := p.each(admitted); err != nil {
			return err
		}
	}
	return v.eachUnsettled(admitted)
}

// eachUnsettled visits the attempts that are adrift or running. One that has resumed is only running.
func (v *View) eachUnsettled(visit func(*Entry) error) error {
	adrift, entries := maps.Clone(v.adrift), make([]*Entry, 0, len(v.adrift)+len(v.running))
	for i := range v.running {
		e := entryOf(&v.running[i])
		e.Account, entries = new(accountOf(&v.running[i])), append(entries, &e)
		delete(adrift, e.Attempt)
	}
	for _, e := range adrift {
		entries = append(entries, &e)
	}
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Or(cmp.Compare(a.Ended, b.Ended), cmp.Compare(a.Attempt, b.Attempt)) })
	for _, e := range entries {
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}
