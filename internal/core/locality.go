package core

import (
	"cmp"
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
)

// stock is what a worker had of a job's inputs, at some version of its cache.
type stock struct {
	version uint64
	// lacks is the bytes of the common inputs that are not there.
	lacks float64
	// near has content of single tasks that is there, the largest first, as of nearVersion. Each
	// has the tasks that use it, less some that are no longer ready.
	near        []nearby
	nearVersion uint64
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
	if version, _ := c.swarm.Versions(w.index); s.version != version {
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
	if _, version := c.swarm.Versions(w.index); s.nearVersion != version {
		s.near, s.nearVersion = c.nearby(j, w), version
	}
	for ; len(s.near) > 0; s.near = s.near[1:] {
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

// nearby lists the content of a job's single tasks that a worker has, and that ready tasks may need.
func (c *Core) nearby(j *job, w *worker) (near []nearby) {
	in, whole := &j.profile.Inputs, c.swarm.Whole(w.index)
	add := func(key spec.Key) {
		tasks := in.users[key]
		if !whole[key] || len(tasks) == 0 || len(tasks) == 1 && !j.Ready.Contains(tasks[0]) {
			return
		}
		own := in.ownOf(tasks[0])
		first, _ := slices.BinarySearch(tasks, j.Ready.Minimum())
		near = append(near, nearby{own[slices.IndexFunc(own, func(p parcel) bool { return p.key == key })], tasks[first:]})
	}
	if len(whole) < len(in.users) {
		for key := range whole {
			add(key)
		}
	} else {
		for key := range in.users {
			add(key)
		}
	}
	slices.SortFunc(near, func(a, b nearby) int { return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.key, b.key)) })
	return near
}

// placeNear gives each idle worker the tasks whose own inputs it has.
func (c *Core) placeNear(j *job, except *roaring.Bitmap, room roomRule) {
	if len(j.profile.Inputs.own) == 0 {
		return
	}
	for i := range c.idle.EachSet() {
		w := c.workers[i]
		for j.waits() && j.class.score(w) == len(j.class.prefer) && room(j, w) > 0 {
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
	for _, j := range c.queue {
		if c.idle.None() {
			return
		}
		if j.mindsData() && j.Ready.IsEmpty() && j.recalls == 0 && j.prefetched() == 0 {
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
