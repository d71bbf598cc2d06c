package sim

import (
	"math"
	"slices"

	"sheaf/internal/core"
	"sheaf/internal/lab/model"
	"sheaf/internal/wire"
)

// wall is the core's wall clock at a moment of the machines' timelines. It is never 0.
func wall(seconds float64) int64 { return int64(math.Round(seconds*1e6)) + 1 }

// recall gives the core what a server that had been running would know at the start: when each
// machine was there and free of its owner. It returns the machines, with their timelines from there on.
func (r *run) recall() (machines []model.Machine, err error) {
	var state core.State
	start := r.world.Start
	for _, m := range r.world.Machines {
		up, owned := []model.Span{{To: start}}, []model.Span(nil)
		if m.Up != nil {
			up, m.Up = split(m.Up, start)
		}
		if m.Owner != nil {
			owner := *m.Owner
			owned, owner.Present = split(owner.Present, start)
			m.Owner = &owner
		}
		known := core.WorkerState{Name: m.Name}
		for _, span := range subtract(up, owned) {
			known.Presence = append(known.Presence, wall(span.From), wall(span.To))
		}
		if known.Presence != nil {
			known.Machine = wire.Machine{Capacity: capacity(&m), Benchmark: benchmark(&m, m.Speed)}
		}
		machines, state.Workers = append(machines, m), append(state.Workers, known)
	}
	if r.core, err = core.Restore(r.config, state); err == nil {
		r.core.SetTime(core.Time{Wall: wall(start)})
	}
	return machines, err
}

// remembered bounds a machine's past, which the core would cut anyway.
const remembered = 1024

// split cuts a timeline at a moment.
func split(spans model.Spans, at float64) (past []model.Span, rest model.Spans) {
	next, ok := spans()
	for ; ok && next.From < at; next, ok = spans() {
		if past = append(past[max(len(past)+1-remembered, 0):], model.Span{From: next.From, To: min(next.To, at)}); next.To > at {
			break
		}
	}
	return past, func() (model.Span, bool) {
		if ok {
			ok = false
			return next, true
		}
		return spans()
	}
}

// subtract is the parts of some spans that others do not cover.
func subtract(spans, holes []model.Span) (left []model.Span) {
	for _, span := range spans {
		for ; len(holes) > 0 && holes[0].From < span.To; holes = holes[1:] {
			left, span.From = append(left, model.Span{From: span.From, To: holes[0].From}), max(span.From, holes[0].To)
			if holes[0].To > span.To {
				break
			}
		}
		left = append(left, span)
	}
	return slices.DeleteFunc(left, func(s model.Span) bool { return s.From >= s.To })
}
