package api

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/build"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file changes jobs.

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
		profile, _ = c.Profile(c.ctx, change.Job, job)
	}
	err = c.Do(func() (err error) {
		before, _ := c.Core.Job(change.Job)
		ended := before.Status.Final()
		if change.Action == core.Release || change.Action == core.Retry {
			c.Pardon(change.Job)
		}
		if changed, err = c.Core.Change(change); err == nil && ended && profile != nil {
			c.Core.Inform(change.Job, profile)
		} else if errors.Is(err, core.ErrResident) {
			return refusal.New(client.CodeConflict, "%v", err)
		}
		return err
	})
	return changed, err
}

func (c *call) alterJob() error {
	var request client.Alteration
	id, _, err := c.job()
	if err = cmp.Or(err, c.decode(&request)); err != nil {
		return err
	}
	err = c.Do(func() error {
		stored := c.Core.Spec(id)
		if stored == nil {
			return core.ErrNoJob
		}
		job := *stored
		if err := cmp.Or(build.AlterScheduling(&job, &request), c.alterWaits(&job, request.After), c.alterProcess(&job, &request)); err != nil {
			return err
		}
		if _, err := c.Rules().Layout.Admit(&job); err != nil {
			return refusal.Invalid(err)
		}
		if err := c.Core.Alter(id, &job); errors.Is(err, core.ErrEnded) || errors.Is(err, core.ErrUnderWay) {
			return refusal.New(client.CodeConflict, "%v", err)
		} else if err != nil {
			return refusal.Invalid(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.showJob()
}

func (c *call) alterWaits(job *spec.Job, after []client.Dependency) error {
	if after != nil {
		job.After = nil
	}
	for _, d := range after {
		if on := c.Core.Spec(d.Job); on == nil || !c.mayAccess(on) {
			return refusal.New(client.CodeInvalid, "there is no job %s to wait for; `sheaf status` lists the jobs", cmp.Or(d.Name, fmt.Sprint(d.Job)))
		}
		job.After = append(job.After, build.Dependency(d))
	}
	return nil
}

func (c *call) alterProcess(job *spec.Job, r *client.Alteration) error {
	if changed, err := build.AlterProcess(job, r, c.grant.Name); !changed {
		return err
	}
	return c.sign(job, nil)
}

// lastCopies is how long forgetting a job waits for its copies to die.
const lastCopies = 2 * time.Second

func (c *call) forgetJob() error {
	id, _, err := c.job()
	if err != nil {
		return err
	}
	// The copies that lost its last races are gone within moments.
	for deadline := time.Now().Add(lastCopies); ; time.Sleep(watchPeek) {
		forgotten, freed, err := c.Forget(c.ctx, []int64{id})
		if err != nil {
			return err
		}
		if len(forgotten) > 0 {
			return c.reply(client.Forgotten{Job: id, Freed: freed})
		}
		var needer int64
		var hidden bool
		_ = c.Read(func() error { needer = c.Core.Needer(id); hidden = c.hidden(needer); return nil }) // or else the next try fails
		if hidden {
			return refusal.New(client.CodeConflict, "another user's job waits for job %d, and could still run or be retried: ask an administrator", id)
		} else if needer != 0 {
			return refusal.New(client.CodeConflict, "job %d waits for job %d, and could still run or be retried: forget that one first", needer, id)
		}
		if job, err := c.status(id); err != nil || !job.State.Ended() || time.Now().After(deadline) {
			return refusal.New(client.CodeConflict, "job %d has tasks or copies that have not ended: cancel it first, or wait", id)
		}
	}
}

var proofFile = regexp.MustCompile(`^` + regexp.QuoteMeta(wire.ProofPrefix) + `[A-Za-z0-9]{16,64}$`)

// prove asks the workers that lack a job's directory whether they see a file that
// the submitter has just made there.
func (c *call) prove() error {
	var request struct {
		File string `json:"file"`
	}
	id, job, err := c.job()
	if err = cmp.Or(err, c.decode(&request)); err != nil {
		return err
	}
	if !proofFile.MatchString(request.File) {
		return refusal.New(client.CodeInvalid, "the file must be named %s and 16 to 64 random letters", wire.ProofPrefix)
	}
	question := wire.Question{Proof: strings.TrimSuffix(job.Run.Dir, "/") + "/" + request.File, User: job.Owner}
	status, err := c.status(id)
	if err == nil {
		err = c.Read(func() error { question.Accounts = c.AccountsOf(job.Owner); return nil })
	}
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	var sharing []string
	for _, worker := range status.Unshared {
		wg.Go(func() {
			answer := c.Ask(c.ctx, worker, question)
			if answer != nil && answer.Seen {
				mu.Lock()
				defer mu.Unlock()
				sharing = append(sharing, worker)
			}
		})
	}
	wg.Wait()
	if err := c.Do(func() error { return c.Core.Share(id, sharing) }); err != nil {
		return err
	}
	return c.showJob()
}
