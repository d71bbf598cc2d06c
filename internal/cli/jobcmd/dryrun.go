package jobcmd

import (
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/jobgraph"
)

func (a *app) dryRun(flags *planFlags, args []string) error {
	if a.JSON {
		return kit.Usage("--dry-run prints commands, and has no --json")
	}
	p, err := flags.plan(args, a.newTables())
	if err != nil {
		return err
	}
	jobs, warnings, err := p.previews()
	if err != nil {
		return err
	}
	for i, d := range p.order {
		if err := p.rehearse(d, jobs[i]); err != nil {
			return err
		}
	}
	for i, d := range p.order {
		if p.workflow {
			heading := console.Inert(d.spec.Name) + ": " + console.Count(int64(jobs[i].Sources.Count()), "task")
			if waits := jobgraph.Waits(d.spec.After); waits != "" {
				heading += ", " + waits
			}
			if i > 0 {
				a.Printf("\n")
			}
			a.Printf("%s\n", a.Out.Paint(console.Bold, "# "+heading))
		}
		for _, warning := range warnings[i] {
			a.warnOf(p, d, warning)
		}
		if d.spec.Batch == "auto" {
			a.Note("--batch auto chooses the batches' sizes as the job runs, so each task is shown alone")
		}
		if err := jobs[i].Write(a.Writer(console.Stdout)); err != nil {
			return err
		}
	}
	return nil
}
