package gridcmd

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/cluster"
	"sheaf/internal/console"
	"sheaf/internal/home"
	"sheaf/internal/server"
	"sheaf/internal/trust"
)

// clusterFlags are those by which a server becomes one of several.
type clusterFlags struct {
	join, listen, nats, credentials, roots string
	monitors                               []string
}

func (f *clusterFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.join, "join", "", "become another server of a grid, with a `TOKEN` from \"sheaf token server\" (default $"+home.ServerJoinVariable+")")
	flags.StringVar(&f.listen, "cluster-listen", "", "listen for a cluster's other servers on `HOST:PORT` (default --listen's port plus 1000, or as last time)")
	flags.StringVar(&f.nats, "nats", "", "keep the grid's state in the NATS cluster at `URL,...` (default $"+home.NATSVariable+", or as last time)")
	flags.StringVar(&f.credentials, "nats-creds", "", "log in to that cluster with the credentials in `FILE`")
	flags.StringVar(&f.roots, "nats-ca", "", "trust that cluster's certificates by the PEM `FILE`")
	flags.StringSliceVar(&f.monitors, "nats-monitor", nil, "check at its servers' monitoring `URL`s that it syncs every write (repeatable)")
}

func (f *clusterFlags) apply(config *server.Config) (err error) {
	config.Join, config.ClusterListen = cmp.Or(f.join, os.Getenv(home.ServerJoinVariable)), f.listen
	if _, err := trust.ParseToken(config.Join); err != nil && config.Join != "" {
		return kit.Usage("%w", err)
	}
	url := cmp.Or(f.nats, os.Getenv(home.NATSVariable))
	switch _, _, malformed := net.SplitHostPort(f.listen); {
	case f.listen != "" && malformed != nil:
		return kit.Usage("--cluster-listen %s: write HOST:PORT, or :PORT for every interface", f.listen)
	case f.listen != "" && url != "":
		return kit.Usage("with --nats the servers do not listen for each other: leave out --cluster-listen")
	case url == "" && (f.credentials+f.roots != "" || len(f.monitors) > 0):
		return kit.Usage("--nats-creds, --nats-ca and --nats-monitor need --nats")
	case url == "":
		return nil
	}
	config.NATS = &cluster.External{URL: url, Monitors: f.monitors}
	for path, content := range map[*string]*[]byte{&f.credentials: &config.NATS.Credentials, &f.roots: &config.NATS.Roots} {
		if *path != "" {
			if *content, err = os.ReadFile(*path); err != nil {
				return kit.Usage("%w", err)
			}
		}
	}
	if len(f.monitors) == 0 {
		slog.Warn("the NATS servers must have `sync_interval: always`, which only --nats-monitor can check")
	}
	return nil
}

func (a *app) serverListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: "List the grid's servers", Example: "  sheaf server list", Args: kit.NoArgs,
		Long: `List the grid's servers. One is the leader. Another is a standby if it is ready to take over,
behind while it catches up, waiting until a third has joined, unreachable if it does not answer
where it says that it does, or lost.`,
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		servers, err := c.Servers(ctx)
		if err != nil {
			return err
		} else if a.JSON {
			return kit.PrintEach(a.App, servers)
		}
		table := a.Table("ADDRESS", "STATE", "REPLICA AT", "ALSO AT")
		for _, s := range servers {
			others := slices.DeleteFunc(s.Addresses, func(address string) bool { return address == s.Address })
			table.Row(console.Inert(s.Address), s.State, console.Inert(cmp.Or(s.ClusterAddress, "-")), console.Inert(cmp.Or(strings.Join(others, ", "), "-")))
		}
		table.End()
		if warning := withoutFailover(servers); warning != "" {
			a.Note("%s", warning)
		}
		return nil
	}))
}

// withoutFailover says why the grid would not outlive the loss of its leader, if that is so.
func withoutFailover(servers []client.Server) string {
	needed, standing := 1, 0
	for _, s := range servers {
		if s.ClusterAddress != "" {
			needed = 2
		}
		if s.State == "standby" {
			standing++
		}
	}
	switch {
	case standing >= needed:
		return ""
	case len(servers) > needed || standing > 0:
		return "the grid would not outlive the loss of another server now"
	}
	return "there is no failover yet: add servers with `sheaf token server` and `sheaf server start --join`"
}

func (a *app) serverRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "remove ADDRESS", Short: "Take a server out of its cluster for good", Args: kit.OneArg,
		Long: `Take a server out of its cluster for good, to make room for another. If it is running, it exits.
A server that is lost need not be removed: the next to join takes its place.`,
		Example: "  sheaf server remove old-host:7433",
	}
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		if _, _, err := net.SplitHostPort(args[0]); err != nil {
			return kit.Usage("%q is no server's address: write HOST:PORT, as `sheaf server list` shows it", args[0])
		}
		gone, err := c.RemoveServer(ctx, args[0])
		if err != nil {
			return err
		} else if a.JSON {
			return a.PrintJSON(gone)
		}
		a.Note("removed %s; its directory still has the grid's keys and data, so delete that", gone.Address)
		return nil
	}))
}
