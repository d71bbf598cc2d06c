package server

import (
	"archive/tar"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/disk"
	"sheaf/internal/refusal"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/results"
	"sheaf/internal/spec"
)

// This file makes the outputs of jobs the inputs of those that wait for them. A whole job's become a
// list of inputs, so that workers cache them and pass them on. A single task's have one taker, and go
// to it as they are.

// supplyPause is the time between tries while the disk is full, or a cluster refuses to store.
const supplyPause = 5 * time.Second

// supply gathers the outputs of the whole jobs that one has waited for, and lets it go on.
func (g *grid) supply(id int64, job *spec.Job) {
	for {
		err := g.trySupply(id, job)
		if refusal.Code(err) == client.CodeMissing {
			continue // a blob that was there already has been removed
		} else if err == nil || errors.Is(err, errStopped) || g.life.Err() != nil {
			return
		} else if !errors.Is(err, contents.ErrNoSpace) && !disk.Full(err) && !errors.Is(err, blob.ErrUnavailable) && g.history.Flush() == nil {
			fault := "the outputs that it takes cannot be had: " + err.Error()
			_ = g.do(func() error { g.core.Supply(core.Supplied{Job: id, Bulk: job.Run.Bulk, Fault: fault}); return nil }) // or else it is asked again
			return
		}
		g.log.Warn("a job waits for the outputs that it takes", "job", id, "error", err)
		select {
		case <-g.life.Done():
			return
		case <-time.After(supplyPause):
		}
	}
}

func (g *grid) trySupply(id int64, job *spec.Job) error {
	packer, taken := g.contents.NewPacker(g.life), map[int64]bool{}
	for _, d := range job.After {
		if d.Outputs && d.For == spec.ForSuccess && !taken[d.Job] {
			taken[d.Job] = true
			if err := packer.AddJob(d.Job, func(add contents.Visitor) error { return g.eachOutput(d.Job, add) }); err != nil {
				return err
			}
		}
	}
	list, files, err := packer.Close()
	if err != nil {
		return err
	}
	g.collecting.RLock()
	defer g.collecting.RUnlock()
	if err := g.contents.NewMeasurer(g.life, nil).Verify(files); err != nil {
		return err
	}
	supplied, more := *job, spec.CommonBulk(files, nil)
	supplied.Run.Upstream = list
	profile, err := g.profile(g.life, id, &supplied)
	if err != nil {
		return err
	}
	return g.do(func() error {
		g.core.Supply(core.Supplied{Job: id, List: list, Bulk: spec.Bulk{Cache: job.Run.Bulk.Cache + more.Cache, Disk: job.Run.Bulk.Disk + more.Disk}})
		g.core.Inform(id, profile)
		return nil
	})
}

// eachOutput visits the files that a job has delivered, in task order.
func (g *grid) eachOutput(id int64, visit contents.Visitor) error {
	s := &results.Selection{ID: id}
	err := g.read(func() (err error) {
		s.TasksView, err = g.core.Tasks(id)
		return err
	})
	if err != nil {
		return err
	}
	return g.results.Walk(s, s.Succeeded, func(st results.Stretch) error {
		if r := st.Accepted(); r != nil {
			return g.contents.ReadArchive(r.Result.Outputs, visit)
		}
		return nil
	})
}

// getUpstream streams the outputs of the single tasks that an attempt's have waited for, as one archive.
func (c *call) getUpstream() error {
	var job *spec.Job
	var tasks []uint32
	parents := map[int64]*spec.Job{}
	var through uint64
	err := c.lookAtAttempt(c.grant.Name, c.attempt(), func(a core.Assigned, _ core.Snapshot) error {
		job, tasks, through = c.core.Spec(a.Job), append([]uint32{a.Task}, a.More...), c.core.LastRecord()
		for _, d := range job.After {
			parents[d.Job] = c.core.Spec(d.Job)
		}
		return nil
	})
	if err != nil {
		return err
	}
	all := tar.NewWriter(c.stream("application/x-tar"))
	for _, d := range job.After {
		parent := parents[d.Job]
		if !d.Outputs || d.For != spec.ForEach || parent == nil {
			continue
		}
		delete(parents, d.Job)
		// They have all succeeded, which is all that a walk needs to know.
		theirs := roaring.New()
		for _, task := range tasks {
			position, _ := parent.Sources.Indices().Position(job.Sources.Indices().At(task))
			theirs.Add(position)
		}
		s := &results.Selection{ID: d.Job, TasksView: core.SucceededView(parent, theirs, through)}
		if err := c.results.Walk(s, theirs, func(st results.Stretch) error { return c.results.PassOn(all, parent, st) }); err != nil {
			return err
		}
	}
	return all.Close()
}
