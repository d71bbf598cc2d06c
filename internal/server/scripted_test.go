package server

import (
	"time"

	"sheaf/client"
	"sheaf/internal/bus"
	"sheaf/internal/wire"
	"sheaf/policy"
)

const longestWait = time.Minute

// scripted is a worker that says only what its test tells it to.
type scripted struct {
	*fixture
	conn     *bus.Conn
	seq      uint64
	assigned chan wire.Assignment
}

func (f *fixture) scriptedWorker(slots int) *scripted {
	const name = "w1"
	key, _ := f.enrol(name)
	w := &scripted{fixture: f, assigned: make(chan wire.Assignment, 1<<16)}
	var err error
	w.conn, err = bus.Connect(f.Context(), f.dialBus(), name, key, func(down *wire.Down) {
		if down.Orders != nil {
			for _, a := range down.Orders.Assign {
				w.assigned <- a
			}
		}
	})
	check(f, err)
	f.Cleanup(w.conn.Close)
	w.report(wire.Report{Hello: &wire.Hello{Machine: wire.Machine{Capacity: policy.Resources{CPUs: slots}}}})
	return w
}

func (w *scripted) report(r wire.Report) {
	w.seq++
	r.Link, r.Seq = 1, w.seq
	w.conn.Send(&wire.Up{Report: &r})
}

func (w *scripted) next() (a wire.Assignment) {
	w.Helper()
	select {
	case a = <-w.assigned:
	case <-time.After(longestWait):
		w.Fatal("gave up waiting for an assignment")
	}
	return a
}

// finish ends so many attempts: with an error where stderr gives one for the task's index.
func (w *scripted) finish(attempts int, stderr func(index int64) string) {
	w.Helper()
	for attempts > 0 {
		var r wire.Report
		for more := true; more && attempts > 0; more, attempts = len(w.assigned) > 0, attempts-1 {
			a := w.next()
			result := wire.Result{Attempt: a.Attempt, Outcome: wire.Succeeded, Duration: time.Microsecond}
			if text := stderr(a.Index); text != "" {
				result.Outcome, result.ExitCode, result.Stderr.Data = wire.Failed, 1, []byte(text)
			}
			r.Results = append(r.Results, result)
		}
		w.report(r)
	}
}

// submitRange submits a task for each number of a range, after a change that may be nil.
func (f *fixture) submitRange(numbers string, change func(*client.JobSpec)) int64 {
	f.Helper()
	spec := client.JobSpec{Command: client.Texts("echo", "{}"), Sandbox: true, Sources: []client.Source{{Range: numbers}}}
	if change != nil {
		change(&spec)
	}
	job, err := f.client.Submit(f.Context(), spec)
	check(f, err)
	return job.ID
}

func (f *fixture) until(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(longestWait); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}
