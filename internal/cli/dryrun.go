package cli

import (
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"sheaf/client"
	"sheaf/internal/console"
	"sheaf/internal/dryrun"
	"sheaf/internal/items"
	"sheaf/internal/jobgraph"
	"sheaf/internal/match"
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
			a.note("--batch auto chooses the batches' sizes as the job runs, so each task is shown alone")
		}
		if err := jobs[i].Write(a.Writer(console.Stdout)); err != nil {
			return err
		}
	}
	return nil
}

// rehearse finds the mistakes in a job's conditions and paths, which are otherwise left to its submission.
func (p *plan) rehearse(d *draft, job dryrun.Job) error {
	for _, conditions := range [][]string{d.spec.Require, d.spec.Prefer} {
		if _, err := match.Compile(conditions); err != nil {
			return p.locate(d, usageError{err})
		}
	}
	if err := rehearseProcess(&d.spec, job.Sources); err != nil {
		return p.locate(d, usageError{err})
	}
	if _, err := spec.ParsePaths(plainTexts(d.spec.Outputs), job.Sources); err != nil {
		return p.fail(d, []string{"output"}, usageError{err})
	} else if len(d.spec.Inputs) == 0 {
		return nil
	}
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := job.FindInputs(root, plainTexts(d.spec.Inputs)); err != nil {
		return p.locate(d, usageError{err})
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

// previews checks the jobs' sources, commands and dependencies as the server would, in the plan's order.
func (p *plan) previews() (jobs []dryrun.Job, warnings [][]string, _ error) {
	rows, outlines := map[*items.Table]int64{}, map[string]*spec.Job{}
	for _, d := range p.order {
		job := d.preview(rows)
		outline := &spec.Job{Sources: job.Sources, Run: spec.Run{Outputs: make([]spec.Output, len(d.spec.Outputs))}}
		if err := job.Sources.Validate(); err != nil {
			return nil, nil, p.fail(d, []string{"range", "each", "table", "param"}, usageError{err})
		}
		if d.spec.Batch != "" {
			batch, err := spec.ParseBatch(d.spec.Batch)
			if err != nil {
				return nil, nil, p.fail(d, []string{"batch"}, usageError{err})
			} else if job.Batch = batch.Size; batch.Auto {
				job.Batch = 1
			}
		}
		_, warned, err := job.Compile()
		if err != nil && d.from != nil {
			return nil, nil, p.at(d.from, d.from.CommandLine, usageError{err})
		} else if err != nil {
			return nil, nil, usageError{err}
		}
		asFile := slices.ContainsFunc(d.spec.Inputs, func(path client.Text) bool { return strings.Contains(string(path), "{") })
		for _, after := range d.spec.After {
			asFile = asFile || after.Outputs && after.For == client.WaitEach
			if after.Name == "" {
				continue
			}
			if err := (spec.Dependency{For: spec.Awaited(after.For), Outputs: after.Outputs}).Check(outline, outlines[after.Name], after.Name); err != nil {
				return nil, nil, p.locate(d, usageError{err})
			}
		}
		if asFile { // which is how the item reaches the task
			warned = slices.DeleteFunc(warned, func(w string) bool { return w == spec.NoPlaceholder })
		}
		jobs, warnings, outlines[d.spec.Name] = append(jobs, job), append(warnings, warned), outline
	}
	return jobs, warnings, nil
}

// preview gives a draft the sources that the server would. Rows has the counts of the tables so far.
func (d *draft) preview(rows map[*items.Table]int64) dryrun.Job {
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
	return job
}

func plainTexts(texts []client.Text) (out []string) {
	for _, text := range texts {
		out = append(out, string(text))
	}
	return out
}
