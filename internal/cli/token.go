package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sheaf/client"
)

func (a *app) tokenCommand() *cobra.Command {
	return parent("token", "Make tokens for workers and for yourself",
		a.tokenKindCommand("worker", "7d", &cobra.Command{
			Short:   "Print a token that admits workers",
			Long:    "Print a token that admits any number of workers until it expires. Workers that have\njoined stay when it does.",
			Example: `  sheaf worker start --join "$(sheaf token worker)"`,
		}),
		a.tokenKindCommand("owner", "1d", &cobra.Command{
			Short:   "Print a token with which to log in as the owner elsewhere",
			Long:    "Print a token with which to log in as the grid's owner on another machine. Whoever\nhas it can run commands on every worker.",
			Example: `  sheaf login "$(ssh server sheaf token owner)"`,
		}))
}

func (a *app) tokenKindCommand(kind, lifetime string, command *cobra.Command) *cobra.Command {
	spec := client.TokenSpec{Kind: kind}
	command.Use, command.Args = kind, cobra.NoArgs
	command.Flags().Var(&secondsFlag{to: &spec.Lifetime}, "expires", "how long the token holds (default "+lifetime+")")
	command.Flags().StringSliceVar(&spec.Addresses, "advertise", nil, "put `HOST[:PORT]` in the token, instead of the server's addresses (repeatable)")
	return a.reporting(a.withClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		token, err := c.CreateToken(ctx, spec)
		if err != nil {
			return err
		}
		if onlyLoopback(token.Addresses) {
			a.warn("this token has only a loopback address, so it works only on this machine; for others, start the server with --listen :PORT")
		}
		if a.json {
			return a.printJSON(token)
		}
		a.Printf("%s\n", token.Token)
		return nil
	}))
}
