package jobcmd

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) logsCommand() *cobra.Command {
	var stderr, follow bool
	command := &cobra.Command{
		Use:   "logs JOB[.TASKS]",
		Short: "Print tasks' output",
		Long: `Print the tasks' stdout as raw bytes, in task order. For a task that is running,
that is what it has written so far.`,
		Example: `  sheaf logs 12 > results.txt
  sheaf logs 12.7 --stderr
  sheaf logs 12 --follow`,
		Args: needsJob(kit.OneArg), ValidArgsFunction: a.CompleteJobs,
	}
	command.Flags().BoolVar(&stderr, "stderr", false, "print their stderr instead")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the tasks have ended")
	return a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		t, stream, to := targets[0], client.Stdout, [2]io.Writer{a.Writer(console.Stdout), io.Discard}
		if stderr {
			stream, to = client.Stderr, [2]io.Writer{to[1], to[0]}
		}
		if follow {
			f := &follower{
				app: a, client: c, target: t, quiet: true, printer: &textPrinter{to: to},
				options: client.WatchOptions{Output: client.LiveOutput, Ordered: true},
			}
			_, err := f.follow(ctx)
			return err
		}
		logs, err := c.Logs(ctx, t.job, client.LogsOptions{Tasks: t.tasks, Stream: stream})
		if err != nil {
			return err
		}
		defer logs.Close()
		_, err = io.Copy(a.Writer(console.Stdout), logs)
		return err
	})
}
