package core

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"sheaf/internal/spec"
	"sheaf/policy"
)

// This file is what the simulated server does for policies, and demands of them.

// A loop shows as a task that is assigned this often, or as so many rounds in a row that
// each ask for another at once.
const (
	mostAssignments = 60
	mostHurried     = 20
)

func (w *world) inventConfig() Config {
	orders := slices.DeleteFunc(policy.Builtin(), func(p policy.Policy) bool { return p.Order == nil })
	config, err := Configure(policy.Builtin(), "", pick(w.plan, orders...).Name)
	if err != nil {
		panic(err)
	}
	return config
}

// inventPast is a grid whose first worker has come and gone enough for there to be a forecast.
func (w *world) inventPast() State {
	past := WorkerState{Name: "w0"}
	for at := -30 * time.Minute; at < -2*time.Minute; at += 2 * time.Minute {
		up := w.time().Wall + at.Microseconds()
		past.Presence = append(past.Presence, up, up+between(w.tune, time.Second, 30*time.Second).Microseconds())
	}
	return State{Workers: []WorkerState{past}}
}

// describe may give a job a graph and hints. The hints say nothing true about its tasks.
func (w *world) describe(job *spec.Job) {
	r, count := w.plan, int(job.Sources.Count())
	var hints Hints
	if r.IntN(3) == 0 {
		job.Parents = make([][]uint32, count)
		order := r.Perm(count)
		for i := 1; i < count; i++ {
			for range r.IntN(3) {
				job.Parents[order[i]] = append(job.Parents[order[i]], uint32(order[r.IntN(i)]))
			}
		}
		for _, parents := range job.Parents {
			hints.Transfers = append(hints.Transfers, slices.Repeat([]float64{r.Float64()}, len(parents)))
		}
	}
	if unit := pick(r, 0, 1e-6, 1, 1, 1e9); unit > 0 {
		job.Size, hints.Relative = spec.Template{{}}, unit != 1
		for range pick(r, 1, count, count, count) {
			hints.Sizes = append(hints.Sizes, float64(r.IntN(10))*unit)
		}
	}
	if r.IntN(4) == 0 {
		job.Power = spec.Template{{}}
		for range count {
			hints.Powers = append(hints.Powers, pick(r, policy.Low, policy.Medium, policy.High))
		}
	}
	job.Typed = []string{fmt.Sprint("command", len(w.hints))}
	w.hints[job.Typed[0]] = hints
}

// declare may give a job a maximum wait, a category and weights.
func (w *world) declare(job *spec.Job) {
	r := w.tune
	job.MaxWait = pick(r, 0, 0, 0, 0, time.Millisecond, 5*time.Second, math.MaxInt64)
	if r.IntN(8) == 0 {
		job.Category = policy.Category(r.IntN(len(spec.EvenWeights))).String()
	}
	if r.IntN(8) == 0 {
		for range len(spec.EvenWeights) {
			job.Weights = append(job.Weights, float64(r.IntN(4)))
		}
	}
}

var nonsense = regexp.MustCompile(`%!|NaN|Inf|[ (]-\d|, $`)

// inquire asks about a job and one of its tasks, as a user would, and demands sane answers.
func (w *world) inquire() {
	c := w.core
	if len(c.jobs) == 0 {
		return
	}
	j, wake := pick(w.curious, c.jobs...), c.wake
	v, _ := c.Job(j.ID)
	if eta := v.ETA; eta.Low < 0 || eta.Low > eta.Left || eta.Left > eta.High {
		w.fail("job %d is predicted to end in %+v", j.ID, eta)
	} else if eta.Left > 0 {
		w.seen["predicted"]++
	}
	if v.Total == 0 {
		return
	}
	w.checkViews(j)
	whole, _ := c.Why(j.ID)
	one, _ := c.WhyTask(j.ID, w.curious.Uint32N(uint32(v.Total)))
	for _, e := range []*Explanation{whole, one} {
		w.seen["explained"]++
		if e.Summary == "" || e.Fit > e.Workers || slices.ContainsFunc(slices.Concat(e.Details, e.Remedies, []string{e.Summary}), nonsense.MatchString) {
			w.fail("job %d is explained by %+v", j.ID, e)
		}
	}
	if whole.Status != v.Status || c.wake != wake || len(c.effects.Facts)+len(c.effects.Questions)+len(c.effects.Jobs) > 0 {
		w.fail("asking about job %d has changed something", j.ID)
	}
}

func (w *world) inform(id int64, job *spec.Job) {
	hints := w.hints[job.Typed[0]]
	hints.Sizes, hints.Inputs = slices.Clone(hints.Sizes), w.datasets[job.Typed[0]].describe(job)
	w.core.Inform(id, w.config.Prepare(job, hints))
}

// servePolicies answers a round's requests late, as a shell that works on them elsewhere does.
func (w *world) servePolicies(effects Effects) {
	c := w.core
	later := func(longest time.Duration, event func()) {
		w.after(between(w.net, 0, longest), func() {
			if w.core == c {
				w.round(event)
			}
		})
	}
	for _, id := range effects.Uninformed {
		w.seen["informed again"]++
		later(3*time.Second, func() { w.inform(id, c.Spec(id)) })
	}
	for _, q := range effects.Questions {
		if q.search == nil {
			w.seen["forecast"]++
			later(time.Second, func() { answer(c, q) })
			continue
		}
		q.search.steps = min(q.search.steps, 20_000) // a poor answer tests as much
		later(time.Second, func() { w.seen[map[bool]string{true: "advised", false: "stale advice"}[answer(c, q)]]++ })
	}
	if c.wake > c.now.Mono {
		w.hurried = 0
	} else if w.hurried++; w.hurried > mostHurried {
		w.fail("the core spins")
	} else {
		later(1, func() {})
	}
}

func (w *world) checkAssigned(f *Assigned) {
	j, t := w.core.job(f.Job), taskID{f.Job, f.Task}
	if w.assigned[t]++; w.assigned[t] > mostAssignments {
		w.fail("task %v under %s is assigned again and again", t, j.Spec.Policy)
	}
	for what, happened := range map[string]bool{
		"reserved": len(w.core.reserved) > 0, "planned": j.plan != nil, "ranked": j.line != nil,
		"stranded": !j.Stranded.IsEmpty(), "arranged": j.turn > 1,
		"switched": j.regime.Before != "", "high queue": j.high != nil, "overdue": w.core.overdue(j),
	} {
		if happened {
			w.seen[what]++
		}
	}
}
