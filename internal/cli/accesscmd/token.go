package accesscmd

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/reach"
	"sheaf/internal/trust"
)

func (a *app) tokenCommand() *cobra.Command {
	return kit.Parent("token", "Make, list and revoke tokens",
		a.tokenKindCommand(&client.TokenSpec{Kind: "worker"}, "how long the token admits workers (default 7d)", &cobra.Command{
			Use: "worker", Args: kit.NoArgs,
			Short:   "Print a token that admits workers",
			Long:    "Print a token that admits any number of workers until it expires. Workers that have\njoined stay when it does.",
			Example: `  sheaf worker start --join "$(sheaf token worker)"`,
		}),
		a.tokenUserCommand(),
		a.tokenKindCommand(&client.TokenSpec{Kind: "owner"}, "end the token and its logins after this long (default: 1d to log in, and logins stay)", &cobra.Command{
			Use: "owner", Args: kit.NoArgs,
			Short:   "Print a token with which to log in as the owner elsewhere",
			Long:    "Print a token with which to log in as the grid's owner on another machine. Whoever\nhas it can run commands on every worker.",
			Example: `  sheaf login "$(ssh server sheaf token owner)"`,
		}),
		a.tokenKindCommand(&client.TokenSpec{Kind: "server"}, "how long the token admits servers (default 1h)", &cobra.Command{
			Use: "server", Args: kit.NoArgs,
			Short:   "Print a token that admits more servers, for failover",
			Long:    "Print a token with which other servers join this grid. Whoever has it gets the grid's\nkeys, so only the owner may make one.",
			Example: `  sheaf server start --listen :7433 --join "$(ssh first sheaf token server)"`,
		}),
		a.tokenListCommand(), a.tokenRevokeCommand())
}

func (a *app) tokenUserCommand() *cobra.Command {
	spec := &client.TokenSpec{Kind: "user"}
	command := &cobra.Command{
		Use: "user NAME", Args: kit.OneArg, ValidArgsFunction: a.completeUsers,
		Short: "Print a token with which a user logs in",
		Long: `Print a token with which a user logs in, on any number of machines. A new name makes a
new user. For one who exists, --role and --account change what they have.`,
		Example: `  sheaf token user alice --account alice
  sheaf token user guest --expires 30d
  sheaf token user monitor --role viewer --expires 365d`,
	}
	addUserFlags(command, &spec.UserChange)
	return a.tokenKindCommand(spec, "end the token and its logins after this long (default: 7d to log in, and logins stay)", command)
}

func (a *app) tokenKindCommand(spec *client.TokenSpec, expires string, command *cobra.Command) *cobra.Command {
	command.Flags().Var(kit.Seconds(&spec.Lifetime), "expires", expires)
	command.Flags().StringSliceVar(&spec.Addresses, "advertise", nil, "put `HOST[:PORT]` in the token, instead of the server's addresses (repeatable)")
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		spec.User = strings.Join(args, "")
		token, err := c.CreateToken(ctx, *spec)
		if err != nil {
			return err
		}
		if reach.OnlyLoopback(token.Addresses...) {
			a.Warn("this token has only a loopback address, so it works only on this machine; for others, start the server with --listen :PORT or --advertise HOST")
		}
		for _, warning := range token.Warnings {
			a.Warn("%s", warning)
		}
		if a.JSON {
			return a.PrintJSON(token)
		}
		if token.User != "" && token.LoginsExpire.IsZero() {
			a.Note("%s can `sheaf login` with it until %s, and then stays logged in until `sheaf token revoke %s`", token.User, kit.ShowTime(token.Expires), token.ID)
		} else if token.User != "" {
			a.Note("%s can `sheaf login` with it; it ends, with its logins, at %s", token.User, kit.ShowTime(token.Expires))
		}
		a.Printf("%s\n", token.Token)
		return nil
	}))
}

func (a *app) tokenListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: "List tokens and logins", Args: kit.NoArgs, Example: "  sheaf token list",
		Long: "List your tokens and logins or, for an administrator, everybody's. The secrets are not\nkept. A token that has expired is listed for as long as it has logins.",
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		tokens, err := c.Tokens(ctx)
		if err != nil {
			return err
		} else if a.JSON {
			return kit.PrintEach(a.App, tokens)
		}
		table := a.Table("ID", "KIND", "USER", "CREATED", "EXPIRES", "NOTES")
		for _, t := range tokens {
			table.Row(t.ID, t.Kind, cmp.Or(t.User, "-"), kit.ShowTime(t.Created), kit.ShowTime(t.Expires), tokenNotes(t))
		}
		table.End()
		return nil
	}))
}

func tokenNotes(t client.Token) string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(t.Current, "in use here")
	note(t.Logins > 0, console.Count(int64(t.Logins), "login"))
	note(t.Kind == "login" && t.From == "", "the server's home")
	note(t.Host != "", "on "+console.Inert(t.Host))
	note(t.From != "", "from token "+t.From)
	note(t.Key != "", "key "+t.Key)
	return strings.Join(notes, ", ")
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "revoke ID...", Short: "End tokens and logins", Args: kit.SomeArgs, ValidArgsFunction: a.completeTokens,
		Long: `End a login, or a token with all the logins that were made with it. Give its id from
"sheaf token list", or the token itself. Commands that are using it end at once. Its
user's jobs go on, and so do the workers that have joined with it.`,
		Example: "  sheaf token revoke 3fa94c07d1e2",
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, ids []string) error {
		return kit.EachOf(ids, func(id string) error {
			if whole, err := trust.ParseToken(id); err == nil {
				id = whole.Digest().ID()
			}
			t, err := c.RevokeToken(ctx, id)
			switch {
			case err != nil:
				return err
			case a.JSON:
				return a.PrintJSON(t)
			case t.Kind == "worker":
				a.Note("revoked %s; the workers that have joined with it stay, until `sheaf worker revoke`", id)
			case t.Kind == "server":
				a.Note("revoked %s; the servers that have joined with it stay, until `sheaf server remove`", id)
			case t.Kind == "login" && t.From == "":
				a.Note("revoked %s, the login of the server's home, which gets a new one when the server next starts", id)
			case t.Kind == "login":
				a.Note("revoked %s, a login of %s; its token is %s", id, t.User, t.From)
			default:
				a.Note("revoked %s, a token of %s, and %s", id, t.User, console.Count(int64(t.Logins), "login"))
			}
			return nil
		})
	}))
}

func (a *app) completeTokens(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.Complete(command, func(ctx context.Context, c *client.Client) (ids []string) {
		tokens, _ := c.Tokens(ctx)
		for _, t := range tokens {
			ids = append(ids, cobra.CompletionWithDesc(t.ID, strings.TrimSpace(t.Kind+" "+t.User)))
		}
		return ids
	})
}
