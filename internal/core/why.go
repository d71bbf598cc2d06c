package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// An explanation names at most so many jobs or workers of a kind, and goes past at most so many
// tasks, since it holds up the scheduler.
const (
	maxNamed   = 5
	maxCounted = 10_000
)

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

// Rival is a job, its user, and how many of its tasks wait.
type Rival struct {
	Job, Waiting int64
	User         string
}

func (e *Explanation) detail(format string, args ...any) {
	e.Details = append(e.Details, fmt.Sprintf(format, args...))
}

func (e *Explanation) remedy(format string, args ...any) {
	e.Remedies = append(e.Remedies, fmt.Sprintf(format, args...))
}

func count[N int | int64 | uint64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, noun+"s")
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
	if v.Suspended > 0 {
		e.remedy("`sheaf release %d` lets its %s go on", id, count(v.Suspended, "suspended task"))
	}
	if v.Halted > 0 {
		e.detail("--hold-on has held %s: `sheaf tasks %d --state held` says why", count(v.Halted, "task"), id)
	}
	if v.Held > 0 {
		e.remedy("`sheaf release %d` lets its %s start", id, count(v.Held, "held task"))
	}
	if v.Failed > v.Stranded {
		e.remedy("`sheaf status %d` shows why %s failed, and `sheaf retry %[1]d` runs them again", id, count(v.Failed-v.Stranded, "task"))
	}
	j.tellStranded(j.Stranded, e)
	c.whereRunning(j, e)
	if _, fetching := j.transfer(); fetching > 0 {
		e.detail("%s still fetching inputs", english.Plural(int(fetching), "task is", "tasks are"))
	}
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
	switch r := j.raceOf(task); {
	case j.Succeeded.Contains(task):
		e.Status, e.Summary = IsSucceeded, fmt.Sprintf("Task %s has succeeded", name)
	case j.Stranded.Contains(task):
		e.Status, e.Summary = IsFailed, fmt.Sprintf("Task %s failed without running, because what it waits for did not succeed", name)
		j.tellStranded(roaring.BitmapOf(task), e)
	case j.Failed.Contains(task):
		e.Status, e.Summary = IsFailed, fmt.Sprintf("Task %s has failed", name)
		e.remedy("`sheaf logs %s --stderr` shows what it wrote, and `sheaf retry %[1]s` runs it again", name)
	case j.Skipped.Contains(task):
		e.Status, e.Summary = IsCancelled, fmt.Sprintf("Task %s was left out, because the job reached --max-failures %d", name, j.Spec.MaxFailures)
	case j.Cancelled.Contains(task):
		e.Status, e.Summary = IsCancelled, fmt.Sprintf("Task %s was cancelled", name)
	case r != nil && r.running() && r.attempts[0].frozen():
		e.Status, e.Summary = IsRunning, fmt.Sprintf("Task %s is suspended on %s", name, r.attempts[0].Worker)
		e.remedy("`sheaf release %s` lets it go on", name)
	case r != nil && r.running():
		e.Status, e.Summary = IsRunning, fmt.Sprintf("Task %s runs on %s: %s", name, r.attempts[0].Worker, r.attempts[0].why())
		c.tellRace(r, e)
	case j.Held.Contains(task):
		e.Status, e.Summary = IsHeld, fmt.Sprintf("Task %s is held", name)
		if j.Halted.Contains(task) {
			e.Summary += ", by --hold-on, after it failed"
		}
		e.remedy("`sheaf release %s` lets it start", name)
	case r != nil:
		e.Summary = fmt.Sprintf("Task %s has been sent ahead to %s, and starts there when a slot is free", name, r.attempts[0].Worker)
	case j.Blocked.Contains(task):
		e.Summary = fmt.Sprintf("Task %s waits for %s", name, j.whyBlocked(task))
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
	switch r := j.regime; {
	case e.Status.Final() || e.Status == IsHeld || j.Spec.Nodes > 0:
	case r.Policy != "":
		e.detail("Its policy %s has chosen %s, because %s", j.Spec.Policy, r.Policy, r.Reason)
	case j.own.Trigger == nil && (e.Fit > 0 || e.Status == IsRunning):
		e.detail("Its policy is %s: %s", j.own.Name, j.own.Summary)
	}
}

// whereRunning groups a job's attempts by the reason for their place.
func (c *Core) whereRunning(j *job, e *Explanation) {
	var reasons []string
	tasks, workers := map[string]int{}, map[string][]string{}
	attempts := c.claimedBy(j)
	slices.SortFunc(attempts, func(a, b *attempt) int { return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Attempt, b.Attempt)) })
	for _, a := range attempts {
		if why := a.why(); a.race != nil {
			if tasks[why] += a.count(); tasks[why] == a.count() {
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
	case first.staging:
		e.detail("It is still fetching its inputs, which should take about %s more", about(c.fetchLeft(first)))
	case j.Samples > 0:
		left := c.left(first)
		e.detail("It has run for %s, and should need about %s more", about(c.ran(first).Seconds()), about(left))
		if stay := c.stayOf(w); stay != nil {
			e.detail("The forecast gives its worker a chance of %.0f%% of staying that long", 100*stay(0, left))
		}
	}
	var members []string
	for _, m := range c.members(first) {
		members = append(members, m.Worker)
	}
	if len(members) > maxNamed {
		members = append(members[:maxNamed], "others")
	}
	if members != nil {
		e.detail("It also holds %s", english.OxfordWordSeries(members, "and"))
	}
	if first.Queue != "" {
		e.detail("It runs in the queue %s", first.Queue)
	}
	if first.More != nil {
		e.detail("It is in a batch of %d", first.count())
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
	before, walked := j.Ready.Rank(task)-1, j.line != nil || j.high != nil
	if walked {
		before = 0
		for other := range j.inLine() {
			if other == task || before == maxCounted {
				break
			}
			before++
		}
	}
	switch {
	case before == 0:
		e.detail("It is the next of its job")
	case before == 1:
		e.detail("Of its own job, 1 task comes before it")
	case walked && before == maxCounted:
		e.detail("Of its own job, at least %s come before it", count(before, "task"))
	default:
		e.detail("Of its own job, %s come before it", count(before, "task"))
	}
}
