package brokercmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/broker"
	"sheaf/internal/cli/kit"
	"sheaf/internal/reach"
	"sheaf/internal/trust"
)

func (a *app) brokerTokenCommand() *cobra.Command {
	return kit.Parent("token", "Make, list and revoke a broker's tokens",
		a.brokerTokenRoleCommand(broker.Provider, "Print a token with which a grid becomes the provider NAME", "physics"),
		a.brokerTokenRoleCommand(broker.User, "Print a token with which a user asks for providers", "alice"),
		a.brokerTokenListCommand(), a.brokerTokenRevokeCommand())
}

func (a *app) brokerTokenRoleCommand(role broker.Role, short, example string) *cobra.Command {
	spec := broker.TokenSpec{Role: role}
	command := &cobra.Command{
		Use: string(role) + " NAME", Short: short, Args: kit.OneArg, ValidArgsFunction: cobra.NoFileCompletions,
		Example: fmt.Sprintf("  sheaf broker token %s %s --expires 30d", role, example),
	}
	command.Flags().Var(kit.Seconds(&spec.Lifetime), "expires", "how long the token holds (default 90d)")
	return a.withBroker(command, func(ctx context.Context, b *broker.Client, args []string) error {
		spec.Name = args[0]
		token, err := b.CreateToken(ctx, spec)
		if err != nil {
			return err
		}
		if reach.OnlyLoopback(token.Addresses...) {
			a.Warn("this token has only a loopback address, so it works only on this machine; for others, start the broker with --listen :PORT or --advertise HOST")
		}
		if a.JSON {
			return a.PrintJSON(token)
		}
		a.Note("%s can `sheaf broker login` with it; it ends at %s", token.Name, kit.ShowTime(token.Expires))
		a.Printf("%s\n", token.Token)
		return nil
	})
}

func (a *app) brokerTokenListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the tokens that hold", Args: kit.NoArgs, Example: "  sheaf broker token list"}
	return brokerTable(a, command, (*broker.Client).Tokens, "", []string{"ID", "ROLE", "NAME", "CREATED", "EXPIRES"}, func(t broker.Token) []string {
		return []string{t.ID, string(t.Role), t.Name, kit.ShowTime(t.Created), kit.ShowTime(t.Expires)}
	})
}

func (a *app) brokerTokenRevokeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "revoke ID...", Short: "End tokens", Args: kit.SomeArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Long: `End a token, given by its id or whole. A provider that uses it is dropped, and a user's
applications leave the queue. Jobs that have been submitted go on.`,
		Example: "  sheaf broker token revoke 3fa94c07d1e2",
	}
	return a.withBroker(command, func(ctx context.Context, b *broker.Client, ids []string) error {
		return kit.EachOf(ids, func(id string) error {
			if whole, err := trust.ParseToken(id); err == nil {
				id = whole.Digest().ID()
			} else if strings.Trim(id, "0123456789abcdef") != "" || id == "" {
				return errors.New("that is neither a token nor the id of one, which `sheaf broker token list` shows")
			}
			t, err := b.RevokeToken(ctx, id)
			if err != nil {
				return err
			} else if a.JSON {
				return a.PrintJSON(t)
			}
			a.Note("revoked %s, a token of the %s %s", id, t.Role, t.Name)
			return nil
		})
	})
}
