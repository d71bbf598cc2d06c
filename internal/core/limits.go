package core

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"sheaf/internal/layout"
	"sheaf/internal/match"
	"sheaf/internal/wire"
)

// This file counts what workers do not: countable resources, shares of GPUs, and the CPUs under a
// queue's or a user's limit. An attempt holds those from its assignment on, so one that needs any is
// never sent ahead.

// wholeGPU is the unit of [spec.Job.GPUShare].
const wholeGPU = 1000

// account names something that is counted.
type account struct {
	kind accountKind
	// who is a worker, a user, or empty for the whole grid.
	name, who string
}

type accountKind uint8

const (
	ofResource  accountKind = iota
	ofQueue                 // CPUs
	ofQueueUser             // CPUs
	ofUser                  // CPUs
	ofGPU                   // a worker's shared GPU, by its place there; it is only ever earmarked
)

// sharedGPU is one of a worker's GPUs, while attempts share it.
type sharedGPU struct {
	name wire.AttemptID
	used int
}

// seat is a worker's place in the layout.
func (c *Core) seat(w *worker) *layout.Seat {
	if l := c.config.Layout; w.seatStamp != w.stamp {
		w.seat, w.seatStamp = layout.Seat{Resources: w.Machine.Resources}, w.stamp
		if l.Groups != nil || l.Queues != nil || l.PolicyGroups != nil {
			w.seat = l.Seat(match.FactsOf(w.Name, &w.Machine, w.vitals), w.Machine.Resources)
		}
	}
	return &w.seat
}

// book adds an attempt to the counts or, with a sign of -1, takes it out. They do not depend on the
// layout, so they hold when that changes.
func (c *Core) book(a *attempt, sign int) {
	s, w := a.job.Spec, a.worker
	cpus := sign * s.Run.Needs.CPUs
	a.job.user.assigned += cpus
	if a.Queue != "" {
		c.count(account{ofQueue, a.Queue, ""}, cpus)
		c.count(account{ofQueueUser, a.Queue, s.Owner}, cpus)
	}
	for _, r := range s.Resources {
		if c.count(account{ofResource, r.Name, w.Name}, sign*r.Count); a.Leader == 0 {
			c.count(account{ofResource, r.Name, ""}, sign*r.Count)
		}
	}
	if a.GPU == 0 {
		return
	}
	i := slices.IndexFunc(w.gpus, func(g sharedGPU) bool { return g.name == a.GPU })
	if i < 0 {
		i, w.gpus, w.free.GPUs = len(w.gpus), append(w.gpus, sharedGPU{name: a.GPU}), w.free.GPUs-1
	}
	if w.gpus[i].used += sign * s.GPUShare; w.gpus[i].used == 0 {
		w.gpus, w.free.GPUs = slices.Delete(w.gpus, i, i+1), w.free.GPUs+1
	}
}

func (c *Core) count(a account, change int) {
	if c.booked[a] += change; c.booked[a] == 0 {
		delete(c.booked, a)
	}
}

// spareIn is how many times an amount is left under a limit, beside what is kept for earlier jobs.
func (c *Core) spareIn(a account, limit, amount int) int {
	return max(limit-c.booked[a]-c.earmarks[a], 0) / amount
}

// countedAcross is how many more of a class's tasks the limits of the whole grid allow.
func (c *Core) countedAcross(k *class) int {
	n, s := math.MaxInt32, k.spec
	if !k.counted {
		return n
	}
	if most := k.user.rules.MaxCPUs; most > 0 {
		n = c.spareIn(account{ofUser, "", s.Owner}, most-k.user.assigned, s.CPUs())
	}
	for _, r := range s.Resources {
		if total, shared := c.config.Layout.Resources[r.Name]; shared {
			n = min(n, c.spareIn(account{ofResource, r.Name, ""}, total, r.Count))
		}
	}
	return n
}

// countedOn is how many more of a class's attempts a worker's resources, GPUs and queues allow.
func (c *Core) countedOn(k *class, w *worker) int {
	n, s := math.MaxInt32, k.spec
	if !k.counted {
		return n
	}
	if k.queues != nil {
		_, n = c.queueOn(k, w)
	}
	return min(n, c.ownedOn(k, w), c.gpuRoom(s.GPUShare, w))
}

// ownedOn is that for the resources that the worker has for itself.
func (c *Core) ownedOn(k *class, w *worker) int {
	n := math.MaxInt32
	for _, r := range k.spec.Resources {
		if _, shared := c.config.Layout.Resources[r.Name]; !shared {
			n = min(n, c.spareIn(account{ofResource, r.Name, w.Name}, c.seat(w).Resources[r.Name], r.Count))
		}
	}
	return n
}

// openGPUs yields a worker's shared GPUs, but for one that is kept for an earlier job.
func (c *Core) openGPUs(w *worker) iter.Seq[sharedGPU] {
	return func(yield func(sharedGPU) bool) {
		for i, g := range w.gpus {
			if c.earmarks[account{ofGPU, strconv.Itoa(i), w.Name}] == 0 && !yield(g) {
				return
			}
		}
	}
}

func (c *Core) gpuRoom(share int, w *worker) int {
	if share == 0 {
		return math.MaxInt32
	}
	n := max(w.free.GPUs, 0) * (wholeGPU / share)
	for g := range c.openGPUs(w) {
		n += (wholeGPU - g.used) / share
	}
	return n
}

// gpuFor names the fullest GPU that has room for a share, or else a new one after the attempt.
func (c *Core) gpuFor(share int, w *worker, attempt wire.AttemptID) wire.AttemptID {
	best := sharedGPU{name: attempt}
	for g := range c.openGPUs(w) {
		if g.used+share <= wholeGPU && g.used > best.used {
			best = g
		}
	}
	return best.name
}

// queueOn finds the first of a worker's queues that has room for a class, and how much all of them have.
func (c *Core) queueOn(k *class, w *worker) (first *layout.Queue, room int) {
	for _, q := range c.seat(w).Queues {
		if slices.Contains(k.queues, q) {
			if room += c.roomIn(q, k, k.spec.Run.Needs.CPUs); first == nil && room > 0 {
				first = q
			}
		}
	}
	return first, min(room, math.MaxInt32)
}

// roomIn is how many times a queue's limits allow a class so many more CPUs.
func (c *Core) roomIn(q *layout.Queue, k *class, cpus int) int {
	n := math.MaxInt32 / 1024
	if q.MaxCPUs > 0 {
		n = c.spareIn(account{ofQueue, q.Name, ""}, q.MaxCPUs, cpus)
	}
	if q.MaxCPUsPerUser > 0 {
		n = min(n, c.spareIn(account{ofQueueUser, q.Name, k.spec.Owner}, q.MaxCPUsPerUser, cpus))
	}
	return n
}

// withinLimits reports whether one more of a class's attempts may run in a queue.
func (c *Core) withinLimits(k *class, queue string) bool {
	return c.countedAcross(k) > 0 && (k.queues == nil || slices.ContainsFunc(k.queues, func(q *layout.Queue) bool {
		return q.Name == queue && c.roomIn(q, k, k.spec.CPUs()) > 0
	}))
}

// holds is how many of a job's attempts a worker could start now, reserved or not.
func (c *Core) holds(j *job, w *worker) int {
	n := w.free.Holds(j.Spec.Run.Needs)
	if n > 0 && j.class.counted {
		n = min(n, c.countedOn(j.class, w), c.countedAcross(j.class))
	}
	return n
}
