package jobcmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
)

func (a *app) forgetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "forget JOB...",
		Short: "Remove jobs that have ended, and free their space",
		Long: `Remove jobs that have ended, with their logs, outputs and inputs. This cannot be
undone. The server does it by itself 30 days after a job ends, or as its --keep says.
What the jobs used stays in "sheaf usage".`,
		Example: "  sheaf fetch 12 && sheaf forget 12",
		Args:    needsJob(cobra.ArbitraryArgs), ValidArgsFunction: a.CompleteJobs,
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(targets, func(t target) bool { return t.tasks != "" }) {
			return kit.Usage("only whole jobs can be forgotten")
		}
		return kit.EachOf(targets, func(t target) error {
			forgotten, err := c.Forget(ctx, t.job)
			if err != nil {
				return err
			} else if a.JSON {
				return a.PrintJSON(forgotten)
			}
			a.Note("forgot %s, and freed %s of files", t, kit.ByteSize(forgotten.Freed))
			return nil
		})
	}))
}
