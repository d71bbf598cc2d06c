package server

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/spec"
)

// How much of a job's failures is looked at and shown.
const (
	maxFailuresRead = 100_000
	quickFailures   = 5000
	maxGroups       = 100
	maxRangesShown  = 8
	tailBytes       = 2048
)

// failureGroups sorts a job's failed tasks by their kinds. It holds until the job is retried.
type failureGroups struct {
	retries int
	// read has the tasks that have been looked at, and byKind those of the first kinds that were found.
	read   *roaring.Bitmap
	byKind map[string]*roaring.Bitmap
}

func (c *call) listFailures() error {
	s, err := c.narrowed(core.IsFailed, 0, noLimit)
	quick, otherErr := choice(c, "quick", "true", "false")
	if err = cmp.Or(err, otherErr); err != nil {
		return err
	}
	stranded, most := c.takeStranded(s), maxFailuresRead
	if keepFirst(s.tasks, maxFailuresRead); quick == "true" {
		most = quickFailures
	}
	var groups []*roaring.Bitmap
	group := func(known *failureGroups) (err error) {
		groups, err = c.groupFailures(s, known, most)
		return err
	}
	if c.r.URL.Query().Get("tasks") == "" {
		err = c.failures.use(s.id, group)
	} else {
		err = group(&failureGroups{})
	}
	if err != nil {
		return err
	}
	failures, err := c.presentFailures(s, groups)
	if err != nil {
		return err
	}
	return replyLines(c, append(failures, stranded...))
}

func keepFirst(tasks *roaring.Bitmap, n int) {
	if cutoff, err := tasks.Select(uint32(n)); err == nil {
		tasks.RemoveRange(uint64(cutoff), 1<<32)
	}
}

// takeStranded takes the tasks that failed without running out of a selection.
func (g *grid) takeStranded(s *selection) (stranded []client.Failure) {
	for i := range s.Causes {
		cause := &s.Causes[i]
		tasks := roaring.And(cause.Tasks, s.tasks)
		if s.tasks.AndNot(tasks); !tasks.IsEmpty() && i < maxGroups {
			example := g.present(s, stretch{first: tasks.Minimum(), count: 1, status: core.IsFailed, cause: cause})
			stranded = append(stranded, client.Failure{
				Error: example.Error, Count: int64(tasks.GetCardinality()), Tasks: s.Spec.Sources.Format(tasks, maxRangesShown), Example: *example, Cause: cause.Job,
			})
		}
	}
	return stranded
}

// groupFailures reads up to so many of the selected tasks that are not yet known, and returns the groups
// of all that then are.
func (c *call) groupFailures(s *selection, known *failureGroups, most int) (groups []*roaring.Bitmap, _ error) {
	if known.read == nil || known.retries != s.Retries {
		*known = failureGroups{s.Retries, roaring.New(), map[string]*roaring.Bitmap{}}
	}
	unread := roaring.AndNot(s.tasks, known.read)
	keepFirst(unread, most)
	err := c.walk(s, unread, func(st stretch) error {
		if st.record != nil {
			tail, err := c.stderrTail(st.record)
			if err != nil {
				return err
			}
			values, _ := s.Spec.Sources.Values(st.first, c.lists.row)
			kind := failureKind(describeFailure(&st.record.Result), tail, values)
			if tasks := known.byKind[kind]; tasks != nil {
				tasks.Add(st.first)
			} else if len(known.byKind) < maxGroups {
				known.byKind[kind] = roaring.BitmapOf(st.first)
			}
		}
		known.read.AddRange(uint64(st.first), uint64(st.first+st.count))
		return c.ctx.Err()
	})
	for _, tasks := range known.byKind {
		if tasks.Intersects(s.tasks) {
			groups = append(groups, roaring.And(tasks, s.tasks))
		}
	}
	return groups, err
}

// presentFailures shows each group by its first task, and the largest first.
func (g *grid) presentFailures(s *selection, groups []*roaring.Bitmap) (failures []client.Failure, _ error) {
	examples, groupOf := roaring.New(), map[uint32]*roaring.Bitmap{}
	for _, tasks := range groups {
		examples.Add(tasks.Minimum())
		groupOf[tasks.Minimum()] = tasks
	}
	err := g.walk(s, examples, func(st stretch) error {
		if st.record == nil { // the job has just been forgotten
			return core.ErrNoJob
		}
		tail, err := g.stderrTail(st.record)
		example, tasks := g.presentAttempt(s.Spec, st.record, core.IsFailed), groupOf[st.first]
		failures = append(failures, client.Failure{
			Error: example.Error, Count: int64(tasks.GetCardinality()), Tasks: s.Spec.Sources.Format(tasks, maxRangesShown),
			Example: *example, Stderr: client.Text(tail),
		})
		return err
	})
	slices.SortStableFunc(failures, func(a, b client.Failure) int { return cmp.Compare(b.Count, a.Count) })
	return failures, err
}

func (g *grid) stderrTail(r *core.Record) (string, error) {
	var tail strings.Builder
	err := g.copyLog(&tail, r.Result.Stderr, max(r.Result.Stderr.Len()-tailBytes, 0))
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
