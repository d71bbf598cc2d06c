package layout

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sheaf/internal/spec"
)

// Queue is a way to some workers, for some users and within limits. A job may run in every queue that
// admits it, and each of its attempts runs in one.
type Queue struct {
	Name string
	// Members that are empty stand for all workers.
	Members
	// Allow is nil if everybody is, but for those in Deny.
	Allow, Deny []string
	// Queues with a lower Sequence are filled first.
	Sequence int
	// OnRequest keeps out the jobs that do not name it.
	OnRequest bool
	// The limits are 0 if there is none.
	TimeLimit               time.Duration
	MaxCPUs, MaxCPUsPerUser int
}

// Admits reports whether a user is on the queue's access list.
func (q *Queue) Admits(user string) bool {
	return (q.Allow == nil || slices.Contains(q.Allow, user)) && !slices.Contains(q.Deny, user)
}

// refusal is why a queue is not for a job, whatever its time limit, or empty.
func (q *Queue) refusal(job *spec.Job) string {
	cpus := job.CPUs()
	switch {
	case !q.Admits(job.Owner):
		return "does not admit " + job.Owner
	case q.OnRequest && job.Queues == nil:
		return "takes only jobs that ask for it with --queue"
	case q.MaxCPUs > 0 && cpus > q.MaxCPUs:
		return fmt.Sprintf("runs at most %d CPUs at once, and a task needs %d", q.MaxCPUs, cpus)
	case q.MaxCPUsPerUser > 0 && cpus > q.MaxCPUsPerUser:
		return fmt.Sprintf("gives a user at most %d CPUs at once, and a task needs %d", q.MaxCPUsPerUser, cpus)
	}
	return ""
}

func (q *Queue) inTime(job *spec.Job) bool {
	return q.TimeLimit == 0 || job.Run.TimeLimit > 0 && job.Run.TimeLimit <= q.TimeLimit
}

func (q *Queue) wanted(job *spec.Job) bool {
	return job.Queues == nil || slices.Contains(job.Queues, q.Name)
}

// DefaultQueue is the name of the one queue of a layout that has none.
const DefaultQueue = "default"

// Open returns the queues that a job may run in. It fails if the job can run nowhere.
func (l *Layout) Open(job *spec.Job) ([]*Queue, error) {
	if most := l.User(job.Owner).MaxCPUs; most > 0 && job.CPUs() > most {
		return nil, fmt.Errorf("%s may use %d CPUs at once, and a task needs %d", job.Owner, most, job.CPUs())
	}
	for _, r := range job.Resources {
		if n, shared := l.Resources[r.Name]; shared && r.Count > n {
			return nil, fmt.Errorf("a task needs %d of %s, and the grid has %d", r.Count, r.Name, n)
		}
	}
	if l.Queues == nil {
		return nil, nil
	}
	open, refusals := l.Sort(job)
	switch {
	case open != nil:
		return open, nil
	case refusals == nil:
		return nil, fmt.Errorf("the grid no longer has the queue %s", strings.Join(job.Queues, " or "))
	}
	return nil, errors.New("no queue takes the job: " + strings.Join(refusals, "; "))
}

// Sort divides the queues that a job asks for into those that take it, and the others' reasons.
func (l *Layout) Sort(job *spec.Job) (open []*Queue, refusals []string) {
	for _, q := range l.Queues {
		switch refusal := q.refusal(job); {
		case !q.wanted(job):
		case refusal != "":
			refusals = append(refusals, q.Name+" "+refusal)
		case !q.inTime(job):
			refusals = append(refusals, fmt.Sprintf("%s takes only tasks with a --time-limit of up to %s", q.Name, q.limit()))
		default:
			open = append(open, q)
		}
	}
	return open, refusals
}

var zeroTail = regexp.MustCompile(`(h)0m0s$|(m)0s$`)

func (q *Queue) limit() string { return zeroTail.ReplaceAllString(q.TimeLimit.String(), "$1$2") }

// Admit checks a new job. If it has no time limit, and all its queues have one, it is given the longest.
// The note then says so.
func (l *Layout) Admit(job *spec.Job) (note string, err error) {
	if most := l.User(job.Owner).MaxPriority; most != nil && job.Priority > *most {
		return "", fmt.Errorf("%s may give a --priority of up to %d", job.Owner, *most)
	}
	names := []string{DefaultQueue}
	if l.Queues != nil {
		names = nil
	}
	var longest *Queue
	unlimited := job.Run.TimeLimit > 0
	for _, q := range l.Queues {
		if names = append(names, q.Name); q.wanted(job) && q.refusal(job) == "" {
			if unlimited = unlimited || q.TimeLimit == 0; longest == nil || q.TimeLimit > longest.TimeLimit {
				longest = q
			}
		}
	}
	for _, name := range job.Queues {
		if !slices.Contains(names, name) {
			return "", fmt.Errorf("there is no queue named %q (there are: %s)", name, strings.Join(names, ", "))
		}
	}
	if l.Queues == nil {
		job.Queues = nil
	}
	if longest != nil && !unlimited {
		job.Run.TimeLimit = longest.TimeLimit
		note = fmt.Sprintf("each task has a time limit of %s, which is that of the queue %s", longest.limit(), longest.Name)
	}
	_, err = l.Open(job)
	return note, err
}
