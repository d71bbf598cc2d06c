package core

import (
	"slices"

	"sheaf/policy"
)

const (
	// A plan that ends within so many seconds is over before a search would be.
	worthSearching = 1.0
	// A search is set up in steps of tasks x tasks x slots, which this bounds.
	largestSearch = 1 << 27
	// It then gets so many steps for each pair of a task and a slot, up to searchSteps: about
	// a tenth of a second. A shell can stop it after each searchSlice.
	searchStepsPerCell = 4000
	searchSteps        = 1 << 25
	searchSlice        = 1 << 20
)

// Question is a thought that is too slow for a round, such as a search or a forecast. A shell
// advances it to its end, on any goroutine, and then hands it to [Core.Advise].
type Question struct {
	think    func() (more bool)
	conclude func()
	// search is set if it is one.
	search *inquiry
}

// Advance thinks for a moment, and reports whether there is more to do.
func (q *Question) Advance() bool { return q.think() }

// Advise takes a question that has been advanced to its end.
func (*Core) Advise(q *Question) { q.conclude() }

// inquiry is a search for a better plan.
type inquiry struct {
	job     *job
	tasks   []uint32
	workers []*worker

	searcher policy.Searcher
	round    policy.Round
	search   policy.Search
	steps    int64
}

func (q *inquiry) advance() bool {
	if q.search == nil {
		q.search = q.searcher.Search(q.round)
	}
	slice := min(q.steps, searchSlice)
	q.steps -= slice
	return !q.search.Advance(slice) && q.steps > 0
}

// ask puts a job's plan to a search, if its policy has one and none is under way.
func (c *Core) ask(j *job, room roomRule) {
	searcher, ok := j.policy.Planner.(policy.Searcher)
	p := j.plan
	alike := len(j.profile.Sizes) < 2 && j.profile.Times == nil // so that the quick plan is the best
	if !ok || alike || j.asked || p.searched || len(p.planned) < 2 || p.ends-c.seconds() < worthSearching {
		return
	}
	p.searched = true
	v := c.newWindow(j, room)
	for _, w := range p.loaded {
		for _, s := range p.lanes[w].steps {
			v.tasks = append(v.tasks, s.task)
		}
	}
	if cells := len(v.tasks) * v.slotCount(len(v.tasks)); len(v.workers) > 0 && cells*len(v.tasks) <= largestSearch {
		// A job's later searches are paid for by the tasks that have ended since the last.
		ended, share := j.Succeeded.GetCardinality(), 1.0
		if j.askedAt > 0 {
			share = min(float64(ended+2-j.askedAt)/float64(len(v.tasks)), 1)
		}
		j.asked, j.askedAt = true, ended+1
		q := &inquiry{
			job: j, tasks: v.tasks, workers: v.workers, searcher: searcher, round: v.round(),
			steps: int64(share * float64(min(cells*searchStepsPerCell, searchSteps))),
		}
		c.effects.Questions = append(c.effects.Questions, &Question{q.advance, func() { c.replan(q) }, q})
	}
}

// replan takes a finished search. Its answer replaces the job's plan if it has
// all the tasks that the plan has now, and should end sooner from how things now stand.
func (c *Core) replan(q *inquiry) {
	j := q.job
	if j.asked = false; q.search == nil || j.plan == nil || len(j.plan.planned) == 0 {
		return
	}
	old, v := j.plan, c.newWindow(j, c.roomFor)
	var choices []policy.Choice
	for _, choice := range q.search.Best() {
		if !within(choice, len(q.tasks), len(q.workers)) {
			continue
		}
		if _, waits := old.planned[q.tasks[choice.Task]]; waits && v.has(q.workers[choice.Worker]) {
			choice.Worker = v.places[q.workers[choice.Worker]]
			choices = append(choices, choice)
		}
	}
	if len(choices) != len(old.planned) {
		return
	}
	before := *v
	before.slots = slices.Clone(v.slots)
	for i := range before.slots {
		before.slots[i] = slices.Clone(v.slots[i])
	}
	advised := c.newPlan()
	v.tasks, advised.size, advised.searched = q.tasks, len(choices), true
	if v.adopt(advised, choices); len(advised.planned) == len(choices) && advised.ends-c.seconds() < before.queue(old) {
		j.plan = advised
	}
}
