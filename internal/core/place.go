package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/policy"
)

// schedule is one pass: free slots first, then the queues behind busy ones, and
// copies on what is still idle.
func (c *Core) schedule() {
	c.wake = never
	c.openProbes()
	c.settleTouched()
	high := c.highQueue()
	c.serve(high)
	if c.unfinished {
		return
	}
	c.unusedCPUs = c.freeCPUs
	for _, w := range c.reserved {
		c.unusedCPUs -= w.freeCPUs
	}
	c.takeBack()
	c.rescue()
	c.makeWay()
	c.prefetchHigh(high)
	c.prefetch()
	c.giveWay()
	c.bypass()
	c.replicate()
}

// waits reports whether a job would start a task if it had room.
func (j *job) waits() bool { return !j.Ready.IsEmpty() && j.allowance() > 0 }

// Once maxChoosy jobs have passed over free slots in a round, later ones take those without planning.
const maxChoosy = 64

// roomRule is how many of a job's tasks an idle worker can start.
type roomRule func(*job, *worker) int

// place starts as many of a job's ready tasks as there is room for.
func (c *Core) place(j *job) {
	switch {
	case c.shutOut(j) || !j.waits():
		return
	case !c.hasRoom(j):
		j.class.fullIn = c.round
		return
	case len(c.reserved) > 0 && !c.hasOpenRoom(j):
		if c.placeShort(j); j.endless() && j.keptIn != c.round && !c.timed() {
			j.class.gapsIn = c.round
		}
		return
	case j.Spec.Nodes > 0:
		c.placeGangs(j)
		return
	}
	if !c.hurried() {
		c.reconsider(j)
	}
	c.consult(j)
	c.placeShort(j)
	c.holdBack(j)
	switch {
	case !j.waits():
	case !c.hasRoom(j):
		j.class.fullIn = c.round
	case len(c.choosy) == 0 || !slices.Contains(c.choosy[max(len(c.choosy)-maxChoosy, 0):], j): // a job may have several turns
		c.choosy = append(c.choosy, j)
	}
}

// consult puts a job's ready tasks before the policy in force, those that are placed apart first.
func (c *Core) consult(j *job) {
	apart, room := j.Losses.atLeast(isolateAfter), roomRule(c.roomFor)
	if apart != nil {
		c.offer(j, roaring.And(j.Ready, apart), nil, c.roomInIsolation)
	}
	if len(j.Blamed) > 0 {
		apart, room = c.placeElsewhere(j, apart), c.roomUnlessDoubtful
	}
	if apart = c.placeBulky(j, apart, room); !j.requeued.IsEmpty() {
		c.placeOthersFirst(j, apart, room)
	}
	if j.plans() && len(c.choosy) < maxChoosy {
		c.follow(j, apart, room)
	} else {
		c.placeNear(j, apart, room)
		c.offer(j, nil, apart, room)
	}
}

// placeOthersFirst keeps tasks that ask to run again from starving the rest, for which they may be waiting.
func (c *Core) placeOthersFirst(j *job, apart *roaring.Bitmap, room roomRule) {
	if j.renewTurns(); !j.requeued.IsEmpty() {
		c.offer(j, nil, roaring.Or(&j.requeued, cmp.Or(apart, roaring.New())), room)
	}
}

// renewTurns gives the tasks that asked to run again their turn, once all the rest have had one.
func (j *job) renewTurns() {
	if j.Ready.AndCardinality(&j.requeued) == j.Ready.GetCardinality() {
		j.requeued.Clear()
	}
}

// plans reports whether a job follows its planner. Batches are sized as they start, so they cannot.
func (j *job) plans() bool { return j.policy.Planner != nil && j.Spec.Batch == nil }

// holdBack follows up a picker that has left slots idle. It may do so only while the job has
// other tasks running, and is asked again after a while.
func (c *Core) holdBack(j *job) {
	if _, picks := j.policy.Placement.(policy.Picker); !picks || !j.waits() || !c.hasRoom(j) {
		return
	}
	if len(j.live) == 0 {
		own := j.policy
		j.policy = c.policyNamed(policy.Default)
		c.consult(j)
		j.policy = own
	}
	youngest := never
	for _, r := range j.live {
		youngest = min(youngest, c.ran(r.attempts[0]))
	}
	if youngest != never {
		c.wake = min(c.wake, c.now.Mono+max(youngest/4, time.Minute))
	}
}

// shutOut reports whether a job is known to find no room in this round.
func (c *Core) shutOut(j *job) bool {
	return j.class.fullIn == c.round || j.class.gapsIn == c.round && j.endless()
}

// hasOpenRoom reports whether any of the room is not reserved against a job.
func (c *Core) hasOpenRoom(j *job) bool {
	if c.hurried() {
		return slices.ContainsFunc(c.shortlist(j), func(w *worker) bool { return c.roomFor(j, w) > 0 && j.class.score(w) != unfit })
	}
	for i := range c.idle.EachSet() {
		if w := c.workers[i]; j.class.score(w) != unfit && c.roomFor(j, w) > 0 {
			return true
		}
	}
	return false
}

// hasRoom reports whether idle workers have the resources for a job's task, reserved or not.
func (c *Core) hasRoom(j *job) bool {
	if c.hurried() && j.Spec.Nodes == 0 {
		return len(c.shortlist(j)) > 0
	}
	wanted := j.Spec.Nodes
	for i := range c.idle.EachSet() {
		if w := c.workers[i]; j.class.score(w) != unfit && c.holds(j, w) > 0 {
			if wanted--; wanted <= 0 {
				return true
			}
		}
	}
	return false
}

// roomFor is the usual rule.
func (c *Core) roomFor(j *job, w *worker) int {
	if !c.outlasts(j, w) {
		return 0
	}
	return c.roomNow(j, w)
}

// roomNow does not ask how long the worker stays. One in quarantine is trusted with a single task.
func (c *Core) roomNow(j *job, w *worker) int {
	n := c.holds(j, w)
	if n > 0 && w.reserved.job != nil && w.reserved.job != j {
		n = min(n, c.backfillRoom(j, w))
	}
	if !w.trusted() {
		return min(n, max(1-len(w.attempts), 0))
	}
	return n
}

// isolates reports whether a worker has a task that shares none with another of its kind.
func (w *worker) isolates() bool {
	return slices.ContainsFunc(w.attempts, func(a *attempt) bool { return a.job.Losses.get(a.Task) >= isolateAfter })
}

func (c *Core) roomInIsolation(j *job, w *worker) int {
	if w.isolates() {
		return 0
	}
	return min(c.roomFor(j, w), 1)
}

// offer puts ready tasks before the job's placement: those in only, or all if that is nil, but
// for those in except. Workers with a better score are offered first, so that every policy
// honours preferences and sequence numbers.
func (c *Core) offer(j *job, only, except *roaring.Bitmap, room roomRule) {
	for rest := c.candidates(j, only != nil || except != nil, room); len(rest) > 0; {
		tier := 1
		for tier < len(rest) && (!j.class.tiered || j.class.score(rest[tier]) == j.class.score(rest[0])) {
			tier++
		}
		workers := rest[:tier]
		rest = rest[tier:]
		round := c.buildRound(j, only, except, workers, room)
		if len(round.Tasks) == 0 {
			break
		}
		// The policy may scribble on its round, so the tasks are read from a copy.
		c.scratch.offered = append(c.scratch.offered[:0], round.Tasks...)
		offered := c.scratch.offered
		for _, choice := range j.policy.Placement.Place(round) {
			if !within(choice, len(offered), len(workers)) {
				continue
			}
			task, w := uint32(offered[choice.Task].Position), workers[choice.Worker]
			if j.Spec.Batch != nil { // the batch before may have taken it along
				task = j.firstInLine(only, except, task)
			}
			if j.Ready.Contains(task) && room(j, w) > 0 && j.allowance() > 0 && j.fits(task, w) {
				c.assign(j, task, w, choice.Reason)
			}
		}
	}
}

func within(choice policy.Choice, tasks, workers int) bool {
	return choice.Task >= 0 && choice.Task < tasks && choice.Worker >= 0 && choice.Worker < workers
}

func (c *Core) buildRound(j *job, only, except *roaring.Bitmap, workers []*worker, room roomRule) policy.Round {
	round := policy.Round{Job: j.view(), Tasks: c.scratch.round.Tasks[:0], Workers: c.scratch.round.Workers[:0]}
	total := 0
	for _, w := range workers {
		n := room(j, w)
		total += n
		round.Workers = append(round.Workers, c.viewWorker(j, w, n))
	}
	total = min(total, j.allowance())
	take := func(task uint32) bool {
		if len(round.Tasks) < total && (except == nil || !except.Contains(task)) {
			round.Tasks = append(round.Tasks, j.viewTask(task))
		}
		return len(round.Tasks) < total
	}
	_, picks := j.policy.Placement.(policy.Picker)
	if picks {
		round.Pool = c.viewPool(j)
	}
	if only == nil {
		if j.inLine()(take); picks && len(round.Tasks) > 0 {
			c.addChoice(j, &round, except)
		}
	} else {
		only.Iterate(func(task uint32) bool { return !j.Ready.Contains(task) || take(task) })
	}
	c.scratch.round = round
	return round
}

// A picker is offered tasks from these shares of the way down the rest of the ranking.
var pickMarks = []float64{1.0 / 256, 1.0 / 64, 1.0 / 16, 1.0 / 8, 1.0 / 4, 3.0 / 8, 1.0 / 2, 3.0 / 4, 7.0 / 8, 1}

// addChoice gives a picker's round, from each mark, as many tasks again as it has.
func (c *Core) addChoice(j *job, round *policy.Round, except *roaring.Bitmap) {
	if len(j.profile.Sizes) < 2 || j.high != nil {
		return
	}
	each := int64(len(round.Tasks))
	from := int64(round.Tasks[each-1].Position) + 1
	if j.line != nil {
		from = int64(j.profile.places[from-1]) + 1
	}
	rest := j.lastInLine() + 1 - from
	first := from
	for _, mark := range pickMarks {
		from = max(from, first+int64(mark*float64(rest))-each)
		for range each {
			task, place := j.nextInLine(from)
			if place < 0 {
				return
			}
			if from = place + 1; except == nil || !except.Contains(task) {
				round.Tasks = append(round.Tasks, j.viewTask(task))
			}
		}
	}
}
