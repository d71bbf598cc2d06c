package brokercmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/broker"
	"sheaf/internal/broker/market"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

// inert is for whatever a broker says, since that is another site's program.
func inert[T ~string](text T) string { return console.Inert(string(text)) }

// brokerTable makes a command print one of a broker's lists.
func brokerTable[T any](a *app, command *cobra.Command, list func(*broker.Client, context.Context) ([]T, error),
	empty string, header []string, row func(T) []string,
) *cobra.Command {
	return a.withBroker(command, func(ctx context.Context, b *broker.Client, _ []string) error {
		values, err := list(b, ctx)
		if err != nil {
			return err
		} else if a.JSON {
			return kit.PrintEach(a.App, values)
		}
		table := a.Table(header...)
		for _, v := range values {
			cells := row(v)
			for i, cell := range cells {
				cells[i] = cmp.Or(inert(cell), "-")
			}
			table.Row(cells...)
		}
		if !table.End() {
			a.Note("%s", empty)
		}
		return nil
	})
}

// listedProvider is a provider with the name of this home's login there, if it has one.
type listedProvider struct {
	market.Provider
	Login string `json:"grid,omitempty"`
}

func listProviders(b *broker.Client, ctx context.Context) (rows []listedProvider, _ error) { //nolint:revive // as a method of the client
	logins, err := LoginsByGrid()
	if err != nil {
		return nil, err
	}
	providers, err := b.Providers(ctx)
	for _, p := range providers {
		rows = append(rows, listedProvider{p, logins[p.Grid].Grid})
	}
	return rows, err
}

func (a *app) brokerProvidersCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "providers", Short: "List the providers, with their resources and load", Args: kit.NoArgs,
		Long: `List the providers. FREE is in CPUs, WAITING counts the tasks in a provider's own queue,
and PRICE is that of one CPU for an hour. LOGIN is yours there, for --grid.`,
		Example: "  sheaf broker providers",
	}
	header := []string{"NAME", "STATE", "FREE", "WAITING", "PRICE", "FAILURES", "BANDWIDTH", "LOGIN", "NOTES"}
	const empty = "no providers yet; a grid becomes one with `sheaf broker provide`"
	return brokerTable(a, command, listProviders, empty, header, func(p listedProvider) []string {
		var most market.Needs
		for _, k := range p.Machines {
			most = market.Needs{CPUs: max(most.CPUs, k.CPUs), Memory: max(most.Memory, k.Memory), GPUs: max(most.GPUs, float64(k.GPUs))}
		}
		notes, bandwidth := "workers of up to "+most.String(), ""
		switch {
		case p.Reason != "":
			notes = p.Reason
		case p.Login == "" && p.Contact != "":
			notes = "ask " + p.Contact + "; " + notes
		case p.CPUs == 0:
			notes = "no workers"
		}
		if p.Bandwidth > 0 {
			bandwidth = humanize.Bytes(uint64(p.Bandwidth)) + "/s"
		}
		return []string{
			p.Name, p.State, fmt.Sprintf("%d/%d", p.Free, p.CPUs), kit.UnlessZero(p.Waiting), market.Amount(p.Price),
			fmt.Sprintf("%.0f%%", 100*p.FailureRate), bandwidth, p.Login, notes,
		}
	})
}

func (a *app) brokerTypesCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "types", Short: "List the types, with their providers and needs", Args: kit.NoArgs,
		Long: `List the types of application that the broker remembers, each with the provider that it
goes to first and its needs. SEARCHES counts the matches that did not come from memory.`,
		Example: "  sheaf broker types",
	}
	header := []string{"TYPE", "PROVIDER", "MATCHES", "SEARCHES", "LAST USED", "NEEDS"}
	const empty = "no types yet; `sheaf run --type NAME` makes one"
	return brokerTable(a, command, (*broker.Client).Types, empty, header, func(t market.Type) []string {
		return []string{t.Name, t.Provider, humanize.Comma(t.Matches), humanize.Comma(t.Searches), kit.ShowTime(t.Used), t.Needs.String()}
	})
}

func (a *app) brokerQueueCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "queue", Short: "List the applications that wait for a provider", Args: kit.NoArgs,
		Long: `List the applications that wait for room, in Max-Min-Max order. Those of this round keep
their places, and those of the next change them as others arrive. DURATION adds up all tasks.`,
		Example: "  sheaf broker queue",
	}
	header := []string{"#", "ROUND", "USER", "TYPE", "DURATION", "WAITED", "NEEDS", "FOR"}
	return brokerTable(a, command, (*broker.Client).Queue, "no application waits", header, func(q market.Queued) []string {
		round := "next"
		if q.Fixed {
			round = "this"
		}
		return []string{
			fmt.Sprint(q.Position), round, q.User, q.Type, console.Duration(client.Seconds(q.Duration).Duration()),
			console.Duration(time.Since(q.Arrived)), q.Needs.String(), strings.Join(q.For, ", "),
		}
	})
}

func (a *app) brokerForgetCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "forget TYPE...", Short: "Forget a type's provider and needs", Args: kit.SomeArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Long:    "Forget a type's provider and needs, so that its next application gets the best provider\nthat there is now. Only the broker's owner may.",
		Example: "  sheaf broker forget blast",
	}
	return a.withBroker(command, func(ctx context.Context, b *broker.Client, names []string) error {
		return kit.EachOf(names, func(name string) error {
			if err := market.CheckName("type", name); err != nil {
				return kit.Usage("%w", err)
			}
			t, err := b.Forget(ctx, name)
			if err != nil {
				return err
			} else if a.JSON {
				return a.PrintJSON(t)
			}
			a.Note("forgot %s, which went to %s", name, inert(t.Provider))
			return nil
		})
	})
}
