package labcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/scenario"
	"sheaf/policy"
)

// defaultSeeds is for a world with random draws.
const defaultSeeds = 20

// usualRivals are compared unless others are named: one of each family.
var usualRivals = []string{policy.Default, "fcfs", "replica", "lsfn", "mct", "min-min", "max-min", "sufferage", "heft"}

func (a *app) labCompareCommand() *cobra.Command {
	var f labFlags
	var names []string
	var seeds kit.Positive
	var wide bool
	command := &cobra.Command{
		Use:   "compare [SCENARIO.yaml]",
		Short: "Compare policies and pools over many seeds",
		Long: "Simulate each case of a scenario under each policy, over many seeds, and give the means\n" +
			"with their 95% confidence intervals.\n\n" + worldHelp,
		Example: `  sheaf lab compare office.yaml --report office.html
  sheaf lab compare users.yaml --config grid.yaml --policy fair-share,gridengine,techila,fifo
  sheaf lab compare --job 12                               # which policy?
  sheaf lab compare --job 12 --policy auto --slots 16,32,64   # how many slots?`,
		RunE: a.Action(func(ctx context.Context, args []string) error {
			if wide && a.JSON {
				return kit.Usage("--wide is for the table, and --json has every figure: choose one")
			}
			study, err := a.study(ctx, &f, args)
			if err != nil {
				return err
			}
			trials, err := f.trials(study, names)
			if err != nil {
				return err
			}
			count := 1
			if slices.ContainsFunc(trials, trial.random) {
				count = cmp.Or(int(seeds), study.Seeds, defaultSeeds)
			} else if seeds > 1 {
				a.Note("nothing here is random, so one seed says it all")
			}
			if count > scenario.MaxSeeds {
				return kit.Usage("--seeds is over the limit of %d", scenario.MaxSeeds)
			}
			rows, err := a.runTrials(ctx, &f, study, trials, count)
			if err != nil {
				return err
			}
			if a.JSON {
				return kit.PrintEach(a.App, rows)
			}
			a.printComparison(study, rows, wide, a.Columns(console.Stdout))
			return nil
		}),
	}
	flags := command.Flags()
	flags.StringSliceVar(&names, "policy", nil, "compare the policies `A,B,...`, or all (default the scenario's, or one of each family)")
	flags.Var(&seeds, "seeds", "run N seeds, from --seed on (default the scenario's, or 20)")
	flags.BoolVar(&wide, "wide", false, "show every figure")
	a.CompletePolicies(command, "policy", nil)
	a.addLabFlags(command, &f)
	return a.Reporting(command)
}

// trials pairs each case with the named policies, or else with its own or the scenario's.
func (f *labFlags) trials(study *scenario.Study, named []string) (trials []trial, err error) {
	if slices.Equal(named, []string{"all"}) {
		named = nil
		for _, p := range f.policies {
			if p.Name != policy.DefaultOrder {
				named = append(named, p.Name)
			}
		}
	}
	for _, c := range study.Cases {
		names := usualRivals
		switch {
		case len(named) > 0:
			names = named
		case c.Policy != "" && (c.Policy != study.Policy || len(study.Policies) == 0): // beside a list, the scenario's own is for `lab simulate`
			names = []string{c.Policy}
		case len(study.Policies) > 0:
			names = study.Policies
		case f.real != nil && !slices.Contains(names, f.real.Policy):
			names = append([]string{f.real.Policy}, names...)
		}
		for i, name := range names {
			if name == "" || slices.Contains(names[:i], name) {
				return nil, kit.Usage("--policy %s: name each policy once, with commas between", strings.Join(names, ","))
			}
			t, err := f.trial(c, name)
			if trials = append(trials, t); err != nil {
				return nil, err
			}
		}
	}
	return trials, nil
}

// comparisonWidth is how many columns of a terminal the table takes.
func comparisonWidth(rows []compare.Row, columns []compare.Column, cases bool) int {
	widest := func(title string, cell func(compare.Row) string) int {
		width := len(title)
		for _, row := range rows {
			width = max(width, console.Width(cell(row)))
		}
		return width
	}
	width := widest("policy", func(r compare.Row) string { return r.Policy })
	if cases {
		width += 2 + widest("case", func(r compare.Row) string { return console.Inert(r.Case) })
	}
	for _, c := range columns {
		width += 2 + widest(c.Title, c.Value)
	}
	return width
}

// printComparison drops the last figures until the table fits in room columns, unless it is
// wide or room is 0.
func (a *app) printComparison(study *scenario.Study, rows []compare.Row, wide bool, room int) {
	columns := slices.DeleteFunc(compare.Columns(rows...), func(c compare.Column) bool { return !c.Main && !wide })
	skip := 0
	if len(study.Cases) == 1 {
		skip = 1
	}
	var omitted []string
	for !wide && room > 0 && len(columns) > 2 && comparisonWidth(rows, columns, skip == 0) > room {
		last := len(columns) - 1
		columns, omitted = columns[:last], slices.Insert(omitted, 0, columns[last].Title)
	}
	header := []string{"CASE", "POLICY"}
	for _, column := range columns {
		header = append(header, strings.ToUpper(column.Title))
	}
	if study.Title != "" {
		a.Printf("%s\n\n", a.Out.Paint(console.Bold, console.Inert(study.Title)))
	}
	table := a.Table(header[skip:]...)
	for _, row := range rows {
		cells := []string{console.Inert(row.Case), row.Policy}
		if row.Error == "" && row.Relative.Mean == 1 {
			cells[1] = a.Out.Paint(console.Green, row.Policy)
		}
		for _, column := range columns {
			cells = append(cells, column.Value(row))
		}
		table.Row(cells[skip:]...)
	}
	table.End()
	var notes string
	if rows[0].Seeds > 1 {
		notes += fmt.Sprintf("Means of %d seeds, with their 95%% confidence intervals.\n", rows[0].Seeds)
	}
	if len(study.Cases) > 1 && len(compare.Rivals(rows)) == 1 {
		notes += "VS BEST compares across the cases, since each has one row.\n"
	}
	if omitted != nil {
		notes += "No room for " + strings.Join(omitted, ", ") + "; --wide shows every figure.\n"
	}
	if notes != "" {
		a.Printf("\n%s", notes)
	}
	a.printUsers(rows, header[skip:2], func(r compare.Row) []string { return []string{console.Inert(r.Case), r.Policy}[skip:] })
	for _, row := range rows {
		if row.Error != "" {
			a.Warn("%s: %s", strings.TrimPrefix(row.Case+", "+row.Policy, ", "), row.Error)
		}
	}
}
