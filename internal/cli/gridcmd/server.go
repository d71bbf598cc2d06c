package gridcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/home"
	"sheaf/internal/reach"
	"sheaf/internal/server"
	"sheaf/internal/server/settings"
	"sheaf/internal/worker"
)

func (a *app) serverCommand() *cobra.Command {
	return kit.Parent("server", "Run and manage a grid's servers", a.serverStartCommand(), a.serverListCommand(), a.serverRemoveCommand(),
		a.serverBackupCommand(), a.serverRestoreCommand(), a.serverRepairCommand())
}

func (a *app) serverStartCommand() *cobra.Command {
	var config server.Config
	var slots kit.Positive
	var verbose, approve bool
	var clustering clusterFlags
	var pages webFlags
	var command *cobra.Command
	command = &cobra.Command{
		Use:   "start",
		Short: "Run the server in the foreground",
		Long: `Run the server in the foreground, with its state in SHEAF_HOME. It logs that home in
as the grid's owner, so commands beside it just work.

The first start listens on a free port of loopback unless told otherwise, and later
ones listen where the last did. Stopping the server stops no task: workers go on,
and report when it is back.

For failover, have two more servers --join. The grid then outlives the loss of any one.`,
		Example: `  sheaf server start --listen :7433     # for workers on other machines
  sheaf server start --slots 4          # with a worker on this one
  sheaf server start --listen :7433 --join sheaf1_...    # from "sheaf token server"`,
		Args: kit.NoArgs,
		RunE: a.Action(func(ctx context.Context, _ []string) error {
			if _, _, err := net.SplitHostPort(config.Listen); err != nil && config.Listen != "" {
				return kit.Usage("--listen %s: write HOST:PORT, or :PORT for every interface", config.Listen)
			}
			if config.File != "" {
				var err error
				if config.File, err = filepath.Abs(config.File); err != nil {
					return err
				}
			}
			config.UsualFile = config.File == "" && command.Flags().Changed("config")
			if command.Flags().Changed("approve-workers") {
				config.ApproveWorkers = &approve
			}
			if err := clustering.apply(&config); err != nil {
				return err
			} else if err := pages.open(ctx); err != nil {
				return err
			}
			if verbose {
				slog.SetLogLoggerLevel(slog.LevelDebug)
			}
			return a.serve(ctx, config, int(slots), &pages)
		}),
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Listen, "listen", "", "listen on `HOST:PORT`; :PORT is every interface, and port 0 a free one")
	flags.StringSliceVar(&config.Advertise, "advertise", nil, "put `HOST[:PORT]` in tokens, instead of this machine's addresses (repeatable)")
	flags.Var(&slots, "slots", "also run a worker that offers N CPUs")
	flags.Var((*kit.Duration)(&config.Keep), "keep", "forget jobs, with their logs and files, this long after they end (default 30d, or as last time)")
	flags.BoolVar(&approve, "approve-workers", false, "have new workers wait for sheaf worker approve; =false ends that (default as last time)")
	flags.StringVar(&config.Policy, "policy", "", "place the jobs that name no policy by `NAME`, from sheaf policies (default auto, or as last time)")
	flags.StringVar(&config.Order, "order", "", "serve jobs in the order `NAME`: fair-share, gridengine, techila, max-min-max, fifo, easy or fcfs (default as last time, or the policy's own, or fair-share)")
	flags.StringVar(&config.File, "config", "", "read queues, groups, shares and tuning from the YAML `FILE`, and again when it changes (default as last time, or "+settings.ConfigName+" in the server's directory)")
	clustering.addTo(flags)
	pages.addTo(flags)
	a.CompletePolicies(command, "policy", nil)
	a.CompletePolicies(command, "order", kit.IsOrder)
	flags.BoolVar(&verbose, "verbose", false, "also log the complaints of the embedded NATS and HTTP servers")
	kit.GroupFlags(command,
		kit.FlagGroup{Title: "The grid", Flags: "listen advertise slots keep approve-workers policy order config"},
		kit.FlagGroup{Title: "Failover", Flags: "join cluster-listen nats nats-creds nats-ca nats-monitor"},
		kit.FlagGroup{Title: "The dashboard", Flags: "web-listen web-cert web-key"})
	return command
}

func explainInUse(err error, dir string) error {
	if errors.Is(err, server.ErrInUse) {
		return fmt.Errorf("a server is already running on %s: stop it first, or use another SHEAF_HOME", dir)
	}
	return err
}

func (a *app) serve(ctx context.Context, config server.Config, slots int, pages *webFlags) error {
	h := home.Default()
	config.Dir, config.Log, config.Extra = h.Server(), slog.Default(), a.Extra
	a.Graceful.Store(true)
	s, err := server.Start(ctx, config)
	if err == nil {
		serving, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(s.Life(), stop)()
		pages.serve(serving, s)
		if err = a.beside(serving, s, h, slots); serving.Err() != nil && errors.Is(err, context.Canceled) {
			err = nil
		}
		err = errors.Join(cmp.Or(context.Cause(s.Life()), err), s.Close())
	}
	if _, wrong := errors.AsType[server.SetupError](err); wrong {
		return kit.Usage("%w", err)
	}
	return explainInUse(err, config.Dir)
}

// beside logs a server's home in, and runs its worker if it has one, until ctx ends.
func (a *app) beside(ctx context.Context, s *server.Server, h home.Home, slots int) error {
	previous, _ := h.Login(home.LocalGrid)
	token, err := s.OwnerToken(ctx, previous.Token)
	if err == nil && token != previous.Token {
		err = h.Save(home.Login{Grid: home.LocalGrid, Token: token}, false)
	}
	if err != nil {
		return err
	}
	if name, order := s.Policy(); s.Clustered() { // whose log says who leads
		slog.Info("ready", "address", s.Bound(), "state", h.Server())
	} else {
		slog.Info("serving", "address", s.Bound(), "state", h.Server(), "policy", name, "order", order)
	}
	if previous.Token == "" && !s.Clustered() {
		a.Say("\nAdd a worker with:   sheaf worker start --join %s\nThen run something:  sheaf run --range 1-10 -- echo {}\n\n",
			"TOKEN    (from `sheaf token worker`)")
	}
	if s.ApprovesWorkers() && !s.Clustered() {
		slog.Info("new workers wait for `sheaf worker approve`")
	}
	if reach.OnlyLoopback(s.Addresses()...) {
		slog.Info("only this machine can connect; for others, start with --listen :PORT or --advertise HOST")
	}
	if slots == 0 {
		<-ctx.Done()
		return nil
	}
	join, err := s.JoinToken(ctx)
	if err != nil {
		return err
	}
	name := defaultWorkerName()
	err = a.work(ctx, worker.Config{
		Name: name, Dir: filepath.Join(h.Workers(name), name), Join: join, Slots: slots, DialAPI: s.DialAPI, DialBus: s.DialBus,
	})
	if errors.Is(err, worker.ErrShutOut) || errors.Is(err, worker.ErrRunning) {
		slog.Warn("serving on without the worker of --slots", "error", err)
		<-ctx.Done()
		return nil
	}
	return err
}

func (a *app) serverRepairCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "repair",
		Short: "Make a damaged journal usable again",
		Long: `Make a journal usable that the server refuses to start from, by giving up what it
recorded after the damage. The files are first saved as they are.

Tasks that finished after that point run again. Jobs, tokens and workers that were
added after it are gone, and those jobs' ids will be used again.`,
		Args: kit.NoArgs,
		RunE: a.Action(func(ctx context.Context, _ []string) error {
			dir := home.Default().Server()
			if err := server.Repair(ctx, dir, slog.Default()); err != nil {
				return explainInUse(err, dir)
			}
			a.Note("the journal is whole; start the server with `sheaf server start`")
			return nil
		}),
	}
}
