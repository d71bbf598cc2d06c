package core

import (
	"reflect"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/codec"
)

// checkSpan holds what history keeps of an attempt to what the ledger is told.
func (w *world) checkSpan(r *Record) {
	var stored Record
	if err := codec.Unmarshal(codec.Marshal(r), &stored); err != nil || stored.Follows() != (r.Usage.Spec == nil) {
		w.fail("the record %+v is read as %+v (%v)", r, stored, err)
	}
	want := r.Usage
	want.Spec, want.Submitted, want.Queue, want.CPU, want.Saved, want.Adrift = nil, 0, "", 0, 0, false
	if got := stored.Span(); !stored.Follows() && got.Usage != want {
		w.fail("the span of %+v is %+v", r, got)
	}
}

// checkViews holds the quick views of a job to the whole one, and to its attempts.
func (w *world) checkViews(j *job) {
	c, total := w.core, uint64(j.indices.Count())
	whole, _ := c.Tasks(j.ID)
	from, most := w.curious.Uint64N(total), 1+w.curious.IntN(4)
	state := pick(w.curious, "", IsRunning, IsWaiting, IsHeld)
	want, among := roaring.Flip(roaring.New(), from, total), roaring.Flip(roaring.New(), from, total)
	part, _ := c.TasksAmong(j.ID, among, state, most)
	if state != "" {
		want.And(whole.With(state))
		among.And(part.With(state))
	}
	for i, task := range want.ToArray() {
		if listed := among.Contains(task); !listed && i < most || listed && !reflect.DeepEqual(part.Live[task], whole.Live[task]) {
			w.fail("of the first %d %q tasks of job %d from %d, task %d is %+v", most, state, j.ID, from, task, part.Live[task])
		}
	}

	timeline, _ := c.Timeline(j.ID, c.now)
	counting := 0
	for _, s := range timeline.Running {
		a := c.attempts.get(s.Attempt)
		if !a.claimed || s.Wait < 0 || s.Duration < 0 || s.Resumed != (a.From != nil) || a.sent && s.Duration != c.ran(a) {
			w.fail("attempt %d has the span %+v", s.Attempt, s)
		} else if a.race != nil {
			counting++
		}
	}
	if counting != j.running {
		w.fail("job %d has %d attempts running, and %d in its timeline", j.ID, j.running, counting)
	}
}
