package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/items"
	"sheaf/internal/jobgraph"
)

func (a *app) submitCommand() *cobra.Command {
	var flags planFlags
	var brokered brokerFlags
	var quiet bool
	command := &cobra.Command{
		Use:   "submit [flags] {-- COMMAND [ARG...] | -f FILE}",
		Short: "Submit a job to the grid and print its id",
		Long: "Submit a job to the grid, and print its id once it is on the server's disk. For a\n" +
			"workflow it prints an id on each line, in the file's order.\n\n" + placeholderHelp + "\n\n" + fileHelp,
		Example: `  job=$(sheaf submit --range 1-100000 -- ./simulate --seed {})
  sheaf submit --after $job -- ./report
  sheaf wait $job && sheaf logs $job > results.txt
  sheaf wait $(sheaf submit -f workflow.yaml)`,
		RunE: a.Action(func(ctx context.Context, args []string) error { return a.submit(ctx, &flags, &brokered, quiet, args) }),
	}
	flags.addTo(a, command, false)
	command.Flags().BoolVarP(&quiet, "quiet", "q", false, "show no progress and no notices, only warnings and errors")
	a.AddGridFlag(command)
	brokered.addTo(command)
	kit.GroupFlags(a.Reporting(command), flagGroups...)
	return command
}

func (a *app) submit(ctx context.Context, flags *planFlags, brokered *brokerFlags, quiet bool, args []string) error {
	if err := brokered.check(a.Grid != ""); err != nil {
		return err
	}
	switch a.warnOfHabits(flags, args); {
	case flags.dryRun:
		return a.dryRun(flags, args)
	case brokered.kind != "":
		return a.submitBrokered(ctx, flags, brokered, quiet, args)
	}
	c, err := client.Open(a.Grid)
	if err != nil {
		return err
	}
	defer c.Close()
	p, err := flags.plan(args, a.newTables())
	if err != nil {
		return err
	}
	// There may be a bar to erase.
	a.Graceful.Store(a.Animated() && slices.ContainsFunc(p.drafts, func(d *draft) bool { return d.spec.Sandboxed() }))
	jobs, err := a.submitTo(ctx, c, p, quiet)
	if err != nil {
		return err
	}
	return printSubmitted(a, p, jobs, jobs, quiet)
}

// printSubmitted prints the ids of a plan's jobs, or with --json what stands for each.
func printSubmitted[T any](a *app, p *plan, jobs []client.Job, asJSON []T, quiet bool) error {
	if keys := p.showKeys(); keys != nil {
		a.Warn("%s: only `sheaf run` heeds %s: get the results with `sheaf logs` and `sheaf fetch`", p.file, strings.Join(keys, ", "))
	}
	if a.JSON {
		return kit.PrintEach(a.App, asJSON)
	}
	var which []string
	for _, job := range jobs {
		a.Printf("%d\n", job.ID)
		which = append(which, jobgraph.Label(job.ID, job.Name))
	}
	if p.workflow && !quiet {
		a.Note("submitted %s: %s", console.Count(int64(len(jobs)), "job"), strings.Join(which, ", "))
	}
	return nil
}

// unsent is an error from the upload of inputs, and so from before the grid could have accepted a job.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// submitTo sends a plan to a shared grid, with the submitter's environment. A plan can be sent again.
func (a *app) submitTo(ctx context.Context, c *client.Client, p *plan, quiet bool) ([]client.Job, error) {
	for _, d := range p.drafts {
		d.spec.Env, d.spec.Sources = nil, nil
		if path, ok := os.LookupEnv("PATH"); ok && !d.spec.Sandboxed() {
			d.spec.Env = client.Texts("PATH=" + path)
		}
		d.spec.Env = append(d.spec.Env, client.Texts(d.env...)...)
	}
	jobs, progress, err := a.send(ctx, c, p, quiet)
	if err != nil {
		if _, interrupted := errors.AsType[kit.Signalled](context.Cause(ctx)); interrupted {
			a.noteUnfinished(ctx, progress, quiet)
		}
		if progress.Sent < progress.Missing {
			err = unsent{err}
		}
		return nil, err
	}
	if progress.Total >= largeUpload && !quiet {
		a.Note("%s", sentLine(progress))
	}
	for i, job := range jobs {
		if job.Copies != nil && p.drafts[i].spec.Replicate != "on" && !quiet {
			a.Note("slow tasks may be copied to idle workers (--replicate off prevents that)")
			break
		}
	}
	a.warnOfObstacles(jobs)
	return jobs, nil
}

// warnOfObstacles names the first job that each obstacle stops.
func (a *app) warnOfObstacles(jobs []client.Job) {
	said := map[client.Obstacle]bool{}
	for _, job := range jobs {
		if job.Obstacle != nil && !said[*job.Obstacle] {
			said[*job.Obstacle] = true
			a.warnOfObstacle(&job)
		}
	}
}

func (a *app) warnOfObstacle(job *client.Job) {
	if label := jobgraph.Label(job.ID, job.Name); job.Obstacle.Lasting {
		a.Warn("job %s waits, because no present worker can run it: %s", label, job.Obstacle.Reason)
	} else {
		a.Warn("job %s waits: %s", label, job.Obstacle.Reason)
	}
}

// send submits a plan, and also returns how far the upload of its inputs came.
func (a *app) send(ctx context.Context, c *client.Client, p *plan, quiet bool) ([]client.Job, client.Progress, error) {
	if err := p.compile(); err != nil {
		return nil, client.Progress{}, err
	}
	lists := map[*items.Table]string{}
	for _, d := range p.drafts {
		for _, s := range d.sources {
			if s.table != nil && lists[s.table] == "" {
				var err error
				if lists[s.table], err = c.UploadList(ctx, s.table.Rows); err != nil {
					return nil, client.Progress{}, err
				}
			}
			if s.Range != "" && !strings.Contains(s.Range, "-") && (d.from == nil || d.from.SourcesOf == nil) {
				a.warnOf(p, d, "--range "+s.Range+" is one task; for that many, write --range 1-"+s.Range)
			}
			s.List = lists[s.table]
			d.spec.Sources = append(d.spec.Sources, s.Source)
		}
	}
	bar := a.startUploadBar(quiet)
	jobs, err := p.submit(ctx, c, bar.update)
	progress := bar.stop()
	for i, job := range jobs {
		for _, warning := range job.Warnings {
			a.warnOf(p, p.drafts[i], warning)
		}
	}
	return jobs, progress, err
}

func (a *app) warnOf(p *plan, d *draft, warning string) {
	a.Warn("%v", p.locate(d, errors.New(warning)))
}

// submit returns the jobs in the file's order.
func (p *plan) submit(ctx context.Context, c *client.Client, progress func(client.Progress)) (jobs []client.Job, err error) {
	specs := make([]client.JobSpec, len(p.drafts))
	for i, d := range p.drafts {
		specs[i] = d.spec
		specs[i].Progress = progress
	}
	if len(specs) > 1 {
		jobs, err = c.SubmitWorkflow(ctx, specs)
	} else if job, refused := c.Submit(ctx, specs[0]); refused != nil {
		err = refused
	} else {
		jobs = []client.Job{*job}
	}
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || errors.Is(err, client.ErrUnreachable) {
		return jobs, err
	}
	for _, d := range p.drafts {
		if len(specs) == 1 || d.spec.Name == refusal.Job {
			return nil, p.locate(d, err)
		}
	}
	return nil, fmt.Errorf("%s: %w", p.file, err)
}
