package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/relay"
)

// notInteractive has the flags of run, or their beginnings, that are about many tasks or about running one again.
var notInteractive = []string{
	"range", "each", "null", "table", "param", "batch", "after-each", "max-failures", "max-running", "max-output",
	"size", "replicate", "snapshot", "retries", "on-lost", "stdout", "stderr", "requeue-on", "hold",
}

type shellOptions struct {
	jobFlags
	noTTY, quiet bool
}

func (a *app) shellCommand() *cobra.Command {
	var o shellOptions
	command := &cobra.Command{
		Use:   "shell [flags] [-- COMMAND [ARG...]]",
		Short: "Run a shell, or a command, on a worker with this terminal",
		Long: `Run your shell, or a command, as a job that is connected to this terminal, and exit
with its status. If stdin or stdout is not a terminal, it gets pipes.

It starts in this directory, on a worker that shares it. If there is none, or with
--input or --sandbox, it gets a sandbox. The job ends when this command does.`,
		Example: `  sheaf shell --gpus 1 --time-limit 2h
  sheaf shell --require 'name == "w3"' -- top
  tar c src | sheaf shell --cpus 8 -- xz -T8 > src.tar.xz`,
	}
	flags, all := command.Flags(), pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags, all.SortFlags = false, false
	flags.SetInterspersed(false)
	o.addTo(all)
	var refused []*pflag.Flag
	all.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = slices.ContainsFunc(notInteractive, func(name string) bool { return strings.HasPrefix(flag.Name, name) })
		if flags.AddFlag(flag); flag.Hidden {
			refused = append(refused, flag)
		}
	})
	a.completeJobFlags(command)
	flags.StringVar(&o.show.into, "into", "", "deliver outputs under `DIR` (default .)")
	flags.Var(kit.Seconds(&o.spec.Reconnect), "reconnect", "how long the job outlasts a broken connection (default 1m)")
	flags.BoolVar(&o.noTTY, "no-tty", false, "give the command pipes, even on a terminal")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "print no notices, only errors")
	command.Args = func(_ *cobra.Command, args []string) error {
		if i := slices.IndexFunc(refused, func(flag *pflag.Flag) bool { return flag.Changed }); i >= 0 {
			return fmt.Errorf("--%s does not apply to an interactive job, which is one task that runs once: use `sheaf run`", refused[i].Name)
		} else if o.spec.Shell && len(args) == 0 {
			return errors.New("--shell needs a command")
		}
		return nil
	}
	a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error { return a.shell(ctx, c, &o, args) })
	kit.GroupFlags(command, flagGroups...)
	return command
}

func (a *app) shell(ctx context.Context, c *client.Client, o *shellOptions, args []string) error {
	d, err := o.prepare(args, a.newTables())
	if err != nil {
		return err
	}
	p := &plan{drafts: []*draft{d}}
	if err := p.checkDeliveries(); err != nil {
		return err
	}
	for _, after := range d.spec.After {
		if after.Job == 0 {
			return kit.Usage("%q is not a job to wait for: write its id, such as 12", after.Name)
		}
	}
	// Ctrl-C is the command's. SIGTERM and SIGHUP still end the context, and with it the job.
	signals := make(chan os.Signal, 8)
	signal.Reset(os.Interrupt)
	signal.Notify(signals, relay.Passed...)
	a.Graceful.Store(true)

	bar := a.startUploadBar(o.quiet)
	stopBar := sync.OnceValue(bar.stop)
	defer stopBar()
	d.spec.Env, d.spec.Progress = client.Texts(d.env...), bar.update
	var job int64
	options := client.ShellOptions{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Pipes: o.noTTY, Signals: signals}
	options.Submitted = func(submitted *client.Job) {
		stopBar()
		job = submitted.ID
		for _, warning := range submitted.Warnings {
			a.Warn("%s", warning)
		}
	}
	if !o.quiet {
		options.Notice = func(text string) { a.Note("%s", console.Inert(text)) }
	}
	switch status, err := c.Shell(ctx, d.spec, options); {
	case errors.Is(err, context.Canceled):
		if job != 0 && !o.quiet {
			a.Note("interrupted, and gave up job %d", job)
		}
		return kit.ExitStatus(kit.ExitInterrupted)
	case err != nil:
		return err
	case status != 0:
		return kit.ExitStatus(status)
	case !d.deliver:
		return nil
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if _, err = c.Wait(ctx, job); err == nil {
		_, err = c.Fetch(ctx, job, client.FetchOptions{Into: o.show.into})
	}
	return err
}
