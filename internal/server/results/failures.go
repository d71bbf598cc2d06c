package results

import (
	"cmp"
	"context"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
)

// How much of a job's failures is looked at and shown.
const (
	maxFailuresRead = 100_000
	quickFailures   = 5000
	maxKinds        = 5000
	maxGroups       = 100
	maxRangesShown  = 8
	tailBytes       = 2048
)

// failureGroups sorts a job's failed tasks by their kinds. It holds until the job is retried.
type failureGroups struct {
	retries int
	// read has the tasks that have been looked at, and byKind those of the first kinds that were found.
	read   *roaring.Bitmap
	byKind map[[sha256.Size]byte]*roaring.Bitmap
}

// Failures groups a selection of failed tasks, which it uses up, by their kinds. If those are all of the
// job's, it keeps what it has read for the next call. A quick one reads only a few thousand more.
func (r *Reader) Failures(ctx context.Context, s *Selection, all, quick bool) (_ []client.Failure, err error) {
	stranded, most := r.takeStranded(s), maxFailuresRead
	if keepFirst(s.Tasks, maxFailuresRead); quick {
		most = quickFailures
	}
	var groups []*roaring.Bitmap
	group := func(known *failureGroups) (err error) {
		groups, err = r.groupFailures(ctx, s, known, most)
		return err
	}
	if all {
		err = r.failures.use(s.ID, group)
	} else {
		err = group(&failureGroups{})
	}
	if err != nil {
		return nil, err
	}
	failures, err := r.presentFailures(s, groups)
	return append(failures, stranded...), err
}

func keepFirst(tasks *roaring.Bitmap, n int) {
	if cutoff, err := tasks.Select(uint32(n)); err == nil {
		tasks.RemoveRange(uint64(cutoff), 1<<32)
	}
}

// takeStranded takes the tasks that failed without running out of a selection.
func (r *Reader) takeStranded(s *Selection) (stranded []client.Failure) {
	for i := range s.Causes {
		cause := &s.Causes[i]
		tasks := roaring.And(cause.Tasks, s.Tasks)
		if s.Tasks.AndNot(tasks); !tasks.IsEmpty() && i < maxGroups {
			example := r.Present(s, Stretch{First: tasks.Minimum(), Count: 1, Status: core.IsFailed, cause: cause})
			stranded = append(stranded, client.Failure{
				Error: example.Error, Count: int64(tasks.GetCardinality()), Tasks: s.Spec.Sources.Format(tasks, maxRangesShown), Example: *example, Cause: cause.Job,
			})
		}
	}
	return stranded
}

// groupFailures reads up to so many of the selected tasks that are not yet known, and returns the largest groups
// of all that then are.
func (r *Reader) groupFailures(ctx context.Context, s *Selection, known *failureGroups, most int) (groups []*roaring.Bitmap, _ error) {
	if known.read == nil || known.retries != s.Retries {
		*known = failureGroups{s.Retries, roaring.New(), map[[sha256.Size]byte]*roaring.Bitmap{}}
	}
	unread := roaring.AndNot(s.Tasks, known.read)
	keepFirst(unread, most)
	err := r.Walk(s, unread, func(st Stretch) error {
		if st.Record != nil {
			tail, err := r.stderrTail(st.Record)
			if err != nil {
				return err
			}
			values, _ := s.Spec.Sources.Values(st.First, r.contents.Row)
			kind := sha256.Sum256([]byte(failureKind(present.Failure(&st.Record.Result), tail, values)))
			if tasks := known.byKind[kind]; tasks != nil {
				tasks.Add(st.First)
			} else if len(known.byKind) < maxKinds {
				known.byKind[kind] = roaring.BitmapOf(st.First)
			}
		}
		known.read.AddRange(uint64(st.First), uint64(st.First+st.Count))
		return ctx.Err()
	})
	for _, tasks := range known.byKind {
		if tasks.Intersects(s.Tasks) {
			groups = append(groups, roaring.And(tasks, s.Tasks))
		}
	}
	slices.SortFunc(groups, func(a, b *roaring.Bitmap) int {
		return cmp.Or(cmp.Compare(b.GetCardinality(), a.GetCardinality()), cmp.Compare(a.Minimum(), b.Minimum()))
	})
	return groups[:min(len(groups), maxGroups)], err
}

// presentFailures shows each group by its first task, and the largest first.
func (r *Reader) presentFailures(s *Selection, groups []*roaring.Bitmap) (failures []client.Failure, _ error) {
	examples, groupOf := roaring.New(), map[uint32]*roaring.Bitmap{}
	for _, tasks := range groups {
		examples.Add(tasks.Minimum())
		groupOf[tasks.Minimum()] = tasks
	}
	err := r.Walk(s, examples, func(st Stretch) error {
		if st.Record == nil { // the job has just been forgotten
			return core.ErrNoJob
		}
		tail, err := r.stderrTail(st.Record)
		example, tasks := present.Attempt(r.contents.Row, s.Spec, st.Record, core.IsFailed), groupOf[st.First]
		failures = append(failures, client.Failure{
			Error: example.Error, Count: int64(tasks.GetCardinality()), Tasks: s.Spec.Sources.Format(tasks, maxRangesShown),
			Example: *example, Stderr: client.Text(tail),
		})
		return err
	})
	slices.SortStableFunc(failures, func(a, b client.Failure) int { return cmp.Compare(b.Count, a.Count) })
	return failures, err
}

func (r *Reader) stderrTail(record *core.Record) (string, error) {
	var tail strings.Builder
	err := r.contents.CopyLog(&tail, record.Result.Stderr, max(record.Result.Stderr.Len()-tailBytes, 0))
	return tail.String(), err
}

// particulars are the words that have a digit or look like a path.
var particulars = regexp.MustCompile(`\S*(\d|/|\.\pL)\S*`)

// failureKind is the same for tasks that failed in the same way: with the same cause
// and the same last words, apart from their own values, numbers and paths.
func failureKind(cause, stderr string, values []string) string {
	stderr = strings.TrimSpace(stderr)
	last := stderr[strings.LastIndexAny(stderr, "\r\n")+1:]
	if !strings.HasPrefix(cause, "exit code") && !strings.HasPrefix(cause, "killed by") {
		cause, last = "", cause
	}
	words := strings.FieldsFunc(particulars.ReplaceAllString(last, ""), func(r rune) bool { return !unicode.IsLetter(r) })
	own := strings.FieldsFunc(spec.Item(values), func(r rune) bool { return !unicode.IsLetter(r) })
	return cause + "\n" + strings.Join(slices.DeleteFunc(words, func(word string) bool { return slices.Contains(own, word) }), " ")
}
