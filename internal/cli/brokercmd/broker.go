package brokercmd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/broker"
	"sheaf/internal/broker/market"
	"sheaf/internal/cli/kit"
	"sheaf/internal/home"
	"sheaf/internal/reach"
)

func (a *app) brokerCommand() *cobra.Command {
	command := kit.Parent("broker", "Match users with the grids of other sites",
		a.brokerStartCommand(), a.brokerTokenCommand(), a.brokerLoginCommand(), a.brokerLogoutCommand(), a.brokerProvideCommand(),
		a.brokerProvidersCommand(), a.brokerTypesCommand(), a.brokerQueueCommand(), a.brokerForgetCommand())
	command.Long = `A broker chooses among independent grids, its providers. You tell it a job's type, needs,
duration and cost limit, and then submit to the grid that it names, with your own login
there. It never sees a command or data.`
	command.Example = `  # The broker's owner
  sheaf broker start --listen :7440
  sheaf broker token provider physics
  sheaf broker token user alice

  # Beside each grid
  sheaf broker login PROVIDER_TOKEN
  sheaf broker provide --price 0.02 --contact hpc@physics.example

  # A user, who has logged in to some of those grids
  sheaf broker login USER_TOKEN
  sheaf run --type blast --duration 10m --max-cost 5 --sandbox -- blastp -version`
	return command
}

// Amount is a flag for a price or a cost. Its Value is nil until it is given, and after "none".
type Amount struct {
	Value *float64
	given bool
}

// Set implements [pflag.Value].
func (f *Amount) Set(text string) error {
	if f.Value, f.given = nil, true; text == "none" {
		return nil
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || !(v >= 0 && v <= market.MaxAmount) {
		return errors.New("write a number such as 20 or 0.05, without a currency, or none")
	}
	f.Value = &v
	return nil
}

func (f *Amount) String() string {
	if f.Value == nil {
		return ""
	}
	return market.Amount(*f.Value)
}

// Type implements [pflag.Value].
func (*Amount) Type() string { return "AMOUNT" }

func (a *app) brokerStartCommand() *cobra.Command {
	var config broker.Config
	var maxCost Amount
	command := &cobra.Command{
		Use: "start", Short: "Run a broker in the foreground", Args: kit.NoArgs,
		Long: `Run a broker in the foreground, with its state in SHEAF_HOME. It logs that home in as
its owner. The first start listens on a free port of loopback unless told otherwise.
Later ones keep the flags of the last. Stopping it stops no job.`,
		Example: "  sheaf broker start --listen :7440 --max-cost 100",
		RunE: a.Action(func(ctx context.Context, _ []string) error {
			if _, _, err := net.SplitHostPort(config.Listen); err != nil && config.Listen != "" {
				return kit.Usage("--listen %s: write HOST:PORT, or :PORT for every interface", config.Listen)
			}
			config.SetMaxCost, config.MaxCost = maxCost.given, maxCost.Value
			return a.serveBroker(ctx, config)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&config.Listen, "listen", "", "listen on `HOST:PORT`; :PORT is every interface")
	flags.StringSliceVar(&config.Advertise, "advertise", nil, "put `HOST[:PORT]` in tokens, instead of this machine's addresses (repeatable)")
	flags.Var(&maxCost, "max-cost", "refuse an application that would cost more; none ends that")
	return command
}

func (a *app) serveBroker(ctx context.Context, config broker.Config) error {
	h := home.Default()
	config.Dir, config.Log = h.Broker(), slog.Default()
	a.Graceful.Store(true)
	b, err := broker.Open(ctx, config)
	if err != nil {
		return err
	}
	defer b.Close()
	logins := h.BrokerLogins(false)
	previous, _ := logins.Login(home.LocalGrid)
	token, err := b.OwnerToken(previous.Token)
	if err == nil && token != previous.Token {
		err = logins.Save(home.Login{Grid: home.LocalGrid, Token: token}, false)
	}
	if err != nil {
		return err
	}
	listen, addresses, maxCost := b.Settings()
	limit := "none"
	if maxCost != nil {
		limit = market.Amount(*maxCost)
	}
	slog.Info("brokering", "address", listen, "state", config.Dir, "max-cost", limit)
	if previous.Token == "" {
		a.Say("\nAdmit a grid with:  sheaf broker token provider NAME\nAdmit a user with:  sheaf broker token user NAME\n\n")
	}
	if reach.OnlyLoopback(addresses...) {
		slog.Info("only this machine can connect; for others, start with --listen :PORT or --advertise HOST")
	}
	return b.Serve(ctx)
}

func (a *app) brokerProvideCommand() *cobra.Command {
	var name string
	var price Amount
	var terms market.Report
	command := &cobra.Command{
		Use: "provide", Short: "Publish a grid to a broker, in the foreground", Args: kit.NoArgs,
		Long: `Publish a grid to a broker for as long as this runs: its machines, load and failure rate,
and the terms below. It needs a "sheaf broker login" with a provider's token, and a login
at the grid that sees every job: the owner's, an administrator's or a viewer's.

That admits nobody. Users still need a token from "sheaf token user" at the grid.`,
		Example: "  sheaf broker provide --price 0.02 --bandwidth 100MB --contact hpc@physics.example",
		RunE: a.Action(func(ctx context.Context, _ []string) error {
			if price.Value != nil {
				terms.Price = *price.Value
			}
			return a.provide(ctx, name, terms)
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.Var(&price, "price", "what one CPU costs for an hour, in the unit that the broker's members agree on (default 0)")
	flags.Var((*kit.Size)(&terms.Bandwidth), "bandwidth", "what the grid's link carries in a second (default the rate at which its workers get inputs)")
	flags.StringVar(&terms.Contact, "contact", "", "tell users who have no login here to ask `WHOM`")
	AddFlag(command, &name)
	a.AddGridFlag(command)
	return command
}

func (a *app) provide(ctx context.Context, name string, terms market.Report) error {
	b, err := open(name, asProvider)
	if err != nil {
		return err
	}
	defer b.Close()
	login, err := home.Default().Login(a.Grid)
	if err != nil {
		return err
	}
	grid, err := client.New(login.Token)
	if err != nil {
		return err
	}
	defer grid.Close()
	if terms.Grid, err = broker.GridOf(login.Token); err != nil {
		return err
	}
	a.Graceful.Store(true)
	return (&broker.Publisher{Broker: b, Grid: grid, Terms: terms, Log: slog.With("grid", login.Grid)}).Run(ctx)
}
