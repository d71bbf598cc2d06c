package server

import (
	"cmp"
	"errors"
	"fmt"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/build"
	"sheaf/internal/spec"
)

func (c *call) alterJob() error {
	var request client.Alteration
	id, _, err := c.job()
	if err = cmp.Or(err, c.decode(&request)); err != nil {
		return err
	}
	err = c.do(func() error {
		stored := c.core.Spec(id)
		if stored == nil {
			return core.ErrNoJob
		}
		job := *stored
		if err := cmp.Or(build.AlterScheduling(&job, &request), c.alterWaits(&job, request.After), c.alterProcess(&job, &request)); err != nil {
			return err
		}
		if _, err := c.scheduler().Layout.Admit(&job); err != nil {
			return refusal.Invalid(err)
		}
		if err := c.core.Alter(id, &job); errors.Is(err, core.ErrEnded) || errors.Is(err, core.ErrUnderWay) {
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
		if on := c.core.Spec(d.Job); on == nil || !c.mayAccess(on) {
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
