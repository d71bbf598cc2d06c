package jobcmd

import (
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/dryrun"
	"sheaf/internal/items"
	"sheaf/internal/match"
	"sheaf/internal/server/build"
	"sheaf/internal/spec"
)

// This file checks a plan as the server would, without one.

// rehearse finds the mistakes in a job's options and paths, which are otherwise left to its submission.
func (p *plan) rehearse(d *draft, job dryrun.Job) error {
	for _, conditions := range [][]string{d.spec.Require, d.spec.Prefer} {
		if _, err := match.Compile(conditions); err != nil {
			return p.locate(d, kit.Usage("%w", err))
		}
	}
	if err := build.Rehearse(&d.spec, job.Sources); err != nil {
		return p.locate(d, kit.Usage("%w", err))
	}
	if _, err := spec.ParsePaths(build.Strings(d.spec.Outputs), job.Sources); err != nil {
		return p.fail(d, []string{"output"}, kit.Usage("%w", err))
	} else if len(d.spec.Inputs) == 0 {
		return nil
	}
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := job.FindInputs(root, build.Strings(d.spec.Inputs)); err != nil {
		return p.locate(d, kit.Usage("%w", err))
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
			return nil, nil, p.fail(d, []string{"range", "each", "table", "param"}, kit.Usage("%w", err))
		}
		if d.spec.Batch != "" {
			batch, err := spec.ParseBatch(d.spec.Batch)
			if err != nil {
				return nil, nil, p.fail(d, []string{"batch"}, kit.Usage("%w", err))
			} else if job.Batch = batch.Size; batch.Auto {
				job.Batch = 1
			}
		}
		_, warned, err := job.Compile()
		if err != nil && d.from != nil {
			return nil, nil, p.at(d.from, d.from.CommandLine, kit.Usage("%w", err))
		} else if err != nil {
			return nil, nil, kit.Usage("%w", err)
		}
		asFile := slices.ContainsFunc(d.spec.Inputs, func(path client.Text) bool { return strings.Contains(string(path), "{") })
		for _, after := range d.spec.After {
			asFile = asFile || after.Outputs && after.For == client.WaitEach
			if after.Name == "" {
				continue
			}
			if err := (spec.Dependency{For: spec.Awaited(after.For), Outputs: after.Outputs}).Check(outline, outlines[after.Name], after.Name); err != nil {
				return nil, nil, p.locate(d, kit.Usage("%w", err))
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
	job := dryrun.Job{Command: build.Strings(d.spec.Command), Shell: d.spec.Shell, Lists: map[string]iter.Seq[[]string]{}}
	for i, s := range d.sources {
		source := spec.Source{Names: build.Strings(s.Names), Values: build.Strings(s.Values)}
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
