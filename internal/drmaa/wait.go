package drmaa

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// forever is the timeout that is no number of seconds.
const forever = -1

// A wait for any of a session's jobs asks again after a pause that grows between these.
const (
	shortestPause = 10 * time.Millisecond
	longestPause  = 500 * time.Millisecond
)

func (s *Session) within(seconds int64) (context.Context, context.CancelFunc, error) {
	if seconds < forever {
		return nil, nil, Fail(InvalidArgument, "the timeout is %d", seconds)
	} else if seconds == forever {
		ctx, cancel := context.WithCancel(s.ctx)
		return ctx, cancel, nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, time.Duration(min(seconds, 1<<32))*time.Second)
	return ctx, cancel, nil
}

// answerTime is how long past a wait's end the server may take to say what has ended already.
const answerTime = 5 * time.Second

// lenient ends a little after a wait does.
func (s *Session) lenient(wait context.Context) (context.Context, context.CancelFunc) {
	if deadline, bounded := wait.Deadline(); bounded {
		return context.WithDeadline(s.ctx, slices.MaxFunc([]time.Time{deadline, time.Now()}, time.Time.Compare).Add(answerTime))
	}
	return context.WithCancel(s.ctx)
}

// await returns once some of a job's tasks have ended, or the time is up. It outlasts an outage.
func (s *Session) await(ctx context.Context, job int64, selection string) error {
	// What has ended already is found even if there is no time at all.
	asking, cancel := s.lenient(ctx)
	defer cancel()
	unfinished, err := false, error(nil)
	for _, err = range s.client.Tasks(asking, job, client.TasksOptions{Tasks: selection, Unfinished: true}) {
		unfinished = true
		break
	}
	if !unfinished {
		return nil
	} else if CodeOf(err) == Denied {
		return Fail(InvalidJob, "%v", err)
	}
	for _, err := range s.client.Watch(ctx, job, client.WatchOptions{Tasks: selection}) {
		if ctx.Err() != nil {
			return Fail(CodeOf(ctx.Err()), "job %d has not ended", job)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Wait returns a job's end, or with [Any] that of one of the session's jobs. Each end is returned once.
func (s *Session) Wait(id string, seconds int64) (*End, error) {
	ctx, cancel, err := s.within(seconds)
	if err != nil {
		return nil, err
	}
	defer cancel()
	if id == Any {
		return s.waitForAny(ctx)
	}
	job, selection, err := parseID(id)
	if err == nil {
		err = s.await(ctx, job, selection)
	}
	if err != nil {
		return nil, err
	}
	task, err := s.task(id)
	if err != nil {
		return nil, err
	} else if !s.reap(job, task.Index) {
		return nil, Fail(InvalidJob, "the end of job %s has been waited for already", id)
	}
	return s.end(id, job, &task), nil
}

// reap reports whether a task's end is news.
func (s *Session) reap(job, index int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[job] == nil {
		s.jobs[job] = &member{reaped: map[int64]bool{}}
	}
	m := s.jobs[job]
	news := !m.reaped[index]
	m.reaped[index] = true
	return news
}

func (s *Session) waitForAny(ctx context.Context) (*End, error) {
	for pause, fresh := shortestPause, false; ; fresh = true {
		if id, job, task := s.takeEnded(); task != nil {
			return s.end(id, job, task), nil
		} else if len(s.members()) == 0 {
			return nil, Fail(InvalidJob, "the session has no job left to wait for")
		}
		if fresh {
			select {
			case <-ctx.Done():
				return nil, Fail(CodeOf(ctx.Err()), "none of the session's jobs has ended")
			case <-time.After(pause):
				pause = min(2*pause, longestPause)
			}
		}
		// An outage is outlasted, and so is a grid that is busy or has a full disk.
		if err := s.findEnded(ctx); err != nil && CodeOf(err) != CommunicationFailure && CodeOf(err) != TryLater {
			return nil, err
		}
	}
}

// takeEnded reaps a task that is known to have ended, if there is one.
func (s *Session) takeEnded() (id string, job int64, _ *client.Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for job, m := range s.jobs {
		for len(m.ended) > 0 {
			task := m.ended[0]
			if m.ended = m.ended[1:]; m.reaped[task.Index] {
				continue
			}
			if m.reaped[task.Index], id = true, fmt.Sprint(job); m.tasks != nil {
				id += fmt.Sprint(".", task.Index)
			}
			return id, job, &task
		}
	}
	return "", 0, nil
}

// findEnded reads the tasks of those of the session's jobs that have more ended than it knows of.
func (s *Session) findEnded(wait context.Context) error {
	ctx, cancel := s.lenient(wait)
	defer cancel()
	members := s.members() // first, or a job that is submitted meanwhile would seem to have ended
	unfinished, err := s.client.Jobs(ctx, client.JobsOptions{})
	if err != nil {
		return err
	}
	counts := map[int64]int64{}
	for _, job := range unfinished {
		counts[job.ID] = job.Tasks.Succeeded + job.Tasks.Failed + job.Tasks.Cancelled
	}
	for _, id := range members {
		s.mu.Lock()
		m := s.jobs[id]
		count, listed := counts[id]
		news := !listed || count != m.known
		s.mu.Unlock()
		if !news {
			continue
		}
		ended, err := s.endedOf(ctx, id)
		s.mu.Lock()
		if m.own = !request.Unknown(err); err == nil {
			m.known, m.ended = int64(len(ended)), ended
		}
		s.mu.Unlock()
		if err != nil && !request.Unknown(err) {
			return err
		}
	}
	return nil
}

func (s *Session) endedOf(ctx context.Context, job int64) (ended []client.Task, err error) {
	for task, err := range s.client.Tasks(ctx, job, client.TasksOptions{}) {
		if err != nil {
			return nil, err
		}
		for i, first := int64(0), task.Index; i < max(task.Count, 1) && task.State.Ended(); i++ {
			task.Index = first + i*task.Step
			ended = append(ended, task)
		}
	}
	return ended, nil
}

// Synchronize waits for jobs to end, or with [All] for the session's. If it disposes of them, they
// cannot be waited for again.
func (s *Session) Synchronize(ids []string, seconds int64, dispose bool) error {
	ctx, cancel, err := s.within(seconds)
	if err != nil {
		return err
	}
	defer cancel()
	all := slices.Contains(ids, All)
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == All })
	named := len(ids)
	if all {
		for _, job := range s.members() {
			ids = append(ids, fmt.Sprint(job))
		}
	}
	for i, id := range ids {
		job, selection, err := parseID(id)
		if err == nil {
			err = s.await(ctx, job, selection)
		}
		if err != nil && (i < named || CodeOf(err) != InvalidJob) { // one of the session's that is forgotten has ended
			return err
		}
	}
	for i := 0; dispose && i < len(ids); i++ {
		s.dispose(ids[i])
	}
	return nil
}

func (s *Session) dispose(id string) {
	job, selection, _ := parseID(id) // it has been waited for
	tasks, err := request.ParseRange(selection)
	if err != nil {
		s.mu.Lock()
		if tasks = (&request.Range{First: 1, Last: 1, Step: 1}); s.jobs[job] != nil && s.jobs[job].tasks != nil {
			tasks = s.jobs[job].tasks
		}
		s.mu.Unlock()
	}
	for index := tasks.First; index <= tasks.Last; index += tasks.Step {
		s.reap(job, index)
	}
}
