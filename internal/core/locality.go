package core

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
)

// This file weighs where a job's inputs are, and what it takes to bring them to a worker.

const (
	// Fetching matters if it takes this share of a task's time, or may, since that is unknown.
	notableFetch = 0.02
	// A task that is still fetching moves to an idle worker that would have its inputs in under
	// this share of the time, and at least leastRescue seconds sooner.
	rescueShare = 0.25
	leastRescue = 1.0
	// maxGained bounds the list of what a worker has lately got.
	maxGained = 4096
)

// stock is what a worker had of a job's inputs, at some version of its cache.
type stock struct {
	version uint64
	// lacks is the bytes of the common inputs that are not there.
	lacks float64
	// near has content of single tasks that was there, the largest first. Each has the tasks that use it,
	// less some that are no longer ready. Seen is one more than the worker's gains that it allows for.
	near []nearby
	seen int
}

type nearby struct {
	parcel
	tasks []uint32
}

func (j *job) stockOn(w *worker) *stock {
	j.stocks = append(j.stocks, make([]stock, max(w.index+1-len(j.stocks), 0))...)
	return &j.stocks[w.index]
}

func (c *Core) lacks(w *worker, parcels []parcel) (bytes float64) {
	for _, p := range parcels {
		bytes += float64(p.bytes) * (1 - c.swarm.Share(w.index, p.key))
	}
	return bytes
}

// fetchCommon is the seconds that a worker needs to get the rest of a job's common inputs.
func (c *Core) fetchCommon(j *job, w *worker) float64 {
	if len(j.profile.Inputs.common) == 0 {
		return 0
	}
	s := j.stockOn(w)
	if version := c.swarm.Version(w.index); s.version != version {
		s.version, s.lacks = version, c.lacks(w, j.profile.Inputs.common)
	}
	return s.lacks / c.swarm.Bandwidth(w.index)
}

// fetchOwn is the same for the inputs that only one task gets.
func (c *Core) fetchOwn(j *job, task uint32, w *worker) float64 {
	own := j.profile.Inputs.ownOf(task)
	if len(own) == 0 {
		return 0
	}
	return c.lacks(w, own) / c.swarm.Bandwidth(w.index)
}

func (c *Core) fetch(j *job, task uint32, w *worker) float64 {
	return c.fetchCommon(j, w) + c.fetchOwn(j, task, w)
}

// takes is how long a task should hold a slot of a worker that has the common inputs, as the job's policy sees it.
func (c *Core) takes(j *job, task uint32, w *worker) float64 {
	if j.mindsData() {
		return c.fetchOwn(j, task, w) + c.expected(j, task, w)
	}
	return c.expected(j, task, w)
}

// fetchLeft is the seconds until an attempt has its inputs.
func (c *Core) fetchLeft(a *attempt) float64 {
	if !a.staging {
		return 0
	}
	return c.fetch(a.job, a.Task, a.worker)
}

// mindsData reports whether a job is placed by where its inputs are.
func (j *job) mindsData() bool {
	return j.profile.Inputs.notable() && (j.own.MindsData || j.policy.MindsData)
}

// fetchesOwn reports whether a job's tasks have inputs of their own that take a worker a notable time.
func (c *Core) fetchesOwn(j *job, w *worker) bool {
	bytes := j.profile.Inputs.meanOwn()
	return bytes > 0 && (j.Samples == 0 || bytes/c.swarm.Bandwidth(w.index) >= notableFetch*j.Mean.Seconds())
}

// nearTask finds a ready task of which a worker has at least half the own inputs, the largest first.
func (c *Core) nearTask(j *job, w *worker, except *roaring.Bitmap) (uint32, bool) {
	if !j.mindsData() || j.high != nil || !c.fetchesOwn(j, w) {
		return 0, false
	}
	s, in := j.stockOn(w), &j.profile.Inputs
	for c.restock(j, w, s); len(s.near) > 0; s.near = s.near[1:] {
		for n := &s.near[0]; len(n.tasks) > 0; n.tasks = n.tasks[1:] {
			task := n.tasks[0]
			if own := in.ownOf(task); j.Ready.Contains(task) && (except == nil || !except.Contains(task)) && 2*c.lacks(w, own) <= float64(weight(own)) {
				return task, true
			}
		}
	}
	return 0, false
}

func weight(parcels []parcel) (bytes int64) {
	for _, p := range parcels {
		bytes += p.bytes
	}
	return bytes
}

// forgetGains makes every job look at all that the worker has.
func (w *worker) forgetGains() {
	w.gained, w.gainedBefore = w.gained[:0], w.gainedBefore+len(w.gained)+1
}

// restock adds the content that a worker has got since it was last looked at, and that ready tasks may need.
func (c *Core) restock(j *job, w *worker, s *stock) {
	in, whole := &j.profile.Inputs, c.swarm.Whole(w.index)
	var keys iter.Seq[spec.Key]
	switch {
	case s.seen > w.gainedBefore:
		keys = slices.Values(w.gained[s.seen-1-w.gainedBefore:])
	case len(whole) < len(in.users):
		keys, s.near = maps.Keys(whole), nil
	default:
		keys, s.near = maps.Keys(in.users), nil
	}
	before := len(s.near)
	for key := range keys {
		if tasks := in.users[key]; whole[key] && (len(tasks) > 1 || len(tasks) == 1 && j.Ready.Contains(tasks[0])) {
			own := in.ownOf(tasks[0])
			first, _ := slices.BinarySearch(tasks, j.Ready.Minimum())
			s.near = append(s.near, nearby{own[slices.IndexFunc(own, func(p parcel) bool { return p.key == key })], tasks[first:]})
		}
	}
	if s.seen = w.gainedBefore + len(w.gained) + 1; len(s.near) > before {
		slices.SortFunc(s.near, func(a, b nearby) int { return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.key, b.key)) })
	}
}

// placeNear gives each idle worker, of those that the job likes best, the tasks whose own inputs it has.
func (c *Core) placeNear(j *job, except *roaring.Bitmap, room roomRule) {
	if len(j.profile.Inputs.own) == 0 {
		return
	}
	best := 0 // which is above unfit
	for i := range c.idle.EachSet() {
		if w := c.workers[i]; j.class.score(w) > best && room(j, w) > 0 {
			best = j.class.score(w)
		}
	}
	for i := range c.idle.EachSet() {
		w := c.workers[i]
		for j.waits() && j.class.score(w) == best && room(j, w) > 0 {
			task, found := c.nearTask(j, w, except)
			if !found || !j.fits(task, w) {
				break
			}
			c.assign(j, task, w, "the worker has its inputs")
		}
	}
}

// rescue asks for tasks back that are still fetching, if idle workers could start them far
// sooner. Their commands have not begun, so that is safe for any job.
func (c *Core) rescue() {
	if c.allReserved() {
		return
	}
	for _, j := range c.queue {
		if c.idle.None() {
			return
		}
		if j.running > 0 && j.mindsData() && j.Ready.IsEmpty() && j.recalls == 0 && j.prefetched() == 0 {
			c.rescueFrom(j)
		}
	}
}

func (c *Core) rescueFrom(j *job) {
	var stuck []*attempt
	for _, r := range j.live {
		// Each task is moved once, so that wrong estimates cannot keep it from ever starting.
		if a := r.attempts[0]; a.staging && a.alone() && !j.rescued.Contains(a.Task) && c.fetchLeft(a) > leastRescue {
			stuck = append(stuck, a)
		}
	}
	slices.SortFunc(stuck, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(c.fetchLeft(b), c.fetchLeft(a)), cmp.Compare(a.Attempt, b.Attempt))
	})
	stuck = stuck[:min(len(stuck), leastOffered)]
	for i := range c.idle.EachSet() {
		w := c.workers[i]
		if len(stuck) == 0 || j.class.score(w) == unfit || !w.trusted() || j.doubts(w) {
			continue
		}
		room := c.roomFor(j, w)
		stuck = slices.DeleteFunc(stuck, func(a *attempt) bool {
			if room == 0 || w == a.worker || j.class.score(w) < j.class.score(a.worker) || !j.fits(a.Task, w) {
				return false
			}
			here, there := c.fetchLeft(a), c.fetch(j, a.Task, w)
			if there > rescueShare*here || j.estimated() && there+c.expected(j, a.Task, w)+leastRescue > here+c.expected(j, a.Task, a.worker) {
				return false
			}
			j.rescued.Add(a.Task)
			c.recall(a)
			room--
			return true
		})
	}
}
