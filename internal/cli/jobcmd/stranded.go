package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sheaf/client"
	"sheaf/internal/spec"
)

// This file has the words for jobs that wait for others, or never can.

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
