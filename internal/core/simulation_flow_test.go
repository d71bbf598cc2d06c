package core

import (
	"fmt"
	"time"

	"sheaf/internal/spec"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// This file gives the simulation dependencies between jobs, batches and calls.

// inventBatches may make a job run in batches, or take its tasks as calls.
func (w *world) inventBatches(job *spec.Job) {
	if job.Parents != nil || job.Run.Snapshot != nil || w.flow.IntN(2) == 0 {
		return
	}
	job.Batch = pick(w.flow, &spec.Batch{Size: 3}, &spec.Batch{Size: 16}, &spec.Batch{Size: spec.MaxBatch, Auto: true})
	if job.Size == nil && job.Power == nil && job.TaskInputs == "" && w.flow.IntN(2) == 0 {
		job.Run.Resident, job.Sources = true, spec.Sources{{Range: &spec.Range{First: 1, Step: 1}}}
	}
}

// inventDependencies may make a job wait for some of those that have been accepted.
func (w *world) inventDependencies(job *spec.Job) {
	for id := int64(1); w.acked[id] != nil && job.Parents == nil; id++ {
		d := spec.Dependency{Job: id, For: pick(w.flow, spec.ForSuccess, spec.ForEach, spec.ForEach, spec.ForEnd)}
		if w.flow.IntN(2) == 0 && d.Check(job, w.acked[id], "") == nil {
			job.After = append(job.After, d)
		}
	}
}

// call adds calls to a resident job now and then, and repeats each request until it is answered.
func (w *world) call(id, first int64) {
	calls := make([]spec.Call, 1+w.flow.IntN(12))
	for i := range calls {
		calls[i].Data = fmt.Append(nil, first+int64(i))
	}
	var ask func()
	ask = func() {
		var err error
		switch answered := w.round(func() { err = w.core.AddCalls(id, first, calls) }); {
		case w.now > faultsEnd-10*time.Second || err != nil:
		case answered:
			w.seen["called"]++
			w.after(between(w.flow, 0, 9*time.Second), func() { w.call(id, first+int64(len(calls))) })
		default:
			w.after(time.Second, ask)
		}
	}
	ask()
}

func tasksOf(a *state.Attempt) []taskID {
	tasks := []taskID{{a.Job, a.Position}}
	for i := 1; i < len(a.Batch); i++ {
		tasks = append(tasks, taskID{a.Job, a.Batch[i].Position})
	}
	return tasks
}

// checkFlow demands that an attempt's tasks have their own arguments, and what they wait for.
func (m *machine) checkFlow(a *state.Attempt) {
	for _, item := range a.Batch {
		if a.Run.Resident && string(item.Call.Data) != fmt.Sprint(item.Index) {
			m.fail("call %d has the argument %q", item.Index, item.Call.Data)
		}
	}
	for _, d := range m.specs[a.Job].After {
		m.seen["after "+string(d.For)]++
		for task := range m.acked[d.Job].Sources.Count() {
			for _, t := range tasksOf(a) {
				if (d.For == spec.ForSuccess || d.For == spec.ForEach && t.task == task) && !m.accepted[taskID{d.Job, task}] {
					m.fail("task %v starts before task %d of job %d has succeeded", t, task, d.Job)
				}
			}
		}
	}
}

// divide gives each task of a batch its output, or now and then a failure of its own.
func (m *machine) divide(a *state.Attempt, result *wire.Result, flaky bool) {
	for _, t := range tasksOf(a)[:len(a.Batch)] {
		output := fmt.Sprint(t)
		part := wire.Part{Size: int64(len(output))}
		if flaky && m.work.IntN(8) == 0 {
			m.seen["one of a batch failed"]++
			part.Error = "it alone has failed"
		}
		result.Outputs.Data, result.Parts = append(result.Outputs.Data, output...), append(result.Parts, part)
	}
}

// checkDependencies demands that each task is blocked or stranded exactly if it has reason to be.
func (j *job) checkDependencies() error {
	for task := uint32(0); j.parents != nil && task < uint32(j.indices.Count()); task++ {
		worst := met
		for _, e := range j.parents {
			worst = max(worst, e.fateOf(j.indices.At(task)))
		}
		switch {
		case j.Blocked.Contains(task) && (worst == hopeless || worst == met && !j.unsupplied()):
			return fmt.Errorf("task %d waits for no job, or in vain", task)
		case j.Stranded.Contains(task) && worst != hopeless && !j.Aborted && !j.Stopped:
			return fmt.Errorf("task %d is stranded, and could go on", task)
		}
	}
	if j.Spec.Run.Resident && !j.ended() && len(j.Calls) != j.unfinished() {
		return fmt.Errorf("has %d arguments for %d calls", len(j.Calls), j.unfinished())
	}
	return nil
}
