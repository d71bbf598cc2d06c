package grid

import (
	"errors"
	"time"

	"sheaf/client"
	"sheaf/internal/blob"
	"sheaf/internal/core"
	"sheaf/internal/disk"
	"sheaf/internal/refusal"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/results"
	"sheaf/internal/spec"
	"sheaf/internal/wait"
)

// This file makes the outputs of jobs the inputs of those that wait for them. A whole job's become a
// list of inputs, so that workers cache them and pass them on. A single task's have one taker, which
// asks the API for them as they are.

// supplyPause is the time between tries while the disk is full, or a cluster refuses to store.
const supplyPause = 5 * time.Second

// supply gathers the outputs of the whole jobs that one has waited for, and lets it go on.
func (g *Grid) supply(id int64, job *spec.Job) {
	for {
		switch err := g.trySupply(id, job); {
		case refusal.Code(err) == client.CodeMissing: // a blob that was there already has been removed
		case err == nil || errors.Is(err, ErrStopped) || g.Life.Err() != nil:
			return
		case !errors.Is(err, contents.ErrNoSpace) && !disk.Full(err) && !errors.Is(err, blob.ErrUnavailable) && g.History.Flush() == nil:
			fault := "the outputs that it takes cannot be had: " + err.Error()
			_ = g.Do(func() error { g.Core.Supply(core.Supplied{Job: id, Bulk: job.Run.Bulk, Fault: fault}); return nil }) // or else it is asked again
			return
		default:
			g.Log.Warn("a job waits for the outputs that it takes", "job", id, "error", err)
			if !wait.For(g.Life, supplyPause) {
				return
			}
		}
	}
}

func (g *Grid) trySupply(id int64, job *spec.Job) error {
	packer, taken := g.Contents.NewPacker(g.Life), map[int64]bool{}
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
	g.Collecting.RLock()
	defer g.Collecting.RUnlock()
	if err := g.Contents.NewMeasurer(g.Life, nil).Verify(files); err != nil {
		return err
	}
	supplied, more := *job, spec.CommonBulk(files, nil)
	supplied.Run.Upstream = list
	profile, err := g.Profile(g.Life, id, &supplied)
	if err != nil {
		return err
	}
	return g.Do(func() error {
		g.Core.Supply(core.Supplied{Job: id, List: list, Bulk: spec.Bulk{Cache: job.Run.Bulk.Cache + more.Cache, Disk: job.Run.Bulk.Disk + more.Disk}})
		g.Core.Inform(id, profile)
		return nil
	})
}

// eachOutput visits the files that a job has delivered, in task order.
func (g *Grid) eachOutput(id int64, visit contents.Visitor) error {
	s := &results.Selection{ID: id}
	err := g.Read(func() (err error) {
		s.TasksView, err = g.Core.Tasks(id)
		return err
	})
	if err != nil {
		return err
	}
	return g.Results.Walk(s, s.Succeeded, func(st results.Stretch) error {
		if r := st.Accepted(); r != nil {
			return g.Contents.ReadArchive(r.Result.Outputs, visit)
		}
		return nil
	})
}
