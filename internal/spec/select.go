package spec

import (
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
)

// maxStepped bounds the tasks that a selection picks out one by one.
const maxStepped = 20_000_000

// Select returns the positions of the tasks that a selection such as "4,7-9"
// names by index. Each of its parts must name some.
func (sources Sources) Select(selection string) (*roaring.Bitmap, error) {
	indices, tasks, stepped := sources.Indices(), roaring.New(), int64(0)
	for part := range strings.SplitSeq(selection, ",") {
		r, err := ParseRange(part)
		if err != nil {
			return nil, err
		}
		low, high := max(r.First, indices.First)-indices.First, min(r.Last, indices.Last)-indices.First
		first, last := (low+indices.Step-1)/indices.Step, high/indices.Step
		found := false
		switch {
		case high < low || last < first:
		case r.Step == 1:
			tasks.AddRange(uint64(first), uint64(last)+1)
			found = true
		default:
			if stepped += last - first; stepped > maxStepped {
				return nil, fmt.Errorf("ranges with a step can span %d tasks of a selection", maxStepped)
			}
			for position := uint32(first); position <= uint32(last); position++ {
				if (indices.At(position)-r.First)%r.Step == 0 {
					tasks.Add(position)
					found = true
				}
			}
		}
		if !found {
			return nil, fmt.Errorf("the job has no task %s: its tasks are %s", r, indices)
		}
	}
	return tasks, nil
}

// Format is the inverse of Select. After limit parts it ends in "...".
func (sources Sources) Format(tasks *roaring.Bitmap, limit int) string {
	indices := sources.Indices()
	var parts []string
	for first, end := range tasks.Ranges() {
		if len(parts) == limit {
			parts = append(parts, "...")
			break
		}
		parts = append(parts, Range{indices.At(first), indices.At(uint32(end - 1)), 1}.String())
	}
	return strings.Join(parts, ",")
}
