package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/broker"
	"sheaf/internal/home"
	"sheaf/internal/reach"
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
		return home.Login{}, usage("--broker takes the name of a login, and not a token: give that to `sheaf broker login` first")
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

func openBroker(name string, use brokerUse) (*broker.Client, error) {
	login, err := brokerLogin(name, use)
	if err != nil {
		return nil, err
	}
	return broker.NewClient(login.Token)
}

func addBrokerFlag(command *cobra.Command, name *string) {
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
	addBrokerFlag(command, &name)
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		b, err := openBroker(name, asEither)
		if err != nil {
			return err
		}
		defer b.Close()
		return body(ctx, b, args)
	})
	return a.reporting(command)
}

func (a *app) brokerLoginCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use: "login TOKEN", Short: "Log in to a broker, as a user or a provider",
		Long: `Log in to a broker with a token from "sheaf broker token". The token - is read from stdin.
The latest login is the one that commands use, unless given --broker.`,
		Example: "  sheaf broker login - --broker campus < token.txt",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(ctx context.Context, args []string) error { return a.loginToBroker(ctx, name, args[0]) }),
	}
	command.Flags().StringVar(&name, "broker", "", "call the login `NAME` (default the broker's address)")
	return command
}

func (a *app) loginToBroker(ctx context.Context, name, arg string) error {
	if name == home.LocalGrid {
		return usage("the name %q is kept for a broker in this home: choose another --broker", name)
	} else if name != "" && home.CheckGridName(name) != nil {
		return usage("%.100q cannot name a broker: use letters, digits, dots and dashes", name)
	}
	token, err := readToken(arg)
	if err != nil {
		return err
	}
	b, err := broker.NewClient(token)
	if err != nil {
		return usageError{err}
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
	a.note("logged in to the broker %s as the %s %s, until %s", inert(login.Grid), inert(who.Role), inert(who.Name), showTime(who.Expires))
	return nil
}

func (a *app) brokerLogoutCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use: "logout", Short: "Forget a login at a broker", Args: cobra.NoArgs,
		Long:    "Forget a login at a broker. Its token holds until it expires, or the broker's owner revokes it.",
		Example: "  sheaf broker logout --broker campus",
		RunE: a.action(func(context.Context, []string) error {
			login, err := brokerLogin(name, asEither)
			if err != nil {
				return err
			}
			role := broker.RoleOf(login.Token)
			if err := home.Default().BrokerLogins(role == broker.Provider).Remove(login.Grid); err != nil {
				return err
			}
			if a.note("logged out of the broker %s", inert(login.Grid)); role == broker.Owner {
				a.note("that was its owner's login; this home gets a new one when the broker next starts")
			}
			return nil
		}),
	}
	addBrokerFlag(command, &name)
	return command
}

func (a *app) brokerTokenCommand() *cobra.Command {
	return parent("token", "Make, list and revoke a broker's tokens",
		a.brokerTokenRoleCommand(broker.Provider, "Print a token with which a grid becomes the provider NAME", "physics"),
		a.brokerTokenRoleCommand(broker.User, "Print a token with which a user asks for providers", "alice"),
		a.brokerTokenListCommand(), a.brokerTokenRevokeCommand())
}

func (a *app) brokerTokenRoleCommand(role broker.Role, short, example string) *cobra.Command {
	spec := broker.TokenSpec{Role: role}
	command := &cobra.Command{
		Use: string(role) + " NAME", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Example: fmt.Sprintf("  sheaf broker token %s %s --expires 30d", role, example),
	}
	command.Flags().Var(&secondsFlag{to: &spec.Lifetime}, "expires", "how long the token holds (default 90d)")
	return a.withBroker(command, func(ctx context.Context, b *broker.Client, args []string) error {
		spec.Name = args[0]
		token, err := b.CreateToken(ctx, spec)
		if err != nil {
			return err
		}
		if reach.OnlyLoopback(token.Addresses...) {
			a.warn("this token has only a loopback address, so it works only on this machine; for others, start the broker with --listen :PORT")
		}
		if a.json {
			return a.printJSON(token)
		}
		a.note("%s can `sheaf broker login` with it; it ends at %s", token.Name, showTime(token.Expires))
		a.Printf("%s\n", token.Token)
		return nil
	})
}

func (a *app) brokerTokenListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the tokens that hold", Args: cobra.NoArgs, Example: "  sheaf broker token list"}
	return brokerTable(a, command, (*broker.Client).Tokens, "", []string{"ID", "ROLE", "NAME", "CREATED", "EXPIRES"}, func(t broker.Token) []string {
		return []string{t.ID, string(t.Role), t.Name, showTime(t.Created), showTime(t.Expires)}
	})
}

func (a *app) brokerTokenRevokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "revoke ID...", Short: "End tokens", Args: cobra.MinimumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `End a token, given by its id or whole. A provider that uses it is dropped, and a user's
applications leave the queue. Jobs that have been submitted go on.`,
		Example: "  sheaf broker token revoke 3fa94c07d1e2",
	}
	return a.withBroker(command, func(ctx context.Context, b *broker.Client, ids []string) error {
		return eachOf(ids, func(id string) error {
			if whole, err := trust.ParseToken(id); err == nil {
				id = whole.Digest().ID()
			} else if strings.Trim(id, "0123456789abcdef") != "" || id == "" {
				return errors.New("that is neither a token nor the id of one, which `sheaf broker token list` shows")
			}
			t, err := b.RevokeToken(ctx, id)
			if err != nil {
				return err
			} else if a.json {
				return a.printJSON(t)
			}
			a.note("revoked %s, a token of the %s %s", id, t.Role, t.Name)
			return nil
		})
	})
}
