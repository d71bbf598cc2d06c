package jobcmd

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"strings"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/jobgraph"
	"sheaf/internal/private"
)

// This file runs a plan on a private grid.

func (a *app) runHere(ctx context.Context, o *runOptions, p *plan) (err error) {
	log.SetFlags(0)
	log.SetPrefix("sheaf: ")
	log.SetOutput(a.Console)
	slog.SetLogLoggerLevel(slog.LevelWarn)
	env := p.splitEnvironment()
	grid, err := private.Start(ctx, private.Config{Dir: o.resume, Slots: int(o.slots), Env: env, Version: a.Version, Extra: a.Extra, Log: slog.Default()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	p.drafts[0].spec.Resume = grid.Last
	jobs, _, err := a.send(ctx, grid.Client, p, o.quiet)
	if err != nil {
		return err
	}
	for i, job := range jobs {
		if job.Obstacle != nil && job.Obstacle.Lasting {
			return p.locate(p.drafts[i], kit.Usage("no task can run on this machine: %s", job.Obstacle.Reason))
		}
	}
	a.warnOfObstacles(jobs)
	if len(jobs) > 1 {
		return a.newWorkflow(grid.Client, p, jobs, o.quiet, true).attend(ctx)
	}
	job := &jobs[0]
	if job.Resumed > 0 && !o.quiet {
		a.Note("resuming: %s of %s already succeeded", humanize.Comma(job.Resumed), console.Count(job.Tasks.Total, "task"))
	}
	f := a.followerOf(grid.Client, job, p.drafts[0], o.quiet)
	if f.private = true; o.resume != "" {
		if f.receipts, err = openReceipts(ctx, grid.Client, o.resume, job.ID); err != nil {
			return err
		}
		defer f.receipts.close()
	}
	return a.attend(ctx, f, o)
}

// checkPrivate refuses what a private grid cannot do.
func (p *plan) checkPrivate(resume bool) error {
	if resume && len(p.drafts) > 1 {
		return kit.Usage("--resume keeps one job, and %s has %d: to go on after a failure, run it on a grid "+
			"(`sheaf server start --slots N` makes one of this machine) and use `sheaf retry`", p.file, len(p.drafts))
	}
	for _, d := range p.drafts {
		if d.spec.Hold || len(d.spec.HoldOn) > 0 {
			return p.fail(d, []string{"hold", "hold-on"}, kit.Usage("nothing could release a held task, since this runs on a private grid: "+
				"`sheaf server start --slots N` makes a lasting one of this machine"))
		}
		for _, after := range d.spec.After {
			if after.Name == "" {
				return p.fail(d, []string{jobgraph.Flag(after.For), "input-from"}, kit.Usage("there is no job %d to wait for, since this runs on a "+
					"private grid that has no earlier jobs: log in to the grid that has it, or put both jobs in one file for -f", after.Job))
			}
		}
	}
	return nil
}

// splitEnvironment returns the variables for a private grid's worker, which has the caller's already and
// stores none. The values that a file spells out differ from job to job, and go with the jobs.
func (p *plan) splitEnvironment() (common []string) {
	if p.file == "" {
		return p.drafts[0].env
	}
	for i, d := range p.drafts {
		for _, s := range d.from.Settings {
			switch {
			case s.Key != "env" || !strings.Contains(s.Value, "="):
			case s.Line > 0:
				d.spec.Env = append(d.spec.Env, client.Text(s.Value))
			case i == 0:
				common = append(common, s.Value)
			}
		}
	}
	return common
}
