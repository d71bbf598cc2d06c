package core

import (
	"slices"
	"time"

	"sheaf/internal/wire"
)

func (c *Core) nextAttempt() wire.AttemptID { return max(c.lastAttempt, c.attemptFloor) + 1 }

// assign gives a settled worker an attempt, and leaves it settled.
func (c *Core) assign(j *job, task uint32, w *worker, reason string) {
	f := Assigned{Attempt: c.nextAttempt(), Job: j.ID, Task: task, Number: j.Attempts.get(task) + 1, Worker: w.Name, At: c.now.Wall}
	if r := j.live[task]; r != nil {
		f.Copy, f.Number = true, max(f.Number+len(r.attempts), r.attempts[len(r.attempts)-1].Number+1)
		f.More = r.attempts[0].More
	} else if j.Spec.Batch != nil {
		f.More = c.gather(j, task, w)
	}
	if j.class.queues != nil {
		queue, _ := c.queueOn(j.class, w)
		f.Queue = queue.Name
	}
	if share := j.Spec.GPUShare; share > 0 {
		f.GPU = c.gpuFor(share, w, f.Attempt)
	}
	c.send(j, f, w, reason)
}

// send records an assignment, and returns the order for it.
func (c *Core) send(j *job, f Assigned, w *worker, reason string) *wire.Assignment {
	c.latest, j.user.served = w, f.Attempt
	c.emit(Fact{Assigned: borrow(&c.scratch.assigned, f)})
	a := w.attempts[len(w.attempts)-1]
	a.sent, a.reason, a.staging = true, reason, j.profile.Inputs.notable() && c.fetch(j, f.Task, w) > 0
	c.claim(a, w.free.Holds(j.Spec.Run.Needs) > 0)
	if c.markIdle(w); w.reserved.job != nil {
		c.backfill(j, w)
	}
	if len(c.reservers) > 0 {
		c.reservers = slices.DeleteFunc(c.reservers, func(other *job) bool { return other == j })
	}
	w.progressed, w.unsettled = true, false
	order := borrow(&c.ordersFor(w).Assign, wire.Assignment{
		Attempt: f.Attempt, Job: j.ID, Position: f.Task, Index: j.indices.At(f.Task), Number: f.Number, Resume: a.From != nil, GPU: f.GPU, Queue: f.Queue,
	})
	if !a.claimed && !j.brief() {
		order.Patience = max(2*j.Mean, time.Minute)
	}
	if !a.claimed && w.ends != 0 {
		order.Takes = c.timeForAll(j, &f, w)
	}
	for i := 0; i < f.count() && j.Spec.Batch != nil; i++ {
		order.Batch = append(order.Batch, wire.Item{Position: f.task(i), Index: j.indices.At(f.task(i)), Call: j.Calls[f.task(i)]})
	}
	return order
}
