package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// apply is the only place where durable state changes.
func (c *Core) apply(fact Fact) error {
	switch {
	case fact.Assigned != nil:
		return c.applyAssigned(fact.Assigned)
	case fact.Ended != nil:
		return c.applyEnded(fact.Ended)
	case fact.Submitted != nil:
		return c.applySubmitted(fact.Submitted)
	case fact.Changed != nil:
		return c.applyChanged(fact.Changed)
	case fact.Connected != nil:
		c.applyConnected(fact.Connected)
		return nil
	case fact.Disconnected != nil:
		return c.applyDisconnected(fact.Disconnected)
	case fact.Resumed != nil:
		return c.applyResumed(fact.Resumed)
	case fact.Shared != nil:
		return c.applyShared(fact.Shared)
	case fact.Dropped != nil:
		return c.applyDropped(fact.Dropped)
	case fact.Saved != nil:
		return c.applySaved(fact.Saved)
	case fact.Restricted != nil:
		return c.applyRestricted(fact.Restricted)
	case fact.Yielded != nil:
		return c.applyYielded(fact.Yielded)
	case fact.Called != nil:
		return c.applyCalled(fact.Called)
	case fact.Supplied != nil:
		return c.applySupplied(fact.Supplied)
	case fact.Used != nil:
		c.applyUsed(fact.Used)
		return nil
	case fact.Altered != nil:
		return c.applyAltered(fact.Altered)
	case fact.Removed != nil:
		return c.applyRemoved(fact.Removed)
	case fact.Forgotten != nil:
		return c.applyForgotten(fact.Forgotten)
	}
	return errors.New("a fact of an unknown kind")
}

func (c *Core) applySubmitted(f *Submitted) error {
	if f.Job <= c.lastJob {
		return fmt.Errorf("job %d is submitted twice", f.Job)
	}
	state, tasks := JobState{ID: f.Job, Spec: f.Spec, Key: f.Key, Submitted: f.At}, roaring.New()
	tasks.AddRange(0, uint64(f.Spec.Sources.Count()))
	if f.Done != nil {
		tasks.AndNot(f.Done)
		state.Inherited, state.Succeeded, state.Done = int64(f.Done.GetCardinality()), f.Done.Clone(), f.Done.Clone()
	}
	c.lastJob = f.Job
	j := c.addJob(state)
	if f.Spec.Held {
		j.Held, tasks = tasks, roaring.New()
	}
	c.admit(j, tasks)
	c.requeue(j, f.At)
	return nil
}

func (c *Core) addJob(state JobState) *job {
	j := &job{JobState: state, indices: state.Spec.Sources.Indices(), own: c.policyNamed(state.Spec.Policy), profile: unknown, steering: &steering{}}
	for _, set := range j.sets() {
		if *set == nil {
			*set = roaring.New()
		}
	}
	j.policy, j.user = j.own, c.userNamed(state.Spec.Owner)
	c.link(j)
	c.jobs = append(c.jobs, j)
	for _, call := range j.Calls {
		j.callBytes += len(call.Data)
	}
	for task := range j.Blamed {
		j.wary.Add(task)
	}
	if j.Key != "" {
		c.keys[submission{j.Spec.Owner, j.Key}] = j.ID
	}
	return j
}

// requeue keeps a job in the queue exactly while it has unfinished tasks.
func (c *Core) requeue(j *job, at int64) {
	c.notify(j)
	ended := j.ended()
	if j.class == nil && !ended {
		j.recount()
	}
	c.backlog -= j.counted
	if j.counted = 0; !ended {
		j.counted = j.unfinished()
	}
	c.backlog += j.counted
	if !ended {
		j.Ended = 0
	} else if j.Ended == 0 {
		j.Ended = max(at, j.Submitted, j.Started)
	}
	if ended {
		if j.class != nil {
			c.leaveQueue(j)
			c.retire(j)
		}
		c.seal(j)
		return
	} else if j.class != nil {
		return
	}
	if c.enterQueue(j); j.Spec.MaxWait > 0 {
		c.press(j)
	}
	if j.Spec.Size != nil || j.Spec.Power != nil || j.Spec.Parents != nil || j.Spec.HasInputs() || j.children != nil {
		c.uninformed = append(c.uninformed, j)
	}
}

func (c *Core) enterQueue(j *job) {
	i, _ := slices.BinarySearchFunc(c.queue, j, c.compare)
	c.queue = slices.Insert(c.queue, i, j)
	c.enlist(j, 1)
	c.joinClass(j)
}

func (c *Core) leaveQueue(j *job) {
	i, _ := slices.BinarySearchFunc(c.queue, j, c.compare)
	if i == len(c.queue) || c.queue[i] != j { // the order has ties, or has changed its mind
		i = slices.Index(c.queue, j)
	}
	if i < len(c.queue)/2 { // as most are, so those that wait behind it need not move
		copy(c.queue[1:], c.queue[:i])
		c.queue[0], c.queue = nil, c.queue[1:]
	} else {
		c.queue = slices.Delete(c.queue, i, i+1)
	}
	c.enlist(j, -1)
	c.leaveClass(j)
}

func (c *Core) applyChanged(f *Changed) error {
	j := c.job(f.Job)
	if j == nil || j.sealed {
		return fmt.Errorf("job %d is changed, but is unknown or has succeeded", f.Job)
	}
	unassigned := roaring.AndNot(f.Tasks, j.assigned())
	for _, a := range j.liveAttempts() {
		if f.Action == Cancel && a.among(f.Tasks) {
			a.doom(f.Tasks)
		}
	}
	j.plan = nil
	switch f.Action {
	case Cancel, Stop:
		j.Ready.AndNot(unassigned)
		j.Blocked.AndNot(unassigned)
		j.Held.AndNot(unassigned)
		j.Cancelled.Or(unassigned)
		j.strandAll(unassigned)
		c.hangUpAll(j, unassigned)
		for task := range roaring.Values(roaring.And(&j.wary, unassigned)) {
			j.clearBlame(task)
		}
		if f.Action == Stop {
			j.Skipped.Or(unassigned)
			j.Stopped = true
		} else if f.Whole {
			j.Aborted = true
		}
	case Hold, Suspend:
		j.Suspended.And(j.Held)
		j.Halted.And(j.Held)
		j.Ready.AndNot(f.Tasks)
		j.Blocked.AndNot(f.Tasks)
		if j.Held.Or(f.Tasks); f.Action == Suspend {
			j.Suspended.Or(f.Tasks)
		}
	case Release:
		for _, set := range []*roaring.Bitmap{j.Held, j.Suspended, j.Halted} {
			set.AndNot(f.Tasks)
		}
		c.admit(j, unassigned)
	case Retry:
		for _, set := range []*roaring.Bitmap{j.Failed, j.Stranded, j.Cancelled, j.Skipped} {
			set.AndNot(f.Tasks)
		}
		j.Failures.resetAll(f.Tasks)
		j.Losses.resetAll(f.Tasks)
		j.Stopped, j.Aborted, j.retries = false, false, j.retries+1
		c.admit(j, f.Tasks)
	default:
		return fmt.Errorf("job %d is changed by the unknown action %d", f.Job, f.Action)
	}
	j.recount()
	c.requeue(j, f.At)
	c.passDownAll(j, f.At)
	return nil
}

func (c *Core) applyShared(f *Shared) error {
	j := c.job(f.Job)
	if j == nil {
		return fmt.Errorf("the directory of the unknown job %d is shared", f.Job)
	}
	j.Shared = append(slices.Clone(j.Shared), f.Workers...)
	slices.Sort(j.Shared)
	if j.class != nil {
		c.leaveClass(j)
		c.joinClass(j)
	}
	c.notify(j)
	return nil
}
