package jobcmd

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/jobgraph"
)

func (a *app) graphCommand() *cobra.Command {
	var flags planFlags
	var dot bool
	command := &cobra.Command{
		Use:   "graph {JOB | -f FILE}",
		Short: "Draw the jobs that wait for each other",
		Long: `Draw a job with all the jobs that are connected to it, or the jobs of a workflow file.
A line runs down from each job to those that wait for it.`,
		Example: `  sheaf graph 12
  sheaf graph -f workflow.yaml --dot | dot -Tsvg > workflow.svg`,
		Args: kit.OptionalArg, ValidArgsFunction: a.CompleteJobs,
		RunE: a.Action(func(ctx context.Context, args []string) error {
			var g jobgraph.Graph
			var err error
			switch {
			case dot && a.JSON:
				return kit.Usage("--dot and --json exclude each other")
			case (flags.file == "") == (len(args) == 0):
				return kit.Usage("give either a job's id, or a workflow with -f FILE")
			case flags.file != "" && a.Grid != "":
				return kit.Usage("-f draws a file and asks no grid, so it takes no --grid")
			case flags.file != "":
				g, err = a.graphOfFile(&flags)
			default:
				g, err = a.graphOfJob(ctx, args)
			}
			switch {
			case err != nil:
				return err
			case a.JSON:
				return kit.PrintEach(a.App, g)
			case dot:
				a.Printf("%s", g.Dot())
			default:
				a.drawGraph(g, flags.file == "")
			}
			return nil
		}),
	}
	command.Flags().StringVarP(&flags.file, "file", "f", "", "draw the workflow in `FILE`, which needs no grid (- is stdin)")
	command.Flags().BoolVar(&dot, "dot", false, "print the graph for Graphviz")
	a.AddGridFlag(command)
	return a.Reporting(command)
}

func (a *app) graphOfFile(flags *planFlags) (g jobgraph.Graph, _ error) {
	p, err := flags.plan(nil, a.newTables())
	if err != nil {
		return nil, err
	}
	jobs, _, err := p.previews()
	if err != nil {
		return nil, err
	}
	outside := map[int64]bool{}
	for i, d := range p.order {
		for _, after := range d.spec.After {
			if after.Job != 0 && !outside[after.Job] {
				g, outside[after.Job] = append(g, jobgraph.Node{ID: after.Job}), true
			}
		}
		g = append(g, jobgraph.Node{Name: d.spec.Name, Tasks: int64(jobs[i].Sources.Count()), After: d.spec.After})
	}
	return g, nil
}

func (a *app) graphOfJob(ctx context.Context, args []string) (g jobgraph.Graph, _ error) {
	targets, err := parseTargets(args)
	if err != nil {
		return nil, err
	} else if targets[0].tasks != "" {
		return nil, kit.Usage("graph draws whole jobs: write `sheaf graph %d`", targets[0].job)
	}
	c, err := client.Open(a.Grid)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	g, _, err = jobgraph.Around(ctx, c, targets[0].job, math.MaxInt)
	for i := range g {
		if a.JSON {
			g[i].State = jobgraph.Plain(g[i].State)
		}
	}
	return g, err
}

func (a *app) drawGraph(g jobgraph.Graph, states bool) {
	rows := g.Draw()
	cells := func(drawing, job, tasks, state, waits string) []string {
		all := []string{drawing, job, tasks, state, waits}
		if !states {
			all = slices.Delete(all, 3, 4)
		}
		if rows == nil {
			all = all[1:]
		}
		return all
	}
	table := a.Table(cells("", "JOB", "TASKS", "STATE", "WAITS")...)
	for i, n := range g {
		var row jobgraph.Row
		if rows != nil {
			row = rows[i]
		}
		tasks := "-"
		if n.Tasks > 0 {
			tasks = humanize.Comma(n.Tasks)
		}
		table.Row(cells(row.Beside, jobgraph.Label(n.ID, n.Name), tasks, a.paintState(cmp.Or(n.State, "-")), jobgraph.Waits(n.After))...)
		if rows != nil && i+1 < len(g) {
			table.Row(cells(row.Below, "", "", "", "")...)
		}
	}
	if table.End(); rows == nil {
		a.Note("the graph is too wide to draw here; --dot prints it for Graphviz")
	}
}
