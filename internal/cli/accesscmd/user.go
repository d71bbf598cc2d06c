package accesscmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

func (a *app) userCommand() *cobra.Command {
	command := kit.Parent("user", "List, change and remove users", a.userListCommand(), a.userSetCommand(), a.userRemoveCommand())
	command.Long = `List, change and remove users. "sheaf token user NAME" adds one.`
	return command
}

// optionalText is a flag that tells being empty from not being given.
type optionalText struct{ to **string }

func (o optionalText) Set(text string) error { *o.to = &text; return nil }
func (optionalText) String() string          { return "" }
func (optionalText) Type() string            { return "TEXT" }

func addUserFlags(command *cobra.Command, change *client.UserChange) {
	flags := command.Flags()
	flags.StringVar((*string)(&change.Role), "role", "", "the `ROLE`: user, which new ones have; viewer, who only sees the state of all jobs; or admin")
	flags.Var(optionalText{&change.Account}, "account", "have workers that are root run their tasks as `LOCAL`, and not as nobody; '' ends that")
	kit.CompleteWords(command, "role", "user", "viewer", "admin")
}

func (a *app) userListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the grid's users", Example: "  sheaf user list", Args: kit.NoArgs}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		users, err := c.Users(ctx)
		if err != nil {
			return err
		} else if a.JSON {
			return kit.PrintEach(a.App, users)
		}
		table := a.Table("NAME", "ROLE", "ACCOUNT", "LOGINS", "OPEN JOBS")
		for _, u := range users {
			table.Row(u.Name, string(u.Role), cmp.Or(u.Account, "-"), kit.UnlessZero(int64(u.Logins)), kit.UnlessZero(int64(u.Jobs)))
		}
		table.End()
		return nil
	}))
}

func (a *app) userSetCommand() *cobra.Command {
	var change client.UserChange
	command := &cobra.Command{
		Use: "set NAME", Short: "Change a user's role or account", Args: kit.OneArg, ValidArgsFunction: a.completeUsers,
		Long:    "Change a user's role or account. A role holds at once, and an account for the tasks that\nworkers are given from now on.",
		Example: "  sheaf user set alice --role admin\n  sheaf user set bob --account rsmith",
	}
	addUserFlags(command, &change)
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		if change == (client.UserChange{}) {
			return kit.Usage("say what to change, with --role or --account")
		}
		u, err := c.ChangeUser(ctx, args[0], change)
		if err != nil {
			return err
		} else if a.JSON {
			return a.PrintJSON(u)
		}
		a.Note("%s: role %s, account %s", u.Name, u.Role, cmp.Or(u.Account, "none"))
		return nil
	}))
}

func (a *app) userRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "remove NAME...", Short: "Remove users, and cancel their jobs", Args: kit.SomeArgs, ValidArgsFunction: a.completeUsers,
		Long: `Remove users: revoke their tokens and logins, cancel their jobs and remove their bundles.
Administrators can still read those jobs until they are forgotten. To shut somebody out
and let their jobs finish, use "sheaf token revoke".`,
		Example: "  sheaf user remove guest",
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, names []string) error {
		return kit.EachOf(names, func(name string) error {
			u, err := c.RemoveUser(ctx, name)
			if err != nil {
				return err
			} else if a.JSON {
				return a.PrintJSON(u)
			}
			a.Note("removed %s: ended %s, and cancelled %s", name, console.Count(int64(u.Logins), "login"), console.Count(int64(u.Jobs), "job"))
			return nil
		})
	}))
}

func (a *app) completeUsers(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.Complete(command, func(ctx context.Context, c *client.Client) (names []string) {
		users, _ := c.Users(ctx)
		for _, u := range users {
			names = append(names, cobra.CompletionWithDesc(u.Name, string(u.Role)))
		}
		return names
	})
}
