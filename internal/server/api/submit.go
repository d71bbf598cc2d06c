package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/refusal"
	"sheaf/internal/server/build"
	"sheaf/internal/server/grid"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// This file accepts jobs: several that wait for each other, or one as a workflow by itself.

const maxKey = 128

func (c *call) submit() error {
	var request client.JobSpec
	if err := c.decode(&request); err != nil {
		return err
	}
	jobs, err := c.accept([]client.JobSpec{request})
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return refusal.New(refused.Code, "%s", refused.Message)
	} else if err != nil {
		return err
	}
	return c.reply(jobs[0])
}

func (c *call) submitWorkflow() error {
	var request struct {
		Jobs []client.JobSpec `json:"jobs"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	if len(request.Jobs) == 0 || len(request.Jobs) > spec.MaxJobs {
		return refusal.New(client.CodeInvalid, "a workflow has from 1 to %d jobs, and this one has %d", spec.MaxJobs, len(request.Jobs))
	}
	jobs, err := c.accept(request.Jobs)
	if err != nil {
		return err
	}
	return c.reply(jobs)
}

// accept submits all of some jobs, or none.
func (c *call) accept(requests []client.JobSpec) (jobs []*client.Job, err error) {
	key := c.r.Header.Get("Idempotency-Key")
	if len(key) > maxKey {
		return nil, refusal.New(client.CodeInvalid, "the Idempotency-Key is longer than %d bytes", maxKey)
	}
	c.Collecting.RLock()
	defer c.Collecting.RUnlock()
	drafts := make([]*build.Draft, len(requests))
	for i := range requests {
		drafts[i] = &build.Draft{Request: &requests[i]}
		if err := c.prepare(drafts[i], keyOf(key, i)); err != nil {
			return nil, blame(drafts[i], err)
		}
	}
	for _, d := range drafts {
		if err := d.Resolve(drafts, c.earlier); err != nil {
			return nil, blame(d, err)
		}
	}
	line, err := build.LineUp(drafts, c.Rules().Config)
	if err != nil {
		return nil, err
	}
	if err := c.Do(func() error { return c.enter(drafts, line, key) }); err != nil {
		return nil, err
	}
	for _, d := range drafts {
		status, err := c.status(d.ID)
		if err != nil {
			return nil, err
		}
		status.Warnings, jobs = d.Warnings, append(jobs, status)
	}
	return jobs, nil
}

// keyOf is the idempotency key of a request's job at some place.
func keyOf(key string, place int) string {
	if key == "" || place == 0 {
		return key
	}
	return fmt.Sprint(key, "\x00", place)
}

// blame makes an error a refusal of one job of a request.
func blame(d *build.Draft, err error) error {
	if errors.Is(err, grid.ErrStopped) || errors.Is(err, context.Canceled) || errors.Is(err, blob.ErrUnavailable) {
		return err
	}
	return &client.Error{Code: cmp.Or(refusal.Code(err), client.CodeInvalid), Message: err.Error(), Job: d.Request.Name}
}

// builder is for a submission with some idempotency key.
func (c *call) builder(key string) *build.Builder {
	rules := c.Rules()
	return &build.Builder{
		Context: c.ctx, Owner: c.grant.Name, Rules: rules.Config, DefaultPolicy: rules.DefaultPolicy(), Stored: c.measurer(),
		Bundles: func(names []string) ([]spec.Bundle, error) { return c.resolveBundles(names, key) },
	}
}

func (c *call) prepare(d *build.Draft, key string) (err error) {
	b := c.builder(key)
	if d.Job, d.Warnings, err = b.Job(d.Request); err != nil {
		return err
	}
	if err := c.sign(d.Job, d.Request.Signature); err != nil {
		return err
	}
	d.Warnings = append(d.Warnings, c.warnOfNobody(d.Job)...)
	if d.Request.Resume != 0 {
		old, err := c.ended(d.Request.Resume)
		if err != nil {
			return err
		} else if d.Done, err = b.Resumed(old, d.Job); err != nil {
			return err
		}
	}
	if d.Hints, err = build.Hints(c.ctx, c.Contents, d.Job); err != nil {
		return err
	}
	return b.Rules.Check(d.Job) // as Submit will, when it is too late to refuse a workflow whole
}

// earlier returns a job that the caller may access, or else nil.
func (c *call) earlier(id int64) (job *spec.Job, err error) {
	err = c.Read(func() error {
		if found := c.Core.Spec(id); found != nil && c.mayAccess(found) {
			job = found
		}
		return nil
	})
	return job, err
}

// enter gives the core the jobs, inside a round. A repeat is answered even on a full disk, since its
// jobs have been accepted.
func (c *call) enter(drafts, line []*build.Draft, key string) error {
	_, repeated := c.Core.Submitted(c.grant.Name, key)
	if err := c.CheckSpace(0); err != nil && !repeated {
		return err
	}
	for _, d := range line { // of all that Submit checks, only this can have changed since the job was built
		if _, err := c.Rules().Policy(d.Job.Policy); err != nil && !repeated {
			return blame(d, err)
		}
	}
	for _, d := range line {
		for i, parent := range d.Parents {
			if parent != nil {
				d.Job.After[i].Job = parent.ID
			}
		}
		key := keyOf(key, slices.Index(drafts, d))
		if repeated {
			if d.ID, _ = c.Core.Submitted(c.grant.Name, key); !build.SameRequest(c.Core.Spec(d.ID), d.Job) {
				return refusal.New(client.CodeConflict, "that Idempotency-Key was used for job %d, which is another job", d.ID)
			}
			continue
		}
		var err error
		if d.ID, err = c.Core.Submit(d.Job, key, d.Done); err != nil {
			return err
		}
		c.Core.Inform(d.ID, d.Profile)
		for _, on := range d.Job.After {
			if other := c.Core.Spec(on.Job); on.Outputs && other != nil && other.Owner != d.Job.Owner {
				c.Audit(c.actor(), "job.read", fmt.Sprint(on.Job), fmt.Sprintf("outputs of %s, for job %d", other.Owner, d.ID))
			}
		}
	}
	return nil
}

// ended returns the tasks of a job that is to be resumed.
func (c *call) ended(earlier int64) (old *core.TasksView, err error) {
	err = c.Read(func() (err error) {
		status, err := c.Core.Job(earlier)
		if err != nil || !c.mayAccess(status.Spec) {
			return refusal.New(client.CodeNotFound, "there is no job %d to resume", earlier)
		}
		if !status.Status.Final() {
			return refusal.New(client.CodeConflict, "job %d cannot be resumed before it has ended", earlier)
		}
		old, err = c.Core.Tasks(earlier)
		return err
	})
	return old, err
}

// sign gives a job that is otherwise complete its signature: the one that the request has, or
// else the server's on the caller's behalf.
func (c *call) sign(job *spec.Job, signature []byte) (err error) {
	job.Run.Signature, err = c.Registry.Authority.Countersign(job, c.grant, signature)
	if errors.Is(err, trust.ErrNotAsSigned) {
		return refusal.New(client.CodeInvalid, "the job's signature is not this login's for this job: use the same version of sheaf as the server, "+
			"or log in again")
	}
	return err
}

// warnOfNobody is for a job that would work in its user's directory without that user's rights.
func (c *call) warnOfNobody(job *spec.Job) (warnings []string) {
	if job.Run.Sandboxed() {
		return nil
	}
	demotes := func(w core.WorkerView) bool {
		m := &w.Machine
		return w.Connected && m.UID == "0" && !m.AllowRoot && (job.Owner != trust.Owner || c.ServerAccounts().On(m.Host) == "")
	}
	_ = c.Read(func() error { // a grid that has stopped refuses the job
		if c.AccountsOf(job.Owner).Mapped == "" && slices.ContainsFunc(c.Core.Workers(), demotes) {
			warnings = []string{fmt.Sprintf("workers that are root run the tasks of %s as nobody, who may not be able to use this directory: "+
				"use --sandbox, or have an administrator run `sheaf user set %[1]s --account LOCAL`", job.Owner)}
		}
		return nil
	})
	return warnings
}
