package core

import (
	"cmp"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/wire"
)

// This file tells when attempts held their slots.

// Course is what history keeps of how an attempt went, where the rest of its [Record] does not show
// it. For most attempts it is zero, and takes no room.
type Course struct {
	Copy    bool           `cbor:"1,keyasint,omitempty"`
	Dropped bool           `cbor:"2,keyasint,omitempty"`
	Resumed bool           `cbor:"3,keyasint,omitempty"`
	Outcome wire.Outcome   `cbor:"4,keyasint,omitempty"`
	Leader  wire.AttemptID `cbor:"5,keyasint,omitempty"`
	// Tasks and Succeeded are set for a batch.
	Tasks     int32         `cbor:"6,keyasint,omitempty"`
	Succeeded int32         `cbor:"7,keyasint,omitempty"`
	Duration  time.Duration `cbor:"8,keyasint,omitempty"`
	Until     int64         `cbor:"9,keyasint,omitempty"`
}

func (a *attempt) course(r *Record) Course {
	u := &r.Usage
	k := Course{Copy: u.Copy, Dropped: u.Dropped, Resumed: a.From != nil, Leader: u.Leader}
	if u.Tasks > 1 {
		k.Tasks, k.Succeeded = u.Tasks, u.Succeeded
	}
	if u.Tasks > 1 || u.Duration != r.Result.Duration {
		k.Duration = u.Duration
	}
	if u.Outcome != r.Result.Outcome || a.job.Spec.Batch != nil && r.Result.Parts != nil {
		k.Outcome = u.Outcome
	}
	if u.Until != r.Ended {
		k.Until = u.Until
	}
	return k
}

// Span is one attempt's time in its slots: it waited for its inputs for Wait, and then ran for Duration,
// up to Until. Of its Usage it lacks the job's particulars, CPU, Saved and Adrift.
type Span struct {
	Usage
	Attempt wire.AttemptID
	Task    uint32
	Number  int
	Worker  string
	Wait    time.Duration
	Resumed bool
}

// Began is when it took its slots.
func (s *Span) Began() int64 { return s.Until - (s.Wait + s.Duration).Microseconds() }

// Follows reports whether a record is of a batch, and not its first.
func (r *Record) Follows() bool { return r.Batch > 1 && r.Course.Tasks == 0 }

// Span is the whole attempt of a record that does not follow another.
func (r *Record) Span() Span {
	k := &r.Course
	s := Span{Attempt: r.Result.Attempt, Task: r.Task, Number: r.Number, Worker: r.Worker, Resumed: k.Resumed, Usage: Usage{
		Leader: k.Leader, Until: cmp.Or(k.Until, r.Ended), Duration: cmp.Or(k.Duration, r.Result.Duration),
		Tasks: max(k.Tasks, 1), Succeeded: k.Succeeded, Outcome: cmp.Or(k.Outcome, r.Result.Outcome), Copy: k.Copy, Dropped: k.Dropped,
	}}
	if k.Tasks == 0 && r.Verdict == Succeeded {
		s.Succeeded = 1
	}
	if r.Result.Inputs != nil {
		if s.Wait = max(r.Result.Inputs.Wait, 0); s.Outcome == wire.Lost && r.Result.Duration == 0 {
			s.Wait = 0 // its duration runs from its assignment
		}
	}
	return s
}

// TimelineView is the part of a job's timeline that history does not have.
type TimelineView struct {
	// Running has the attempts that hold their slots, in no order. They have no outcome.
	Running []Span
	// Succeeded has the tasks that did so in this job, and not in an earlier one.
	Succeeded  *roaring.Bitmap
	LastRecord uint64
	// Widths has, by worker, the most of its attempts that the worker's CPUs have room for.
	Widths map[string]int
}

// Timeline describes a job's attempts at some time, which is no earlier than the last round.
func (c *Core) Timeline(id int64, now Time) (*TimelineView, error) {
	j := c.job(id)
	if j == nil {
		return nil, ErrNoJob
	}
	v := &TimelineView{Running: make([]Span, 0, j.running), Succeeded: j.Succeeded.Clone(), LastRecord: c.lastRecord}
	if j.Done != nil {
		v.Succeeded.AndNot(j.Done)
	}
	v.Widths = make(map[string]int, len(c.workers))
	for _, w := range c.workers {
		v.Widths[w.Name] = w.Machine.Capacity.CPUs / max(j.Spec.Run.Needs.CPUs, 1)
	}
	for _, a := range c.claimedBy(j) {
		v.Running = append(v.Running, a.span(now))
	}
	return v, nil
}

func (a *attempt) span(now Time) Span {
	s := Span{
		Attempt: a.Attempt, Task: a.Task, Number: a.Number, Worker: a.Worker, Resumed: a.From != nil,
		Usage: Usage{Leader: a.Leader, Until: now.Wall, Tasks: int32(a.count()), Copy: a.Copy, Dropped: a.Dropped},
	}
	held, ran := now.Mono-a.took, now.Mono-a.since
	if !a.sent { // it has outlived a server or a lease, and only its assignment is known
		held = time.Duration(max(now.Wall-a.At, 0)) * time.Microsecond
		ran = held
	}
	if a.staging {
		ran = 0
	}
	s.Wait, s.Duration = held-ran, ran
	return s
}
