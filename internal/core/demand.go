package core

import (
	"math"
	"regexp"
	"slices"
	"time"

	"sheaf/internal/layout"
	"sheaf/internal/wire"
)

// This file says how much of the waiting work would start on workers that do not exist yet.

// Prospect describes such workers.
type Prospect struct {
	Name    string
	Machine wire.Machine
	Vitals  wire.Vitals
	// Time is how long each would work, or 0 for as long as it takes.
	Time time.Duration
	// Most is how many of them there could be at once.
	Most int
}

// Demand is the work that waits for a [Prospect].
type Demand struct {
	// Tasks could start at once on so many Workers, which may be more than there could be.
	Tasks   int64
	Workers int
	// Unmet has the first few reasons for which other ready tasks could not.
	Unmet []Unmet
	// Unsure is set if one of those rests on a figure that only a real worker can give.
	Unsure bool
}

// Unmet is so many ready tasks, and why such workers would not start them.
type Unmet struct {
	Reason string
	Tasks  int64
}

func (d *Demand) leave(tasks int, reason string) {
	switch i := slices.IndexFunc(d.Unmet, func(u Unmet) bool { return u.Reason == reason }); {
	case tasks == 0:
	case i >= 0:
		d.Unmet[i].Tasks += int64(tasks)
	case len(d.Unmet) < maxNamed:
		d.Unmet = append(d.Unmet, Unmet{reason, int64(tasks)})
	}
}

var measuredFacts = regexp.MustCompile(`\b(hostname|cores|gpu_model|memory|free_memory|free_disk|cache|load|benchmark|latency)\b`)

// Demand changes nothing. It serves the jobs in order, so that those under one limit share it.
func (c *Core) Demand(p Prospect) (d Demand) {
	w := &worker{index: math.MaxInt, stamp: 1, free: p.Machine.Capacity, vitals: p.Vitals, WorkerState: WorkerState{Name: p.Name, Machine: p.Machine}}
	if p.Time > 0 {
		w.ends = c.now.Mono + min(p.Time, never/4)
	}
	if w.Machine.Benchmark == 0 {
		w.Machine.Benchmark = c.typical()
	}
	defer c.withoutEarmarks()()
	c.earmarks = map[account]int{}
	workers := 0.0
	for _, j := range c.queue {
		tasks := c.runnable(j, w, p.Most, &d)
		if tasks == 0 {
			continue
		}
		each := 1
		if b := j.Spec.Batch; b != nil && !b.Auto {
			each = b.Size
		}
		attempts := c.bookProspect(j, w, min((tasks+each-1)/each, j.leeway()))
		d.leave(max(tasks-attempts*each, 0), "a limit on their job, user, queue or resources has been reached")
		if attempts == 0 {
			continue
		}
		// Room that is there and goes unused shows that more would not help, or it is part of what a wide task needs.
		nodes, open, room := max(j.Spec.Nodes, 1), 0, 0
		if workers < float64(p.Most) {
			open, room = c.unusedRoom(j)
		}
		if places := attempts*nodes - room; places > 0 || open < j.Spec.Nodes {
			d.Tasks += int64(min(tasks, attempts*each))
			workers += max(float64(places)/float64(c.atOnce(j, w)), float64(j.Spec.Nodes-open))
		}
	}
	d.Workers = int(min(math.Ceil(workers-leastSize), math.MaxInt32))
	return d
}

// runnable counts the ready tasks of a job that a prospect could run, and notes why it could not run the rest.
func (c *Core) runnable(j *job, w *worker, most int, d *Demand) (tasks int) {
	k, ready := j.class, int(j.Ready.GetCardinality())
	if ready == 0 {
		return 0
	}
	if tasks = ready; !c.outlasts(j, w) {
		tasks = 0
		for range c.shortTasks(j, w) {
			tasks++
		}
	}
	if o := k.obstacle(w); o != (obstacle{}) {
		reason, unmeasured := k.explain(o, w.Machine.Capacity), o.kind == littleMemory && w.Machine.Capacity.Memory == 0
		if unmeasured {
			reason = "a task needs " + byteSize(j.Spec.Run.Needs.Memory) + " of memory, and it is not known how much a worker has"
		}
		d.leave(ready, reason)
		d.Unsure = d.Unsure || tasks > 0 && k.seesDirectory(w) && (unmeasured || o.kind == noQueue ||
			o.kind == failsCondition && measuredFacts.MatchString(k.require[o.condition].Text))
		return 0
	}
	if j.Spec.Nodes > most && j.Spec.Nodes > most+c.lastingWorkers(j) {
		d.leave(ready, "a task needs "+count(j.Spec.Nodes, "worker")+" at once, which is more than there can be")
		return 0
	}
	if tasks == 0 {
		d.leave(ready, "a worker has "+about(c.timeLeft(w).Seconds())+", and "+c.timeNeeded(j, w))
	} else if ready <= maxScanned {
		d.leave(ready-tasks, "they are expected to need more than a worker's "+about(c.timeLeft(w).Seconds()))
	}
	return tasks
}

// lastingWorkers counts the workers that could run a job and are not ephemeral.
func (c *Core) lastingWorkers(j *job) (n int) {
	for _, w := range c.workers {
		if w.takesWork() && !w.Machine.Ephemeral && c.suits(j, w) {
			n++
		}
	}
	return n
}

// unusedRoom counts the idle workers that could start a job's tasks, and how many.
func (c *Core) unusedRoom(j *job) (workers, room int) {
	for i := range c.idle.EachSet() {
		if w := c.workers[i]; w.trusted() && c.suits(j, w) && (w.reserved.job == nil || w.reserved.job == j) {
			if n := min(w.free.Holds(j.Spec.Run.Needs), c.ownedOn(j.class, w), c.gpuRoom(j.Spec.GPUShare, w)); n > 0 {
				workers, room = workers+1, room+n
			}
		}
	}
	return workers, room
}

// atOnce is how many of a job's attempts an empty worker that fits it holds.
func (c *Core) atOnce(j *job, w *worker) int {
	return max(min(w.free.Holds(j.Spec.Run.Needs), c.ownedOn(j.class, w), c.gpuRoom(j.Spec.GPUShare, w)), 1)
}

// bookProspect earmarks what up to n of a job's attempts count against, and returns how many the limits allow.
func (c *Core) bookProspect(j *job, w *worker, n int) (booked int) {
	k, s := j.class, j.Spec
	if !k.counted {
		return n
	}
	n = min(n, c.countedAcross(k))
	if k.queues == nil {
		booked = n
	}
	for _, q := range slices.DeleteFunc(slices.Clone(c.seat(w).Queues), func(q *layout.Queue) bool { return !slices.Contains(k.queues, q) }) {
		here := min(n-booked, c.roomIn(q, k, s.CPUs()))
		c.earmarks[account{ofQueue, q.Name, ""}] += here * s.CPUs()
		c.earmarks[account{ofQueueUser, q.Name, s.Owner}] += here * s.CPUs()
		booked += here
	}
	c.earmarks[account{ofUser, "", s.Owner}] += booked * s.CPUs()
	for _, r := range s.Resources {
		c.earmarks[account{ofResource, r.Name, ""}] += booked * r.Count
	}
	return booked
}
