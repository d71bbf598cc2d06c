// Package drmaa is DRMAA 1.0 on top of package client, in Grid Engine's dialect. The command libdrmaa gives it
// the C binding.
package drmaa

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sheaf/client"
	"sheaf/internal/gridengine"
	"sheaf/internal/gridengine/request"
)

// The ids that stand for a session's jobs.
const (
	All = "DRMAA_JOB_IDS_SESSION_ALL"
	Any = "DRMAA_JOB_IDS_SESSION_ANY"
)

// What the library says that it is. Clients that look for Grid Engine find it.
const (
	System         = gridengine.Version + " (Sheaf)"
	Implementation = System + " DRMAA 1.0"
)

// sessionLabel names a job's session, by which that can be opened again.
const sessionLabel = "drmaa/session"

// maxBulk bounds the tasks of one submission, since each has an id in the caller's memory.
const maxBulk = 10_000_000

// Session is a connection to the grid, and the jobs that were submitted in it. It is safe for concurrent use.
type Session struct {
	client *client.Client
	name   string
	// ctx ends with the session, and so do its waits.
	ctx   context.Context
	close context.CancelFunc

	mu   sync.Mutex
	jobs map[int64]*member
}

// member is a job that the session has submitted or waited for.
type member struct {
	// tasks is nil unless it is an array. Own is set if it belongs to the session.
	tasks *request.Range
	own   bool
	// reaped has the tasks whose end has been handed out, which happens once.
	reaped map[int64]bool
	// ended has some that are known to have ended, and known counts all of those that have been seen.
	ended []client.Task
	known int64
}

func (m *member) left() int64 {
	return cmp.Or(m.tasks, &request.Range{Step: 1}).Count() - int64(len(m.reaped))
}

var contactForm = regexp.MustCompile(`^(?:session=([\w.@-]{1,200}))?$`)

// Open starts a session on the grid of the default login. The contact of an earlier one takes up its
// jobs that have not ended.
func Open(contact string) (*Session, error) {
	m := contactForm.FindStringSubmatch(contact)
	if m == nil {
		return nil, Fail(InvalidContact, "the contact is %q, and must be empty or session=NAME", contact)
	}
	c, err := client.Open("")
	if err != nil {
		return nil, Fail(InitFailed, "%v", err)
	}
	s := &Session{client: c, name: cmp.Or(m[1], rand.Text()), jobs: map[int64]*member{}}
	s.ctx, s.close = context.WithCancel(context.Background())
	if m[1] == "" {
		_, err = c.Whoami(s.ctx)
	} else {
		err = s.takeUp()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) takeUp() error {
	me, err := s.client.Whoami(s.ctx)
	if err != nil {
		return err
	}
	jobs, err := s.client.Jobs(s.ctx, client.JobsOptions{})
	for _, job := range jobs {
		if job.User == me.Name && job.Labels[sessionLabel] == s.name {
			r, _ := request.Of(&job)
			s.jobs[job.ID] = &member{tasks: r.Tasks, own: true, reaped: map[int64]bool{}}
		}
	}
	return err
}

// Close leaves the jobs running.
func (s *Session) Close() {
	s.close()
	s.client.Close()
}

// Contact opens the session again.
func (s *Session) Contact() string { return "session=" + s.name }

// Run submits a job for a process with some environment, and returns its id.
func (s *Session) Run(t *Template, env []string) (string, error) {
	id, err := s.submit(t, env, nil)
	return strconv.FormatInt(id, 10), err
}

// RunBulk submits an array, and returns the ids of its tasks.
func (s *Session) RunBulk(t *Template, env []string, first, last, step int64) ([]string, error) {
	tasks := request.Range{First: first, Last: last, Step: step}
	if first < 1 || last < first || step < 1 || tasks.Count() > maxBulk {
		return nil, Fail(InvalidArgument, "the tasks are %s, and must rise from 1 or more, to at most %d of them", tasks, maxBulk)
	}
	id, err := s.submit(t, env, &tasks)
	var ids []string
	for index := first; index <= last && err == nil; index += step {
		ids = append(ids, fmt.Sprintf("%d.%d", id, index))
	}
	return ids, err
}

func (s *Session) submit(t *Template, env []string, tasks *request.Range) (int64, error) {
	origin, err := request.Here(env)
	if err != nil {
		return 0, err
	}
	r, err := t.request(origin, tasks)
	if err != nil {
		return 0, err
	}
	grid := request.NewGrid(s.ctx, s.client)
	spec, err := r.Job(s.ctx, grid, false)
	if err != nil {
		return 0, err
	}
	// DRMAA has no error state, and its clients would wait for ever.
	spec.Labels[sessionLabel], spec.HoldOn = s.name, nil
	job, err := r.Submit(s.ctx, grid, spec)
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[job.ID] = &member{tasks: tasks, own: true, reaped: map[int64]bool{}}
	return job.ID, nil
}

// members lists the session's jobs that have tasks left to reap.
func (s *Session) members() []int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.jobs)), func(id int64) bool { return !s.jobs[id].own || s.jobs[id].left() == 0 })
}

// parseID reads JOB or JOB.TASK. The task is empty for the former.
func parseID(id string) (job int64, task string, err error) {
	number, task, some := strings.Cut(id, ".")
	job, err = strconv.ParseInt(number, 10, 64)
	if _, bad := strconv.ParseUint(task, 10, 63); err != nil || some && bad != nil {
		return 0, "", Fail(InvalidJob, "%q is not a job's id", id)
	}
	return job, task, nil
}

// task finds the one that an id names.
func (s *Session) task(id string) (found client.Task, err error) {
	job, selection, err := parseID(id)
	if err != nil {
		return found, err
	}
	seen := int64(0)
	for task, err := range s.client.Tasks(s.ctx, job, client.TasksOptions{Tasks: selection}) {
		if CodeOf(err) == Denied { // the job has no such task
			return found, Fail(InvalidJob, "%v", err)
		} else if err != nil {
			return found, err
		} else if found, seen = task, seen+max(task.Count, 1); seen > 1 {
			return found, Fail(InvalidJob, "job %d is an array: name one of its tasks, as in %[1]d.%d", job, task.Index)
		}
	}
	return found, nil
}
