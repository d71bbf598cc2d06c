package core

import (
	"slices"
	"time"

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
	high := c.highQueue()
	c.serve(high)
	if c.unfinished {
		return
	}
	c.takeBack()
	c.rescue()
	c.makeWay()
	c.prefetchHigh(high)
	c.prefetch()
	c.giveWay()
	c.replicate()
}

// serve gives the free slots to the jobs in their order, and within a priority first to the high queue.
func (c *Core) serve(high []*job) {
	c.clearReservations()
	arranger, _ := c.config.Order.(policy.Arranger)
	for i, reserving := 0, 0; i < len(c.queue) && c.idle.Any() && !c.unfinished; i++ {
		for ; len(high) > 0 && high[0].Spec.Priority >= c.queue[i].Spec.Priority; high = high[1:] {
			if high[0].class.fullIn != c.round {
				c.serveHigh(high[0])
			}
		}
		if arranger != nil && c.queue[i].turn == 0 {
			c.arrange(arranger, c.queue[i:])
		}
		j := c.queue[i]
		if j.waits() && j.class.fullIn != c.round {
			c.place(j)
		}
		if reserving < maxReserving && i+1 < len(c.queue) && j.waits() && c.idle.Any() && c.reserve(j) {
			reserving++
		}
	}
}

// waits reports whether a job would start a task if it had room.
func (j *job) waits() bool { return !j.Ready.IsEmpty() && j.allowance() > 0 }

// arrange forms a round of the first jobs that have no turn, now that they are next.
func (c *Core) arrange(arranger policy.Arranger, jobs []*job) {
	var views []policy.Job
	for _, j := range jobs {
		if j.Spec.Priority != jobs[0].Spec.Priority || j.turn != 0 {
			break
		}
		views = append(views, j.view())
	}
	jobs = jobs[:len(views)]
	arranger.Arrange(views)
	for _, view := range views {
		if j := c.job(view.ID); j != nil && j.class != nil && j.turn == 0 && j.Spec.Priority == jobs[0].Spec.Priority {
			c.lastTurn++
			j.turn = c.lastTurn
		}
	}
	slices.SortFunc(jobs, func(a, b *job) int { return arranger.Compare(a.view(), b.view()) })
}

// Once maxChoosy jobs have passed over free slots in a round, later ones take those without planning.
const maxChoosy = 64

// roomRule is how many of a job's tasks an idle worker can start.
type roomRule func(*job, *worker) int

// place starts as many of a job's ready tasks as there is room for.
func (c *Core) place(j *job) {
	if !c.hasRoom(j) {
		j.class.fullIn = c.round
		return
	}
	c.reconsider(j)
	c.consult(j)
	c.holdBack(j)
	switch {
	case !j.waits():
	case !c.hasRoom(j):
		j.class.fullIn = c.round
	case !j.pressed || !slices.Contains(c.choosy, j): // the high queue gives a job two turns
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
	if apart = c.placeBulky(j, apart, room); j.plans() && len(c.choosy) < maxChoosy {
		c.follow(j, apart, room)
	} else {
		c.placeNear(j, apart, room)
		c.offer(j, nil, apart, room)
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

// hasRoom reports whether an idle worker has the resources for a job's task, reserved or not.
func (c *Core) hasRoom(j *job) bool {
	for i := range c.idle.EachSet() {
		if w := c.workers[i]; j.class.score(w) != unfit && w.free.Holds(j.Spec.Run.Needs) > 0 {
			return true
		}
	}
	return false
}

// roomFor is the usual rule. A worker in quarantine is trusted with a single task.
func (c *Core) roomFor(j *job, w *worker) int {
	n := w.free.Holds(j.Spec.Run.Needs)
	if n > 0 && w.reserved.job != nil && w.reserved.job != j {
		n = min(n, c.backfillRoom(j, w))
	}
	if !w.trusted() {
		return min(n, max(1-len(w.attempts), 0))
	}
	return n
}

func (c *Core) roomInIsolation(j *job, w *worker) int {
	if slices.ContainsFunc(w.attempts, func(a *attempt) bool { return a.job.Losses.get(a.Task) >= isolateAfter }) {
		return 0
	}
	return min(c.roomFor(j, w), 1)
}

// offer puts ready tasks before the job's placement: those in only, or all if that is nil, but
// for those in except. Workers that meet more of the job's preferences are offered first, so
// that every policy honours them.
func (c *Core) offer(j *job, only, except *roaring.Bitmap, room roomRule) {
	tiers := slices.Grow(c.scratch.tiers[:0], len(j.class.prefer)+1)[:len(j.class.prefer)+1]
	for i := range tiers {
		tiers[i] = tiers[i][:0]
	}
	c.scratch.tiers = tiers
	for i := range c.idle.EachSet() {
		w := c.workers[i]
		if score := j.class.score(w); score != unfit && room(j, w) > 0 {
			tiers[score] = append(tiers[score], w)
		}
	}
	for _, workers := range slices.Backward(tiers) {
		if len(workers) == 0 {
			continue
		}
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
			if j.Spec.Batch != nil && only == nil { // the batch before may have taken it along
				task = j.firstInLine(except, task)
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

// assign gives a settled worker an attempt, and leaves it settled.
func (c *Core) assign(j *job, task uint32, w *worker, reason string) {
	f := borrow(&c.scratch.assigned, Assigned{
		Attempt: max(c.lastAttempt, c.attemptFloor) + 1, Job: j.ID, Task: task,
		Number: j.Attempts.get(task) + 1, Worker: w.Name, At: c.now.Wall,
	})
	if r := j.live[task]; r != nil {
		f.Copy, f.Number = true, max(f.Number+len(r.attempts), r.attempts[len(r.attempts)-1].Number+1)
		f.More = r.attempts[0].More
	} else if j.Spec.Batch != nil {
		f.More = c.gather(j, task, w)
	}
	c.latest = w
	c.emit(Fact{Assigned: f})
	a := w.attempts[len(w.attempts)-1]
	a.reason, a.staging = reason, j.profile.Inputs.notable() && c.fetch(j, task, w) > 0
	c.claim(a, w.free.Holds(j.Spec.Run.Needs) > 0)
	if c.markIdle(w); w.reserved.job != nil {
		c.backfill(j, w)
	}
	w.progressed, w.unsettled = true, false
	orders := c.ordersFor(w)
	order := borrow(&orders.Assign, wire.Assignment{
		Attempt: f.Attempt, Job: j.ID, Position: task, Index: j.indices.At(task), Number: f.Number, Resume: a.From != nil,
	})
	if !a.claimed && !j.brief() {
		order.Patience = max(2*j.Mean, time.Minute)
	}
	for i := 0; i < f.count() && j.Spec.Batch != nil; i++ {
		order.Batch = append(order.Batch, wire.Item{Position: f.task(i), Index: j.indices.At(f.task(i)), Call: j.Calls[f.task(i)]})
	}
}
