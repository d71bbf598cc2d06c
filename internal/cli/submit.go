package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sheaf/client"
)

func (a *app) submitCommand() *cobra.Command {
	var flags jobFlags
	command := &cobra.Command{
		Use:   "submit [flags] -- COMMAND [ARG...]",
		Short: "Submit a job to the grid and print its id",
		Long:  "Submit a job to the grid, and print its id once it is on the server's disk.\n\n" + placeholderHelp,
		Example: `  job=$(sheaf submit --range 1-100000 -- ./simulate --seed {})
  sheaf wait $job && sheaf logs $job > results.txt`,
	}
	flags.addTo(a, command)
	return a.reporting(a.withClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		d, err := flags.prepare(args)
		if err != nil {
			return err
		}
		a.graceful.Store(a.Animated() && sandboxed(&d.spec)) // there may be a bar to erase
		job, err := a.submitTo(ctx, c, d, false)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(job)
		}
		a.Printf("%d\n", job.ID)
		return nil
	}))
}
