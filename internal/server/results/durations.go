package results

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/clientx"
	"sheaf/internal/core"
	"sheaf/internal/server/present"
)

// maxSampled is about the most tasks that a job's durations rest on. A larger job has at least about half as many.
const maxSampled = 2048

// durationSample has how long some of a job's tasks took to succeed, which never changes.
type durationSample map[uint32]time.Duration

// sampleTasks picks one place in each block of tasks, by a hash so as not to keep time with a job's
// sources. Blocks double as the job goes on, and each keeps the pick of one of its halves.
func sampleTasks(succeeded *roaring.Bitmap) (tasks []uint32) {
	levels := bits.Len64((max(succeeded.GetCardinality(), 1) - 1) / maxSampled)
	for each := succeeded.Iterator(); each.HasNext(); {
		block := each.Next() >> levels
		pick := block
		for level := range levels {
			hash := (uint64(pick)<<8 | uint64(levels-level)) * 0x9e3779b97f4a7c15
			pick = pick<<1 | uint32((hash^hash>>32)*0xd6e8feb86659fd93>>63)
		}
		if succeeded.Contains(pick) {
			tasks = append(tasks, pick)
		}
		each.AdvanceIfNeeded((block + 1) << levels)
	}
	return tasks
}

// Durations describes how long a job's tasks took to succeed, by a sample of them.
func (r *Reader) Durations(job int64, view *core.TimelineView) (clientx.Durations, error) {
	var taken []time.Duration
	err := r.durations.use(job, func(known *durationSample) error {
		sample := durationSample{}
		var unread []uint32
		for _, task := range sampleTasks(view.Succeeded) {
			if d, ok := (*known)[task]; ok {
				sample[task] = d
			} else {
				unread = append(unread, task)
			}
		}
		for len(unread) > 0 {
			records, err := r.history.LatestOf(job, unread, view.LastRecord)
			if err != nil {
				return err
			} else if len(records) == 0 {
				break
			}
			for i := range records {
				sample[records[i].Task] = records[i].Result.Duration
			}
			last, _ := slices.BinarySearch(unread, records[len(records)-1].Task)
			unread = unread[last+1:]
		}
		*known, taken = sample, slices.Sorted(maps.Values(sample))
		return nil
	})
	return present.Durations(taken), err
}
