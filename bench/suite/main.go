// Suite judges the default policy against the fixed ones on the scenarios in examples/suite, and
// prints the tables of docs/auto.md. Run it from the project's root, with SHEAF_DATA set.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sheaf/internal/lab/compare"
	"sheaf/internal/lab/scenario"
	"sheaf/internal/lab/sim"
	"sheaf/policy"
)

// The rows beside the rivals.
const blind = "auto without a forecast"

// published are the thesis's rivals, which also run as it has them: without copies.
var published = []string{"uda", "max-min", "sufferage", "xsufferage"}

// outcome is one scenario's rows by their names, and auto's predictions.
type outcome struct {
	name         string
	rows         map[string]compare.Row
	errors, held []float64
}

func main() {
	first := flag.Uint64("seed", 3001, "the first seed")
	seeds := flag.Int("seeds", 20, "how many seeds")
	pattern := flag.String("scenarios", "*", "a pattern for the names of the scenarios")
	named := flag.String("rivals", "", "the fixed policies, with commas between (default: all)")
	flag.Parse()
	rivals := strings.Split(*named, ",")
	if *named == "" {
		rivals = nil
		for _, p := range policy.Builtin() {
			if !p.GridOnly && p.Name != policy.Default {
				rivals = append(rivals, p.Name)
			}
		}
	}
	files, err := filepath.Glob("examples/suite/" + *pattern + ".yaml")
	if err != nil || len(files) == 0 {
		log.Fatal("no scenario matches: run this from the project's root")
	}
	var outcomes []outcome
	for _, file := range files {
		o, err := judge(file, rivals, *first, *seeds)
		if err != nil {
			log.Fatalf("%s: %v", file, err)
		}
		log.Print(o.name)
		outcomes = append(outcomes, o)
	}
	printScenarios(outcomes, rivals)
	printVolatile(outcomes)
	printRivals(outcomes, rivals)
}

func judge(file string, rivals []string, first uint64, seeds int) (outcome, error) {
	o := outcome{name: strings.TrimSuffix(filepath.Base(file), ".yaml"), rows: map[string]compare.Row{}}
	study, err := scenario.Load(file, scenario.Overrides{})
	if err != nil {
		return o, err
	}
	config := compare.Config{FirstSeed: first, Seeds: seeds}
	var options []sim.Options
	add := func(name string, with sim.Options) {
		config.Entries, options = append(config.Entries, compare.Entry{Policy: name}), append(options, with)
	}
	add(policy.Default, sim.Options{Policy: policy.Default})
	for _, name := range rivals {
		add(name, sim.Options{Policy: name, Replicate: "on"})
	}
	if o.volatile() {
		add(blind, sim.Options{Policy: policy.Default, NoForecast: true})
		for _, name := range published {
			add(name+" as published", sim.Options{Policy: name, NoForecast: true})
		}
	}
	var mu sync.Mutex
	config.Run = func(ctx context.Context, entry int, seed uint64, _ bool) (*sim.Result, error) {
		world, err := study.Cases[0].World(seed)
		if err != nil {
			return nil, err
		}
		result, err := sim.Run(ctx, world, options[entry])
		if err == nil && entry == 0 && result.PredictionError != nil {
			mu.Lock()
			defer mu.Unlock()
			o.errors, o.held = append(o.errors, *result.PredictionError), append(o.held, *result.PredictionHeld)
		}
		return result, err
	}
	rows, err := compare.Run(context.Background(), config)
	for _, row := range rows {
		if o.rows[row.Policy] = row; row.Error != "" {
			log.Printf("%s, %s: %s", o.name, row.Policy, row.Error)
		}
	}
	if err == nil && rows[0].Error != "" {
		err = fmt.Errorf("%s: %s", policy.Default, rows[0].Error)
	}
	return o, err
}

func (o outcome) volatile() bool { return strings.HasPrefix(o.name, "volatile") }

// finished is those of some rows that ended on every seed.
func (o outcome) finished(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return o.rows[name].First == nil })
}
