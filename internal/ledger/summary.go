package ledger

import (
	"context"
	"slices"
	"sync"
)

// This file adds up a page at once, where no entry of it has to be split or left out for its time.

// subtotal is all that one account has in a page, or has there on one worker.
type subtotal struct {
	Account *Account `cbor:"1,keyasint"`
	Total   Total    `cbor:"2,keyasint"`
	worker  string
}

func (t *Total) addWhole(e *Entry) {
	if t.add(e, e.Started(), e.Ended); !e.Holder {
		t.Attempts, t.Succeeded = t.Attempts+1, t.Succeeded+e.Succeeded
	}
}

func (t *Total) merge(u *Total) {
	t.Attempts, t.Succeeded, t.Wall = t.Attempts+u.Attempts, t.Succeeded+u.Succeeded, t.Wall+u.Wall
	for fate, reserved := range u.Reserved {
		t.Reserved[fate] += reserved
	}
	t.Measured, t.Used, t.GPU, t.Memory = t.Measured+u.Measured, t.Used+u.Used, t.GPU+u.GPU, t.Memory+u.Memory
	t.PeakMemory = max(t.PeakMemory, u.PeakMemory)
}

// takesWhole reports whether some bounds lie within the filter's time and one period, and turns to that.
func (s *summer) takesWhole(b bounds) bool {
	if b.Started < s.filter.Since || b.Ended >= s.filter.Until {
		return false
	} else if s.Period == "" {
		return true
	}
	s.turnTo(b.Started)
	return b.Started >= s.stretch.From && b.Ended < s.stretch.Until
}

func (s *summer) mindsWorkers() bool { return s.Worker || s.filter.Worker != "" }

// canUse reports whether a page's summary, which knows no workers, can stand for it.
func (s *summer) canUse(summary []subtotal, b bounds) bool {
	return summary != nil && !s.mindsWorkers() && s.takesWhole(b)
}

// addSummary follows takesWhole.
func (s *summer) addSummary(summary []subtotal) error {
	for i := range summary {
		if part := &summary[i]; s.filter.admits(part.Account, part.worker) {
			key, name := s.keyOf(part.Account, part.worker)
			key.Period = s.stretch.Period
			t, err := s.totalOf(key, name)
			if err != nil {
				return err
			}
			t.merge(&part.Total)
		}
	}
	return nil
}

func (s *summer) addPage(p *page) error {
	if s.canUse(p.summary, p.Bounds) {
		return s.addSummary(p.summary)
	} else if !s.takesWhole(p.Bounds) {
		return p.each(s.filter.only(s.add))
	}
	summary, err := p.summarise(s.mindsWorkers())
	if err != nil {
		return err
	}
	return s.addSummary(summary)
}

// addStored reads a page only if neither the catalogue nor an earlier query has a summary that will do.
func (s *summer) addStored(ctx context.Context, v *View, stored storedPage) error {
	if s.canUse(stored.Summary, stored.Bounds) {
		return s.addSummary(stored.Summary)
	}
	key, whole := summaryKey{stored.Blob, s.mindsWorkers()}, s.takesWhole(stored.Bounds)
	if summary := v.summaries.get(key); whole && summary != nil {
		return s.addSummary(summary)
	}
	p, err := v.read(ctx, stored)
	if err != nil {
		return err
	} else if !whole {
		return p.each(s.filter.only(s.add))
	}
	summary, err := p.summarise(key.byWorker)
	if err != nil {
		return err
	}
	v.summaries.put(key, summary)
	return s.addSummary(summary)
}

// summarise adds up by places in the page's lists, which is quicker than by names.
func (p *page) summarise(byWorker bool) (summary []subtotal, _ error) {
	places := map[int]int{}
	err := p.eachPlaced(func(e *Entry, cell, worker int) error {
		if byWorker {
			cell += worker * len(p.Accounts)
		}
		i, known := places[cell]
		if !known {
			i, summary = len(summary), append(summary, subtotal{Account: e.Account, worker: e.Worker})
			places[cell] = i
		}
		summary[i].Total.addWhole(e)
		return nil
	})
	return summary, err
}

// maxSubtotals bounds the summaries in memory, to about 20 MB.
const maxSubtotals = 100_000

// summaries keeps those that queries have made of stored pages. It is safe for concurrent use.
type summaries struct {
	mu        sync.Mutex
	kept      map[summaryKey][]subtotal
	subtotals int
}

type summaryKey struct {
	blob     string
	byWorker bool
}

func (c *summaries) get(key summaryKey) []subtotal {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.kept[key]
}

// put makes room at random. Queries go through the pages in order, so dropping the oldest would drop
// each just before it is wanted.
func (c *summaries) put(key summaryKey, summary []subtotal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subtotals += len(summary) - len(c.kept[key])
	c.kept[key] = slices.Clone(summary)
	for other, dropped := range c.kept {
		if c.subtotals <= maxSubtotals {
			break
		}
		c.subtotals -= len(dropped)
		delete(c.kept, other)
	}
}
