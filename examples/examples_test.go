package examples

import (
	"bytes"
	"cmp"
	"math"
	"os"
	"path/filepath"
	"testing"

	"sheaf/internal/lab/scenario"
	"sheaf/internal/lab/sim"
)

func load(t *testing.T, path string) *scenario.Study {
	t.Helper()
	if testing.Short() {
		t.Skip("it simulates whole scenarios")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(text, []byte("$SHEAF_DATA")) && os.Getenv("SHEAF_DATA") == "" {
		t.Skip("it reads public data, and SHEAF_DATA is not set")
	}
	study, err := scenario.Load(path, scenario.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	return study
}

func run(t *testing.T, c *scenario.Case, policy string) *sim.Result {
	t.Helper()
	world, err := c.World(1)
	if err != nil {
		t.Fatal(err)
	}
	options := sim.Options{Policy: policy, Order: c.Order, Replicate: c.Replicate}
	if c.Config != nil {
		options = options.Under(c.Config)
	}
	result, err := sim.Run(t.Context(), world, options)
	if err != nil {
		t.Fatalf("case %q under %s: %v", c.Name, policy, err)
	}
	return result
}

func TestEveryScenarioRuns(t *testing.T) {
	paths, err := filepath.Glob("*/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, path := range paths {
		if filepath.Dir(path) == "workflow" { // no scenario: the tests of cmd/sheaf run it
			continue
		}
		t.Run(path, func(t *testing.T) {
			study, policy := load(t, path), "fcfs"
			if len(study.Policies) > 0 {
				policy = study.Policies[0]
			}
			for _, c := range study.Cases {
				if r := run(t, c, cmp.Or(c.Policy, policy)); r.Makespan < r.LowerBound-1e-6 {
					t.Errorf("case %q ends at %v, before its bound of %v", c.Name, r.Makespan, r.LowerBound)
				}
				if filepath.Dir(path) != "papers" && !c.Random() {
					t.Error("the seed does not matter")
				}
			}
		})
	}
}

func TestKnownAnswers(t *testing.T) {
	makespan := func(r *sim.Result) float64 { return r.Makespan }
	tpcc := func(r *sim.Result) float64 { return r.TPCC }
	copies := func(r *sim.Result) float64 { return float64(r.Copies) }
	wait := func(r *sim.Result) float64 { return r.MeanWait }
	for _, known := range []struct {
		file, policy string
		figure       func(*sim.Result) float64
		want         float64
	}{
		{"replica-table", "fcfs", makespan, 33},
		{"replica-table", "fcfs", tpcc, 314},
		{"replica-table", "replica", makespan, 18.25},
		{"replica-table", "replica", tpcc, 170.5},
		{"replica-table", "replica", copies, 4},
		{"max-min-max", "fcfs", wait, 28},
		{"max-min-max", "max-min-max", wait, 25},
		{"heft", "heft", makespan, 80},
	} {
		c := load(t, "papers/"+known.file+".yaml").Cases[0]
		if got := known.figure(run(t, c, known.policy)); math.Abs(got-known.want) > 1e-6 {
			t.Errorf("%s under %s gives %v, want %v", known.file, known.policy, got, known.want)
		}
	}
}

func TestMindingDataPays(t *testing.T) {
	for file, most := range map[string]float64{"one-holder": 0.2, "shards": 0.8, "slow-site": 0.9, "second-job": 0.95} {
		c := load(t, "data/"+file+".yaml").Cases[0]
		blind := run(t, c, "sufferage").Makespan
		for _, policy := range []string{"auto", "xsufferage"} {
			if got := run(t, c, policy).Makespan; got > most*blind {
				t.Errorf("%s under %s ends at %v, against %v under sufferage", file, policy, got, blind)
			}
		}
	}
}

func TestReplicationKeepsItsBound(t *testing.T) {
	for _, c := range load(t, "papers/replica-bound.yaml").Cases {
		r := run(t, c, "replica")
		m, n := float64(r.Workers), float64(r.Tasks)
		if bound := r.Work * (1 + (m*math.Log(m-1)+m)/n); r.TPCC > bound {
			t.Errorf("case %q has a TPCC of %v, over the bound of %v", c.Name, r.TPCC, bound)
		}
	}
}
