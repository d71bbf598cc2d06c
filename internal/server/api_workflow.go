package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/codec"
	"sheaf/internal/core"
	"sheaf/internal/spec"
	"sheaf/policy"
)

// This file accepts jobs: several that wait for each other, or one as a workflow by itself.

const maxKey = 128

// draft is a job on its way to being accepted.
type draft struct {
	request  *client.JobSpec
	job      *spec.Job
	warnings []string
	done     *roaring.Bitmap
	hints    core.Hints
	profile  *core.Profile
	// parents has, for each of the job's dependencies, the draft that it is on, or nil for an earlier job.
	parents []*draft
	id      int64
}

func (c *call) submit() error {
	var request client.JobSpec
	if err := c.decode(&request); err != nil {
		return err
	}
	jobs, err := c.accept([]client.JobSpec{request})
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refuse(refusal.Code, "%s", refusal.Message)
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
		return refuse(client.CodeInvalid, "a workflow has from 1 to %d jobs, and this one has %d", spec.MaxJobs, len(request.Jobs))
	}
	jobs, err := c.accept(request.Jobs)
	if err != nil {
		return err
	}
	return c.reply(jobs)
}

// refuse makes an error a refusal of this job.
func (d *draft) refuse(err error) error {
	if errors.Is(err, errStopped) || errors.Is(err, context.Canceled) {
		return err
	}
	refusal := &client.Error{Code: client.CodeInvalid, Message: err.Error(), Job: d.request.Name}
	if coded, ok := errors.AsType[*client.Error](err); ok {
		refusal.Code = coded.Code
	}
	return refusal
}

// accept submits all of some jobs, or none.
func (c *call) accept(requests []client.JobSpec) (jobs []*client.Job, err error) {
	key := c.r.Header.Get("Idempotency-Key")
	if len(key) > maxKey {
		return nil, refuse(client.CodeInvalid, "the Idempotency-Key is longer than %d bytes", maxKey)
	}
	c.collecting.RLock()
	defer c.collecting.RUnlock()
	drafts := make([]*draft, len(requests))
	for i := range requests {
		drafts[i] = &draft{request: &requests[i]}
		if err := c.prepare(drafts[i], keyOf(key, i)); err != nil {
			return nil, drafts[i].refuse(err)
		}
	}
	for _, d := range drafts {
		if err := c.resolve(d, drafts); err != nil {
			return nil, d.refuse(err)
		}
	}
	line, err := c.lineUp(drafts)
	if err != nil {
		return nil, err
	}
	if err := c.do(func() error { return c.enter(drafts, line, key) }); err != nil {
		return nil, err
	}
	for _, d := range drafts {
		status, err := c.status(d.id)
		if err != nil {
			return nil, err
		}
		status.Warnings, jobs = d.warnings, append(jobs, status)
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

func (c *call) prepare(d *draft, key string) (err error) {
	if d.job, d.warnings, err = c.buildJob(d.request, key); err != nil {
		return err
	}
	if err := c.sign(d.job, d.request.Signature); err != nil {
		return err
	}
	d.warnings = append(d.warnings, c.warnOfNobody(d.job)...)
	if d.request.Resume != 0 {
		if d.done, err = c.doneIn(d.request.Resume, d.job); err != nil {
			return err
		}
	}
	if d.hints, err = c.hints(c.ctx, d.job); err != nil {
		return err
	}
	return c.scheduler().Check(d.job)
}

// resolve finds and checks what a job waits for.
func (c *call) resolve(d *draft, all []*draft) error {
	givers := map[string]string{}
	for i, asked := range d.request.After {
		var on *spec.Job
		var parent *draft
		name := fmt.Sprint("job ", asked.Job)
		if asked.Job == 0 {
			named := func(other *draft) bool { return other.request.Name == asked.Name && asked.Name != "" }
			at := slices.IndexFunc(all, named)
			if at < 0 || slices.ContainsFunc(all[at+1:], named) {
				return fmt.Errorf("it waits for %q, and the workflow needs exactly one job of that name", asked.Name)
			}
			parent, on, name = all[at], all[at].job, asked.Name
		} else if err := c.read(func() error { on = c.core.Spec(asked.Job); return nil }); err != nil {
			return err
		} else if on == nil || !c.mayAccess(on) {
			return fmt.Errorf("there is no job %d to wait for; `sheaf status` lists the jobs", asked.Job)
		}
		if err := d.job.After[i].Check(d.job, on, name); err != nil {
			return err
		}
		d.parents = append(d.parents, parent)
		d.remarkOn(d.job.After[i], on, name, givers)
	}
	return nil
}

// remarkOn warns of a dependency that is allowed, and is most likely a mistake. Givers has, for each
// output that the job takes so far, the name of the job that gives it.
func (d *draft) remarkOn(after spec.Dependency, on *spec.Job, name string, givers map[string]string) {
	if after.For.ByTask() && len(d.job.Sources) == 0 && on.Sources.Count() > 1 {
		d.warnings = append(d.warnings, fmt.Sprintf("--after-each: this job has one task, and %s has %d: for one after each of them, "+
			"give it the same --range, --each, --table or --param", name, on.Sources.Count()))
	}
	if !after.Outputs {
		return
	}
	sources := sha256.Sum256(codec.Marshal(on.Sources))
	for _, output := range on.Run.Outputs {
		place := string(codec.Marshal([]any{after.For, output, sources[:]}))
		if other := givers[place]; other != "" && other != name {
			d.warnings = append(d.warnings, fmt.Sprintf("--input-from: %s and %s have the same --output, and a file that both deliver will fail this job", other, name))
			return
		}
		givers[place] = name
	}
}

// sortDrafts puts each job after those that it waits for, and otherwise the highest rank first.
func sortDrafts(drafts []*draft, rank func(*draft) float64) (line []*draft, err error) {
	left, placed := slices.Clone(drafts), map[*draft]bool{nil: true}
	slices.SortStableFunc(left, func(a, b *draft) int { return cmp.Compare(rank(b), rank(a)) })
	waits := func(parent *draft) bool { return !placed[parent] }
	for len(left) > 0 {
		i := slices.IndexFunc(left, func(d *draft) bool { return !slices.ContainsFunc(d.parents, waits) })
		if i >= 0 {
			placed[left[i]], line = true, append(line, left[i])
			left = slices.Delete(left, i, i+1)
			continue
		}
		var names []string
		d := left[0]
		for ; !slices.Contains(names, d.request.Name); d = d.parents[slices.IndexFunc(d.parents, waits)] {
			names = append(names, d.request.Name)
		}
		names = append(names, d.request.Name)
		cycle := names[slices.Index(names, d.request.Name):]
		return nil, d.refuse(fmt.Errorf("the jobs wait for each other in a cycle: %s", strings.Join(cycle, " waits for ")))
	}
	return line, nil
}

// lineUp puts a workflow's jobs in the order of service, and gives each its profile. The first job's
// policy ranks them as if each were one task, of the size of its largest.
func (c *call) lineUp(drafts []*draft) ([]*draft, error) {
	line, err := sortDrafts(drafts, func(*draft) float64 { return 0 })
	if err != nil {
		return nil, err
	}
	places, graph := map[*draft]int{}, policy.Workload{Parents: make([][]policy.Parent, len(line))}
	for i, d := range line {
		places[d] = i
		graph.Sizes, graph.Powers = append(graph.Sizes, largest(d.hints.Sizes, 1)), append(graph.Powers, largest(d.hints.Powers, policy.Medium))
		for _, parent := range d.parents {
			if parent != nil {
				graph.Parents[i] = append(graph.Parents[i], policy.Parent{Task: places[parent]})
			}
		}
	}
	for _, d := range slices.Backward(line) {
		for i, parent := range d.parents {
			if parent != nil && d.job.After[i].For == spec.ForEach {
				follow(&parent.hints, parent.job, &d.hints, d.job)
			}
		}
		d.profile = c.scheduler().Prepare(d.job, d.hints)
	}
	if ranking := c.scheduler().Ranking(drafts[0].job.Policy); ranking != nil && len(line) > 1 {
		if ranks := ranking.Rank(graph); len(ranks) == len(line) {
			return sortDrafts(drafts, func(d *draft) float64 { return ranks[places[d]] })
		}
	}
	return line, nil
}

func largest[T cmp.Ordered](values []T, otherwise T) T {
	if len(values) == 0 {
		return otherwise
	}
	return slices.Max(values)
}

// enter gives the core the jobs, inside a round. A repeat is answered even on a full disk, since its
// jobs have been accepted.
func (c *call) enter(drafts, line []*draft, key string) error {
	_, repeated := c.core.Submitted(c.grant.Name, key)
	if err := c.server.checkSpace(lowSpace); err != nil && !repeated {
		return err
	}
	for _, d := range line {
		for i, parent := range d.parents {
			if parent != nil {
				d.job.After[i].Job = parent.id
			}
		}
		key := keyOf(key, slices.Index(drafts, d))
		if repeated {
			if d.id, _ = c.core.Submitted(c.grant.Name, key); !sameRequest(c.core.Spec(d.id), d.job) {
				return refuse(client.CodeConflict, "that Idempotency-Key was used for job %d, which is another job", d.id)
			}
			continue
		}
		var err error
		if d.id, err = c.core.Submit(d.job, key, d.done); err != nil { // all that it checks has been
			return err
		}
		c.core.Inform(d.id, d.profile)
		for _, on := range d.job.After {
			if other := c.core.Spec(on.Job); on.Outputs && other != nil && other.Owner != d.job.Owner {
				c.audit(c.actor(), "job.read", fmt.Sprint(on.Job), fmt.Sprintf("outputs of %s, for job %d", other.Owner, d.id))
			}
		}
	}
	return nil
}

// sameRequest reports whether a stored job, which may be nil, was submitted as another is now.
func sameRequest(stored, job *spec.Job) bool {
	if stored == nil {
		return false
	}
	then := *stored
	then.Run.Upstream, then.Run.Bulk, then.Fault = "", job.Run.Bulk, ""
	then.Run.Signature = job.Run.Signature // the authority never signs twice alike
	if then.Spent {
		then.Run.Script, then.Run.Env, then.Spent = job.Run.Script, job.Run.Env, false
	}
	if then.Run.Resident {
		then.Sources = job.Sources
	}
	return sameEncoding(&then, job)
}
