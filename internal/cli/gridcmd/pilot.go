package gridcmd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/clientx"
	"sheaf/internal/home"
	"sheaf/internal/pilot"
	"sheaf/internal/spec"
	"sheaf/internal/worker"
)

// The defaults and limits of pilots.
const (
	defaultPilotTime    = time.Hour
	defaultPilotIdle    = 5 * time.Minute
	defaultMaxPilots    = 10
	defaultMaxQueued    = 4
	defaultPilotWait    = 24 * time.Hour
	defaultUnlistedWait = 15 * time.Minute
	defaultPilotPoll    = 10 * time.Second

	leastPilotTime = 10 * time.Second
	leastPilotPoll = 100 * time.Millisecond
	mostPilotPoll  = 30 * time.Second // the grid remembers for a minute how a pilot has left
	// A pilot is taken to need a twentieth of its time to start, up to pilotStartup.
	pilotStartup = 30 * time.Second
)

func (a *app) pilotCommand() *cobra.Command {
	start := kit.Parent("start", "Submit workers to a batch system while tasks wait", a.slurmCommand(), a.gridEnginePilotCommand(), a.anyPilotCommand())
	start.Long = `Submit workers to a batch system while tasks wait for them. Each such job is a pilot.

This runs in the foreground, on a host from which the batch system takes jobs, and needs
an administrator's login. Ctrl-C cancels the pilots that are queued. Those that are running
leave when they are idle, and a restart adopts them.`
	return kit.Parent("pilot", "Borrow workers from Slurm, Grid Engine or a cloud", start, a.pilotStatusCommand())
}

func (a *app) slurmCommand() *cobra.Command {
	return a.pilotStart(&cobra.Command{
		Use: "slurm [flags] [-- SBATCH-OPTION...]", Short: "Submit pilots with sbatch",
		Long:    "Submit pilots with sbatch while tasks wait. The nodes must see this SHEAF_HOME and this program.",
		Example: "  sheaf pilot start slurm --slots 16 --time-limit 4h --shared /home -- --partition batch --account lab",
	}, &pilotFlags{}, func(_ context.Context, options []string) (pilot.System, error) { return pilot.Slurm(options) })
}

func (a *app) gridEnginePilotCommand() *cobra.Command {
	var environment string
	f := &pilotFlags{own: func(flags *pflag.FlagSet) {
		flags.StringVar(&environment, "pe", "", "ask for several slots in the parallel environment `NAME`, which must keep them on one host (default smp)")
	}}
	return a.pilotStart(&cobra.Command{
		Use: "gridengine [flags] [-- QSUB-OPTION...]", Short: "Submit pilots with Grid Engine's qsub",
		Long: `Submit pilots with Grid Engine's qsub while tasks wait. The nodes must see this SHEAF_HOME and
this program. Sites differ in what they call memory and GPUs, so ask for those after the --.`,
		Example: "  sheaf pilot start gridengine --slots 8 --memory 32G --shared /home -- -q long.q -l mem_free=32G",
	}, f, func(ctx context.Context, options []string) (pilot.System, error) {
		if environment != "" && f.worker.Slots < 2 {
			return nil, fmt.Errorf("--pe is for pilots of several --slots")
		}
		return pilot.GridEngine(ctx, cmp.Or(environment, "smp"), options)
	})
}

func (a *app) anyPilotCommand() *cobra.Command {
	var commands pilot.Commands
	f := &pilotFlags{}
	f.own = func(flags *pflag.FlagSet) {
		flags.StringVar(&commands.Submit, "submit", "", "the shell `COMMAND` that starts a pilot: it gets a script on stdin, and may print an id")
		flags.StringVar(&commands.List, "list", "", "a shell `COMMAND` that prints the ids or names of the pilots that wait or run")
		flags.StringVar(&commands.Cancel, "cancel", "", "a shell `COMMAND` that ends a pilot's job")
		flags.BoolVar(&f.config.EmbedToken, "embed-token", false, "put the token in the script, for machines that do not see SHEAF_HOME; others must not be able to read that")
	}
	return a.pilotStart(&cobra.Command{
		Use: "command --submit COMMAND [flags]", Short: "Submit pilots with your own commands",
		Long: `Submit pilots with your own shell commands while tasks wait. --submit must return once the pilot
is on its way. It is told SHEAF_PILOT (the name), SHEAF_PILOT_SLOTS and SHEAF_PILOT_SECONDS.
--cancel is told SHEAF_PILOT, and in SHEAF_PILOT_ID the last line that --submit printed.`,
		Example: `  sheaf pilot start command --name pbs --slots 8 \
    --submit 'qsub -N "$SHEAF_PILOT" -l "ncpus=$SHEAF_PILOT_SLOTS,walltime=$SHEAF_PILOT_SECONDS"' \
    --list 'qselect -u "$USER"' --cancel 'qdel "$SHEAF_PILOT_ID"'`,
		Args: kit.NoArgs,
	}, f, func(context.Context, []string) (pilot.System, error) {
		if commands.Submit == "" {
			return nil, fmt.Errorf("give the command that starts a pilot, with --submit")
		} else if commands.List == "" {
			f.config.MaxWait = cmp.Or(f.config.MaxWait, defaultUnlistedWait)
		}
		return commands, cmp.Or(checkShell("--submit", commands.Submit), checkShell("--list", commands.List), checkShell("--cancel", commands.Cancel))
	})
}

func checkShell(flag, text string) error {
	_, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(text), flag)
	return err
}

// pilotFlags are those of every kind of pilot.
type pilotFlags struct {
	config  pilot.Config
	worker  worker.Config
	offer   offerFlags
	anyUser bool
	// own adds those of one kind.
	own func(*pflag.FlagSet)
}

func (a *app) pilotStart(command *cobra.Command, f *pilotFlags, open func(context.Context, []string) (pilot.System, error)) *cobra.Command {
	if f.addTo(command.Flags(), command.Name()); command.Args == nil {
		command.Args = func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("%q is out of place: the batch system's options come after --", args[0])
			}
			return nil
		}
	}
	return a.WithClient(command, func(ctx context.Context, c *client.Client, options []string) (err error) {
		config := &f.config
		if config.System, err = open(ctx, options); err != nil {
			return kit.Usage("%w", err)
		} else if err := f.complete(); err != nil {
			return err
		}
		login, err := home.Default().Login(a.Grid)
		if err != nil {
			return err
		}
		if user, err := c.Whoami(ctx); err != nil {
			return err
		} else if user.Name != spec.GridOwner && !f.anyUser {
			return kit.Usage("pilots run only the tasks of the grid's owner, and you are %s: an administrator can give --any-user, "+
				"if all users' tasks may run under this account, where they can read its login", user.Name)
		}
		config.Client, config.Grid, config.Log = c, login.Grid, slog.Default()
		a.Graceful.Store(true)
		a.Parting.Store(new("pilots may be left in the queue; starting again adopts them"))
		return pilot.Run(ctx, *config)
	})
}

func (f *pilotFlags) addTo(flags *pflag.FlagSet, kind string) {
	c := &f.config
	if flags.SortFlags = false; f.own != nil {
		f.own(flags)
	}
	flags.StringVar(&c.Name, "name", kind, "the `NAME` of these pilots, which they have as the label pilot")
	flags.Var((*kit.Positive)(&c.MaxPilots), "max-pilots", "the most pilots at once, queued or running (default 10)")
	flags.Var((*kit.Positive)(&c.MaxQueued), "max-queued", "the most that have yet to connect (default 4)")
	flags.Var((*kit.Duration)(&c.TimeLimit), "time-limit", "the time limit of each pilot's job (default 1h)")
	flags.Var((*kit.Duration)(&c.Idle), "idle-timeout", "let a pilot go after this long without a task (default 5m)")
	flags.Var((*kit.Duration)(&c.MaxWait), "start-timeout", "replace a pilot that has not started after this long (default 24h)")
	f.offer.addTo(flags, &f.worker)
	for name, text := range map[string]string{
		"slots": "each pilot's CPUs (default 1)", "memory": "each pilot's memory (default what Slurm grants, or else all of its machine's)",
		"gpus": "each pilot has `N` GPUs", "shared": "declare that `PATH` is the same on pilots as where jobs are submitted (repeatable)",
	} {
		flags.Lookup(name).Usage = text
	}
	if kind == "command" {
		flags.Lookup("start-timeout").Usage = "replace a pilot that has not connected after this long (default 15m, or with --list 24h)"
	}
	flags.BoolVar(&f.anyUser, "any-user", false, "run all users' tasks, and not only the owner's; they can then read this account's files, with its login")
	flags.StringVar(&c.Setup, "setup", "", "shell `COMMANDS` that each pilot runs first, such as to set PATH or TMPDIR")
	flags.StringVar(&c.Program, "program", "", "the `PATH` of sheaf on the pilots' machines (default this program's)")
	flags.StringSliceVar(&c.Addresses, "advertise", nil, "have pilots reach the server at `HOST[:PORT]` (repeatable)")
	flags.Var((*kit.Duration)(&c.Poll), "poll", "how often to ask the grid and the batch system (default 10s)")
}

var (
	pilotName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)
	// Batch systems give these a meaning in the path of a job's log.
	notInLogPath = regexp.MustCompile(`[%$:,\\\n]`)
)

func pilotsDir() string { return filepath.Join(string(home.Default()), "pilots") }

// complete checks the flags and fills in their defaults.
func (f *pilotFlags) complete() (err error) {
	c := &f.config
	c.MaxPilots, c.MaxQueued = cmp.Or(c.MaxPilots, defaultMaxPilots), cmp.Or(c.MaxQueued, defaultMaxQueued)
	c.TimeLimit, c.Idle = cmp.Or(c.TimeLimit, defaultPilotTime), cmp.Or(c.Idle, defaultPilotIdle)
	c.MaxWait, c.Poll, c.Dir = cmp.Or(c.MaxWait, defaultPilotWait), cmp.Or(c.Poll, defaultPilotPoll), filepath.Join(pilotsDir(), c.Name)
	_, own := c.System.(pilot.Commands)
	switch {
	case !pilotName.MatchString(c.Name):
		return kit.Usage("--name %q: use up to 40 letters, digits, dashes and underscores, starting with a letter or digit", c.Name)
	case c.TimeLimit < leastPilotTime:
		return kit.Usage("--time-limit is %v, and a pilot needs at least %v; a number alone is seconds", c.TimeLimit, leastPilotTime)
	case c.Poll < leastPilotPoll || c.Poll > mostPilotPoll:
		return kit.Usage("--poll must be from %v to %v", leastPilotPoll, mostPilotPoll)
	case !own && notInLogPath.MatchString(c.Dir):
		return kit.Usage("the batch system would misread the %q in %s: use another SHEAF_HOME", notInLogPath.FindString(c.Dir), c.Dir)
	}
	if err := checkShell("--setup", c.Setup); err != nil {
		return kit.Usage("%w", err)
	}
	c.WorkingTime = worker.WorkingTime(c.TimeLimit) - min(c.TimeLimit/20, pilotStartup)
	if c.Program == "" {
		c.Program, err = os.Executable()
	}
	return cmp.Or(err, f.describeWorker())
}

// describeWorker says the same thing twice: to the grid, as a prospect, and to each pilot's worker.
func (f *pilotFlags) describeWorker() error {
	c, w := &f.config, &f.worker
	f.offer.labels = append([]string{"pilot=" + c.Name}, f.offer.labels...)
	if err := f.offer.apply(w); err != nil {
		return err
	}
	for i, path := range w.Shared {
		var err error
		if w.Shared[i], err = filepath.Abs(path); err != nil {
			return err
		}
	}
	c.Worker = clientx.ProspectiveWorker{
		Name: c.Name, Slots: cmp.Or(w.Slots, 1), Memory: w.Memory, GPUs: f.offer.gpus, Resources: w.Resources, Labels: w.Labels, Shared: w.Shared,
		OS: runtime.GOOS, Arch: runtime.GOARCH, GridOwnerOnly: !f.anyUser,
	}
	pass := func(given bool, flag string, values ...string) {
		for i := 0; given && i < len(values); i++ {
			c.WorkerFlags = append(c.WorkerFlags, "--"+flag+"="+values[i])
		}
	}
	pass(true, "slots", fmt.Sprint(c.Worker.Slots))
	pass(true, "gpus", fmt.Sprint(c.Worker.GPUs))
	pass(w.Memory > 0, "memory", fmt.Sprint(w.Memory, "B"))
	pass(true, "resource", strings.Fields((*kit.Counts)(&w.Resources).String())...)
	pass(true, "label", f.offer.labels...)
	pass(true, "env", w.Env...)
	pass(true, "shared", w.Shared...)
	pass(w.Cache > 0, "cache", fmt.Sprint(w.Cache, "B"))
	pass(w.Listen != "", "listen", w.Listen)
	pass(!f.anyUser, "grid-owner-only", "true")
	pass(w.AllowRoot, "allow-root", "true")
	return nil
}
