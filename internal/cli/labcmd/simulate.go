package labcmd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/scenario"
	"sheaf/policy"
)

func (a *app) labSimulateCommand() *cobra.Command {
	var f labFlags
	var name, caseName string
	command := &cobra.Command{
		Use:   "simulate [SCENARIO.yaml]",
		Short: "Run a workload on a pool, in simulated time",
		Long:  "Run a workload on a pool, in simulated time, with the real scheduler.\n\n" + worldHelp,
		Example: `  sheaf lab simulate --tasks 1000 --length 'lognormal(5m, 1)' --slots 64
  sheaf lab simulate --swf cluster.swf.gz --slots 100 --policy easy
  sheaf lab simulate --job 12 --slots 200      # what if it had had 200 slots?
  sheaf lab simulate office.yaml --seed 7 --report office.html`,
		RunE: a.Action(func(ctx context.Context, args []string) error {
			study, err := a.study(ctx, &f, args)
			if err != nil {
				return err
			}
			return a.simulate(ctx, &f, study, name, caseName)
		}),
	}
	command.Flags().StringVar(&name, "policy", "", "schedule by the policy `NAME` (default the scenario's, the job's, or auto)")
	command.Flags().StringVar(&caseName, "case", "", "run the scenario's case `NAME`")
	a.CompletePolicies(command, "policy", nil)
	a.addLabFlags(command, &f)
	return a.Reporting(command)
}

func (a *app) simulate(ctx context.Context, f *labFlags, study *scenario.Study, name, caseName string) error {
	var names []string
	for _, c := range study.Cases {
		names = append(names, c.Name)
	}
	i := slices.Index(names, caseName)
	switch {
	case i < 0 && len(names) == 1:
		return kit.Usage("--case needs a scenario with several cases")
	case i < 0:
		return kit.Usage("simulate runs one case: choose it with --case (there are: %s), or run them all with `sheaf lab compare`", strings.Join(names, ", "))
	case f.real != nil:
		name = cmp.Or(name, study.Cases[i].Policy, f.real.Policy)
	}
	t, err := f.trial(study.Cases[i], cmp.Or(name, study.Cases[i].Policy, policy.Default))
	if err != nil {
		return err
	}
	rows, err := a.runTrials(ctx, f, study, []trial{t}, 1)
	if err != nil {
		return err
	}
	result := rows[0].First
	if a.JSON {
		return a.PrintJSON(result)
	}
	title := a.Out.Paint(console.Bold, result.Policy)
	if result.Order != result.Policy && (result.Users != nil || t.options.Order != "") {
		title += " in the order " + result.Order
	}
	a.Printf("%s: %s of %s on %s\n\n", title,
		console.Count(int64(result.Tasks), "task"), console.Count(int64(result.Jobs), "job"), console.Count(int64(result.Workers), "worker"))
	for _, column := range compare.Columns(rows[0]) {
		if !column.Relative {
			a.Printf("%s  %s\n", a.Out.Paint(console.Dim, column.Title+strings.Repeat(" ", max(11-len(column.Title), 0))), column.Value(rows[0]))
		}
	}
	if miss, held := result.PredictionError, result.PredictionHeld; miss != nil && held != nil {
		a.Printf("%s  off by %.1f%% after a quarter of the work; %.0f%% of jobs in range\n", a.Out.Paint(console.Dim, "prediction "), 100**miss, 100**held)
	}
	a.printUsers(rows, nil, func(compare.Row) []string { return nil })
	return nil
}
