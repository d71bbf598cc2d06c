package gridcmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/internal/cli/kit"
	"sheaf/internal/home"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
	"sheaf/internal/worker"
)

// maxGPUs bounds what --gpus may claim.
const maxGPUs = 1024

func (a *app) workerCommand() *cobra.Command {
	return kit.Parent("worker", "Run and manage workers", a.workerStartCommand(), a.workerListCommand(),
		a.workerDrainCommand(), a.workerResumeCommand(), a.workerApproveCommand(), a.workerRevokeCommand(),
		a.workerPauseCommand(), a.workerUnpauseCommand())
}

func (a *app) workerStartCommand() *cobra.Command {
	var config worker.Config
	var offer offerFlags
	var harvest harvestFlags
	command := &cobra.Command{
		Use:   "start",
		Short: "Run a worker in the foreground",
		Long: `Run a worker in the foreground. It dials out to the server, so it needs no open port.
If other workers can reach it, it passes large inputs on to them.

Tasks run under this account. If that is root, each runs under the account that its user
is mapped to, or else as nobody; beside the server, the owner's run under the server's.

A worker that has joined once needs no token. Ctrl-C hands its tasks back, to run
elsewhere without using up their retries.`,
		Example: `  sheaf worker start --join sheaf1_...
  SHEAF_JOIN=$(cat token) sheaf worker start --name gpu1 --label room=b2 --shared /home
  sheaf worker start --join sheaf1_... --harvest --owner-hours 'Mon-Fri 8-18'
  sheaf worker start --ephemeral --time-limit 4h --idle-timeout 5m    # inside a batch job`,
		Args: kit.NoArgs,
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Join, "join", "", "the `TOKEN` from \"sheaf token worker\" (default $"+home.JoinVariable+")")
	flags.StringVar(&config.Name, "name", "", "the worker's `NAME` (default this machine's)")
	offer.addTo(flags, &config)
	flags.Var((*kit.Duration)(&config.TimeLimit), "time-limit", "be gone after this long, and take no task that would not end before (default never)")
	flags.Var((*kit.Duration)(&config.IdleTimeout), "idle-timeout", "leave after this long without a task (default never)")
	flags.BoolVar(&config.Ephemeral, "ephemeral", false, "run once: keep no state, and be forgotten by the grid afterwards")
	flags.BoolVar(&config.OwnerOnly, "grid-owner-only", false, "run only the tasks of the grid's owner, as for an account that holds secrets")
	harvest.addTo(command)
	flags.StringVar(&config.Dir, "dir", "", "keep the worker's state in `DIR` (default under SHEAF_HOME, or if it is ephemeral under TMPDIR)")
	kit.GroupFlags(command,
		kit.FlagGroup{Title: "Joining", Flags: "join name dir"},
		kit.FlagGroup{Title: "What it offers", Flags: "slots memory gpus resource label env shared cache listen"},
		kit.FlagGroup{Title: "Yielding to the machine's owner", Flags: "harvest owner-check owner-hours owner-idle on-owner suspend-for"},
		kit.FlagGroup{Title: "Leaving", Flags: "time-limit idle-timeout ephemeral"})
	command.RunE = a.Action(func(ctx context.Context, _ []string) error {
		if flags.Changed("gpus") {
			config.GPUs = &offer.gpus
		}
		if err := cmp.Or(offer.apply(&config), completeWorker(&config), harvest.apply(&config)); err != nil {
			return err
		}
		a.Graceful.Store(true)
		err := a.work(ctx, config)
		if errors.Is(err, worker.ErrRunning) {
			return fmt.Errorf("%w: give this one another --name", err)
		}
		return err
	})
	return command
}

// offerFlags say what a worker offers. Pilots pass them on to theirs.
type offerFlags struct {
	labels []string
	gpus   int
}

// offeredSize refuses 0, which would stand for the default.
type offeredSize struct{ *kit.Size }

func (s offeredSize) Set(text string) error {
	err := s.Size.Set(text)
	if err == nil && *s.Size == 0 {
		return errors.New("it must be more than 0")
	}
	return err
}

func (o *offerFlags) addTo(flags *pflag.FlagSet, config *worker.Config) {
	flags.Var((*kit.Positive)(&config.Slots), "slots", "CPUs to offer, which may exceed the cores (default all)")
	flags.Var(offeredSize{(*kit.Size)(&config.Memory)}, "memory", "memory to offer (default all)")
	flags.IntVar(&o.gpus, "gpus", 0, "offer `N` GPUs (default all that nvidia-smi or CUDA_VISIBLE_DEVICES lists)")
	flags.Var((*kit.Counts)(&config.Resources), "resource", "offer `NAME=N` of a countable resource (repeatable)")
	flags.StringArrayVar(&o.labels, "label", nil, "a `KEY=VALUE` that jobs can --require or --prefer (repeatable)")
	flags.StringArrayVar(&config.Env, "env", nil, "give every task a variable, `NAME[=VALUE]` (repeatable)")
	flags.StringArrayVar(&config.Shared, "shared", nil, "declare that `PATH` is the same here as where jobs are submitted (repeatable)")
	flags.Var(offeredSize{(*kit.Size)(&config.Cache)}, "cache", "keep up to `SIZE` of inputs (default half of the free disk)")
	flags.StringVar(&config.Listen, "listen", "", "pass inputs on to other workers at `HOST:PORT`, or off (default any port, on the network that reaches the server)")
	flags.BoolVar(&config.AllowRoot, "allow-root", false, "as root, run the tasks of users who have no account as root, and not as nobody")
}

// apply checks what does not depend on the worker's machine.
func (o *offerFlags) apply(config *worker.Config) error {
	if config.Slots > spec.MaxCount || o.gpus < 0 || o.gpus > maxGPUs {
		return kit.Usage("a worker can offer up to %d slots, and from 0 to %d GPUs", spec.MaxCount, maxGPUs)
	}
	if _, _, err := net.SplitHostPort(config.Listen); err != nil && config.Listen != "" && config.Listen != worker.NoListen {
		return kit.Usage("--listen %s: write HOST:PORT, :PORT or %s", config.Listen, worker.NoListen)
	}
	config.Labels = map[string]string{}
	for _, label := range o.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return kit.Usage("--label %s: write KEY=VALUE", label)
		}
		config.Labels[key] = value
	}
	return nil
}

// completeWorker checks the rest of a worker's flags and fills in their defaults.
func completeWorker(config *worker.Config) (err error) {
	host := defaultWorkerName()
	if config.Ephemeral { // the grid still knows the name of the last one on this machine
		config.Name, config.Dir = cmp.Or(config.Name, host+"-"+strings.ToLower(rand.Text()[:6])), cmp.Or(config.Dir, os.TempDir())
	}
	config.Name, config.Join = cmp.Or(config.Name, host), cmp.Or(config.Join, os.Getenv(home.JoinVariable))
	if err := trust.CheckWorkerName(config.Name); err != nil {
		return kit.Usage("%w", err)
	}
	if _, err := trust.ParseToken(config.Join); err != nil && config.Join != "" {
		return kit.Usage("%w", err)
	}
	if config.AllowRoot && os.Geteuid() != 0 {
		return kit.Usage("--allow-root is for a worker that is root, and this one runs every task under its own account: leave it out")
	}
	if config.Env, err = kit.Environment(config.Env); err != nil {
		return err
	}
	for i, path := range config.Shared {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return kit.Usage("--shared %s: there is no such directory on this machine", path)
		}
		if config.Shared[i], err = filepath.Abs(path); err != nil {
			return err
		}
	}
	config.Dir, err = filepath.Abs(cmp.Or(config.Dir, filepath.Join(home.Default().Workers(host), config.Name)))
	return err
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// defaultWorkerName is the machine's name without its domain.
func defaultWorkerName() string {
	name, _ := os.Hostname()
	name, _, _ = strings.Cut(name, ".")
	return cmp.Or(strings.Trim(notInName.ReplaceAllString(name, "-"), "-_"), "worker")
}

// work runs a worker until ctx ends.
func (a *app) work(ctx context.Context, config worker.Config) error {
	config.Log, config.Version = slog.Default(), a.Version
	w, err := worker.Start(ctx, config)
	if errors.Is(err, worker.ErrNotJoined) {
		return kit.Usage("%w", err)
	} else if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		slog.Info("leaving: running tasks are stopped and handed back")
	case <-w.Expired():
	case err = <-w.Failed():
	}
	return errors.Join(err, w.Close())
}
