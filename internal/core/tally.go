package core

import (
	"slices"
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

// reset also drops the levels that only this task had reached, which are many if it asked to run again and again.
func (t *Tally) reset(task uint32) {
	const usual = 8
	for _, level := range *t {
		if !level.CheckedRemove(task) {
			break
		}
	}
	for n := len(*t); n > usual && (*t)[n-1].IsEmpty(); n-- {
		*t = slices.Delete(*t, n-1, n)
	}
}

func (t Tally) resetAll(tasks *roaring.Bitmap) {
	for _, level := range t {
		level.AndNot(tasks)
	}
}

// atLeast holds the tasks whose count is n or more. It may be nil if there are none.
func (t Tally) atLeast(n int) *roaring.Bitmap {
	if len(t) < n {
		return nil
	}
	return t[n-1]
}
