package core

import (
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
)

// This file has the jobs of resident programs. Such a job begins with no tasks, gets one for each call,
// and counts as ended whenever it has none left. It keeps a call's argument until the call has ended.

// The bounds of a job's unfinished calls, and of the arguments that it holds for them itself.
const (
	maxCalls     = 1 << 18
	maxCallBytes = 64 << 20
)

// ErrBusy is the error for calls beyond those bounds.
var ErrBusy = errors.New("the job has too many unfinished calls to take more for now")

// AddCalls adds tasks to a resident job, from an index on. If it has them already, it changes nothing.
// It takes over their blobs in any case.
func (c *Core) AddCalls(id, first int64, calls []spec.Call) (err error) {
	j, bytes := c.job(id), 0
	for _, call := range calls {
		bytes += len(call.Data)
	}
	switch {
	case j == nil:
		err = ErrNoJob
	case !j.Spec.Run.Resident:
		err = fmt.Errorf("job %d runs a command, and takes no calls", id)
	case first >= 1 && first-1+int64(len(calls)) <= j.indices.Count():
	case j.Aborted || j.Stopped:
		err = fmt.Errorf("job %d has been stopped, and takes no more calls", id)
	case first != j.indices.Count()+1 || j.indices.Count()+int64(len(calls)) > spec.MaxTasks:
		err = fmt.Errorf("job %d has %d calls of at most %d, so the next cannot be number %d", id, j.indices.Count(), spec.MaxTasks, first)
	case len(calls) > maxCalls:
		err = fmt.Errorf("one request can add %d calls", maxCalls)
	case len(j.Calls) > 0 && (len(j.Calls)+len(calls) > maxCalls || j.callBytes+bytes > maxCallBytes):
		err = ErrBusy
	case len(calls) > 0:
		c.emit(Fact{Called: &Called{Job: id, At: c.now.Wall, Calls: calls}})
		c.urgent = append(c.urgent, j)
		return nil
	}
	for _, call := range calls {
		c.discard(call)
	}
	return err
}

func (c *Core) discard(call spec.Call) {
	if call.Blob != "" {
		c.effects.Garbage = append(c.effects.Garbage, call.Blob)
	}
}

func (c *Core) applyCalled(f *Called) error {
	j := c.job(f.Job)
	if j == nil || !j.Spec.Run.Resident {
		return fmt.Errorf("job %d is given calls, and takes none", f.Job)
	}
	first, grown := j.indices.Count(), *j.Spec // views keep the specification that they were given
	j.indices.Last += int64(len(f.Calls))
	grown.Sources = spec.Sources{{Range: new(j.indices)}}
	if j.Spec = &grown; j.Calls == nil {
		j.Calls = map[uint32]spec.Call{}
	}
	for i, call := range f.Calls {
		j.Calls[uint32(first)+uint32(i)], j.callBytes = call, j.callBytes+len(call.Data)
	}
	j.Ready.AddRange(uint64(first), uint64(j.indices.Count()))
	j.plan = nil
	c.requeue(j, f.At)
	return nil
}

// hangUp drops the argument of a task that has ended.
func (c *Core) hangUp(j *job, task uint32) {
	if call, ok := j.Calls[task]; ok {
		c.discard(call)
		delete(j.Calls, task)
		j.callBytes -= len(call.Data)
	}
}

func (c *Core) hangUpAll(j *job, tasks *roaring.Bitmap) {
	if j.Spec.Run.Resident {
		for task := range roaring.Values(tasks) {
			c.hangUp(j, task)
		}
	}
}

// Call is the argument of a task that has not ended.
func (c *Core) Call(id int64, task uint32) spec.Call { return c.job(id).Calls[task] }
