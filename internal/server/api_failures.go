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
	maxGroups       = 100
	maxRangesShown  = 8
	tailBytes       = 2048
)

func (c *call) listFailures() error {
	s, err := c.selected()
	if err != nil {
		return err
	}
	s.tasks.And(s.Failed)
	var stranded []client.Failure
	for i := range s.Causes[:min(len(s.Causes), maxGroups)] {
		if cause := &s.Causes[i]; cause.Tasks.Intersects(s.tasks) {
			tasks := roaring.And(cause.Tasks, s.tasks)
			example := c.present(s, stretch{first: tasks.Minimum(), count: 1, status: core.IsFailed, cause: cause})
			stranded = append(stranded, client.Failure{
				Error: example.Error, Count: int64(tasks.GetCardinality()), Tasks: s.Spec.Sources.Format(tasks, maxRangesShown), Example: *example, Cause: cause.Job,
			})
			s.tasks.AndNot(tasks)
		}
	}
	if cutoff, err := s.tasks.Select(maxFailuresRead); err == nil {
		s.tasks.RemoveRange(uint64(cutoff), 1<<32)
	}
	type group struct {
		example core.Record
		tail    string
		tasks   *roaring.Bitmap
	}
	var groups []*group
	byKind := map[string]*group{}
	err = c.walk(s, s.tasks, func(st stretch) error {
		if st.record == nil {
			return nil
		}
		tail, err := c.stderrTail(st.record)
		values, _ := s.Spec.Sources.Values(st.first, c.lists.row)
		kind := failureKind(describeFailure(&st.record.Result), tail, values)
		if byKind[kind] == nil && len(groups) < maxGroups {
			byKind[kind] = &group{*st.record, tail, roaring.New()}
			groups = append(groups, byKind[kind])
		}
		if g := byKind[kind]; g != nil {
			g.tasks.Add(st.first)
		}
		return cmp.Or(err, c.ctx.Err())
	})
	if err != nil {
		return err
	}
	failures := make([]client.Failure, len(groups))
	for i, g := range groups {
		example := c.presentAttempt(s.Spec, &g.example, core.IsFailed)
		failures[i] = client.Failure{
			Error: example.Error, Count: int64(g.tasks.GetCardinality()), Tasks: s.Spec.Sources.Format(g.tasks, maxRangesShown),
			Example: *example, Stderr: client.Text(g.tail),
		}
	}
	slices.SortStableFunc(failures, func(a, b client.Failure) int { return cmp.Compare(b.Count, a.Count) })
	return replyLines(c, append(failures, stranded...))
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
