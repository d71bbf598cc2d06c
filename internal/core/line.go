package core

import (
	"cmp"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
)

// This file keeps a job's ready tasks in line, and counts what is left of it.

// makeReady is the one way by which a single task comes to be ready.
func (j *job) makeReady(task uint32) {
	if j.Ready.Add(task); j.line != nil {
		j.line.Add(j.profile.places[task])
	}
}

func (j *job) makeAllReady(tasks *roaring.Bitmap) {
	if j.Ready.Or(tasks); j.line != nil {
		for task := range roaring.Values(tasks) {
			j.line.Add(j.profile.places[task])
		}
	}
}

// inLine yields the ready tasks: those of the high queue, and then all as the job's policy ranks
// them. They may be assigned meanwhile.
func (j *job) inLine() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if j.high != nil {
			for task := range roaring.Values(j.high) {
				if j.Ready.Contains(task) && !yield(task) {
					return
				}
			}
		}
		for task, place := j.nextInLine(0); place >= 0; task, place = j.nextInLine(place + 1) {
			if (j.high == nil || !j.high.Contains(task)) && !yield(task) {
				return
			}
		}
	}
}

// firstInLine is the first ready task that is not in except, which may be nil, or else another.
func (j *job) firstInLine(except *roaring.Bitmap, otherwise uint32) uint32 {
	for task := range j.inLine() {
		if except == nil || !except.Contains(task) {
			return task
		}
	}
	return otherwise
}

// nextInLine finds the first ready task from a place in the ranking on. Its place is -1 if there is none.
func (j *job) nextInLine(from int64) (task uint32, place int64) {
	if j.line == nil {
		place = j.Ready.NextValue(uint32(from))
		return uint32(place), place
	}
	for place = j.line.NextValue(uint32(from)); place >= 0; place = j.line.NextValue(uint32(place + 1)) {
		if task = j.profile.order[place]; j.Ready.Contains(task) {
			break
		}
		j.line.Remove(uint32(place))
	}
	return task, place
}

// lastInLine is the place in the ranking of the last ready task, of which there must be one. It
// does not depend on what earlier walks, such as those of views, have tidied away.
func (j *job) lastInLine() int64 {
	if j.line == nil {
		return int64(j.Ready.Maximum())
	}
	for !j.Ready.Contains(j.profile.order[j.line.Maximum()]) {
		j.line.Remove(j.line.Maximum())
	}
	return int64(j.line.Maximum())
}

// recount adds up the tasks that have ended, after a change to many.
func (j *job) recount() {
	ended := roaring.FastOr(j.Succeeded, j.Failed, j.Cancelled)
	j.finished = int(ended.GetCardinality())
	if j.finishedSize = float64(j.finished) * j.profile.size(0); len(j.profile.Sizes) > 1 {
		j.finishedSize = 0
		for task := range roaring.Values(ended) {
			j.finishedSize += j.profile.Sizes[task]
		}
	}
}

func (j *job) finish(size float64) {
	j.finished, j.finishedSize = j.finished+1, j.finishedSize+size
}

func (j *job) unfinished() int { return int(j.indices.Count()) - j.finished }

// sizeLeft is the sum of the unfinished tasks' sizes.
func (j *job) sizeLeft() float64 {
	return max(cmp.Or(j.profile.total, float64(j.indices.Count()))-j.finishedSize, leastSize)
}
