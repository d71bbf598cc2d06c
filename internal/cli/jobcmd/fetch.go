package jobcmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) fetchCommand() *cobra.Command {
	var into string
	command := &cobra.Command{
		Use:   "fetch JOB[.TASKS]",
		Short: "Deliver a job's output files",
		Long: `Deliver the --output files of the tasks that have succeeded: at their own path if that
has a placeholder or the job has one task, and otherwise under INDEX/. Files that are
already there are replaced.`,
		Example: "  sheaf wait 12 && sheaf fetch 12 --into results",
		Args:    needsJob(kit.OneArg), ValidArgsFunction: a.CompleteJobs,
	}
	command.Flags().StringVar(&into, "into", "", "deliver outputs under `DIR` (default .)")
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		t := targets[0]
		job, err := c.Job(ctx, t.job)
		if err != nil {
			return err
		}
		if !job.Outputs {
			return kit.Usage("job %d was given no --output; what its tasks printed is in `sheaf logs %[1]d`", job.ID)
		}
		a.Graceful.Store(true) // to remove what is half fetched
		fetched, err := c.Fetch(ctx, t.job, client.FetchOptions{Tasks: t.tasks, Into: into})
		if err != nil {
			return err
		}
		if t.tasks == "" && job.State != client.Succeeded {
			a.Warn("only %d of %s have succeeded, and the rest have no outputs", job.Tasks.Succeeded, console.Count(job.Tasks.Total, "task"))
		}
		if a.JSON {
			return a.PrintJSON(fetched)
		}
		a.Note("fetched %s (%s) into %s", console.Count(fetched.Files, "file"), kit.ByteSize(fetched.Size), cmp.Or(into, "."))
		return nil
	}))
}
