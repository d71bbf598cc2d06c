package labcmd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/forecast"
	"sheaf/internal/lab/traces"
)

func (a *app) labForecastCommand() *cobra.Command {
	period, warmup := kit.Duration(forecast.Period*time.Second), kit.Duration(7*24*time.Hour)
	command := &cobra.Command{
		Use: "forecast FILE", Short: "Score forecasters on a record of when workers were available", Args: kit.OneArg,
		Long: `Score forecasters of the share of a pool that is available in each period.

FILE is a table with the columns worker, up and down: one spell of availability a row, in
seconds. Every period after the warm-up is forecast from all that came before it. MAPE is
the mean error as a percentage of the actual share, and RMSE the root mean square error as
a percentage of the pool.`,
		Example: `  sheaf lab forecast office.csv
  sheaf lab forecast office.csv --period 1h --warmup 3d --json`,
		RunE: a.Action(func(_ context.Context, args []string) error {
			history, err := readPresence(args[0])
			if err != nil {
				return kit.Usage("%w", err)
			}
			e, err := forecast.Evaluate(history, time.Duration(period).Seconds(), time.Duration(warmup).Seconds())
			if err != nil {
				return kit.Usage("%s: %w", args[0], err)
			} else if a.JSON {
				return a.PrintJSON(e)
			}
			a.printScores(e)
			a.printRegressions("blume: the pool's share is A + B × its share a day before", e.Blume)
			a.printRegressions("blume-workers: the same, with a point for each worker", e.BlumeWorkers)
			return nil
		}),
	}
	command.Flags().Var(&period, "period", "the length of a period, which must divide a day")
	command.Flags().Var(&warmup, "warmup", "how much of the beginning is only learned from, and not scored")
	return a.Reporting(command)
}

func readPresence(path string) (forecast.History, error) {
	table, err := traces.ReadAvailability(path)
	if err != nil {
		return forecast.History{}, err
	}
	history := forecast.History{Now: table.End}
	for _, up := range table.Up {
		m := forecast.Machine{Slots: 1, Speed: 1}
		for _, span := range up {
			m.Up = append(m.Up, forecast.Span(span))
		}
		history.Machines = append(history.Machines, m)
	}
	return history, nil
}

func (a *app) printScores(e *forecast.Evaluation) {
	a.Printf("%s, %s scored\n", console.Count(int64(e.Workers), "worker"), console.Count(int64(e.Periods), "period"))
	if e.Empty > 0 {
		a.Printf("MAPE leaves out %s in which no worker was available\n", console.Count(int64(e.Empty), "period"))
	}
	a.Printf("\n")
	percent := func(values map[string]float64, name, format string, scale float64) string {
		if value, ok := values[name]; ok {
			return fmt.Sprintf(format, scale*value)
		}
		return "-"
	}
	table := a.Table("FORECASTER", "MAPE", "RMSE", "WEIGHT IN AUTO")
	for _, name := range slices.SortedFunc(maps.Keys(e.RMSE), func(a, b string) int {
		return cmp.Or(cmp.Compare(e.MAPE[a], e.MAPE[b]), cmp.Compare(e.RMSE[a], e.RMSE[b]), cmp.Compare(a, b))
	}) {
		table.Row(name, percent(e.MAPE, name, "%.2f%%", 1), percent(e.RMSE, name, "%.2f%%", 1), percent(e.Weights, name, "%.0f%%", 100))
	}
	table.End()
}

func (a *app) printRegressions(title string, regressions []forecast.Regression) {
	if a.Printf("\n%s\n", title); len(regressions) == 0 {
		a.Printf("No fit: it takes three points, and a share that varies.\n")
		return
	}
	verdicts := map[bool]string{true: "rejected", false: "possible"}
	table := a.Table("PERIOD", "A", "B", "LIMIT", "T(A=0)", "T(B=1)", "RANDOM WALK", "UNIT ROOT")
	for _, r := range regressions {
		limit, ta, tb, walk, root := "none", "-", "-", "-", "-"
		if r.Limit != nil {
			limit = fmt.Sprintf("%.3f", *r.Limit)
		}
		if w := r.RandomWalk; w != nil {
			ta, tb, walk = fmt.Sprintf("%.2f", w.TA), fmt.Sprintf("%.2f", w.TB), verdicts[w.Rejected]
		}
		if u := r.UnitRoot; u != nil {
			root = fmt.Sprintf("%s (%.2f)", verdicts[u.Rejected], u.Critical)
		}
		table.Row(time.Unix(int64(r.Begins), 0).UTC().Format("15:04"), fmt.Sprintf("%.3f", r.A), fmt.Sprintf("%.3f", r.B), limit, ta, tb, walk, root)
	}
	table.End()
}
