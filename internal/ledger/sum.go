package ledger

import (
	"context"
	"fmt"
	"time"

	"sheaf/internal/calendar"
)

// maxTotals bounds the memory of one query.
const maxTotals = 200_000

// ErrTooMany refuses a grouping that is too fine.
var ErrTooMany = fmt.Errorf("that makes over %d rows: group by less, or ask for a shorter time", maxTotals)

// Grouping says what gets a total of its own.
type Grouping struct {
	User, Queue, Worker, Job bool
	// Period may be empty.
	Period calendar.Unit
	Zone   calendar.Zone
}

// Key tells totals apart. It has only what they are grouped by, and a job's user.
type Key struct {
	Period, User, Queue, Worker string
	Job                         int64
}

// Total adds up attempts. Times are in seconds.
type Total struct {
	// Name is the job's, if the key has one.
	Name string `cbor:"-"`
	// Attempts and Succeeded, which counts tasks, belong to the period in which an attempt ended.
	Attempts  int64   `cbor:"1,keyasint,omitempty"`
	Succeeded int64   `cbor:"2,keyasint,omitempty"`
	Wall      float64 `cbor:"3,keyasint,omitempty"`
	// Reserved is the CPU time that was reserved, by its fate. Measured is the part of all that for
	// which workers have said how much was Used.
	Reserved   [fates]float64 `cbor:"4,keyasint"`
	Measured   float64        `cbor:"5,keyasint,omitempty"`
	Used       float64        `cbor:"6,keyasint,omitempty"`
	GPU        float64        `cbor:"7,keyasint,omitempty"`
	Memory     float64        `cbor:"8,keyasint,omitempty"`
	PeakMemory int64          `cbor:"9,keyasint,omitempty"`
}

// add charges the part of an attempt from one time to another. What it used is taken to be spread evenly.
func (t *Total) add(e *Entry, from, until int64) {
	const micro = 1e-6
	a, wall, share := e.Account, float64(until-from)*micro, 1.0
	if e.Duration > 0 {
		share = float64(until-from) / float64(e.Duration)
	}
	cpus, kept := float64(a.CPUs), float64(max(min(e.Started()+e.Kept, until)-from, 0))*micro
	t.Reserved[Useful] += kept * cpus
	t.Reserved[e.Fate] += (wall - kept) * cpus
	if e.Measured() {
		t.Measured += wall * cpus
		t.Used += float64(e.CPU) * micro * share
	}
	t.GPU += wall * float64(a.MilliGPUs) / 1000
	t.Memory += wall * float64(a.Memory)
	if t.PeakMemory = max(t.PeakMemory, e.PeakMemory); !e.Holder {
		t.Wall += wall
	}
}

type summer struct {
	Grouping
	filter Filter
	totals map[Key]*Total
	// Neighbouring entries mostly share their period, whose bounds are in microseconds here.
	stretch calendar.Stretch
}

// Sum adds up the time that lies within a filter's. An attempt that spans periods is split among them.
func (v *View) Sum(ctx context.Context, f Filter, g Grouping) (map[Key]*Total, error) {
	s := summer{Grouping: g, filter: f, totals: map[Key]*Total{}}
	for _, stored := range v.stored {
		if !f.overlaps(stored.Bounds) {
			continue
		}
		if err := s.addStored(ctx, v, stored); err != nil {
			return nil, err
		}
	}
	for i := range v.pages {
		if err := s.addPage(&v.pages[i]); err != nil {
			return nil, err
		}
	}
	return s.totals, v.eachUnsettled(f.only(s.add))
}

func (s *summer) totalOf(key Key, name string) (*Total, error) {
	t := s.totals[key]
	if t == nil {
		if len(s.totals) == maxTotals {
			return nil, ErrTooMany
		}
		t = &Total{}
		s.totals[key] = t
	}
	t.Name = name
	return t, nil
}

func (s *summer) add(e *Entry) error {
	key, name := s.keyOf(e.Account, e.Worker)
	// The moment of its end counts as the attempt's, so that one without a duration has a period.
	for from := max(e.Started(), s.filter.Since); from <= e.Ended && from < s.filter.Until; {
		until := s.filter.Until
		if s.Period != "" {
			if from < s.stretch.From || from >= s.stretch.Until {
				s.turnTo(from)
			}
			key.Period, until = s.stretch.Period, min(until, s.stretch.Until)
		}
		t, err := s.totalOf(key, name)
		if err != nil {
			return err
		}
		if t.add(e, from, min(until, e.Ended)); e.Ended < until && !e.Holder {
			t.Attempts, t.Succeeded = t.Attempts+1, t.Succeeded+e.Succeeded
		}
		from = until
	}
	return nil
}

func (s *summer) turnTo(at int64) {
	s.stretch = s.Zone.Stretch(s.Period, time.UnixMicro(at).Unix())
	s.stretch.From, s.stretch.Until = s.stretch.From*1e6, s.stretch.Until*1e6
}

func (g *Grouping) keyOf(a *Account, worker string) (key Key, name string) {
	if g.User || g.Job {
		key.User = a.User
	}
	if g.Queue {
		key.Queue = a.Queue
	}
	if g.Worker {
		key.Worker = worker
	}
	if g.Job {
		key.Job, name = a.Job, a.Name
	}
	return key, name
}
