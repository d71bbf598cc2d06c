// Package results reads what a job's tasks have done, by joining the core's view of them with history.
package results

import (
	"archive/tar"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/files"
	"sheaf/internal/history"
	"sheaf/internal/server/contents"
	"sheaf/internal/server/present"
	"sheaf/internal/spec"
)

// Reader is safe for concurrent use, and needs no lock of the grid's.
type Reader struct {
	history   *history.Index
	contents  *contents.Store
	durations recent[durationSample]
	failures  recent[failureGroups]
}

// NewReader reads the records in an index, and the items and logs that they name.
func NewReader(index *history.Index, stored *contents.Store) *Reader {
	return &Reader{history: index, contents: stored}
}

// Selection is some tasks of a job, with the state of all its tasks at one moment.
type Selection struct {
	*core.TasksView
	ID    int64
	Tasks *roaring.Bitmap
}

// Stretch is one task that has had an attempt, or Count tasks in a row that are in
// the same state and have had none.
type Stretch struct {
	First, Count uint32
	Status       core.Status
	// Live is the attempt that is under way. Otherwise Record is the latest.
	Live   *core.AttemptView
	Record *core.Record
	// cause is set if they are stranded.
	cause *core.Cause
}

// Accepted returns the record whose output is the task's, or nil.
func (s Stretch) Accepted() *core.Record {
	if s.Record == nil || !s.Status.Final() || s.Record.Verdict == core.Again {
		return nil
	}
	return s.Record
}

// Walk visits some tasks of a selection's job in order. Its
// cost follows the tasks that have had an attempt, and not the job's size.
func (r *Reader) Walk(s *Selection, tasks *roaring.Bitmap, visit func(Stretch) error) error {
	return r.WalkAt(Pace{Most: math.MaxInt}, s, tasks, visit)
}

// Pace says how many stretches a walk visits at the most, and whether each is to be a single task.
type Pace struct {
	Most   int
	Singly bool
}

// WalkAt is Walk at some pace.
func (r *Reader) WalkAt(pace Pace, s *Selection, tasks *roaring.Bitmap, visit func(Stretch) error) error {
	w := &walker{Reader: r, Selection: s, walked: tasks, left: pace.Most, live: slices.Sorted(maps.Keys(s.Live)), sets: map[core.Status]*roaring.Bitmap{}}
	for first, end := range tasks.Ranges() {
		for task := first; task < uint32(end) && w.left > 0; {
			next, err := w.at(task, uint32(end))
			if task += next.Count; pace.Singly {
				next.Count = 1
			}
			for ; err == nil && next.First < task && w.left > 0; next.First += next.Count {
				err = visit(next)
				w.left--
			}
			if err != nil || w.left == 0 {
				return err
			}
		}
	}
	return nil
}

type walker struct {
	*Reader
	*Selection
	walked *roaring.Bitmap
	left   int // stretches
	live   []uint32
	// page has all records of the walked tasks that are still to come, before the task unread.
	page   []core.Record
	unread uint32
	sets   map[core.Status]*roaring.Bitmap
}

// longRun is how many tasks in a row are read as a range. Others are looked up singly, so that a few
// that are scattered through a large job do not cost a reading of all.
const longRun = 64

// turnPage reads on from a task of a run that stops before end. An empty page covers at least that run.
func (w *walker) turnPage(task, end uint32) (err error) {
	most := min(max(w.left, longRun), history.PageRecords)
	if end-task >= longRun {
		w.page, err = w.history.Latest(w.ID, task, end-1, w.LastRecord, most)
	} else {
		tasks, each := make([]uint32, 0, most), w.walked.Iterator()
		for each.AdvanceIfNeeded(task); each.HasNext() && len(tasks) < most; {
			tasks = append(tasks, each.Next())
		}
		w.page, err = w.history.LatestOf(w.ID, tasks, w.LastRecord)
		end = tasks[len(tasks)-1] + 1
	}
	if w.unread = end; len(w.page) > 0 {
		w.unread = w.page[len(w.page)-1].Task + 1
	}
	return err
}

// at returns the stretch that starts with a task and stops before end.
func (w *walker) at(task, end uint32) (Stretch, error) {
	s := Stretch{First: task, Count: 1, Status: w.Status(task)}
	if attempt, ok := w.Live[task]; ok {
		s.Live = &attempt
		return s, nil
	}
	for i := range w.Causes {
		if cause := &w.Causes[i]; cause.Tasks.Contains(task) {
			s.cause, s.Count = cause, min(end, uint32(cause.Tasks.NextAbsentValue(task)))-task
			return s, nil
		} else if next := cause.Tasks.NextValue(task); next >= 0 {
			end = min(end, uint32(next))
		}
	}
	for len(w.page) > 0 && w.page[0].Task < task {
		w.page = w.page[1:]
	}
	if len(w.page) == 0 && end > w.unread {
		if err := w.turnPage(task, end); err != nil {
			return s, err
		}
	}
	if len(w.page) > 0 {
		if end = min(end, w.page[0].Task); end == task {
			s.Record = &w.page[0]
			return s, nil
		}
	}
	if i, _ := slices.BinarySearch(w.live, task); i < len(w.live) {
		end = min(end, w.live[i])
	}
	if w.sets[s.Status] == nil {
		w.sets[s.Status] = w.With(s.Status)
	}
	if s.Status == core.IsWaiting && w.Blocked.Contains(task) {
		end = min(end, uint32(w.Blocked.NextAbsentValue(task)))
	} else if s.Status == core.IsWaiting && w.Blocked.NextValue(task) >= 0 {
		end = min(end, uint32(w.Blocked.NextValue(task)))
	}
	s.Count = min(end, uint32(w.sets[s.Status].NextAbsentValue(task))) - task
	return s, nil
}

// Present shows a stretch.
func (r *Reader) Present(s *Selection, st Stretch) *client.Task {
	snapshot := present.Instant(s.Snapshots[st.First].At)
	if st.Record != nil {
		task := present.Attempt(r.contents.Row, s.Spec, st.Record, st.Status)
		task.Snapshot, task.Blocked, task.Halted = snapshot, s.Blocked.Contains(st.First), s.Halted.Contains(st.First)
		return task
	}
	indices := s.Spec.Sources.Indices()
	task := &client.Task{Index: indices.At(st.First), State: client.State(st.Status), Count: int64(st.Count), Step: indices.Step}
	if st.Count == 1 {
		task = present.Task(r.contents.Row, s.Spec, st.First, st.Status)
	}
	if task.Blocked = s.Blocked.Contains(st.First); st.cause != nil {
		task.Outcome, task.Error = client.OutcomeStranded, "not run, because "+st.cause.Text
	}
	if a := st.Live; a != nil {
		task.Worker, task.Attempts, task.Reason, task.Copies, task.Snapshot = a.Worker, a.Number+len(a.Copies), a.Reason, a.Copies, snapshot
		task.Queue, task.Members = a.Queue, a.Members
		if task.Batch = a.Batch; !a.Running {
			task.Attempts--
		} else {
			task.Started, task.Held, task.Suspended = present.Instant(a.At), s.Held.Contains(st.First), a.Suspended
		}
	}
	return task
}

// PassOn adds one task's outputs to an archive, at the paths that they had in its sandbox.
func (r *Reader) PassOn(to *tar.Writer, job *spec.Job, st Stretch) error {
	index := job.Sources.Indices().At(st.First)
	if st.Record == nil {
		return fmt.Errorf("task %d of the job before was taken over from an earlier run, and has no outputs here", index)
	}
	return r.contents.ReadArchive(st.Record.Result.Outputs, func(h *tar.Header, content io.Reader) error {
		if own, under := strings.CutPrefix(h.Name, strconv.FormatInt(index, 10)+"/"); under && h.Uname == files.Prefixed {
			h.Name = own
		}
		return contents.CopyEntry(to, h, content)
	})
}
