package jobcmd

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sheaf/client"
	"sheaf/internal/console"
)

const (
	// maxWatches is how many unfinished jobs of a workflow are watched at once. As many again may
	// be watched that have ended, for as long as their output takes.
	maxWatches = 8
	// surveyEvery is how often the other jobs are asked about, at most.
	surveyEvery = time.Second
)

// workflow follows several jobs on behalf of run.
type workflow struct {
	*app
	client         *client.Client
	quiet, private bool
	// members are in the order of their ids, so each is after those that it waits for.
	members []*member
	bar     *progress
	// floor is held by the member that is printing a task's output.
	floor        sync.Mutex
	disconnected atomic.Bool

	mu        sync.Mutex // guards obstacles, and each member's job
	obstacles map[client.Obstacle]bool
}

// member is one job of a workflow. The methods that a follower calls do nothing on a nil one.
type member struct {
	workflow *workflow
	follower *follower
	job      *client.Job
	// parents must end before it can start. previous, with --keep-order, is printed before it.
	parents  []*member
	previous *member

	watched, done bool
	speaking      bool // it has the floor
}

func (a *app) newWorkflow(c *client.Client, p *plan, jobs []client.Job, quiet, private bool) *workflow {
	w := &workflow{app: a, client: c, quiet: quiet, private: private, obstacles: map[client.Obstacle]bool{}}
	byName, places := map[string]*member{}, map[string]*place{}
	for i, d := range p.drafts {
		f := a.followerOf(c, &jobs[i], d, quiet)
		f.member, f.private = &member{workflow: w, follower: f, job: &jobs[i]}, private
		if !d.show.lineBuffer { // even a job's only task shares the terminal
			f.options.Output = client.WholeOutput
		}
		if into := filepath.Clean(d.show.into); d.deliver {
			places[into] = cmp.Or(places[into], &place{})
			f.delivery = &delivery{into: d.show.into, place: places[into]}
		} else {
			f.delivery = nil
		}
		if jobs[i].Obstacle != nil {
			w.obstacles[*jobs[i].Obstacle] = true
		}
		w.members, byName[d.spec.Name] = append(w.members, f.member), f.member
	}
	var ordered *member
	for _, d := range p.order {
		m := byName[d.spec.Name]
		for _, after := range d.spec.After {
			if after.Name != "" && after.For != client.WaitEach && after.For != client.WaitEachEnd {
				m.parents = append(m.parents, byName[after.Name])
			}
		}
		if d.show.keepOrder {
			m.previous, ordered = ordered, m
		}
	}
	slices.SortFunc(w.members, func(a, b *member) int { return cmp.Compare(a.job.ID, b.job.ID) })
	return w
}

func (m *member) id() int64 { return m.follower.target.job }

func (w *workflow) String() string {
	return fmt.Sprintf("jobs %d to %d", w.members[0].id(), w.members[len(w.members)-1].id())
}

// speak waits until no other job is in the middle of a task's output. pass ends the turn.
func (m *member) speak() {
	if m != nil && !m.speaking {
		m.workflow.floor.Lock()
		m.speaking = true
	}
}

func (m *member) pass() {
	if m != nil && m.speaking {
		m.speaking = false
		m.workflow.floor.Unlock()
	}
}

// isNews reports whether no other job has met an obstacle.
func (m *member) isNews(obstacle *client.Obstacle) bool {
	if m == nil {
		return true
	}
	m.workflow.mu.Lock()
	defer m.workflow.mu.Unlock()
	known := m.workflow.obstacles[*obstacle]
	m.workflow.obstacles[*obstacle] = true
	return !known
}

func (m *member) update(job *client.Job) {
	if m != nil {
		m.set(job)
		m.workflow.redraw()
	}
}

func (m *member) set(job *client.Job) {
	m.workflow.mu.Lock()
	defer m.workflow.mu.Unlock()
	m.job = job
}

func (m *member) ended() bool {
	m.workflow.mu.Lock()
	defer m.workflow.mu.Unlock()
	return m.job.State.Ended()
}

func (w *workflow) jobs() []*client.Job {
	w.mu.Lock()
	defer w.mu.Unlock()
	jobs := make([]*client.Job, len(w.members))
	for i, m := range w.members {
		jobs[i] = m.job
	}
	return jobs
}

func (w *workflow) redraw() {
	if w.quiet || !w.Animated() {
		return
	}
	const named = 3
	jobs, ended := w.jobs(), 0
	var running []string
	for _, job := range jobs {
		if job.State.Ended() {
			ended++
		} else if job.Tasks.Running > 0 {
			running = append(running, console.Inert(job.Name))
		}
	}
	about := fmt.Sprintf("%d/%d jobs", ended, len(jobs))
	if len(running) > named {
		running = append(running[:named], "…")
	}
	if len(running) > 0 {
		about += w.Err.Paint(console.Dim, " · ") + strings.Join(running, ", ")
	}
	w.bar.update(together(jobs), about)
}

// together is the status of some jobs as if they were one.
func together(jobs []*client.Job) *client.Job {
	all := &client.Job{State: client.Running}
	var open []*client.Job
	for _, job := range jobs {
		sum, t := &all.Tasks, job.Tasks
		sum.Total, sum.Waiting, sum.Running = sum.Total+t.Total, sum.Waiting+t.Waiting, sum.Running+t.Running
		sum.Succeeded, sum.Failed, sum.Cancelled = sum.Succeeded+t.Succeeded, sum.Failed+t.Failed, sum.Cancelled+t.Cancelled
		all.Held, all.Stranded, all.Fetching = all.Held+job.Held, all.Stranded+job.Stranded, all.Fetching+job.Fetching
		all.Transfer.FromServer += job.Transfer.FromServer + job.Transfer.FromPeers
		if !job.Started.IsZero() && (all.Started.IsZero() || job.Started.Before(all.Started)) {
			all.Started = job.Started
		}
		if job.Ended.After(all.Ended) {
			all.Ended = job.Ended
		}
		if !job.State.Ended() {
			open = append(open, job)
		}
	}
	if len(open) == 1 {
		all.ETA = open[0].ETA
	}
	// With nothing running, the first unfinished job says why: it waits for no other of them.
	if len(open) > 0 && all.Tasks.Running == 0 && open[0].State == client.Waiting {
		first := open[0]
		if all.State, all.Obstacle = client.Waiting, first.Obstacle; blocked(first) {
			all.After = slices.DeleteFunc(slices.Clone(first.After), func(d client.Dependency) bool { return d.Job >= jobs[0].ID })
			all.Blocked = all.Tasks.Waiting * int64(min(len(all.After), 1))
		}
	}
	return all
}

// attend follows the jobs, and cancels them if it stops early.
func (w *workflow) attend(ctx context.Context) error {
	w.bar = startProgress(w.Console, w.quiet)
	w.redraw()
	err := w.follow(ctx)
	last := w.members[0].follower
	if i := slices.IndexFunc(w.members, func(m *member) bool { return m.follower.stuck.Load() }); i >= 0 {
		last = w.members[i].follower
	} else {
		w.bar.stop()
	}
	if err == nil {
		return w.summarize(ctx)
	}
	if hungUp(ctx) && !w.private {
		last.lastWords("%s go on; follow them with `sheaf graph %d%s` and `sheaf wait%[3]s`", w, w.members[0].id(), w.GridFlag())
		return err
	}
	switch left, cancelErr := w.cancel(context.WithoutCancel(ctx)); {
	case cancelErr != nil && !w.private:
		last.lastWords("not every job is cancelled (%v): do it with `sheaf cancel %s%s`", plainly(cancelErr), joinIDs(left, " "), w.GridFlag())
	case cancelErr != nil || ctx.Err() == nil:
	case w.private:
		last.lastWords("interrupted with %s", progressOf(together(w.jobs())))
	default:
		last.lastWords("interrupted, and cancelled %s with %s", w, progressOf(together(w.jobs())))
	}
	return err
}

// cancel goes from the last job to the first, so that no job's end starts or strands another. After an
// error it returns the jobs that are left.
func (w *workflow) cancel(ctx context.Context) (left []int64, err error) {
	for _, m := range slices.Backward(w.members) {
		if m.done && m.job.State == client.Succeeded {
			continue
		}
		if err == nil {
			briefly, stop := context.WithTimeout(ctx, cancelTimeout)
			var change *client.Change
			if change, err = w.client.Cancel(briefly, m.id(), ""); err == nil {
				m.set(&change.Job)
			}
			stop()
		}
		if err != nil {
			left = append(left, m.id())
		}
	}
	if err == nil {
		w.Parting.Store(nil)
	}
	return left, err
}

// follow returns once every job has been followed to its end, or soon after the first error.
func (w *workflow) follow(ctx context.Context) (failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	type result struct {
		*member
		err error
	}
	results, survey := make(chan result), time.NewTimer(surveyEvery)
	defer survey.Stop()
	for open := 0; ; {
		unseen := false // some job may be running unwatched
		for _, m := range w.members {
			switch {
			case failure != nil || m.watched || slices.ContainsFunc(m.parents, func(p *member) bool { return !p.done }):
			case m.previous != nil && !m.previous.done, open >= maxWatches && (open >= 2*maxWatches || !m.ended()):
				unseen = true
			default:
				m.watched, open = true, open+1
				go func() {
					_, err := m.follower.follow(ctx)
					results <- result{m, err}
				}()
			}
		}
		if open == 0 {
			return failure
		}
		select {
		case r := <-results:
			if r.done, open = r.err == nil, open-1; r.err != nil {
				failure = cmp.Or(failure, r.err)
				stop()
			}
		case <-survey.C:
			began := time.Now()
			if unseen {
				w.survey(ctx)
			}
			survey.Reset(max(surveyEvery, 10*time.Since(began)))
		}
	}
}

// survey learns the status of the jobs that are not watched. It leaves errors to the watches.
func (w *workflow) survey(ctx context.Context) {
	ctx, stop := context.WithTimeout(ctx, 2*surveyEvery)
	defer stop()
	jobs, err := w.client.Jobs(ctx, client.JobsOptions{})
	unfinished := map[int64]*client.Job{}
	for i, job := range jobs {
		unfinished[job.ID] = &jobs[i]
	}
	for _, m := range w.members {
		job := unfinished[m.id()]
		if err == nil && job == nil && !m.watched && !m.ended() {
			job, err = w.client.Job(ctx, m.id())
		}
		if job != nil && !m.watched {
			m.set(job)
		}
	}
}
