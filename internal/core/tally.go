package core

import (
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
)

// Tally is a small count for each of very many tasks. Level i holds the tasks
// whose count is above i, so a million tasks that failed once are one run.
type Tally []*roaring.Bitmap

func (t Tally) get(task uint32) int {
	if len(t) == 0 || !t[0].Contains(task) {
		return 0
	}
	return sort.Search(len(t), func(i int) bool { return !t[i].Contains(task) })
}

func (t *Tally) increase(task uint32) {
	n := t.get(task)
	if n == len(*t) {
		*t = append(*t, roaring.New())
	}
	(*t)[n].Add(task)
}

func (t Tally) decrease(task uint32) {
	if n := t.get(task); n > 0 {
		t[n-1].Remove(task)
	}
}

func (t Tally) reset(task uint32) {
	for _, level := range t {
		if !level.CheckedRemove(task) {
			return
		}
	}
}

func (t Tally) resetAll(tasks *roaring.Bitmap) {
	for _, level := range t {
		level.AndNot(tasks)
	}
}

// atLeast holds the tasks whose count is n or more. It is nil if none ever was.
func (t Tally) atLeast(n int) *roaring.Bitmap {
	if len(t) < n {
		return nil
	}
	return t[n-1]
}
