package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/jobfile"
	"sheaf/internal/spec"
)

// This file has the flags of dependencies, and the words for what comes of them.

var dependencyFlags = []string{"after", "after-each", "after-any", "after-each-any", "input-from"}

// afterFlags hold ids or, in a workflow, names.
type afterFlags struct{ success, each, end, eachEnd, inputs []string }

func (f *afterFlags) addTo(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.success, "after", nil, "start once `JOB` has succeeded (repeatable)")
	flags.StringArrayVar(&f.each, "after-each", nil, "start each task once the task of `JOB` with its index has succeeded (repeatable)")
	flags.StringArrayVar(&f.end, "after-any", nil, "start once `JOB` has ended, in any way (repeatable)")
	flags.StringArrayVar(&f.eachEnd, "after-each-any", nil, "start each task once the task of `JOB` with its index has ended, in any way (repeatable)")
	flags.StringArrayVar(&f.inputs, "input-from", nil, "put the outputs of `JOB` into each task's sandbox; implies --after, or goes with --after-each (repeatable)")
}

func (f *afterFlags) dependencies() (all []client.Dependency) {
	position := map[client.Dependency]int{}
	add := func(job string, wait client.Wait) *client.Dependency {
		d := dependency(job, wait)
		if _, given := position[d]; !given {
			position[d], all = len(all), append(all, d)
		}
		return &all[position[d]]
	}
	for _, job := range f.success {
		add(job, client.WaitSuccess)
	}
	for _, job := range f.each {
		add(job, client.WaitEach)
	}
	for _, job := range f.end {
		add(job, client.WaitEnd)
	}
	for _, job := range f.eachEnd {
		add(job, client.WaitEachEnd)
	}
	for _, job := range f.inputs {
		wait := client.WaitSuccess
		if _, each := position[dependency(job, client.WaitEach)]; each {
			wait = client.WaitEach
		} else if _, end := position[dependency(job, client.WaitEnd)]; end {
			wait = client.WaitEnd // which is refused: to wait for success instead would undo --after-any
		} else if _, end := position[dependency(job, client.WaitEachEnd)]; end {
			wait = client.WaitEachEnd
		}
		add(job, wait).Outputs = true
	}
	return all
}

func dependency(job string, wait client.Wait) client.Dependency {
	if !jobfile.IsID(job) {
		return client.Dependency{Name: job, For: wait}
	}
	id, _ := strconv.ParseInt(job, 10, 64)
	return client.Dependency{Job: id, For: wait}
}

// blocked reports whether every task that waits does so for another job.
func blocked(job *client.Job) bool {
	return job.Blocked > 0 && job.Blocked >= job.Tasks.Waiting-job.Held
}

// awaited names the first few jobs of some dependencies.
func awaited(after []client.Dependency) string {
	const shown = 3
	var ids []int64
	for _, d := range after {
		ids = append(ids, d.Job)
	}
	slices.Sort(ids)
	switch ids = slices.Compact(ids); {
	case len(ids) == 0:
		return "another job"
	case len(ids) > shown:
		return fmt.Sprintf("%d jobs", len(ids))
	}
	return jobList(ids)
}

func jobList(ids []int64) string {
	if len(ids) == 1 {
		return "job " + joinIDs(ids, "")
	}
	return "jobs " + joinIDs(ids, ", ")
}

func joinIDs(ids []int64, separator string) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", separator)
}

// strandedRemedy gives the command that lets a job's stranded tasks wait again, or "".
func strandedRemedy(ctx context.Context, c *client.Client, job *client.Job) string {
	var causes []*client.Job
	seen := map[int64]bool{}
	for queue := []*client.Job{job}; len(queue) > 0; queue = queue[1:] {
		for _, d := range queue[0].After {
			if queue[0].Stranded == 0 || spec.Awaited(d.For).AnyEnd() || seen[d.Job] {
				continue
			}
			seen[d.Job] = true
			parent, err := c.Job(ctx, d.Job)
			if errors.Is(err, client.ErrUnreachable) {
				return ""
			} else if err == nil {
				causes, queue = append(causes, parent), append(queue, parent)
			}
		}
	}
	return retryCommand(causes)
}

// retryCommand retries those of some jobs that have tasks which failed by themselves or were
// cancelled. It is "" if there are none.
func retryCommand(jobs []*client.Job) string {
	var ids []int64
	flag := ""
	for _, job := range jobs {
		if job.Tasks.Failed > job.Stranded || job.Tasks.Cancelled > 0 {
			ids = append(ids, job.ID)
		}
		if job.Tasks.Cancelled > job.Skipped {
			flag = "--cancelled "
		}
	}
	if slices.Sort(ids); len(ids) == 0 {
		return ""
	}
	return "`sheaf retry " + flag + joinIDs(ids, " ") + "`"
}
