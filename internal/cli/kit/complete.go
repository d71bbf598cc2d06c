package kit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/console"
	"sheaf/internal/home"
)

// completeTimeout keeps a server that is down from hanging the user's shell.
const completeTimeout = 2 * time.Second

// CompleteWords makes a flag complete to some words.
func CompleteWords(command *cobra.Command, flag string, words ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func completeGrids(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	logins, _ := home.Default().Logins()
	for _, login := range logins {
		names = append(names, login.Grid)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// Complete offers what a function finds on the grid, or nothing if that is down.
func (a *App) Complete(command *cobra.Command, find func(context.Context, *client.Client) []string) ([]string, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	c, err := client.Open(a.Grid)
	if err != nil {
		return nil, directive
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(command.Context(), completeTimeout)
	defer cancel()
	return find(ctx, c), directive
}

// CompleteJobs offers the ids of recent jobs.
func (a *App) CompleteJobs(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.Complete(command, func(ctx context.Context, c *client.Client) (ids []string) {
		jobs, _ := c.Jobs(ctx, client.JobsOptions{Ended: RecentJobs})
		for _, job := range slices.Backward(jobs) {
			about := fmt.Sprintf("%s: %s", job.State, cmp.Or(job.Name, console.Command(job.Command)))
			ids = append(ids, cobra.CompletionWithDesc(strconv.FormatInt(job.ID, 10), about))
		}
		return ids
	})
}

// CompleteWorkers offers the names of workers.
func (a *App) CompleteWorkers(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.Complete(command, func(ctx context.Context, c *client.Client) (names []string) {
		workers, _ := c.Workers(ctx)
		for _, w := range workers {
			names = append(names, cobra.CompletionWithDesc(w.Name, w.State))
		}
		return names
	})
}

// RecentJobs is how many ended jobs a bare status lists.
const RecentJobs = 20
