package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

// alterable has, for each flag of run that alter takes too, what it changes.
func alterable(f *jobFlags, a *client.Alteration) map[string]func() {
	s := &f.spec
	after := func() { a.After = append([]client.Dependency{}, f.after.dependencies()...) }
	return map[string]func(){
		"name":        func() { a.Name = &s.Name },
		"label":       func() { a.Labels = s.Labels },
		"priority":    func() { a.Priority = &s.Priority },
		"max-running": func() { a.MaxRunning = &s.MaxRunning },
		"retries":     func() { a.Retries = &s.Retries },
		"deadline":    func() { a.Deadline = &s.Deadline },
		"time-limit":  func() { a.TimeLimit = &s.TimeLimit },
		"cpus":        func() { a.CPUs = &s.CPUs },
		"memory":      func() { a.Memory = &s.Memory },
		"soft-memory": func() { a.SoftMemory = &s.SoftMemory },
		"gpus":        func() { a.GPUs = &s.GPUs },
		"resource":    func() { a.Resources = map[string]int{}; maps.Copy(a.Resources, s.Resources) },
		"queue":       func() { a.Queues = append([]string{}, s.Queues...) },
		"require":     func() { a.Require = append([]string{}, s.Require...) },
		"prefer":      func() { a.Prefer = append([]string{}, s.Prefer...) },
		"stdout":      func() { a.Stdout = &s.Stdout },
		"stderr":      func() { a.Stderr = &s.Stderr },
		"env":         func() {},
		"after":       after, "after-each": after, "after-any": after, "after-each-any": after,
	}
}

func (a *app) alterCommand() *cobra.Command {
	var f jobFlags
	var alteration client.Alteration
	var unset []string
	command := &cobra.Command{
		Use:   "alter [flags] JOB...",
		Short: "Change jobs that have been submitted",
		Long: `Change jobs that have been submitted. Attempts that have started go on as they began, and
--cpus, --memory, --gpus, --resource and --after can change only while there are none.

A flag replaces what the job had for it, and any of the --after flags all that it waited for.
--env and --label add to the job's.`,
		Example: `  sheaf alter 12 --priority 5 --max-running 20
  sheaf alter 12 --unset max-running
  sheaf alter 13 --memory 8G && sheaf retry 13`,
		Args: needsJob(cobra.ArbitraryArgs), ValidArgsFunction: a.CompleteJobs,
	}
	flags, all, setters := command.Flags(), pflag.NewFlagSet("", pflag.ContinueOnError), alterable(&f, &alteration)
	flags.SortFlags, all.SortFlags = false, false
	f.addTo(all)
	all.VisitAll(func(flag *pflag.Flag) {
		if setters[flag.Name] != nil {
			flags.AddFlag(flag)
		}
	})
	a.completeJobFlags(command)
	flags.StringSliceVar(&unset, "unset", nil, "make it as if `FLAG` had not been given, such as time-limit (repeatable)")
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, args []string) error {
		var names []string
		flags.Visit(func(flag *pflag.Flag) {
			if setters[flag.Name] != nil {
				names = append(names, flag.Name)
			}
		})
		for _, name := range unset {
			if name = strings.TrimPrefix(name, "--"); setters[name] == nil || name == "env" || name == "label" || slices.Contains(names, name) {
				return kit.Usage("--unset %s: name a flag of alter that is not given beside it; `--label KEY=` removes a label", name)
			}
			names = append(names, name)
		}
		if len(names) == 0 {
			return kit.Usage("there is nothing to change: add a flag, such as --priority 5")
		}
		for _, name := range names {
			setters[name]()
		}
		env, err := kit.Environment(f.env)
		if alteration.Env = client.Texts(env...); err != nil {
			return err
		}
		return a.alter(ctx, c, args, alteration)
	}))
}

func (a *app) alter(ctx context.Context, c *client.Client, args []string, alteration client.Alteration) error {
	targets, err := parseTargets(args)
	if err != nil {
		return err
	} else if i := slices.IndexFunc(targets, func(t target) bool { return t.tasks != "" }); i >= 0 {
		return kit.Usage("a job's tasks all have the same settings, so only the whole of it can be altered: write %d", targets[i].job)
	}
	var failures []error
	for _, t := range targets {
		job, err := c.Alter(ctx, t.job, alteration)
		switch {
		case errors.Is(err, client.ErrUnreachable):
			return err
		case err != nil:
			failures = append(failures, fmt.Errorf("cannot alter %s: %w", t, err))
			continue
		case a.JSON:
			failures = append(failures, a.PrintJSON(job))
		case job.State.Ended():
			a.Note("%s: altered, for when it is retried", t)
		case job.Tasks.Running > 0:
			a.Note("%s: altered, from its next attempt on; %s running", t, console.Count(job.Tasks.Running, "task"))
		default:
			a.Note("%s: altered", t)
		}
		a.warnOfObstacles([]client.Job{*job})
	}
	return errors.Join(failures...)
}
