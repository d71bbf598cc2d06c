package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sheaf/internal/spec"
)

// The refusals of [Core.Alter] that depend on the job's state.
var (
	ErrEnded    = errors.New("it has succeeded, so none of its tasks will run again")
	ErrUnderWay = errors.New("what it needs and what it waits for cannot change while any of its tasks is on a worker: " +
		"hold it, and wait for those to end")
)

// Alter replaces a job's specification with one that has the same tasks and owner. Attempts that have started
// go on as they began.
func (c *Core) Alter(id int64, altered *spec.Job) error {
	j := c.job(id)
	if j == nil {
		return ErrNoJob
	}
	switch {
	case j.ended() && !j.spoiled():
		return ErrEnded
	case unsettles(j.Spec, altered) && len(j.live)+j.dropped > 0:
		return ErrUnderWay
	}
	if err := cmp.Or(c.config.Check(altered), c.checkRelinking(j, altered)); err != nil {
		return err
	}
	c.emit(Fact{Altered: &Altered{Job: id, At: c.now.Wall, Spec: altered}})
	for _, a := range j.liveAttempts() {
		if !a.claimed { // its worker has the old template
			c.recall(a)
		}
	}
	c.urgent, c.stirred = append(c.urgent, j), true
	return nil
}

// unsettles reports whether an alteration changes what attempts that are under way were assigned by.
func unsettles(was, is *spec.Job) bool {
	return was.Run.Needs != is.Run.Needs || was.GPUShare != is.GPUShare || !slices.Equal(was.Resources, is.Resources) || !slices.Equal(was.After, is.After)
}

// checkRelinking keeps every dependency on an earlier job, so that there can be no cycle.
func (c *Core) checkRelinking(j *job, altered *spec.Job) error {
	if slices.Equal(j.Spec.After, altered.After) {
		return nil
	}
	for _, d := range slices.Concat(j.Spec.After, altered.After) {
		if d.Outputs {
			return errors.New("what a job waits for cannot change if it takes their outputs")
		} else if d.Job >= j.ID {
			return fmt.Errorf("job %d can wait only for jobs that were submitted before it", j.ID)
		}
	}
	return c.checkDependencies(altered)
}

func (c *Core) applyAltered(f *Altered) error {
	j := c.job(f.Job)
	if j == nil || j.sealed {
		return fmt.Errorf("job %d is altered, but is unknown or has succeeded", f.Job)
	}
	queued, relinked := j.class != nil, !slices.Equal(j.Spec.After, f.Spec.After)
	for i := 0; i < len(c.workers) && unsettles(j.Spec, f.Spec); i++ { // its lost attempts cannot resume
		w := c.workers[i]
		w.Strays = slices.DeleteFunc(w.Strays, func(s Stray) bool { return s.Job == j.ID })
	}
	if queued {
		c.leaveQueue(j)
	}
	if j.Spec, j.plan, j.turn = f.Spec, nil, 0; queued {
		c.enterQueue(j)
	}
	if c.notify(j); relinked {
		j.leaveParents()
		c.link(j)
		j.Blocked.Or(j.Ready)
		j.Ready.Clear()
		c.refresh(j, f.At)
	}
	return nil
}
