package jobcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "why JOB[.TASK]",
		Short: "Say why work waits, or why it runs where it does",
		Example: `  sheaf why 12
  sheaf why 12.7`,
		Args: needsJob(kit.OneArg), ValidArgsFunction: a.CompleteJobs,
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		targets, err := parseTargets(args)
		if err != nil {
			return err
		}
		e, err := c.Why(ctx, targets[0].job, targets[0].tasks)
		if err != nil {
			return err
		}
		if a.JSON {
			return a.PrintJSON(e)
		}
		a.printExplanation(e)
		return nil
	}))
}

func (a *app) printExplanation(e *client.Explanation) {
	a.Printf("%s.\n", console.Inert(e.Summary))
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			a.Printf("\n%s\n", a.Out.Paint(console.Bold, title))
		}
		for _, line := range lines {
			a.Printf("  %s\n", console.Inert(line))
		}
	}
	var ruledOut, ahead []string
	for _, x := range e.RuledOut {
		ruledOut = append(ruledOut, fmt.Sprintf("%d of %d: %s", x.Workers, e.Workers, x.Reason))
	}
	for _, r := range e.Ahead {
		ahead = append(ahead, fmt.Sprintf("job %d of %s, with %s", r.Job, r.User, console.Count(r.Waiting, "waiting task")))
	}
	section("Workers ruled out", ruledOut)
	section("Ahead of it", ahead)
	section("Details", e.Details)
	section("What would help", e.Remedies)
}
