package brokercmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/broker"
	"sheaf/internal/cli/kit"
	"sheaf/internal/home"
	"sheaf/internal/trust"
)

// brokerUse says which of a home's logins at brokers will do.
type brokerUse int

const (
	asUser brokerUse = iota
	asProvider
	asEither
)

// brokerLogins lists them, each before those that it is preferred to.
func brokerLogins(use brokerUse) (all []home.Login, _ error) {
	for _, provider := range []bool{false, true} {
		if use == asEither || provider == (use == asProvider) {
			logins, err := home.Default().BrokerLogins(provider).Logins()
			if err != nil {
				return nil, err
			}
			slices.Reverse(logins)
			all = append(all, logins...)
		}
	}
	return all, nil
}

// noBrokerLogin has the exit status of having no login at a grid.
type noBrokerLogin struct{ error }

func (noBrokerLogin) Is(target error) bool { return target == client.ErrNoLogin }

// brokerLogin finds the named login, or the latest.
func brokerLogin(name string, use brokerUse) (home.Login, error) {
	if _, err := trust.ParseToken(name); err == nil {
		return home.Login{}, kit.Usage("--broker takes the name of a login, and not a token: give that to `sheaf broker login` first")
	}
	logins, err := brokerLogins(use)
	if err != nil {
		return home.Login{}, err
	}
	var names []string
	for _, login := range logins {
		if name == "" || login.Grid == name {
			return login, nil
		}
		names = append(names, login.Grid)
	}
	who, kind := "", "user"
	switch use {
	case asProvider:
		who, kind = " as a provider", "provider"
	case asUser:
		who = " as a user"
	}
	if names == nil {
		return home.Login{}, noBrokerLogin{fmt.Errorf("not logged in to a broker%s: have its owner run `sheaf broker token %s NAME`, "+
			"and then run `sheaf broker login TOKEN`", who, kind)}
	}
	return home.Login{}, fmt.Errorf("not logged in to a broker named %.100q%s (there are: %s)", name, who, strings.Join(names, ", "))
}

// OpenAsUser uses the named login of a user at a broker, or the latest.
func OpenAsUser(name string) (*broker.Client, error) { return open(name, asUser) }

func open(name string, use brokerUse) (*broker.Client, error) {
	login, err := brokerLogin(name, use)
	if err != nil {
		return nil, err
	}
	return broker.NewClient(login.Token)
}

// AddFlag gives a command --broker.
func AddFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "broker", "", "use the broker `NAME`, from sheaf broker login (default the latest)")
	_ = command.RegisterFlagCompletionFunc("broker", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		logins, _ := brokerLogins(asEither)
		for _, login := range logins {
			names = append(names, login.Grid)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
}

// withBroker makes a command talk to a broker, and gives it --broker and --json.
func (a *app) withBroker(command *cobra.Command, body func(context.Context, *broker.Client, []string) error) *cobra.Command {
	var name string
	AddFlag(command, &name)
	command.RunE = a.Action(func(ctx context.Context, args []string) error {
		b, err := open(name, asEither)
		if err != nil {
			return err
		}
		defer b.Close()
		return body(ctx, b, args)
	})
	return a.Reporting(command)
}

func (a *app) brokerLoginCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use: "login TOKEN", Short: "Log in to a broker, as a user or a provider",
		Long: `Log in to a broker with a token from "sheaf broker token". The token - is read from stdin.
The latest login is the one that commands use, unless given --broker.`,
		Example: "  sheaf broker login - --broker campus < token.txt",
		Args:    kit.OneArg, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.Action(func(ctx context.Context, args []string) error { return a.loginToBroker(ctx, name, args[0]) }),
	}
	command.Flags().StringVar(&name, "broker", "", "call the login `NAME` (default the broker's address)")
	return command
}

func (a *app) loginToBroker(ctx context.Context, name, arg string) error {
	if name == home.LocalGrid {
		return kit.Usage("the name %q is kept for a broker in this home: choose another --broker", name)
	} else if name != "" && home.CheckGridName(name) != nil {
		return kit.Usage("%.100q cannot name a broker: use letters, digits, dots and dashes", name)
	}
	token, err := kit.ReadToken(arg)
	if err != nil {
		return err
	}
	b, err := broker.NewClient(token)
	if err != nil {
		return kit.Usage("%w", err)
	}
	defer b.Close()
	who, err := b.Whoami(ctx)
	if err != nil {
		return err
	}
	login := home.Login{Grid: cmp.Or(name, b.Address()), Token: strings.Join(strings.Fields(token), "")}
	if err := home.Default().BrokerLogins(who.Role == broker.Provider).Save(login, true); err != nil {
		return err
	}
	a.Note("logged in to the broker %s as the %s %s, until %s", inert(login.Grid), inert(who.Role), inert(who.Name), kit.ShowTime(who.Expires))
	return nil
}

func (a *app) brokerLogoutCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use: "logout", Short: "Forget a login at a broker", Args: kit.NoArgs,
		Long:    "Forget a login at a broker. Its token holds until it expires, or the broker's owner revokes it.",
		Example: "  sheaf broker logout --broker campus",
		RunE: a.Action(func(context.Context, []string) error {
			login, err := brokerLogin(name, asEither)
			if err != nil {
				return err
			}
			role := broker.RoleOf(login.Token)
			if err := home.Default().BrokerLogins(role == broker.Provider).Remove(login.Grid); err != nil {
				return err
			}
			if a.Note("logged out of the broker %s", inert(login.Grid)); role == broker.Owner {
				a.Note("that was its owner's login; this home gets a new one when the broker next starts")
			}
			return nil
		}),
	}
	AddFlag(command, &name)
	return command
}

// LoginsByGrid has the latest login at each grid, by the grid's pin.
func LoginsByGrid() (map[string]home.Login, error) {
	logins, err := home.Default().Logins()
	byGrid := map[string]home.Login{}
	for _, login := range logins {
		if grid, err := broker.GridOf(login.Token); err == nil {
			byGrid[grid] = login
		}
	}
	return byGrid, err
}
