package core

import (
	"math"
	"math/bits"
	"time"

	"sheaf/internal/spec"
)

// This file puts several tasks into one attempt. The first leads it: the attempt and its copies are
// that task's race, and the others only follow.
//
// A batch is taken to last a start-up, and so much for each unit of its tasks' sizes. Automatic
// batches begin with one task, grow until the two can be told apart, and shrink again at the job's end.

const (
	// A batch's work should be hideFactor times its start-up, which includes dispatchCost seconds of Sheaf's own.
	hideFactor   = 20
	dispatchCost = 0.002
	// A batch is at most fastGrowth times the largest that has succeeded, or twice if one takes slowBatch seconds.
	fastGrowth = 8
	slowBatch  = 5.0
	// Toward the end, a batch takes endShare of the time that its slot has left, or all of it once that
	// is under lastStartups start-ups, since halving it would then cost more than it could even out.
	endShare     = 0.5
	lastStartups = 3
	// Batches are sent ahead only if they take under briefBatch, since each is sized by what is known then.
	briefBatch = 200 * time.Millisecond
	// batchWindow is about how many of the latest batches count, in each of the two groups.
	batchWindow = 32
)

// BatchCounts is what came of a job's batches.
type BatchCounts struct {
	Count   int64 `cbor:"1,keyasint,omitempty"`
	Largest int   `cbor:"2,keyasint,omitempty"`
}

// batcher is what a job's batches have shown. Times are seconds at a benchmark of 1.
type batcher struct {
	// The two groups are the batches of the least order of magnitude, and all others. The line through
	// their means is hardly moved by the noise in long batches, which would swamp a regression.
	small, large struct{ size, time moving }
	magnitude    int
	shortest     float64
	largest      int
	startup      float64
	known        bool // start-up and work have been told apart
	// limits has the most company that each task of a failed batch may have.
	limits map[uint32]int
	// left is the time that the running batches need, as of the round leftIn.
	left   float64
	leftIn uint64
}

// learnBatch takes in a batch that succeeded.
func (j *job) learnBatch(a *attempt, took time.Duration) {
	b, time, tasks := &j.batcher, max(took, time.Microsecond).Seconds()*a.worker.benchmark(), a.count()
	group, magnitude := &b.large, bits.Len(uint(tasks))
	if b.largest == 0 || magnitude < b.magnitude {
		if b.large.size.count == 0 {
			b.large = b.small
		}
		b.small.size, b.small.time, b.magnitude = moving{}, moving{}, magnitude
	}
	if magnitude == b.magnitude {
		group = &b.small
	}
	group.size.add(a.size, batchWindow)
	group.time.add(time, batchWindow)
	if b.largest == 0 || time < b.shortest {
		b.shortest = time
	}
	b.largest, b.startup = max(b.largest, tasks), 0
	if group = &b.small; b.large.size.mean >= 3*b.small.size.mean {
		slope := (b.large.time.mean - b.small.time.mean) / (b.large.size.mean - b.small.size.mean)
		group, b.known, b.startup = &b.large, true, min(max(b.small.time.mean-slope*b.small.size.mean, 0), b.shortest)
	}
	cost := max(group.time.mean-b.startup, group.time.mean/hideFactor) / group.size.mean
	j.pace.cost, j.pace.allCost = cost, cost
}

// sizeOf is the size of a task or, if it leads a batch, that of the whole with its start-up.
func (j *job) sizeOf(task uint32) float64 {
	if j.Spec.Batch == nil || j.live[task] == nil {
		return j.profile.size(task)
	}
	return j.live[task].attempts[0].size + j.overhead()
}

// overhead is a batch's start-up, as a size.
func (j *job) overhead() float64 {
	if j.pace.cost == 0 {
		return 0
	}
	return j.batcher.startup / j.pace.cost
}

// batchTarget is the most tasks, and about the most size, that a worker's next batch should have.
func (c *Core) batchTarget(j *job, w *worker) (tasks int, size float64) {
	b := &j.batcher
	switch {
	case !w.trusted():
		return 1, 0
	case !j.Spec.Batch.Auto:
		return j.Spec.Batch.Size, math.Inf(1)
	case b.largest == 0 || j.pace.cost == 0:
		return 1, 0
	}
	tasks = fastGrowth * b.largest
	if b.small.time.mean > slowBatch*w.benchmark() {
		tasks = 2 * b.largest
	}
	startup := b.startup/w.benchmark() + dispatchCost + w.vitals.Latency.Seconds()
	work := math.Inf(1)
	if b.known {
		work = hideFactor * startup
	}
	if share := c.fairShare(j) - c.ahead(j, w); share > lastStartups*startup {
		work = min(work, endShare*share)
	} else {
		work = min(work, share)
	}
	return min(tasks, j.Spec.Batch.Size), work * w.benchmark() / j.pace.cost
}

// fairShare is the seconds of work that each slot has left, if all are to end together.
func (c *Core) fairShare(j *job) float64 {
	b := &j.batcher
	if c.surveyed(j); b.leftIn != c.round {
		b.left, b.leftIn = 0, c.round
		for _, a := range j.liveAttempts() {
			if !a.spare() {
				b.left += c.left(a) * a.worker.benchmark()
			}
		}
	}
	s := &j.survey
	power := s.speed
	if limit := j.Spec.MaxRunning; limit > 0 && limit < s.slots {
		power *= float64(limit) / float64(s.slots)
	}
	ready := float64(j.readySoon()) * j.sizeLeft() / float64(j.unfinished()) * j.pace.cost
	return (ready + b.left) / max(power, 1)
}

// ahead is the seconds for which a batch that is sent to a worker now will wait there.
func (c *Core) ahead(j *job, w *worker) (seconds float64) {
	needs := j.Spec.Run.Needs
	if w.free.Holds(needs) > 0 {
		return 0
	}
	for _, a := range w.attempts {
		if a.job == j {
			seconds += c.left(a)
		}
	}
	return seconds / float64(max(w.Machine.Capacity.Holds(needs), 1))
}

// solitary reports whether a task runs by itself, because it may be bad or have met a bad worker.
func (j *job) solitary(task uint32) bool {
	return j.wary.Contains(task) || j.Losses.get(task) >= isolateAfter
}

// gather finds the tasks that follow one into a batch: the next in line, for as long as they are alike.
func (c *Core) gather(j *job, leader uint32, w *worker) (more []uint32) {
	if j.solitary(leader) {
		return nil
	}
	tasks, target := c.batchTarget(j, w)
	limit := j.batcher.limits[leader]
	if limit > 0 {
		tasks = min(tasks, limit)
	}
	place := int64(leader)
	if j.line != nil {
		place = int64(j.profile.places[leader])
	}
	size, bytes, own := j.profile.size(leader), j.bytesOf(leader), j.ownSize(leader)
	ahead, work := w.free.Holds(j.Spec.Run.Needs) == 0, c.workOf(j, leader)
	for len(more)+1 < tasks && size < target {
		var task uint32
		if task, place = j.nextInLine(place + 1); place < 0 || j.solitary(task) || j.batcher.limits[task] != limit || ahead && j.Doubted.Contains(task) {
			break
		}
		if w.ends != 0 {
			if work += c.workOf(j, task); j.timeFor(w, len(more)+2, work) >= c.timeLeft(w) {
				break
			}
		}
		next := j.bytesOf(task)
		if own += j.ownSize(task); size+j.profile.size(task)/2 > target || bytes+next > spec.MaxBatchBytes || own > w.spare(j.Spec) {
			break
		}
		more, size, bytes = append(more, task), size+j.profile.size(task), bytes+next
	}
	j.batcher.left += size*j.pace.cost + j.batcher.startup
	return more
}

// bytesOf is what a task adds to a command, or at least to an order.
func (j *job) bytesOf(task uint32) int64 {
	return int64(j.Spec.Batch.ItemBytes) + min(j.Calls[task].Len(), spec.MaxBatchBytes/16)
}

// halve keeps the tasks of a batch from all being together again.
func (j *job) halve(a *attempt) {
	if j.batcher.limits == nil {
		j.batcher.limits = map[uint32]int{}
	}
	for i := range a.count() {
		j.batcher.limits[a.task(i)] = (a.count() + 1) / 2
	}
}

func (f *Assigned) count() int { return 1 + len(f.More) }

func (f *Assigned) task(i int) uint32 {
	if i == 0 {
		return f.Task
	}
	return f.More[i-1]
}
