package jobcmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) waitCommand() *cobra.Command {
	var quiet bool
	command := &cobra.Command{
		Use:   "wait JOB[.TASKS]...",
		Short: "Wait for jobs to end",
		Long: `Wait for jobs to end. The exit status is 0 if every task succeeded, and otherwise 1.
It outlasts a restart of the server. Ctrl-C stops the waiting, and not the job.`,
		Example: "  sheaf wait 12 13 && sheaf logs 12 > results.txt",
		Args:    needsJob(cobra.ArbitraryArgs), ValidArgsFunction: a.CompleteJobs,
	}
	command.Flags().BoolVarP(&quiet, "quiet", "q", false, "show no progress, and no summary unless something failed")
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		for _, t := range targets { // so that a wrong id is not found only hours later
			if _, err := c.Job(ctx, t.job); err != nil {
				return err
			}
		}
		a.Graceful.Store(true) // to erase the bar
		var failed error
		for _, t := range targets {
			f := &follower{app: a, client: c, target: t, quiet: quiet}
			if err := f.wait(ctx); errors.Is(err, kit.ErrTasksFailed) {
				failed = err
			} else if err != nil {
				return err
			}
		}
		return failed
	}))
}

func (f *follower) wait(ctx context.Context) error {
	job, err := f.follow(ctx)
	if err == nil && f.JSON {
		err = f.PrintJSON(job)
	}
	if err != nil {
		return err
	}
	if f.target.tasks == "" {
		return f.summarize(ctx, job)
	}
	for {
		if err := f.judgeTasks(ctx, job); !isOutage(err) {
			return err
		}
		if _, err := f.follow(ctx); err != nil { // it returns when the server is back
			return err
		}
	}
}

// judgeTasks names one of the chosen tasks that did not succeed, and then returns [kit.ErrTasksFailed].
func (f *follower) judgeTasks(ctx context.Context, job *client.Job) error {
	for _, state := range []client.State{client.Failed, client.Cancelled} {
		for task, err := range f.client.Tasks(ctx, job.ID, client.TasksOptions{Tasks: f.target.tasks, State: state}) {
			if err != nil {
				return err
			}
			if state == client.Failed {
				f.Note("task %d.%d failed: %s", job.ID, task.Index, console.Inert(task.Error))
			} else {
				f.Note("task %d.%d was cancelled", job.ID, task.Index)
			}
			return kit.ErrTasksFailed
		}
	}
	return nil
}
