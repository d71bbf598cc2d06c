package gridengine

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
	"sheaf/internal/gridengine/request"
)

// This file finds the jobs that qdel and its kin are given, and acts on many at once.

// mention is a job as it was named: by id, name or pattern, or as all of some users'.
type mention struct {
	word  string
	users []string
	// tasks is nil for all.
	tasks *request.Range
}

var (
	someTasks = regexp.MustCompile(`^(\d+)\.(\d[\d:-]*)$`)
	jobID     = regexp.MustCompile(`^\d+$`)
)

// mentions reads jobs, each maybe with "-t RANGE", and "-u USERS".
func (c *call) mentions(args []string) (all []mention, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch name := args[0]; {
		case name == "-u" && len(args) > 1:
			all, args = append(all, mention{users: request.List(args[1])}), args[1:]
		case name == "-t" && len(args) > 1 && len(all) > 0:
			all[len(all)-1].tasks, err = request.ParseRange(args[1])
			args = args[1:]
		case strings.HasPrefix(name, "-"):
			return nil, c.misuse("invalid option argument %q", name)
		default:
			for _, word := range request.List(name) {
				m := mention{word: word}
				if parts := someTasks.FindStringSubmatch(word); parts != nil && err == nil {
					m.word = parts[1]
					m.tasks, err = request.ParseRange(parts[2])
				}
				all = append(all, m)
			}
		}
	}
	all = narrow(all)
	if len(all) == 0 && err == nil {
		c.printUsage(os.Stderr)
		c.printf("ERROR! no option argument\n")
		return nil, exit(1)
	}
	return all, err
}

// narrow has -u stand for all of some users' jobs only if none is named. Otherwise it keeps the named to theirs.
func narrow(all []mention) []mention {
	var users []string
	var tasks *request.Range
	var named []mention
	for _, m := range all {
		if users = append(users, m.users...); m.word != "" {
			named = append(named, m)
		} else {
			tasks = cmp.Or(m.tasks, tasks)
		}
	}
	for i := range named {
		named[i].users, named[i].tasks = users, cmp.Or(named[i].tasks, tasks)
	}
	if named == nil {
		return all
	}
	return named
}

// target is a job to act on, and what the command has to say of it.
type target struct {
	*job
	// tasks is nil for all.
	tasks  *request.Range
	said   strings.Builder
	status int
}

func (t *target) say(format string, args ...any) { _, _ = fmt.Fprintf(&t.said, format+"\n", args...) }

func (t *target) fail(status int, format string, args ...any) {
	t.say(format, args...)
	t.status = status
}

func (t *target) selection() string {
	if t.tasks == nil {
		return ""
	}
	return t.tasks.String()
}

// label names one of its tasks.
func (t *target) label(index int64) string {
	if !t.array {
		return fmt.Sprint("job ", t.ID)
	}
	return fmt.Sprintf("job-array task %d.%d", t.ID, index)
}

// unfinished lists its chosen tasks that have not ended.
func (c *call) unfinished(t *target) (tasks []client.Task, err error) {
	for task, err := range c.grid.Client.Tasks(c.ctx, t.ID, client.TasksOptions{Tasks: t.selection(), Unfinished: true}) {
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func (c *call) find(m mention) (jobs []client.Job, err error) {
	if m.word == "" {
		jobs, err = c.grid.Jobs()
	} else if jobs, err = c.grid.Find(c.ctx, m.word); m.users == nil {
		return jobs, err
	}
	wanted := c.isAmong(m.users)
	return slices.DeleteFunc(slices.Clone(jobs), func(job client.Job) bool { return !wanted(job.User) }), err
}

// actor is what a command does to each job.
type actor struct {
	act func(*target) error
	// missing has the words for a job that is not there, which is worth the status.
	missing func(mention) string
	status  int
	// ended is set if act takes the jobs that have ended too.
	ended bool
}

func denied(m mention) string {
	if m.word == "" {
		return "There is no job registered for the following users: " + strings.Join(m.users, ", ")
	}
	return fmt.Sprintf("denied: job %q does not exist", m.word)
}

// forEach acts on the jobs side by side, since clients allow little time for many, and reports in their order.
func (c *call) forEach(args []string, a actor) error {
	mentions, err := c.mentions(args)
	if err != nil {
		return err
	} else if err := c.identify(); err != nil {
		return err
	}
	found := make([][]client.Job, len(mentions))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, m := range mentions {
		group.Go(func() (err error) { found[i], err = c.find(m); return err })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var targets []*target
	for i, m := range mentions {
		jobs := slices.DeleteFunc(found[i], func(job client.Job) bool { return job.State.Ended() && !a.ended })
		if len(jobs) == 0 {
			targets = append(targets, &target{})
			targets[len(targets)-1].fail(a.status, "%s", a.missing(m))
		}
		for _, job := range jobs {
			targets = append(targets, &target{job: newJob(job), tasks: m.tasks})
		}
	}
	err = actOn(targets, a.act)
	status := 0
	for _, t := range targets {
		c.printf("%s", &t.said)
		status = max(status, t.status)
	}
	if err != nil {
		return err
	}
	return exit(status)
}

// actOn takes a job only after those that wait for it, which its deletion would otherwise start.
func actOn(targets []*target, act func(*target) error) error {
	targets = slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.job == nil })
	slices.SortStableFunc(targets, func(a, b *target) int { return cmp.Compare(b.ID, a.ID) })
	var group errgroup.Group
	group.SetLimit(atOnce)
	begun := map[int64]bool{}
	for _, t := range targets {
		if begun[t.ID] || slices.ContainsFunc(t.Dependents, func(id int64) bool { return begun[id] }) {
			if clear(begun); group.Wait() != nil {
				break
			}
		}
		begun[t.ID] = true
		group.Go(func() error { return t.refused(act(t)) })
	}
	return group.Wait()
}

// refused makes an error that concerns only this job part of what is said of it.
func (t *target) refused(err error) error {
	if err == nil || unreachable(err) {
		return err
	}
	t.fail(1, "denied: job %d: %v", t.ID, err)
	return nil
}
