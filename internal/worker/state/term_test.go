package state

import (
	"testing"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/policy"
)

// linked is a worker of one slot that the server has given some assignments at time 0.
func linked(term Term, assign ...wire.Assignment) *Worker {
	w := New(wire.Machine{Capacity: policy.Resources{CPUs: 1}}, 1)
	w.SetTerm(0, term)
	w.Step(0)
	w.Orders(0, &wire.Orders{Session: 1, Link: 1, Seq: 1, Assign: assign, Runs: map[int64]*spec.Run{0: {Needs: policy.Resources{CPUs: 1}}}})
	w.Step(0)
	return w
}

func TestTheEndOfTime(t *testing.T) {
	w := linked(Term{End: 3 * time.Second}, wire.Assignment{Attempt: 1}, wire.Assignment{Attempt: 2, Takes: 2 * time.Second})
	r := w.Step(1500 * time.Millisecond).Report
	if r == nil || r.TimeLeft != 1500*time.Millisecond || len(r.Results) != 1 || r.Results[0].Attempt != 2 || r.Results[0].Outcome != wire.Returned {
		t.Fatalf("a task that no longer fits is not given back: %+v", r)
	}
	w.Step(2 * time.Second)
	a := w.Step(w.Deadline())
	if a.Expired != OutOfTime || len(a.Stop) != 1 || a.Stop[0].Outcome != wire.Evicted || a.Report.Sent != 3*time.Second || !a.Report.Leaving {
		t.Errorf("at the end it does %+v", a)
	}
	if w.Step(4*time.Second).Expired != 0 {
		t.Error("it expires twice")
	}
}

func TestIdleTimeCountsFromTheLastAcknowledgement(t *testing.T) {
	w := linked(Term{Idle: time.Second}, wire.Assignment{Attempt: 1})
	w.Exited(2*time.Second, 1)
	w.Finished(2*time.Second, wire.Result{Attempt: 1, Outcome: wire.Succeeded})
	if w.Step(2*time.Second).Expired != 0 || w.Step(5*time.Second).Expired != 0 {
		t.Fatal("it leaves with a result that the server may not have")
	}
	w.Orders(6*time.Second, &wire.Orders{Session: 1, Link: 1, Seq: 2, Done: []wire.AttemptID{1}})
	if w.Step(6*time.Second).Expired != 0 || w.Step(7*time.Second).Expired != OutOfWork {
		t.Error("it does not leave a second after that")
	}
}
