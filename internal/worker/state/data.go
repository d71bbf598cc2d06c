package state

import (
	"maps"
	"slices"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// maxKeys bounds the content that one report names as held or dropped.
const maxKeys = 100_000

// dataNews is what the next report says about the cache.
type dataNews struct {
	wire.Data
	// whole has, for content that has come or gone, which it was last.
	whole map[spec.Key]bool
}

// HasInputs reports whether files are fetched for the attempt.
func (a *Attempt) HasInputs() bool { return a.Run.HasInputs() || len(a.Inputs) > 0 }

// Cached takes the notable content that has become whole, and that which no longer is.
func (w *Worker) Cached(holds, drops []spec.Key) {
	if w.data.whole == nil {
		w.data.whole = map[spec.Key]bool{}
	}
	for _, key := range holds {
		w.data.whole[key] = true
	}
	for _, key := range drops {
		w.data.whole[key] = false
	}
	w.pressing = w.pressing || len(w.data.whole) > 0
}

// Want asks the server for content.
func (w *Worker) Want(want wire.Want) {
	w.data.Staged = slices.DeleteFunc(w.data.Staged, func(id wire.AttemptID) bool { return id == want.Attempt })
	w.data.Wants, w.pressing = append(w.data.Wants, want), true
}

// Fetched says what came of a grant of the current link.
func (w *Worker) Fetched(f wire.Fetched) {
	w.data.Fetched, w.pressing = append(w.data.Fetched, f), true
}

// FetchedAhead says that an attempt which may still be queued has its inputs, of which some are notable.
func (w *Worker) FetchedAhead(now time.Duration, id wire.AttemptID) {
	w.data.Staged = append(w.data.Staged, id)
	w.noteNews(now)
}

// Staged says that a running attempt has its inputs. It can no longer be recalled, and its command may
// start unless it has been stopped.
func (w *Worker) Staged(now time.Duration, id wire.AttemptID, notable bool) {
	if w.held[id].staging = false; notable {
		w.FetchedAhead(now, id)
	}
}

// take empties the news into a report, and says whether some is left.
func (n *dataNews) take() (data *wire.Data, more bool) {
	if len(n.whole)+len(n.Fetched)+len(n.Wants)+len(n.Staged) == 0 {
		return nil, false
	}
	data, n.Data = new(n.Data), wire.Data{}
	keys := slices.Sorted(maps.Keys(n.whole))
	for _, key := range keys[:min(len(keys), maxKeys)] {
		if n.whole[key] {
			data.Holds = append(data.Holds, key)
		} else {
			data.Drops = append(data.Drops, key)
		}
		delete(n.whole, key)
	}
	return data, len(n.whole) > 0
}
