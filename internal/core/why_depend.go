package core

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/dustin/go-humanize/english"

	"sheaf/internal/spec"
)

// This file says what blocked tasks wait for, and what stranded ones failed by.

// label names a job to people.
func (j *job) label() string {
	if j.Spec.Name == "" {
		return fmt.Sprint("job ", j.ID)
	}
	return fmt.Sprintf("job %d (%s)", j.ID, j.Spec.Name)
}

// Cause is the failure that has stranded some tasks, however many jobs lie between.
type Cause struct {
	Job   int64
	Text  string
	Tasks *roaring.Bitmap
	from  *job
}

// causes sorts a job's stranded tasks by the job in which the trouble began.
func (j *job) causes(known map[*job][]Cause) (causes []Cause) {
	if found, ok := known[j]; ok {
		return found
	}
	left := j.Stranded.Clone()
	add := func(e edge, cause Cause) {
		if tasks := left; e.wait == spec.ForEach {
			cause.Tasks = roaring.And(tasks, j.project(e.job, cause.Tasks))
		} else if !cause.Tasks.IsEmpty() {
			cause.Tasks, cause.Text = tasks.Clone(), cause.from.label()+" did not succeed"
		}
		if !cause.Tasks.IsEmpty() {
			left.AndNot(cause.Tasks)
			causes = append(causes, cause)
		}
	}
	for _, e := range j.parents {
		if p := e.job; !e.wait.AnyEnd() && !left.IsEmpty() && p.spoiled() {
			add(e, Cause{p.ID, "the task of its index failed in " + p.label(), roaring.AndNot(p.Failed, p.Stranded), p})
			add(e, Cause{p.ID, "the task of its index was cancelled in " + p.label(), p.Cancelled, p})
			for _, cause := range p.causes(known) {
				add(e, cause)
			}
		}
	}
	if !left.IsEmpty() { // it has been retried since, but this job was stopped
		causes = append(causes, Cause{j.ID, "what it waited for did not succeed", left, j})
	}
	known[j] = causes
	return causes
}

func (j *job) strandedBy() []Cause {
	if j.Stranded.IsEmpty() || j.Spec.After == nil {
		return nil
	}
	return j.causes(map[*job][]Cause{})
}

// whyBlocked says what a blocked task waits for.
func (j *job) whyBlocked(task uint32) string {
	if j.Spec.Parents != nil {
		return count(int(j.graph().missing[task]), "other task") + " to succeed first"
	}
	var awaited []string
	for _, e := range j.parents {
		if index := j.indices.At(task); e.fateOf(index) != met && len(awaited) < maxNamed {
			awaited = append(awaited, map[spec.Awaited]string{
				spec.ForSuccess: e.job.label() + " to succeed", spec.ForEnd: e.job.label() + " to end",
				spec.ForEach:    fmt.Sprintf("task %d of %s to succeed", index, e.job.label()),
				spec.ForEachEnd: fmt.Sprintf("task %d of %s to end", index, e.job.label()),
			}[e.wait])
		}
	}
	if awaited == nil {
		return "the server to gather the outputs that it takes"
	}
	return english.OxfordWordSeries(awaited, "and")
}

// tellStranded adds the causes of some stranded tasks to an explanation.
func (j *job) tellStranded(tasks *roaring.Bitmap, e *Explanation) {
	for _, cause := range j.strandedBy() {
		if n := cause.Tasks.AndCardinality(tasks); n > 0 && len(e.Details) < maxNamed {
			e.detail("%s never ran, because %s", count(n, "task"), cause.Text)
			if from := cause.from; from.Cancelled.GetCardinality() > from.Skipped.GetCardinality() {
				e.remedy("`sheaf retry --cancelled %d` runs what was cancelled there, and what waits for it goes on", cause.Job)
			} else {
				e.remedy("`sheaf retry %d` runs what failed there again, and what waits for it goes on", cause.Job)
			}
		}
	}
}
