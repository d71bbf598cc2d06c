package server

import (
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/history"
)

// selection is some tasks of a job, with the state of all its tasks at one moment.
type selection struct {
	*core.TasksView
	id    int64
	tasks *roaring.Bitmap
}

// selected reads the job that the path names and the tasks that the query does.
func (c *call) selected() (*selection, error) {
	id, job, err := c.job()
	if err != nil {
		return nil, err
	}
	s := &selection{id: id}
	if s.tasks, err = selectTasks(job, c.r.URL.Query().Get("tasks")); err != nil {
		return nil, err
	}
	return s, c.read(func() (err error) {
		s.TasksView, err = c.core.Tasks(id)
		return err
	})
}

// narrowed is selected for a walk of so many stretches of the tasks from an index on that are in a state,
// or in any if that is empty. Its view is right about no others, and so is quick to take.
func (c *call) narrowed(state core.Status, from int64, most int) (*selection, error) {
	id, job, err := c.job()
	if err != nil {
		return nil, err
	}
	s := &selection{id: id}
	if s.tasks, err = selectTasks(job, c.r.URL.Query().Get("tasks")); err != nil {
		return nil, err
	}
	if indices := job.Sources.Indices(); from > indices.First {
		s.tasks.RemoveRange(0, uint64(min((from-indices.First-1)/indices.Step+1, indices.Count())))
	}
	err = c.read(func() (err error) {
		s.TasksView, err = c.core.TasksAmong(id, s.tasks, state, most)
		return err
	})
	if err == nil && state != "" {
		s.tasks.And(s.With(state))
	}
	return s, err
}

// stretch is one task that has had an attempt, or count tasks in a row that are in
// the same state and have had none.
type stretch struct {
	first, count uint32
	status       core.Status
	// live is the attempt that is under way. Otherwise record is the latest.
	live   *core.AttemptView
	record *core.Record
	// cause is set if they are stranded.
	cause *core.Cause
}

// accepted returns the record whose output is the task's, or nil.
func (s stretch) accepted() *core.Record {
	if s.record == nil || !s.status.Final() || s.record.Verdict == core.Again {
		return nil
	}
	return s.record
}

// walk visits tasks in order, joining the core's view of them with history. Its
// cost follows the tasks that have had an attempt, and not the job's size.
func (g *grid) walk(s *selection, tasks *roaring.Bitmap, visit func(stretch) error) error {
	return g.walkFirst(noLimit, s, tasks, visit)
}

// walkFirst ends after so many stretches.
func (g *grid) walkFirst(most int, s *selection, tasks *roaring.Bitmap, visit func(stretch) error) error {
	w := &walker{grid: g, selection: s, walked: tasks, left: most, live: slices.Sorted(maps.Keys(s.Live)), sets: map[core.Status]*roaring.Bitmap{}}
	for first, end := range tasks.Ranges() {
		for task := first; task < uint32(end); w.left-- {
			if w.left == 0 {
				return nil
			}
			next, err := w.at(task, uint32(end))
			if err == nil {
				err = visit(next)
			}
			if err != nil {
				return err
			}
			task += next.count
		}
	}
	return nil
}

type walker struct {
	*grid
	*selection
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
		w.page, err = w.history.Latest(w.id, task, end-1, w.LastRecord, most)
	} else {
		tasks, each := make([]uint32, 0, most), w.walked.Iterator()
		for each.AdvanceIfNeeded(task); each.HasNext() && len(tasks) < most; {
			tasks = append(tasks, each.Next())
		}
		w.page, err = w.history.LatestOf(w.id, tasks, w.LastRecord)
		end = tasks[len(tasks)-1] + 1
	}
	if w.unread = end; len(w.page) > 0 {
		w.unread = w.page[len(w.page)-1].Task + 1
	}
	return err
}

// at returns the stretch that starts with a task and stops before end.
func (w *walker) at(task, end uint32) (stretch, error) {
	s := stretch{first: task, count: 1, status: w.Status(task)}
	if attempt, ok := w.Live[task]; ok {
		s.live = &attempt
		return s, nil
	}
	for i := range w.Causes {
		if cause := &w.Causes[i]; cause.Tasks.Contains(task) {
			s.cause, s.count = cause, min(end, uint32(cause.Tasks.NextAbsentValue(task)))-task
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
			s.record = &w.page[0]
			return s, nil
		}
	}
	if i, _ := slices.BinarySearch(w.live, task); i < len(w.live) {
		end = min(end, w.live[i])
	}
	if w.sets[s.status] == nil {
		w.sets[s.status] = w.With(s.status)
	}
	if s.status == core.IsWaiting && w.Blocked.Contains(task) {
		end = min(end, uint32(w.Blocked.NextAbsentValue(task)))
	} else if s.status == core.IsWaiting && w.Blocked.NextValue(task) >= 0 {
		end = min(end, uint32(w.Blocked.NextValue(task)))
	}
	s.count = min(end, uint32(w.sets[s.status].NextAbsentValue(task))) - task
	return s, nil
}

func strandedError(cause *core.Cause) string { return "not run, because " + cause.Text }

// present shows a stretch.
func (g *grid) present(s *selection, st stretch) *client.Task {
	snapshot := instant(s.Snapshots[st.first].At)
	if st.record != nil {
		task := g.presentAttempt(s.Spec, st.record, st.status)
		task.Snapshot, task.Blocked, task.Halted = snapshot, s.Blocked.Contains(st.first), s.Halted.Contains(st.first)
		return task
	}
	indices := s.Spec.Sources.Indices()
	task := &client.Task{Index: indices.At(st.first), State: client.State(st.status), Count: int64(st.count), Step: indices.Step}
	if st.count == 1 {
		task = g.presentTask(s.Spec, st.first, st.status)
	}
	if task.Blocked = s.Blocked.Contains(st.first); st.cause != nil {
		task.Outcome, task.Error = client.OutcomeStranded, strandedError(st.cause)
	}
	if a := st.live; a != nil {
		task.Worker, task.Attempts, task.Reason, task.Copies, task.Snapshot = a.Worker, a.Number+len(a.Copies), a.Reason, a.Copies, snapshot
		task.Queue, task.Members = a.Queue, a.Members
		if task.Batch = a.Batch; !a.Running {
			task.Attempts--
		} else {
			task.Started, task.Held, task.Suspended = instant(a.At), s.Held.Contains(st.first), a.Suspended
		}
	}
	return task
}
