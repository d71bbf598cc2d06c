package gridengine

import (
	"fmt"
	"strings"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// ranges are tasks in rising order.
type ranges []request.Range

// add appends so many tasks, and extends the last range if they go on with it.
func (rs *ranges) add(first, count, step int64) {
	next := request.Range{First: first, Last: first + (count-1)*step, Step: max(step, 1)}
	if n := len(*rs); n > 0 {
		last := &(*rs)[n-1]
		if gap := first - last.Last; (last.Count() == 1 || gap == last.Step) && (count == 1 || gap == step) {
			last.Last, last.Step = next.Last, gap
			return
		}
	}
	*rs = append(*rs, next)
}

// String is how Grid Engine writes them, which Sheaf takes as a selection.
func (rs ranges) String() string {
	parts := make([]string, len(rs))
	for i, r := range rs {
		switch parts[i] = r.String(); r.Count() {
		case 1:
			parts[i] = fmt.Sprint(r.First)
		case 2:
			parts[i] = fmt.Sprint(r.First, ",", r.Last)
		}
	}
	return strings.Join(parts, ",")
}

func (rs ranges) each(yield func(int64) bool) {
	for _, r := range rs {
		for index := r.First; index <= r.Last; index += r.Step {
			if !yield(index) {
				return
			}
		}
	}
}

func rangesOf(tasks []client.Task, wanted func(client.Task) bool) (chosen ranges) {
	for _, task := range tasks {
		if wanted(task) {
			chosen.add(task.Index, max(task.Count, 1), task.Step)
		}
	}
	return chosen
}
