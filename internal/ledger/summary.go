package ledger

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

// addPage first adds up by places in the page's lists, which is several times as quick as by names.
func (s *summer) addPage(p *page) error {
	if s.canUse(p.summary, p.Bounds) {
		return s.addSummary(p.summary)
	} else if !s.takesWhole(p.Bounds) {
		return p.each(s.filter.only(s.add))
	}
	summary, places, byWorker := make([]subtotal, 0, len(p.Accounts)+len(p.Workers)), map[int]int{}, s.mindsWorkers()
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
	if err != nil {
		return err
	}
	return s.addSummary(summary)
}
