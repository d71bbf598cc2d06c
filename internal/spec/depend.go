package spec

import (
	"errors"
	"fmt"
	"slices"
)

// MaxJobs bounds a workflow, and maxAfter what one job waits for.
const (
	MaxJobs  = 1000
	maxAfter = 20_000
)

// Awaited is what of an earlier job a task waits for. The words are stored.
type Awaited string

// The waits.
const (
	ForSuccess Awaited = "success"
	ForEach    Awaited = "each" // the success of its task of the same index
	ForEnd     Awaited = "end"
	ForEachEnd Awaited = "each_end"
)

// ByTask reports whether each task waits for the one of its index, and not for the whole job.
func (a Awaited) ByTask() bool { return a == ForEach || a == ForEachEnd }

// AnyEnd reports whether a failure ends the wait as a success does.
func (a Awaited) AnyEnd() bool { return a == ForEnd || a == ForEachEnd }

// Dependency makes a job's tasks wait for an earlier job.
type Dependency struct {
	Job int64   `cbor:"1,keyasint"`
	For Awaited `cbor:"2,keyasint"`
	// Outputs makes the outputs of what is waited for a task's inputs.
	Outputs bool `cbor:"3,keyasint,omitempty"`
}

// TakesOutputs reports whether the job gets the outputs of something that it waits for in some way.
func (j *Job) TakesOutputs(wait Awaited) bool {
	return slices.ContainsFunc(j.After, func(d Dependency) bool { return d.Outputs && d.For == wait })
}

// Check refuses a dependency of one job on another that makes no sense. It calls the other by a name.
func (d Dependency) Check(job, on *Job, name string) error {
	mine, theirs := job.Sources.Indices(), on.Sources.Indices()
	switch {
	case d.For != ForSuccess && !d.For.ByTask() && !d.For.AnyEnd():
		return fmt.Errorf("a dependency is for %q, and must be for success, each, end or each_end", d.For)
	case on.Run.Resident || job.Run.Resident:
		return errors.New("a job of calls has no last task, so it cannot wait or be waited for")
	case on.Parents != nil || job.Parents != nil:
		return errors.New("a graph of tasks cannot wait for other jobs, or be waited for")
	case d.For.ByTask() && !theirs.covers(mine):
		return fmt.Errorf("--after-each needs a task of the same index for each of this job's, which are %s, and %s has %s", mine, name, theirs)
	case !d.Outputs:
		return nil
	case d.For.AnyEnd():
		return errors.New("--input-from needs its job to succeed, so it cannot go with --after-any or --after-each-any")
	case len(on.Run.Outputs) == 0:
		return fmt.Errorf("--input-from: %s has no --output", name)
	case d.For == ForEach && job.Batch != nil && slices.ContainsFunc(on.Run.Outputs, func(o Output) bool { return o.Apart }):
		return fmt.Errorf("the tasks of a batch would get outputs of the same name from %s: give those a placeholder", name)
	}
	return nil
}
