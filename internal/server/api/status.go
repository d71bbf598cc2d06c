package api

import (
	"cmp"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
)

// This file shows the state of jobs.

// describe gives a job's whole status. The caller holds the lock.
func (c *call) describe(id int64) (*client.Job, error) {
	view, err := c.Core.Job(id)
	if err != nil {
		return nil, err
	}
	return c.showView(view, c.Core.Outlook(id)), nil
}

// showView names no job that the caller may not see, and adds what the core does not know of why a job
// waits. The caller holds the lock.
func (c *call) showView(view core.JobView, outlook core.Outlook) *client.Job {
	job := present.Job(view, outlook)
	job.Dependents = slices.DeleteFunc(job.Dependents, c.hidden)
	for i := range job.After {
		if c.hidden(job.After[i].Job) { // an administrator has made it wait
			job.After[i].Name = ""
		}
	}
	if fault := c.Fault(job.ID); fault != "" && job.Tasks.Waiting > 0 {
		job.Obstacle = &client.Obstacle{Reason: fault, Lasting: true}
	} else if job.Obstacle != nil && strings.HasPrefix(job.Obstacle.Reason, noWorker) && c.pilotsCome() {
		job.Obstacle.Reason = noWorker + " yet; " + pilotsStart
	}
	return job
}

// hidden reports whether there is a job that the caller may not know of. The caller holds the lock.
func (c *call) hidden(id int64) bool {
	job := c.Core.Spec(id)
	return job != nil && !c.mayAccess(job)
}

func (c *call) status(id int64) (job *client.Job, err error) {
	err = c.Read(func() (err error) {
		job, err = c.describe(id)
		return err
	})
	return job, err
}

func (c *call) showJob() error {
	id, _, err := c.job()
	if err != nil {
		return err
	}
	job, err := c.status(id)
	if err != nil {
		return err
	}
	return c.reply(job)
}

const (
	// defaultEnded is how many ended jobs a listing has, unless asked.
	defaultEnded = 20
	// maxExplained is how many jobs of a listing are examined for obstacles and their ends.
	maxExplained = 100
)

func (c *call) listJobs() error {
	ended, err := c.number("ended", defaultEnded)
	unfinished, otherErr := c.limit("max_unfinished")
	if err = cmp.Or(err, otherErr); err != nil {
		return err
	}
	var jobs []*client.Job
	err = c.Read(func() error {
		ids := c.Core.FirstUnfinished(unfinished, c.mayAccess)
		if unfinished == noLimit { // of a whole listing, the newest are examined
			slices.SortFunc(ids, func(a, b int64) int { return cmp.Compare(b, a) })
		}
		for i, id := range ids {
			if i >= maxExplained {
				jobs = append(jobs, c.showView(c.Core.Brief(id), core.Outlook{}))
			} else if job, err := c.describe(id); err == nil {
				jobs = append(jobs, job)
			}
		}
		if ended == 0 {
			return nil
		}
		for view := range c.Core.JobsWhere(func(job *spec.Job, over bool) bool { return over && c.mayAccess(job) }) {
			if jobs, ended = append(jobs, c.showView(view, core.Outlook{})), ended-1; ended == 0 {
				break
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(jobs, func(a, b *client.Job) int { return cmp.Compare(a.ID, b.ID) })
	return replyLines(c, jobs)
}

func (c *call) why() error {
	id, job, err := c.job()
	if err != nil {
		return err
	}
	explain := func() (*core.Explanation, error) { return c.Core.Why(id) }
	if index := c.r.URL.Query().Get("task"); index != "" {
		tasks, err := selectTasks(job, index)
		if err != nil {
			return err
		} else if tasks.GetCardinality() != 1 {
			return refusal.New(client.CodeInvalid, "why explains a job or one task, and %s is %d tasks", index, tasks.GetCardinality())
		}
		explain = func() (*core.Explanation, error) { return c.Core.WhyTask(id, tasks.Minimum()) }
	}
	var e *core.Explanation
	var fault string
	if err := c.Read(func() (err error) { e, err = explain(); fault = c.Fault(id); return err }); err != nil {
		return err
	}
	if fault != "" && e.Status == core.IsHeld {
		e.Details = append(e.Details, fault)
	} else if strings.Contains(e.Summary, noWorker) && c.pilotsCome() {
		e.Remedies = []string{"Wait: " + pilotsStart}
	}
	return c.reply(present.Explanation(e))
}
