package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"sheaf/policy"
)

func header(titles ...string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(titles, " | "), strings.Repeat("---|", len(titles)))
}

// ratio is one row's mean makespan over another's.
func (o outcome) ratio(name, to string) float64 {
	if o.rows[to].First == nil {
		return math.NaN()
	}
	return o.rows[name].Makespan.Mean / o.rows[to].Makespan.Mean
}

func (o outcome) best(names []string) string {
	return slices.MinFunc(o.finished(names), func(a, b string) int { return cmp.Compare(o.rows[a].Makespan.Mean, o.rows[b].Makespan.Mean) })
}

func change(ratio float64) string { return fmt.Sprintf("%+.1f%%", 100*(ratio-1)) }

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return stat.Quantile(0.5, stat.Empirical, slices.Sorted(slices.Values(values)), nil)
}

func printScenarios(outcomes []outcome, rivals []string) {
	header("Scenario", "`auto`'s makespan", "Best fixed policy", "`auto` against it", "Waste, of the work", "Prediction's median error")
	var errors, held []float64
	for _, o := range outcomes {
		own, best := o.rows[policy.Default], o.best(rivals)
		fmt.Printf("| %s | %s | `%s` | %s | %.0f%% | %.1f%% |\n", o.name, own.Makespan.Duration(), best, change(o.ratio(policy.Default, best)),
			100*own.Waste.Mean/own.Work.Mean, 100*median(o.errors))
		errors, held = append(errors, o.errors...), append(held, o.held...)
	}
	fmt.Printf("\nOver all runs, the prediction's median error is %.1f%%, and its range held %.0f%% of the time.\n", 100*median(errors), 100*stat.Mean(held, nil))
}

func printVolatile(outcomes []outcome) {
	header("Scenario", "Against the thesis's best rival", "Against `replica`", "Waste, of `replica`'s", "Without the forecast")
	var names []string
	for _, name := range published {
		names = append(names, name+" as published")
	}
	for _, o := range outcomes {
		if !o.volatile() {
			continue
		}
		against := "none finishes"
		if len(o.finished(names)) > 0 {
			against = change(o.ratio(policy.Default, o.best(names)))
		}
		replica := "- | -"
		if len(o.finished([]string{"replica"})) > 0 {
			replica = fmt.Sprintf("%s | %.0f%%", change(o.ratio(policy.Default, "replica")), 100*o.rows[policy.Default].Waste.Mean/o.rows["replica"].Waste.Mean)
		}
		fmt.Printf("| %s | %s | %s | %s |\n", o.name, against, replica, change(o.ratio(blind, policy.Default)))
	}
}

// printRivals gives each rival's makespan over auto's, as the geometric mean over the scenarios
// that it finishes.
func printRivals(outcomes []outcome, rivals []string) {
	means := map[string]float64{}
	for _, name := range rivals {
		var ratios []float64
		for _, o := range outcomes {
			if o.rows[name].First != nil {
				ratios = append(ratios, o.ratio(name, policy.Default))
			}
		}
		means[name] = stat.GeometricMean(ratios, nil)
	}
	var parts []string
	for _, name := range slices.SortedFunc(slices.Values(rivals), func(a, b string) int { return cmp.Compare(means[a], means[b]) }) {
		parts = append(parts, fmt.Sprintf("`%s` %s", name, change(means[name])))
	}
	fmt.Printf("\nEach fixed policy against `auto` over the suite: %s.\n", strings.Join(parts, ", "))
}
