package reportcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/clientx"
)

type usageOptions struct {
	filter        client.UsageFilter
	by            []string
	job           kit.Positive
	since, until  string
	attempts, csv bool
}

func (a *app) usageCommand() *cobra.Command {
	var o usageOptions
	command := &cobra.Command{
		Use:   "usage",
		Short: "Add up the time that tasks have taken, or list their attempts",
		Long: fmt.Sprintf(`Add up the time that tasks have taken, or list their attempts. Usage is kept for
%d days, also that of forgotten jobs. Administrators and viewers see everyone's.

RESERVED is each attempt's duration times its CPUs, and USED is the CPU time that
its processes really took. These parts of RESERVED are shown apart, if any:

  FAILED     attempts that failed
  CANCELLED  attempts that were cancelled
  COPIES     attempts that lost a race, or gave way to other work
  EVICTED    work thrown away by an eviction; what a snapshot saved is not
  LOST       the same for lost workers, up to when the server noticed
  RUNNING    attempts that have not ended, up to now

A GROUP is user, queue, worker, job, day, week or month.

A TIME is 2026-12, 2026-12-24, "2026-12-24 18:00", today, yesterday, or how long
ago, such as 7d. Times and periods are in your time zone, which TZ can change.`, clientx.UsageRetention/(24*time.Hour)),
		Example: `  sheaf usage --since 30d
  sheaf usage --by month,user --csv > usage.csv
  sheaf usage --by worker --since 2026-11 --until 2026-11
  sheaf usage --attempts --job 12`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return kit.Usage("usage takes only flags, such as --job 12 or --by queue, and not %q", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := command.Flags()
	flags.StringSliceVar(&o.by, "by", nil, "a row for each `GROUP`, or several with commas (default user)")
	flags.StringVar(&o.since, "since", "", "only from this `TIME` on")
	flags.StringVar(&o.until, "until", "", "only up to this `TIME`; a day or a month is included")
	flags.StringVar(&o.filter.User, "user", "", "only the user with this `NAME`")
	flags.StringVar(&o.filter.Queue, "queue", "", "only the queue with this `NAME`")
	flags.StringVar(&o.filter.Worker, "worker", "", "only the worker with this `NAME`")
	flags.Var(&o.job, "job", "only the job with this `ID`")
	flags.BoolVar(&o.attempts, "attempts", false, "list each attempt instead of adding them up")
	flags.BoolVar(&o.csv, "csv", false, "print CSV, in seconds and bytes")
	kit.CompleteWords(command, "by", "user", "queue", "worker", "job", "day", "week", "month")
	_ = command.RegisterFlagCompletionFunc("worker", a.CompleteWorkers)
	_ = command.RegisterFlagCompletionFunc("job", a.CompleteJobs)
	return a.Reporting(a.WithClient(command, func(ctx context.Context, c *client.Client, _ []string) error {
		if err := o.resolve(time.Now()); err != nil {
			return err
		}
		switch {
		case o.csv && a.JSON:
			return kit.Usage("--csv and --json are two formats: choose one")
		case o.attempts && len(o.by) > 0:
			return kit.Usage("--attempts lists each attempt and --by adds them up: choose one")
		case o.attempts:
			return a.listAttempts(ctx, c, &o)
		}
		return a.showUsage(ctx, c, &o)
	}))
}

// resolve completes the filter.
func (o *usageOptions) resolve(now time.Time) error {
	const help = `write 2026-12, 2026-12-24, "2026-12-24 18:00", today, yesterday, or how long ago, such as 7d`
	f, ok := &o.filter, false
	if f.Since, _, ok = kit.ParseTime(o.since, now); !ok {
		return kit.Usage("--since %q is not a time: %s", o.since, help)
	}
	if _, f.Until, ok = kit.ParseTime(o.until, now); !ok {
		return kit.Usage("--until %q is not a time: %s", o.until, help)
	}
	if f.Job = int64(o.job); o.until != "" && !f.Since.Before(f.Until) {
		return kit.Usage("--since %s is not before --until %s: swap them", o.since, o.until)
	}
	return nil
}

func (a *app) showUsage(ctx context.Context, c *client.Client, o *usageOptions) error {
	var by []client.Grouping
	for _, word := range o.by {
		if grouping := client.Grouping(strings.TrimSpace(word)); grouping != "" && !slices.Contains(by, grouping) {
			by = append(by, grouping)
		}
	}
	if len(by) == 0 {
		by = []client.Grouping{client.ByUser}
	}
	rows, err := c.Usage(ctx, client.UsageOptions{UsageFilter: o.filter, By: by})
	switch {
	case err != nil:
		return err
	case a.JSON:
		return kit.PrintEach(a.App, rows)
	case o.csv:
		out := newCSV(a, usageFields(by))
		for i := range rows {
			out.write(&rows[i])
		}
		return out.end()
	case len(rows) == 0:
		a.noteNoUsage(o)
	default:
		a.printUsage(by, rows)
	}
	return nil
}

func (a *app) listAttempts(ctx context.Context, c *client.Client, o *usageOptions) error {
	table := a.Table("TASK", "USER", "WORKER", "STARTED", "TIME", "CPUS", "USED", "PEAK", "OUTCOME")
	out := newCSV(a, attemptFields)
	for attempt, err := range c.Attempts(ctx, o.filter) {
		switch {
		case err != nil:
		case a.JSON:
			err = a.PrintJSON(attempt)
		case o.csv:
			out.write(&attempt)
		default:
			table.Row(attemptRow(&attempt)...)
		}
		if err = cmp.Or(err, a.Failed()); err != nil {
			return err
		}
	}
	if o.csv {
		return out.end()
	}
	if !a.JSON && !table.End() {
		a.noteNoUsage(o)
	}
	return nil
}

func (a *app) noteNoUsage(o *usageOptions) {
	if o.filter == (client.UsageFilter{}) {
		a.Note("no task has run yet")
	} else {
		a.Note("no attempt matches; `sheaf usage --by month,user,queue,worker` shows what there is")
	}
}
