package jobcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/console"
)

// changer is one of the commands that act on tasks.
type changer struct {
	name, short, long string
	// done is the past tense, and nothing says why no task was changed.
	done, nothing string
	call          func(*client.Client, context.Context, int64, string) (*client.Change, error)
}

func (a *app) changeCommands() []*cobra.Command {
	var cancelled bool
	retry := a.changeCommand(changer{
		"retry", "Run failed tasks again",
		"Run failed tasks again, and those that --max-failures skipped. The tasks of other\njobs that they stranded then wait for them again.",
		"retrying", "no task has failed",
		func(c *client.Client, ctx context.Context, job int64, tasks string) (*client.Change, error) {
			return c.Retry(ctx, job, client.RetryOptions{Tasks: tasks, Cancelled: cancelled})
		},
	})
	retry.Flags().BoolVar(&cancelled, "cancelled", false, "also run the tasks that were cancelled")
	return []*cobra.Command{
		a.changeCommand(changer{
			"cancel", "Cancel jobs or tasks",
			"Cancel jobs or tasks. Every process of a running task gets SIGTERM, and SIGKILL 5 s later.",
			"cancelled", "every task has already ended", (*client.Client).Cancel,
		}),
		a.changeCommand(changer{
			"hold", "Keep tasks from starting",
			"Keep tasks from starting until they are released. Running ones go on.",
			"held", "every task is already held or has ended", (*client.Client).Hold,
		}),
		a.changeCommand(changer{
			"suspend", "Hold tasks, and freeze those that are running",
			"Hold tasks, and freeze those that are running, until they are released. Frozen tasks keep\ntheir slots and their memory, and their time limits stand still.",
			"suspended", "every task is already suspended or has ended", (*client.Client).Suspend,
		}),
		a.changeCommand(changer{
			"release", "Let held tasks start, and suspended ones go on", "Let held tasks start, and suspended ones go on.",
			"released", "no task is held", (*client.Client).Release,
		}),
		retry,
	}
}

func (a *app) changeCommand(ch changer) *cobra.Command {
	command := &cobra.Command{
		Use: ch.name + " JOB[.TASKS]...", Short: ch.short, Long: ch.long, Example: "  sheaf " + ch.name + " 12 13.5-9",
		Args: needsJob(cobra.ArbitraryArgs), ValidArgsFunction: a.CompleteJobs,
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		var failures []error // one wrong id does not spare the other jobs
		var left []int64
		for _, t := range targets {
			change, err := ch.call(c, ctx, t.job, t.tasks)
			switch {
			case errors.Is(err, client.ErrUnreachable):
				return err
			case err != nil:
				failures = append(failures, fmt.Errorf("cannot %s %s: %w", ch.name, t, err))
			case a.JSON:
				failures = append(failures, a.PrintJSON(change))
			case change.Changed > 0 && ch.name == "hold" && change.Job.Tasks.Running > 0:
				a.Note("%s: %s held, and %d running, which go on", t, console.Count(change.Job.Held, "task"), change.Job.Tasks.Running)
			case change.Changed > 0:
				a.Note("%s: %s %s", t, ch.done, console.Count(change.Changed, "task"))
			case ch.name == "retry" && change.Job.Stranded > 0:
			case ch.name == "retry" && change.Job.Tasks.Cancelled > 0:
				a.Note("%s: %s; add --cancelled to run the cancelled ones", t, ch.nothing)
			default:
				a.Note("%s: %s", t, ch.nothing)
			}
			if err == nil && ch.name == "retry" && change.Job.Stranded > 0 {
				left = append(left, t.job)
			}
		}
		for _, id := range left { // a later argument may have been the cause
			if job, err := c.Job(ctx, id); err == nil && job.Stranded > 0 {
				a.Note("job %d: %s cannot be retried alone: use %s", id, console.Count(job.Stranded, "stranded task"),
					cmp.Or(strandedRemedy(ctx, c, job), fmt.Sprintf("`sheaf graph %d` to find the cause", id)))
			}
		}
		return errors.Join(failures...)
	}))
}
