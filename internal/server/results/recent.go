package results

import (
	"slices"
	"sync"
)

// recentJobs is how many jobs a [recent] keeps something for.
const recentJobs = 32

// recent keeps what has been worked out for the jobs that were last asked about, so that a page which
// asks again pays only for what is new. No job's number is given out twice.
type recent[T any] struct {
	mu   sync.Mutex
	kept []*kept[T] // the last to be used is last
}

type kept[T any] struct {
	job   int64
	mu    sync.Mutex
	value T
}

// use lends a job's value, which at first is zero, to one caller at a time.
func (r *recent[T]) use(job int64, work func(*T) error) error {
	r.mu.Lock()
	k := &kept[T]{job: job}
	if i := slices.IndexFunc(r.kept, func(k *kept[T]) bool { return k.job == job }); i >= 0 {
		k = r.kept[i]
		r.kept = slices.Delete(r.kept, i, i+1)
	} else if len(r.kept) == recentJobs {
		r.kept = slices.Delete(r.kept, 0, 1)
	}
	r.kept = append(r.kept, k)
	r.mu.Unlock()

	k.mu.Lock()
	defer k.mu.Unlock()
	return work(&k.value)
}
