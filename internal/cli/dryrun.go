package cli

import (
	"iter"
	"strconv"

	"sheaf/client"
	"sheaf/internal/console"
	"sheaf/internal/dryrun"
	"sheaf/internal/items"
	"sheaf/internal/jobgraph"
	"sheaf/internal/spec"
)

func (a *app) dryRun(flags *planFlags, args []string) error {
	p, err := flags.plan(args)
	if err != nil {
		return err
	}
	jobs, warnings, err := p.previews()
	if err != nil {
		return err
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
			a.note("--batch auto chooses the batches' sizes as the job runs, so each task is shown alone")
		}
		if err := jobs[i].Write(a.Writer(console.Stdout)); err != nil {
			return err
		}
	}
	return nil
}

// compile finds the mistakes in a file's commands, whose lines the server's refusal would not give.
func (p *plan) compile() (err error) {
	if p.file != "" {
		_, _, err = p.previews()
	}
	return err
}

// previews checks the jobs' sources and commands as the server would, in the plan's order.
func (p *plan) previews() (jobs []dryrun.Job, warnings [][]string, _ error) {
	rows := map[*items.Table]int64{}
	for _, d := range p.order {
		job := dryrun.Job{Command: plainTexts(d.spec.Command), Shell: d.spec.Shell, Lists: map[string]iter.Seq[[]string]{}}
		for i, s := range d.sources {
			source := spec.Source{Names: plainTexts(s.Names), Values: plainTexts(s.Values)}
			if r, err := spec.ParseRange(s.Range); err == nil {
				source.Range, source.Width = &r, spec.Padding(s.Range)
			} else if s.table != nil {
				if rows[s.table] == 0 {
					s.table.Rows(func([]string) bool { rows[s.table]++; return true })
				}
				source.List, source.Rows = strconv.Itoa(i), rows[s.table]
				job.Lists[source.List] = s.table.Rows
			}
			job.Sources = append(job.Sources, source)
		}
		if err := job.Sources.Validate(); err != nil {
			return nil, nil, p.fail(d, []string{"range", "each", "table", "param"}, usageError{err})
		}
		if n, err := strconv.ParseUint(d.spec.Batch, 10, 31); err == nil && n > 0 {
			job.Batch = int(n)
		} else if d.spec.Batch != "" && d.spec.Batch != "auto" {
			return nil, nil, p.fail(d, []string{"batch"}, usage("--batch is %q, and must be auto or a number of items", d.spec.Batch))
		}
		_, warned, err := spec.Compile(job.Command, job.Shell, job.Sources)
		if err != nil && d.from != nil {
			return nil, nil, p.at(d.from, d.from.CommandLine, usageError{err})
		} else if err != nil {
			return nil, nil, usageError{err}
		}
		jobs, warnings = append(jobs, job), append(warnings, warned)
	}
	return jobs, warnings, nil
}

func plainTexts(texts []client.Text) (out []string) {
	for _, text := range texts {
		out = append(out, string(text))
	}
	return out
}
