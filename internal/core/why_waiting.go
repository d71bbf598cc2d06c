package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"sheaf/internal/match"
	"sheaf/policy"
)

// This file finds what keeps a job's ready tasks from starting.

// whyWaiting returns the main cause for which a job's tasks wait, and adds the rest to e.
func (c *Core) whyWaiting(j *job, e *Explanation) string {
	fit, remedies := c.ruleOut(j, e)
	c.tellTime(j, e)
	c.listAhead(j, e)
	defer func() { c.sharedIn = 0 }()                               // the next round has the same number, and another time
	defer func() { e.Remedies = append(e.Remedies, remedies...) }() // after those of the main cause
	switch {
	case j.Ready.IsEmpty() && j.prefetched() == 0 && j.Spec.After != nil && !j.Blocked.IsEmpty():
		return fmt.Sprintf("task %d is waiting for %s", j.indices.At(j.Blocked.Minimum()), j.whyBlocked(j.Blocked.Minimum()))
	case e.Workers == 0:
		e.remedy("Add a worker with `sheaf worker start`")
		return "no worker is connected"
	case len(fit) == 0 && len(e.RuledOut) == 1:
		return "no worker can run it, because " + e.RuledOut[0].Reason
	case len(fit) == 0:
		return fmt.Sprintf("none of the %s can run it", count(e.Workers, "worker"))
	case len(fit) < j.Spec.Nodes:
		e.remedy("Ask for fewer --nodes, or add workers with `sheaf worker start`")
		return fmt.Sprintf("a task needs %d workers, and only %d can run it", j.Spec.Nodes, len(fit))
	case j.Ready.IsEmpty() && j.prefetched() == 0:
		return "they depend on tasks that have yet to succeed"
	case j.Spec.MaxRunning > 0 && j.allowance() == 0:
		e.remedy("Submit it with a higher --max-running")
		return fmt.Sprintf("it is at its limit of --max-running %d", j.Spec.MaxRunning)
	}
	if fit = slices.DeleteFunc(fit, func(w *worker) bool { return !w.available() }); len(fit) == 0 {
		return "the workers that fit are leaving, or have yet to reconnect"
	}
	if reason, tasks := c.explainBulky(j); reason != "" {
		if e.remedy(spaceRemedy); tasks.Equals(j.Ready) {
			return reason
		}
		e.detail("Also, %s", reason)
	}
	if reason := c.whyLimited(j, fit, e); reason != "" {
		return reason
	}
	c.tellShares(j, e)
	restore := c.withoutEarmarks()
	free := slices.DeleteFunc(slices.Clone(fit), func(w *worker) bool { return c.holds(j, w) == 0 })
	if restore(); len(free) >= max(j.Spec.Nodes, 1) {
		return c.whyIdle(j, free[max(slices.IndexFunc(free, func(w *worker) bool { return j.Spec.Nodes > 0 && c.roomFor(j, w) == 0 }), 0)], e)
	}
	reason := c.whyBusy(j, fit, e)
	if j.Spec.Nodes > 0 {
		return fmt.Sprintf("a task needs room on %d workers at once, and has it on %d", j.Spec.Nodes, len(free))
	}
	return reason
}

// whyIdle is for a job that leaves room on a worker unused.
func (c *Core) whyIdle(j *job, w *worker, e *Explanation) string {
	isolated := j.Losses.atLeast(isolateAfter)
	switch other := w.reserved.job; {
	case other != nil && other != j:
		if c.config.Order.Backfill() != policy.NoBackfill {
			e.remedy("Tasks with a --time-limit may fill the gap, which is guessed to last about %s", about(w.reserved.due))
		}
		return fmt.Sprintf("the free slots of %s are kept for job %d, which is ahead and needs more", w.Name, other.ID)
	case c.holds(j, w) == 0:
		return fmt.Sprintf("%s has room, but what is left under a limit or of a resource is kept for a job that is ahead", w.Name)
	case j.Spec.Nodes > 0:
		return fmt.Sprintf("the workers with room are not %d in one queue", j.Spec.Nodes)
	case j.Ready.IsEmpty():
		return "they have been sent ahead to busy workers"
	case isolated != nil && j.Ready.AndCardinality(isolated) == j.Ready.GetCardinality() && c.roomInIsolation(j, w) == 0:
		return fmt.Sprintf("%s has room, but tasks that were on %d lost workers do not share one", w.Name, isolateAfter)
	case j.Ready.AndCardinality(&j.wary) == j.Ready.GetCardinality() || j.doubts(w):
		return fmt.Sprintf("%s is free, but has been failing this job's tasks", w.Name)
	case !j.fits(j.Ready.Minimum(), w):
		e.remedy(spaceRemedy)
		return fmt.Sprintf("%s is free, but has no space for the inputs of the tasks that are left", w.Name)
	case j.plans():
		e.remedy("With --policy queue, every free slot is used")
		return fmt.Sprintf("%s is free, but the policy %s prefers to wait for other workers", w.Name, j.policy.Name)
	case c.sight != nil && j.policy.Name == "fit":
		e.remedy("With --snapshot, a task keeps its progress when its worker leaves")
		return fmt.Sprintf("%s is free, but is forecast to leave before a task would end", w.Name)
	}
	return fmt.Sprintf("%s is free, but the policy %s has not used it", w.Name, j.policy.Name)
}

// whyBusy is for a job whose workers all lack room.
func (c *Core) whyBusy(j *job, fit []*worker, e *Explanation) string {
	var holders []int64
	var reserved []string
	held, slots := map[int64]int{}, 0
	for _, w := range fit {
		slots += w.Machine.Capacity.CPUs
		for a := range w.claimed {
			if held[a.Job] == 0 {
				holders = append(holders, a.Job)
			}
			held[a.Job] += a.job.Spec.Run.Needs.CPUs
		}
		if w.reserved.job == j && len(reserved) < maxNamed {
			reserved = append(reserved, w.Name)
		}
	}
	slices.SortStableFunc(holders, func(a, b int64) int { return cmp.Compare(held[b], held[a]) })
	var shares []string
	for _, id := range holders[:min(len(holders), maxNamed)] {
		shares = append(shares, fmt.Sprintf("job %d holds %d", id, held[id]))
	}
	if shares != nil {
		e.detail("Of the %s that it could use, %s", count(slots, "slot"), strings.Join(shares, ", "))
	}
	if reserved != nil {
		e.detail("Slots that come free on %s are kept for it", english.OxfordWordSeries(reserved, "and"))
	}
	if e.remedy("Add workers with `sheaf worker start`"); len(e.Ahead) > 0 && (c.sharer == nil || e.Ahead[0].User == j.Spec.Owner) {
		e.remedy("A job with a --priority above %d goes before those ahead", c.job(e.Ahead[0].Job).Spec.Priority)
	}
	if len(fit) == 1 {
		return fmt.Sprintf("the one worker that fits, %s, has no room for a task", fit[0].Name)
	}
	return fmt.Sprintf("none of the %d workers that fit has room for a task", len(fit))
}

// listAhead names the jobs that are served first, and wait for workers that this one could use.
func (c *Core) listAhead(j *job, e *Explanation) {
	shares, high, passed := map[*class]bool{}, c.inHighQueue(j), false
	if high {
		e.detail("It is in the high queue, which goes before other work of its priority")
	}
	for other := range c.inOrder() {
		beside := c.highBeside(other) == c.highBeside(j)
		if passed = passed || other == j; len(e.Ahead) == maxNamed || passed && (high || !beside || other.Spec.Priority < j.Spec.Priority) {
			return
		}
		if beside && other.Spec.Priority == j.Spec.Priority && (high || passed) && !c.inHighQueue(other) {
			continue
		}
		if _, known := shares[other.class]; !known {
			shares[other.class] = slices.ContainsFunc(c.workers, func(w *worker) bool {
				return w.takesWork() && c.suits(j, w) && c.suits(other, w)
			})
		}
		if other.waits() && shares[other.class] {
			e.Ahead = append(e.Ahead, Rival{other.ID, int64(other.Ready.GetCardinality()), other.Spec.Owner})
		}
	}
}

// ruleOut counts the workers that each thing keeps a job off. It returns those that are left, and
// what would let the job use the others.
func (c *Core) ruleOut(j *job, e *Explanation) (fit []*worker, remedies []string) {
	var found []obstacle
	var most policy.Resources
	counts, k := map[obstacle]int{}, j.class
	for _, w := range c.workers {
		if !w.Connected {
			continue
		}
		has, needs := w.Machine.Capacity, j.Spec.Run.Needs
		e.Workers, most = e.Workers+1, policy.Resources{CPUs: max(most.CPUs, has.CPUs), Memory: max(most.Memory, has.Memory), GPUs: max(most.GPUs, has.GPUs)}
		free := true
		note := func(applies bool, o obstacle) {
			if free = free && !applies; applies {
				if counts[o]++; counts[o] == 1 {
					found = append(found, o)
				}
			}
		}
		note(k.broken != nil, obstacle{kind: brokenCondition})
		note(has.CPUs < needs.CPUs, obstacle{kind: fewCPUs})
		note(has.Memory < needs.Memory, obstacle{kind: littleMemory})
		note(has.GPUs < needs.GPUs+min(j.Spec.GPUShare, 1), obstacle{kind: fewGPUs})
		note(k.lacks(w) >= 0, obstacle{fewResources, k.lacks(w)})
		note(k.queues != nil && k.firstQueue(c.seat(w)) == nil, obstacle{kind: noQueue})
		short := w.shortage(j.Spec, j.Spec.LeastOwn)
		note(short != 0, obstacle{kind: short})
		for i, condition := range k.require {
			note(!condition.Holds(match.FactsOf(w.Name, &w.Machine, w.vitals)), obstacle{failsCondition, i})
		}
		note(!k.mayUse(w), obstacle{kind: serversAccount})
		note(!k.seesDirectory(w), obstacle{kind: noDirectory})
		note(free && c.lacksTime(j, w), obstacle{kind: littleTime})
		note(w.Restriction.Drain != 0, obstacle{kind: drained})
		note(!w.trusted(), obstacle{kind: quarantined})
		if note(w.owner != "", obstacle{kind: owned}); free {
			fit = append(fit, w)
		}
	}
	for _, o := range found {
		reason, remedy := k.explainOne(o, most)
		if e.RuledOut = append(e.RuledOut, Exclusion{reason, counts[o]}); remedy != "" {
			if len(fit) > 0 { // more workers are then the remedy for something else
				remedy, _, _ = strings.Cut(remedy, ", or add a worker")
			}
			remedies = append(remedies, remedy)
		}
	}
	e.Fit = len(fit)
	return fit, remedies
}
