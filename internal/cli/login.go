package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/broker"
	"sheaf/internal/home"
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
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(ctx context.Context, args []string) error { return a.login(ctx, args[0]) }),
	}
	command.Flags().StringVar(&a.grid, "grid", "", "call the login `NAME` (default the server's address)")
	return command
}

func (a *app) login(ctx context.Context, token string) error {
	if a.grid == home.LocalGrid {
		return usage("the name %q is kept for a server in this home: choose another --grid", a.grid)
	}
	if err := home.CheckGridName(cmp.Or(a.grid, home.LocalGrid)); err != nil {
		return usageError{err}
	}
	token, err := readToken(token)
	if err != nil {
		return err
	}
	if broker.RoleOf(token) != "" {
		return usage("that token is a broker's: use `sheaf broker login`")
	}
	c, err := client.New(token)
	if err != nil {
		return err
	}
	defer c.Close()
	issued, err := c.Login(ctx)
	if err != nil {
		return err
	}
	login := home.Login{Grid: cmp.Or(a.grid, issued.Addresses[0]), Token: issued.Token}
	if err := home.Default().Save(login, true); err != nil {
		return err
	}
	who := issued.User
	if issued.Role != client.RoleUser && issued.Role != client.RoleOwner {
		who += " (" + string(issued.Role) + ")"
	}
	if !issued.Expires.IsZero() {
		who += ", until " + showTime(issued.Expires)
	}
	a.note("logged in to %s as %s", login.Grid, who)
	return nil
}

// readToken reads the token - from stdin.
func readToken(arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<16))
	return string(data), err
}

func (a *app) logoutCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "logout",
		Short: "Revoke and forget a login",
		Long: `Revoke a login and forget it. With no login left, "sheaf run" uses this machine.
The login of a server in this home stays while that runs, and returns when it starts.`,
		Args: cobra.NoArgs,
	}
	return a.withClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		h := home.Default()
		login, err := h.Login(a.grid)
		if err != nil {
			return err
		}
		if login.Grid == home.LocalGrid {
			if _, err := c.Workers(ctx); err == nil {
				return errors.New("this is the login of the server that is running here, and without it nobody could manage that: " +
					"stop the server first, or use `sheaf run --local` to run on this machine")
			}
		}
		if err := c.Logout(ctx); errors.Is(err, client.ErrUnreachable) {
			a.warn("the login is forgotten here, but not revoked: %v", err)
		}
		if err := h.Remove(login.Grid); err != nil {
			return err
		}
		a.note("logged out of %s", login.Grid)
		return nil
	})
}

// gridFlag is what a suggested command needs in order to reach the same grid as this one.
func (a *app) gridFlag() string {
	if a.grid == "" {
		return ""
	}
	return " --grid " + a.grid
}

func (a *app) addGridFlag(command *cobra.Command) {
	command.Flags().StringVar(&a.grid, "grid", "", "use the login `NAME` (default the latest)")
	_ = command.RegisterFlagCompletionFunc("grid", completeGrids) // fails only for a flag that is not there
}
