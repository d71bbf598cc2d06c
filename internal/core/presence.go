package core

import (
	"fmt"
	"slices"
	"time"

	"sheaf/internal/forecast"
)

// A worker's record of presence goes back this far, or by this many changes.
const (
	presenceKept = 35 * 24 * time.Hour
	maxPresence  = 2048
)

func (c *Core) applyYielded(f *Yielded) error {
	w := c.named[f.Worker]
	if w == nil {
		return fmt.Errorf("the unknown worker %s yields", f.Worker)
	}
	w.Owned = f.Owned
	c.notePresence(w, f.At)
	return nil
}

// notePresence adds to a worker's record if it has come or gone. An ephemeral one has none, since its
// going says nothing of what the others will do.
func (c *Core) notePresence(w *worker, at int64) {
	c.moves++
	n := len(w.Presence)
	switch present := w.Connected && !w.Owned && !w.Machine.Ephemeral; {
	case present == (n%2 == 1):
	case n > 0 && at <= w.Presence[n-1]: // in no time, or the clock went back
		w.Presence = w.Presence[:n-1]
	default:
		w.Presence = append(w.Presence, at)
		for len(w.Presence) > maxPresence || len(w.Presence) > 2 && w.Presence[1] < at-presenceKept.Microseconds() {
			w.Presence = slices.Delete(w.Presence, 0, 2)
		}
	}
}

func wallSeconds(micros int64) float64 { return float64(micros) / 1e6 }

// History is when each worker was there and free of its owner, by its index.
func (c *Core) History() forecast.History {
	h := forecast.History{Now: wallSeconds(c.now.Wall), Machines: make([]forecast.Machine, len(c.workers))}
	for i, w := range c.workers {
		m := forecast.Machine{Slots: w.Machine.Capacity.CPUs, Speed: w.benchmark()}
		for spell := range slices.Chunk(w.Presence, 2) {
			span := forecast.Span{From: wallSeconds(spell[0]), To: h.Now}
			if len(spell) == 2 {
				span.To = min(wallSeconds(spell[1]), h.Now)
			}
			if span.From <= span.To {
				m.Up = append(m.Up, span)
			}
		}
		h.Machines[i] = m
	}
	return h
}

// Attendance is one worker's record of presence, in Unix microseconds.
type Attendance struct {
	// Known is when the record begins, and Changes are the times at which it became available and ceased to be, by turns.
	Known   int64
	Changes []int64
}

// Attendance has the record of the named worker, or with no name those of all. Ephemeral workers have none.
func (c *Core) Attendance(name string) (records []Attendance) {
	for _, w := range c.workers {
		if !w.vacant() && !w.Machine.Ephemeral && (name == "" || name == w.Name) {
			record := Attendance{Known: w.Since, Changes: slices.Clone(w.Presence)}
			if len(w.Presence) > 0 {
				record.Known = min(w.Since, w.Presence[0])
			}
			records = append(records, record)
		}
	}
	return records
}
