package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"sheaf/internal/match"
	"sheaf/policy"
)

// An explanation names at most so many jobs or workers of a kind.
const maxNamed = 5

// Explanation says why work waits, or runs where it does.
type Explanation struct {
	Status  Status
	Summary string
	// Details and Remedies are sentences without their full stops.
	Details, Remedies []string
	// Workers counts those that are connected, and Fit those that could run the job.
	Workers, Fit int
	// RuledOut counts a worker under each thing that keeps the job off it.
	RuledOut []Exclusion
	// Ahead lists the first jobs that are served before it and wait too.
	Ahead []Rival
}

// Exclusion is one thing that keeps a job off some workers.
type Exclusion struct {
	Reason  string
	Workers int
}

// Rival is a job, and how many of its tasks wait.
type Rival struct{ Job, Waiting int64 }

func (e *Explanation) detail(format string, args ...any) {
	e.Details = append(e.Details, fmt.Sprintf(format, args...))
}

func (e *Explanation) remedy(format string, args ...any) {
	e.Remedies = append(e.Remedies, fmt.Sprintf(format, args...))
}

func count[N int | int64 | uint64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

func about(seconds float64) string {
	d := duration(seconds).Round(time.Second)
	if d >= 10*time.Minute {
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return max(d, time.Second).String()
}

// Why explains a job.
func (c *Core) Why(id int64) (*Explanation, error) {
	j := c.job(id)
	if j == nil {
		return nil, ErrNoJob
	}
	v := c.describe(j)
	e := &Explanation{Status: v.Status}
	switch waiting := v.Waiting - v.Held; {
	case v.Status.Final():
		e.Summary = fmt.Sprintf("Job %d has ended (%s), so nothing of it waits", id, v.Status)
	case v.Status == IsHeld:
		e.Summary = fmt.Sprintf("Job %d is held", id)
	case v.Running == 0:
		e.Summary = fmt.Sprintf("Job %d waits: %s", id, c.whyWaiting(j, e))
	case waiting > 0:
		e.Summary = fmt.Sprintf("Job %d has %s running and %s waiting: %s", id, count(v.Running, "task"), humanize.Comma(waiting), c.whyWaiting(j, e))
	default:
		e.Summary = fmt.Sprintf("Job %d has %s running, and none waits for a slot", id, count(v.Running, "task"))
	}
	if v.Held > 0 {
		e.remedy("`sheaf release %d` lets its %s start", id, count(v.Held, "held task"))
	}
	if v.Failed > 0 {
		e.remedy("`sheaf status %d` shows why %s failed, and `sheaf retry %[1]d` runs them again", id, count(v.Failed, "task"))
	}
	c.whereRunning(j, e)
	j.tellPolicy(e)
	return e, nil
}

// WhyTask explains one task.
func (c *Core) WhyTask(id int64, task uint32) (*Explanation, error) {
	j := c.job(id)
	if j == nil {
		return nil, ErrNoJob
	}
	name := fmt.Sprintf("%d.%d", id, j.indices.At(task))
	e := &Explanation{Status: IsWaiting}
	switch r := j.live[task]; {
	case j.Succeeded.Contains(task):
		e.Status, e.Summary = IsSucceeded, fmt.Sprintf("Task %s has succeeded", name)
	case j.Stranded.Contains(task):
		e.Status, e.Summary = IsFailed, fmt.Sprintf("Task %s failed without running, because a task that it waits for did not succeed", name)
	case j.Failed.Contains(task):
		e.Status, e.Summary = IsFailed, fmt.Sprintf("Task %s has failed", name)
		e.remedy("`sheaf logs %s --stderr` shows what it wrote, and `sheaf retry %[1]s` runs it again", name)
	case j.Skipped.Contains(task):
		e.Status, e.Summary = IsCancelled, fmt.Sprintf("Task %s was left out, because the job reached --max-failures %d", name, j.Spec.MaxFailures)
	case j.Cancelled.Contains(task):
		e.Status, e.Summary = IsCancelled, fmt.Sprintf("Task %s was cancelled", name)
	case r != nil && r.running():
		e.Status, e.Summary = IsRunning, fmt.Sprintf("Task %s runs on %s: %s", name, r.attempts[0].Worker, r.attempts[0].why())
		c.tellRace(r, e)
	case j.Held.Contains(task):
		e.Status, e.Summary = IsHeld, fmt.Sprintf("Task %s is held", name)
		e.remedy("`sheaf release %s` lets it start", name)
	case r != nil:
		e.Summary = fmt.Sprintf("Task %s has been sent ahead to %s, and starts there when a slot is free", name, r.attempts[0].Worker)
	case j.Blocked.Contains(task):
		e.Summary = fmt.Sprintf("Task %s waits for %s to succeed first", name, count(int(j.graph().missing[task]), "other task"))
	default:
		e.Summary = fmt.Sprintf("Task %s waits: %s", name, c.whyWaiting(j, e))
		c.tellPlace(j, task, e)
	}
	j.tellPolicy(e)
	return e, nil
}

func (a *attempt) why() string {
	return cmp.Or(a.reason, "it was placed there before the server's last start")
}

func (j *job) tellPolicy(e *Explanation) {
	if r := j.regime; r.Policy != "" && !e.Status.Final() {
		e.detail("Its policy %s has chosen %s, because %s", j.Spec.Policy, r.Policy, r.Reason)
	} else if !e.Status.Final() {
		e.detail("Its policy is %s: %s", j.own.Name, j.own.Summary)
	}
}

// whereRunning groups a job's attempts by the reason for their place.
func (c *Core) whereRunning(j *job, e *Explanation) {
	var reasons []string
	tasks, workers := map[string]int{}, map[string][]string{}
	for _, a := range j.liveAttempts() {
		if why := a.why(); a.claimed {
			if tasks[why]++; tasks[why] == 1 {
				reasons = append(reasons, why)
			}
			if len(workers[why]) <= maxNamed && !slices.Contains(workers[why], a.Worker) {
				workers[why] = append(workers[why], a.Worker)
			}
		}
	}
	for _, why := range reasons[:min(len(reasons), maxNamed)] {
		if len(workers[why]) > maxNamed {
			workers[why][maxNamed] = "others"
		}
		e.detail("%s on %s: %s", count(tasks[why], "task"), english.OxfordWordSeries(workers[why], "and"), why)
	}
}

// tellRace describes a running task's workers, and its copies.
func (c *Core) tellRace(r *race, e *Explanation) {
	first := r.attempts[0]
	j, w, faster, others := first.job, first.worker, 0, 0
	for _, other := range c.workers {
		if other != w && other.Connected && j.class.score(other) != unfit {
			if others++; c.speed(j, other) > c.speed(j, w) {
				faster++
			}
		}
	}
	switch {
	case others == 0:
		e.detail("No other worker fits the job")
	case faster == 0:
		e.detail("Of the %d workers that fit, none is faster at this job", others+1)
	default:
		e.detail("Of the %d workers that fit, %d should be faster at this job", others+1, faster)
	}
	switch {
	case !w.Connected:
		e.detail("Its worker has been lost, and --on-lost wait keeps the task there")
	case w.owner != "":
		e.detail("Its worker is yielding to its owner")
	case j.Samples > 0:
		left := c.left(first)
		e.detail("It has run for %s, and should need about %s more", about(c.ran(first).Seconds()), about(left))
		if stay := c.stayOf(w); stay != nil {
			e.detail("The forecast gives its worker a chance of %.0f%% of staying that long", 100*stay(0, left))
		}
	}
	for _, a := range r.attempts[1:] {
		e.detail("It also runs on %s: %s", a.Worker, a.why())
	}
}

// tellPlace says where a ready task stands within its job.
func (c *Core) tellPlace(j *job, task uint32, e *Explanation) {
	if worker, failed := j.Blamed[task]; failed {
		e.detail("It has failed on %s, so it is tried on another worker if there is one", worker)
	}
	if j.Losses.get(task) >= isolateAfter {
		e.detail("%d workers were lost while running it, so it shares no worker with another such task", j.Losses.get(task))
	}
	if j.plan != nil {
		if at, planned := j.plan.planned[task]; planned {
			e.detail("It is planned for %s, where it should end in about %s", at.worker.Name, about(at.at-c.seconds()))
			return
		}
	}
	before := j.Ready.Rank(task) - 1
	if j.line != nil {
		before = 0
		for other := range j.inLine() {
			if other == task {
				break
			}
			before++
		}
	}
	if before == 0 {
		e.detail("It is the next of its job")
	} else {
		e.detail("Of its own job, %s before it", english.Plural(int(before), "task comes", "tasks come"))
	}
}

// whyWaiting returns the main cause for which a job's tasks wait, and adds the rest to e.
func (c *Core) whyWaiting(j *job, e *Explanation) string {
	fit := c.ruleOut(j, e)
	c.listAhead(j, e)
	switch {
	case e.Workers == 0:
		e.remedy("Add a worker with `sheaf worker start`")
		return "no worker is connected"
	case len(fit) == 0 && len(e.RuledOut) == 1:
		return "no worker can run it, because " + e.RuledOut[0].Reason
	case len(fit) == 0:
		return fmt.Sprintf("none of the %s can run it", count(e.Workers, "worker"))
	case j.Ready.IsEmpty() && j.prefetched() == 0:
		return "they depend on tasks that have yet to succeed"
	case j.Spec.MaxRunning > 0 && j.allowance() == 0:
		e.remedy("Submit it with a higher --max-running")
		return fmt.Sprintf("it is at its limit of --max-running %d", j.Spec.MaxRunning)
	}
	for _, w := range fit {
		if w.free.Holds(j.Spec.Run.Needs) > 0 {
			return c.whyIdle(j, w, e)
		}
	}
	return c.whyBusy(j, fit, e)
}

// whyIdle is for a job that leaves room on a worker unused.
func (c *Core) whyIdle(j *job, w *worker, e *Explanation) string {
	switch other := w.reserved.job; {
	case other != nil && other != j:
		if c.config.Order.Backfill() != policy.NoBackfill {
			e.remedy("Tasks with a --time-limit under %s may fill the gap", about(w.reserved.due))
		}
		return fmt.Sprintf("the free slots of %s are kept for job %d, which is ahead and needs more", w.Name, other.ID)
	case j.Ready.AndCardinality(&j.wary) == j.Ready.GetCardinality() || j.doubts(w):
		return fmt.Sprintf("%s is free, but has been failing this job's tasks", w.Name)
	case j.policy.Planner != nil:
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
	held, slots, reserved := map[int64]int{}, 0, ""
	for _, w := range fit {
		slots += w.Machine.Capacity.CPUs
		for _, a := range w.attempts {
			if a.claimed && held[a.Job] == 0 {
				holders = append(holders, a.Job)
			}
			if a.claimed {
				held[a.Job] += a.job.Spec.Run.Needs.CPUs
			}
		}
		if w.reserved.job == j {
			reserved = w.Name
		}
	}
	slices.SortStableFunc(holders, func(a, b int64) int { return cmp.Compare(held[b], held[a]) })
	var shares []string
	for _, id := range holders[:min(len(holders), maxNamed)] {
		shares = append(shares, fmt.Sprintf("job %d holds %d", id, held[id]))
	}
	e.detail("Of the %s that it could use, %s", count(slots, "slot"), strings.Join(shares, ", "))
	if reserved != "" {
		e.detail("Slots that come free on %s are kept for it", reserved)
	}
	if e.remedy("Add workers with `sheaf worker start`"); len(e.Ahead) > 0 {
		e.remedy("A job with a --priority above %d goes before those ahead", c.job(e.Ahead[0].Job).Spec.Priority)
	}
	if len(fit) == 1 {
		return fmt.Sprintf("the one worker that fits, %s, has no room for a task", fit[0].Name)
	}
	return fmt.Sprintf("none of the %d workers that fit has room for a task", len(fit))
}

// listAhead names the jobs that are served first, and wait for workers that this one could use.
func (c *Core) listAhead(j *job, e *Explanation) {
	shares := map[*class]bool{}
	for _, other := range c.queue {
		if other == j || len(e.Ahead) == maxNamed {
			return
		}
		if _, known := shares[other.class]; !known {
			shares[other.class] = slices.ContainsFunc(c.workers, func(w *worker) bool {
				return w.takesWork() && j.class.score(w) != unfit && other.class.score(w) != unfit
			})
		}
		if other.waits() && shares[other.class] {
			e.Ahead = append(e.Ahead, Rival{other.ID, int64(other.Ready.GetCardinality())})
		}
	}
}

// ruleOut counts the workers that each thing keeps a job off, and returns those that are left.
func (c *Core) ruleOut(j *job, e *Explanation) (fit []*worker) {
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
		note(has.GPUs < needs.GPUs, obstacle{kind: fewGPUs})
		for i, condition := range k.require {
			note(!condition.Holds(match.FactsOf(w.Name, &w.Machine, w.vitals)), obstacle{failsCondition, i})
		}
		note(!k.seesDirectory(w), obstacle{kind: noDirectory})
		note(w.Restriction.Drain != 0, obstacle{kind: drained})
		note(!w.trusted(), obstacle{kind: quarantined})
		if note(w.owner != "", obstacle{kind: owned}); free {
			fit = append(fit, w)
		}
	}
	for _, o := range found {
		reason, remedy := k.explainOne(o, most)
		if e.RuledOut = append(e.RuledOut, Exclusion{reason, counts[o]}); remedy != "" {
			e.Remedies = append(e.Remedies, remedy)
		}
	}
	e.Fit = len(fit)
	return fit
}
