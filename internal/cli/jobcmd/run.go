package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
)

// cancelTimeout is how long an interrupted run tries to cancel its job.
const cancelTimeout = 10 * time.Second

type runOptions struct {
	planFlags
	brokerFlags
	quiet, local bool
	slots        kit.Positive
	resume       string
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	command := &cobra.Command{
		Use:   "run [flags] {-- COMMAND [ARG...] | -f FILE}",
		Short: "Run a job, print its output and wait for it",
		Long: `Run a job, print its tasks' output and wait for it. Ctrl-C cancels it.

It runs on the grid that you are logged in to. With no login, or with --local, it
runs on this machine's cores. With --type, it runs on the grid that a broker chooses.

` + placeholderHelp + "\n\n" + fileHelp,
		Example: `  sheaf run --range 1-1000 -- factor {}
  ls *.wav | sheaf run --each - -- flac {} -o {.}.flac
  sheaf run --table samples.csv --shell -- 'align {reads} > {sample}.sam'
  sheaf run --param rate=0.1,0.01 --param depth=2,4,8 --tag -- ./train {rate} {depth}
  sheaf run --local --resume .progress --each urls.txt --retries 3 -- curl -fsO {}
  sheaf run -f workflow.yaml --dry-run`,
		RunE: a.Action(func(ctx context.Context, args []string) error { return a.run(ctx, &o, args) }),
	}
	o.planFlags.addTo(a, command, true)
	flags := command.Flags()
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "show no progress, and no summary unless something failed")
	flags.BoolVar(&o.local, "local", false, "run on this machine even if logged in")
	flags.Var(&o.slots, "slots", "on this machine: the CPUs to use (default all)")
	flags.StringVar(&o.resume, "resume", "", "on this machine: keep state in `DIR`, and skip the items that it shows as done")
	a.AddGridFlag(command)
	o.brokerFlags.addTo(command)
	flags.BoolVar(&a.JSON, "json", false, "print a JSON object for each task as it ends, with its stdout and stderr inside")
	kit.GroupFlags(command, flagGroups...)
	command.SetFlagErrorFunc(hintAtFlag)
	return command
}

func (a *app) run(ctx context.Context, o *runOptions, args []string) error {
	if err := o.check(a.Grid != "" || o.local || o.slots != 0 || o.resume != ""); err != nil {
		return err
	}
	if a.warnOfHabits(&o.planFlags, args); o.dryRun {
		if o.resume != "" {
			a.Warn("--dry-run shows every task, also those that --resume would skip")
		}
		return a.dryRun(&o.planFlags, args)
	}
	if o.kind != "" {
		return a.runBrokered(ctx, o, args)
	}
	var c *client.Client
	var err error
	if !o.local {
		c, err = client.Open(a.Grid)
	}
	switch {
	case o.local && a.Grid != "":
		return kit.Usage("--local and --grid exclude each other")
	case err != nil && !errors.Is(err, client.ErrNoLogin):
		return err
	case c != nil && (o.slots != 0 || o.resume != ""):
		return kit.Usage("--slots and --resume are for running on this machine, and you are logged in to a grid: " +
			"add --local, or on the grid use --max-running and `sheaf retry`")
	}
	p, err := o.plan(args, a.newTables())
	if err == nil && c == nil {
		err = p.checkPrivate(o.resume != "")
	}
	if err == nil {
		err = a.checkShowing(p)
	}
	if err != nil {
		return err
	}
	a.Graceful.Store(true)
	if c == nil {
		return a.runHere(ctx, o, p)
	}
	defer c.Close()
	jobs, err := a.submitTo(ctx, c, p, o.quiet)
	if errors.Is(err, client.ErrUnreachable) {
		return fmt.Errorf("%w; start it, or add --local to run on this machine", err)
	} else if err != nil {
		return err
	}
	return a.attendAll(ctx, c, p, jobs, o)
}

// checkShowing finds out before any work is done that run can print and deliver the results.
func (a *app) checkShowing(p *plan) error {
	for _, d := range p.drafts {
		if a.JSON && (d.show.tag || d.show.lineBuffer) {
			return p.fail(d, []string{"tag", "line-buffer"}, kit.Usage("--json prints each task whole and with its item, so it takes neither --tag nor --line-buffer"))
		}
	}
	return p.checkDeliveries()
}

// attendAll follows the jobs that a plan has made on a shared grid.
func (a *app) attendAll(ctx context.Context, c *client.Client, p *plan, jobs []client.Job, o *runOptions) error {
	if len(jobs) > 1 {
		w := a.newWorkflow(c, p, jobs, o.quiet, false)
		a.Parting.Store(new(fmt.Sprintf("%s may still be running: see `sheaf status%s`", w, a.GridFlag())))
		return w.attend(ctx)
	}
	a.Parting.Store(new(fmt.Sprintf("job %d may still be running: see `sheaf status %[1]d%s`", jobs[0].ID, a.GridFlag())))
	return a.attend(ctx, a.followerOf(c, &jobs[0], p.drafts[0], o.quiet), o)
}

func (a *app) followerOf(c *client.Client, job *client.Job, d *draft, quiet bool) *follower {
	show := d.show
	f := &follower{
		app: a, client: c, target: target{job: job.ID}, quiet: quiet, obstacle: job.Obstacle != nil, printed: d.printed, holdOn: d.spec.HoldOn,
		printer: newTextPrinter(a.Console, show.tag, show.lineBuffer), options: client.WatchOptions{Output: client.WholeOutput, Ordered: show.keepOrder},
	}
	if job.Outputs {
		f.delivery = &delivery{into: show.into, place: &place{}}
	}
	switch {
	case a.JSON:
		f.printer = &jsonPrinter{app: a, name: job.Name, held: map[int64]*[2][]byte{}}
	case job.Tasks.Total == 1:
		f.options = client.WatchOptions{Output: client.LiveOutput}
	case show.lineBuffer:
		f.options.Output = client.LiveOutput
	}
	return f
}

// attend follows a job that this command submitted, and cancels it if it stops early.
func (a *app) attend(ctx context.Context, f *follower, o *runOptions) error {
	c, id, here := f.client, f.target.job, f.private
	final, err := f.follow(ctx)
	if err == nil {
		return f.summarize(ctx, final)
	}
	if hungUp(ctx) && !here {
		f.lastWords("job %d goes on; follow it with `sheaf wait %[1]d%s`", id, a.GridFlag())
		return err
	}
	cancelCtx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	change, cancelErr := c.Cancel(cancelCtx, id, "")
	if cancelErr == nil && ctx.Err() != nil {
		// Results that were on their way still count, so the figure is taken after them.
		a.Parting.Store(nil)
		briefly, stop := context.WithTimeout(cancelCtx, time.Second)
		defer stop()
		if final, err := c.Wait(briefly, id); err == nil {
			change.Job = *final
		}
	}
	switch {
	case cancelErr != nil && !here:
		f.lastWords("job %d is not cancelled (%v): do it with `sheaf cancel %[1]d%[3]s`", id, plainly(cancelErr), a.GridFlag())
	case cancelErr != nil || ctx.Err() == nil:
	case o.resume != "":
		f.lastWords("interrupted with %s; run the same command again to do the rest", progressOf(&change.Job))
	case here:
		f.lastWords("interrupted with %s", progressOf(&change.Job))
	default:
		f.lastWords("interrupted, and cancelled job %d with %s", id, progressOf(&change.Job))
	}
	return err
}

// plainly puts a request's timeout in a user's words.
func plainly(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the server does not answer")
	}
	return err
}

func hungUp(ctx context.Context) bool {
	cause, _ := errors.AsType[kit.Signalled](context.Cause(ctx))
	return cause.Signal == syscall.SIGHUP
}

func progressOf(job *client.Job) string {
	return fmt.Sprintf("%s of %s done", humanize.Comma(job.Tasks.Succeeded), console.Count(job.Tasks.Total, "task"))
}
