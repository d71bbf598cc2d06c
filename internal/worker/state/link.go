package state

import (
	"maps"
	"math"
	"slices"
	"time"

	"sheaf/internal/wire"
)

// link is the worker's end of its conversation with the server. Package wire
// describes the protocol.
type link struct {
	session, number uint64
	sent, received  uint64
	leaseEnd        time.Duration

	begun, unsent       []*Attempt    // news for the next report
	newsSince           time.Duration // when the oldest of it arose
	pressing            bool          // the next report must not wait
	vitalsDue, relinked bool
	data                dataNews
	lastBeat            time.Duration
	latency             time.Duration
	echo                time.Duration

	goneAt time.Duration // when it said that it is gone
	gone   bool
}

// Relink opens a new link, because messages may have been lost.
func (w *Worker) Relink() {
	w.number++
	w.sent, w.received, w.pressing, w.gone = 0, 0, true, false
	w.data, w.actions.Grants, w.relinked = dataNews{}, nil, true
}

// Relinked reports whether a new link has been opened since it was last asked. The server then no
// longer knows what the cache holds, wants or was granted.
func (w *Worker) Relinked() (yes bool) {
	yes, w.relinked = w.relinked, false
	return yes
}

// Slept ends the lease, because the machine's clock stood still for a while.
func (w *Worker) Slept() {
	w.leaseEnd = math.MinInt64
	w.Relink()
}

// Linked reports whether the server has answered on the current link.
func (w *Worker) Linked() bool { return w.received > 0 }

// Left reports whether the server knows all that a leaving worker had to say.
func (w *Worker) Left() bool { return w.gone && w.echo >= w.goneAt && len(w.held) == 0 }

// Orders takes a message from the server.
func (w *Worker) Orders(now time.Duration, orders *wire.Orders) {
	switch {
	case orders.Session != w.session || orders.Link < w.number:
	case orders.Seq == 0 || orders.Seq > w.received+1:
		w.number = orders.Link
		w.Relink()
	case orders.Link == w.number && orders.Seq == w.received+1:
		w.received++
		w.leaseEnd = orders.Echo + wire.Lease - leaseMargin
		if trip := now - orders.Echo; orders.Echo != w.echo || orders.Seq == 1 {
			// Follow a falling round trip at once, and a rising one slowly.
			if w.latency == 0 || trip < w.latency {
				w.latency = trip
			}
			w.latency += (trip - w.latency) / 16
		}
		w.echo = orders.Echo
		w.obey(now, orders)
	}
}

// news counts what can wait a moment to be reported.
func (w *Worker) news() int { return len(w.begun) + len(w.unsent) + len(w.data.Staged) }

func (w *Worker) noteNews(now time.Duration) {
	if w.news() == 1 {
		w.newsSince = now
	}
}

// Deadline is when the shell must next call Step, even without an event.
func (w *Worker) Deadline() time.Duration {
	runningLow := len(w.queue) < w.machine.Capacity.CPUs
	switch {
	case w.pressing, len(w.unsent) > 0 && runningLow, w.leaving && !w.gone && w.allSaid():
		return math.MinInt64
	case w.news() > 0:
		return min(w.newsSince+batchDelay, w.expiry())
	case w.gone && w.Left():
		return math.MaxInt64
	}
	return min(w.lastBeat+wire.Heartbeat, w.expiry())
}

// allSaid reports whether every attempt's result is in a report that was sent.
func (w *Worker) allSaid() bool {
	for _, a := range w.held {
		if a.phase != finished {
			return false
		}
	}
	return len(w.unsent) == 0
}

func (w *Worker) holding() []wire.AttemptID { return slices.Sorted(maps.Keys(w.held)) }

func (w *Worker) report(now time.Duration) *wire.Report {
	w.sent++
	r := &wire.Report{Session: w.session, Link: w.number, Seq: w.sent, Sent: now, Leaving: w.leaving, Owner: w.owner, TimeLeft: w.timeLeft(now)}
	if r.Seq == 1 {
		r.Hello = w.hello()
	}
	if r.Seq == 1 || w.vitalsDue || now >= w.lastBeat+wire.Heartbeat {
		vitals := w.vitals
		vitals.Latency = w.latency
		r.Vitals, w.lastBeat, w.vitalsDue = &vitals, now, false
	}
	for _, a := range w.begun {
		if a.phase != finished {
			r.Started = append(r.Started, a.Attempt)
		}
	}
	w.begun = w.begun[:0]
	size := 0
	for len(w.unsent) > 0 && size < maxReportBytes {
		a := w.unsent[0]
		w.unsent = w.unsent[1:]
		result := a.result
		result.Age += now - a.since
		r.Results = append(r.Results, result)
		size += len(result.Stdout.Data) + len(result.Stderr.Data) + len(result.Outputs.Data) + len(result.Error) + 200
	}
	r.Data, w.pressing = w.data.take()
	w.pressing = w.pressing || len(w.unsent) > 0
	if w.leaving && w.allSaid() {
		r.Gone, w.gone, w.goneAt = true, true, now
	}
	return r
}

// hello lists what the worker holds, and makes all of it news again.
func (w *Worker) hello() *wire.Hello {
	hello := &wire.Hello{Machine: w.machine, Holding: w.holding(), Peer: w.peer}
	w.begun, w.unsent = nil, nil
	for _, id := range hello.Holding {
		switch a := w.held[id]; a.phase {
		case queued:
		case finished:
			w.unsent = append(w.unsent, a)
		default:
			w.begun = append(w.begun, a)
		}
	}
	return hello
}
