package server

import (
	"cmp"
	"errors"
	"slices"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
)

const (
	// defaultEnded is how many ended jobs a listing has, unless asked.
	defaultEnded = 20
	// maxExplained is how many jobs of a listing are examined for obstacles and their ends.
	maxExplained = 100
)

// describe gives a job's whole status. The caller holds mu.
func (g *grid) describe(id int64) (*client.Job, error) {
	view, err := g.core.Job(id)
	if err != nil {
		return nil, err
	}
	return present.Job(view, g.core.Outlook(id)), nil
}

func (g *grid) status(id int64) (job *client.Job, err error) {
	err = g.read(func() (err error) {
		job, err = g.describe(id)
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

func (c *call) listJobs() error {
	ended, err := c.number("ended", defaultEnded)
	unfinished, otherErr := c.limit("unfinished")
	if err = cmp.Or(err, otherErr); err != nil {
		return err
	}
	var jobs []*client.Job
	err = c.read(func() error {
		ids := c.core.FirstUnfinished(unfinished, c.mayAccess)
		if unfinished == noLimit { // of a whole listing, the newest are examined
			slices.SortFunc(ids, func(a, b int64) int { return cmp.Compare(b, a) })
		}
		for i, id := range ids {
			if i >= maxExplained {
				jobs = append(jobs, present.Job(c.core.Brief(id), core.Outlook{}))
			} else if job, err := c.describe(id); err == nil {
				jobs = append(jobs, job)
			}
		}
		for view := range c.core.JobsWhere(func(job *spec.Job, over bool) bool { return over && ended != 0 && c.mayAccess(job) }) {
			jobs, ended = append(jobs, present.Job(view, core.Outlook{})), ended-1
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(jobs, func(a, b *client.Job) int { return cmp.Compare(a.ID, b.ID) })
	return replyLines(c, jobs)
}

func change(action core.Action) func(*call) error {
	return func(c *call) error {
		var request struct {
			Tasks     string `json:"tasks"`
			Cancelled bool   `json:"cancelled"`
		}
		id, job, err := c.job()
		if err = cmp.Or(err, c.decode(&request)); err != nil {
			return err
		}
		if request.Cancelled && action != core.Retry {
			return refusal.New(client.CodeInvalid, "only a retry takes \"cancelled\"")
		}
		if action == core.Retry && job.Run.Interactive() {
			return refusal.New(client.CodeConflict, "job %d was interactive, and nobody would be attached to it: start another with `sheaf shell`", id)
		}
		change := core.Change{Job: id, Action: action, Cancelled: request.Cancelled}
		if request.Tasks != "" {
			if change.Tasks, err = selectTasks(job, request.Tasks); err != nil {
				return err
			}
		}
		var answer client.Change
		if answer.Changed, err = c.applyChange(job, change); err != nil {
			return err
		}
		status, err := c.status(id)
		if err != nil {
			return err
		}
		answer.Job = *status
		return c.reply(answer)
	}
}

// applyChange gives a job that a retry revives its profile in the same round, or its first tasks
// would start in the wrong order. Should that fail, the core asks for the profile itself.
func (c *call) applyChange(job *spec.Job, change core.Change) (changed int64, err error) {
	var profile *core.Profile
	if change.Action == core.Retry && (job.Size != nil || job.Power != nil || job.Parents != nil) {
		profile, _ = c.profile(c.ctx, change.Job, job)
	}
	err = c.do(func() (err error) {
		before, _ := c.core.Job(change.Job)
		ended := before.Status.Final()
		if changed, err = c.core.Change(change); err == nil && ended && profile != nil {
			c.core.Inform(change.Job, profile)
		} else if errors.Is(err, core.ErrResident) {
			return refusal.New(client.CodeConflict, "%v", err)
		}
		return err
	})
	return changed, err
}
