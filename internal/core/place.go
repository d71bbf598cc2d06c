package core

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/wire"
	"sheaf/policy"
)

// schedule is one pass: free slots first, then the queues behind busy ones, and
// copies on what is still idle.
func (c *Core) schedule() {
	c.wake = never
	c.openProbes()
	c.settleTouched()
	for _, j := range c.queue {
		if c.idle.None() {
			break
		}
		if !j.Ready.IsEmpty() && j.allowance() > 0 && j.class.fullIn != c.round {
			c.place(j)
		}
	}
	c.takeBack()
	c.makeWay()
	c.prefetch()
	c.giveWay()
	c.replicate()
}

// place starts as many of a job's ready tasks as there is room for.
func (c *Core) place(j *job) {
	apart := j.Losses.atLeast(isolateAfter)
	if apart != nil {
		c.offer(j, roaring.And(j.Ready, apart), nil, roomInIsolation)
	}
	if len(j.Blamed) > 0 {
		apart = c.placeElsewhere(j, apart)
		c.offer(j, j.Ready, apart, c.roomUnlessDoubtful)
	} else if !c.offer(j, j.Ready, apart, roomFor) {
		j.class.fullIn = c.round
	}
}

// roomFor is how many of a job's tasks an idle worker can start. One in quarantine
// is trusted with a single task.
func roomFor(j *job, w *worker) int {
	n := w.free.Holds(j.Spec.Run.Needs)
	if !w.trusted() {
		return min(n, max(1-len(w.attempts), 0))
	}
	return n
}

func roomInIsolation(j *job, w *worker) int {
	if slices.ContainsFunc(w.attempts, func(a *attempt) bool { return a.job.Losses.get(a.Task) >= isolateAfter }) {
		return 0
	}
	return min(roomFor(j, w), 1)
}

// offer puts tasks, but for those in except, before the job's policy. Workers
// that meet more of the job's preferences are offered first, so that every policy
// honours them. It reports whether any worker had room.
func (c *Core) offer(j *job, tasks, except *roaring.Bitmap, room func(*job, *worker) int) bool {
	tiers := slices.Grow(c.scratch.tiers[:0], len(j.class.prefer)+1)[:len(j.class.prefer)+1]
	for i := range tiers {
		tiers[i] = tiers[i][:0]
	}
	c.scratch.tiers = tiers
	found := false
	for i := range c.idle.EachSet() {
		w := c.workers[i]
		if score := j.class.score(w); score != unfit && room(j, w) > 0 {
			tiers[score], found = append(tiers[score], w), true
		}
	}
	for _, workers := range slices.Backward(tiers) {
		if len(workers) == 0 {
			continue
		}
		round := c.buildRound(j, tasks, except, workers, room)
		if len(round.Tasks) == 0 {
			break
		}
		// The policy may scribble on its round, so the tasks are read from a copy.
		c.scratch.offered = append(c.scratch.offered[:0], round.Tasks...)
		offered := c.scratch.offered
		for _, choice := range c.placement(j).Place(round) {
			if !within(choice, len(offered), len(workers)) {
				continue
			}
			task, w := uint32(offered[choice.Task].Position), workers[choice.Worker]
			if j.Ready.Contains(task) && room(j, w) > 0 {
				c.assign(j, task, w, choice.Reason)
			}
		}
	}
	return found
}

func within(choice policy.Choice, tasks, workers int) bool {
	return choice.Task >= 0 && choice.Task < tasks && choice.Worker >= 0 && choice.Worker < workers
}

func (c *Core) buildRound(j *job, tasks, except *roaring.Bitmap, workers []*worker, room func(*job, *worker) int) policy.Round {
	round := policy.Round{Job: j.view(), Tasks: c.scratch.round.Tasks[:0], Workers: c.scratch.round.Workers[:0]}
	total := 0
	for _, w := range workers {
		n := room(j, w)
		total += n
		round.Workers = append(round.Workers, w.view(n))
	}
	total = min(total, j.allowance())
	for next := int64(0); len(round.Tasks) < total; next++ {
		if next = tasks.NextValue(uint32(next)); next < 0 {
			break
		}
		if task := uint32(next); j.Ready.Contains(task) && (except == nil || !except.Contains(task)) {
			round.Tasks = append(round.Tasks, policy.Task{Position: int(task)})
		}
	}
	c.scratch.round = round
	return round
}

// placement is the job's policy. A job that names one which this program lacks,
// because another build accepted it, gets the default.
func (c *Core) placement(j *job) policy.Placement {
	if p := c.config.Placements[j.Spec.Policy]; p != nil {
		return p
	}
	return c.config.Placements[policy.Default]
}

// assign gives a settled worker an attempt, and leaves it settled.
func (c *Core) assign(j *job, task uint32, w *worker, reason string) {
	f := borrow(&c.scratch.assigned, Assigned{
		Attempt: max(c.lastAttempt, c.attemptFloor) + 1, Job: j.ID, Task: task,
		Number: j.Attempts.get(task) + 1, Worker: w.Name, At: c.now.Wall,
	})
	if r := j.live[task]; r != nil {
		f.Copy, f.Number = true, max(f.Number+len(r.attempts), r.attempts[len(r.attempts)-1].Number+1)
	}
	c.emit(Fact{Assigned: f})
	a := w.attempts[len(w.attempts)-1]
	a.reason = reason
	c.claim(a, w.free.Holds(j.Spec.Run.Needs) > 0)
	c.markIdle(w)
	w.progressed, w.unsettled = true, false
	orders := c.ordersFor(w)
	orders.Assign = append(orders.Assign, wire.Assignment{
		Attempt: f.Attempt, Job: j.ID, Position: task, Index: j.indices.At(task), Number: f.Number, Resume: j.Snapshots[task].Blob != "",
	})
}

func (w *worker) view(room int) policy.Worker {
	return policy.Worker{Name: w.Name, Capacity: w.Machine.Capacity, Free: w.free, Room: room, Benchmark: w.Machine.Benchmark}
}
