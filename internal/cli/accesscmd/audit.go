package accesscmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

// recentActs is how many entries a bare audit lists.
const recentActs = 100

func (a *app) auditCommand() *cobra.Command {
	var last kit.Positive
	var all bool
	command := &cobra.Command{
		Use: "audit", Short: "List administrative acts", Args: kit.NoArgs,
		Long: `List who made or ended tokens, logins and users, changed workers or settings, or read or
changed another user's job. Entries are kept for at least a year. Only administrators
may read them.`,
		Example: `  sheaf audit --last 20
  sheaf audit --all --json | jq 'select(.user == "alice")'`,
	}
	command.Flags().Var(&last, "last", "list the last N entries (default 100)")
	command.Flags().BoolVar(&all, "all", false, "list every entry")
	command.MarkFlagsMutuallyExclusive("last", "all")
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		count := cmp.Or(int(last), recentActs)
		if all {
			count = 0
		}
		table, first := a.Table("TIME", "USER", "FROM", "ACTION", "TARGET", "DETAIL"), uint64(0)
		for e, err := range c.Audit(ctx, client.AuditOptions{Last: count}) {
			if first = cmp.Or(first, e.Seq); err == nil && a.JSON {
				err = a.PrintJSON(e)
			} else if err == nil {
				table.Row(kit.ShowTime(e.At), cmp.Or(e.User, "-"), cmp.Or(e.Address, "-"), e.Action, console.Inert(e.Target), console.Inert(e.Detail))
			}
			if err != nil {
				return err
			}
		}
		if table.End(); first > 1 && !all && last == 0 {
			a.Note("these are the last %d entries; --all lists every one", recentActs)
		}
		return nil
	}))
}
