package accesscmd

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/broker"
	"sheaf/internal/cli/kit"
	"sheaf/internal/home"
	"sheaf/internal/refusal"
)

func (a *app) loginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "login TOKEN",
		Short: "Log in to a grid",
		Long: `Log in to a grid with a token from "sheaf token user" or "sheaf token owner". The token -
is read from stdin. The latest login is the one that commands use, unless given --grid.

A login has a key of its own, with which it signs jobs. It ends when its token is
revoked, and if that was made with --expires, when it expires.`,
		Example: "  ssh server sheaf token owner | sheaf login - --grid lab",
		Args:    kit.OneArg, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.Action(func(ctx context.Context, args []string) error { return a.login(ctx, args[0]) }),
	}
	command.Flags().StringVar(&a.Grid, "grid", "", "call the login `NAME` (default the server's address)")
	return command
}

func (a *app) login(ctx context.Context, token string) error {
	if a.Grid == home.LocalGrid {
		return kit.Usage("the name %q is kept for a server in this home: choose another --grid", a.Grid)
	}
	if err := home.CheckGridName(cmp.Or(a.Grid, home.LocalGrid)); err != nil {
		return kit.Usage("%w", err)
	}
	token, err := kit.ReadToken(token)
	if err != nil {
		return err
	}
	if broker.RoleOf(token) != "" {
		return kit.Usage("that token is a broker's: use `sheaf broker login`")
	}
	c, err := client.New(token)
	if err != nil {
		return kit.Usage("%w", err)
	}
	defer c.Close()
	issued, err := c.Login(ctx)
	if err != nil {
		return err
	}
	login := home.Login{Grid: cmp.Or(a.Grid, issued.Addresses[0]), Token: issued.Token}
	replaced, _ := home.Default().Login(login.Grid)
	if err := home.Default().Save(login, true); err != nil {
		return err
	}
	if replaced.Token != "" { // which a command that still runs may be using
		a.Note("this replaces a login, which is not revoked: `sheaf token list` shows those that hold")
	}
	who := issued.User
	if issued.Role != client.RoleUser && issued.Role != client.RoleOwner {
		who += " (" + string(issued.Role) + ")"
	}
	if !issued.Expires.IsZero() {
		who += ", until " + kit.ShowTime(issued.Expires)
	}
	a.Note("logged in to %s as %s", login.Grid, who)
	return nil
}

func (a *app) logoutCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "logout",
		Short: "Revoke and forget a login",
		Long: `Revoke a login and forget it. With no login left, "sheaf run" uses this machine.
The login of a server in this home stays while that runs, and returns when it starts.`,
		Args: kit.NoArgs,
	}
	return a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		h := home.Default()
		login, err := h.Login(a.Grid)
		if err != nil {
			return err
		}
		if login.Grid == home.LocalGrid {
			if _, err := c.Workers(ctx); err == nil {
				return errors.New("this is the login of the server that is running here, and without it nobody could manage that: " +
					"stop the server first, or use `sheaf run --local` to run on this machine")
			}
		}
		if err := c.Logout(ctx); err != nil && refusal.Code(err) != client.CodeUnauthorized {
			a.Warn("the login is forgotten here, but not revoked: %v", err)
		}
		if err := h.Remove(login.Grid); err != nil {
			return err
		}
		a.Note("logged out of %s", login.Grid)
		return nil
	})
}
