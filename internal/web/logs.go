package web

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"sheaf/client"
)

// reading says whether a page shows what tasks wrote. That of another user's job goes into the audit
// log each time, so it is read only when asked for, and the page then stands still.
type reading struct {
	Reads bool
	// Ask links to the page that does.
	Ask string
	// Elsewhere says where output goes that is not in the log.
	Elsewhere string
}

func (v *visit) reading(job *client.Job) (r reading, live bool) {
	if job.Stdout+job.Stderr != "" {
		r.Elsewhere = "Output goes to " + strings.Join(slices.Compact(slices.DeleteFunc([]string{string(job.Stdout), string(job.Stderr)}, func(path string) bool { return path == "" })), " and ") + "."
	} else if job.Batches != nil {
		r.Elsewhere = "Tasks run in batches, and the first of each has all its output."
	}
	switch {
	case job.User == v.user.Name && v.submits():
		r.Reads = true
		return r, true
	case !v.administers():
		return reading{}, true
	case v.r.FormValue("read") != "" && !v.sent():
		r.Reads = true
		return r, false
	}
	return reading{Ask: v.linkWith("read", "1")}, true
}

// log is the end of one of a task's streams.
type log struct {
	Job, Task int64
	Stream    client.Stream
	Text      string
	// Cut is set if there may be more before it.
	Cut bool
}

func (v *visit) logs(ctx context.Context, job, task, tail int64) ([]log, error) {
	logs := []log{{Job: job, Task: task, Stream: client.Stdout}, {Job: job, Task: task, Stream: client.Stderr}}
	var asking errgroup.Group
	for i := range logs {
		asking.Go(func() error {
			body, err := v.grid.Logs(ctx, job, client.LogsOptions{Tasks: fmt.Sprint(task), Stream: logs[i].Stream, Tail: tail})
			if err != nil {
				return err
			}
			defer body.Close()
			data, err := io.ReadAll(io.LimitReader(body, tail))
			logs[i].Text, logs[i].Cut = string(data), int64(len(data)) == tail
			return err
		})
	}
	err := asking.Wait()
	return slices.DeleteFunc(logs, func(l log) bool { return l.Text == "" }), err
}
