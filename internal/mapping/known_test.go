package mapping_test

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sheaf/internal/lab/etc"
	"sheaf/internal/mapping"
)

var heuristics = map[string]mapping.Heuristic{
	"uda": mapping.UDA, "met": mapping.MET, "mct": mapping.MCT, "min-min": mapping.MinMin,
	"max-min": mapping.MaxMin, "sufferage": mapping.Sufferage, "xsufferage": mapping.XSufferage,
}

var searches = map[string]func(*mapping.Problem, uint64) mapping.Search{
	"ga": mapping.NewGA, "sa": mapping.NewSA, "gsa": mapping.NewGSA,
	"tabu": mapping.NewTabu, "astar": mapping.NewAStar, "refine": mapping.NewRefine,
}

// instance is one of Braun et al. (2001), with its published makespans.
type instance struct {
	*mapping.Problem
	name  string
	known map[string]float64
}

func instances(t testing.TB) []instance {
	t.Helper()
	data := os.Getenv("SHEAF_DATA")
	if data == "" {
		t.Skip("SHEAF_DATA does not name the folder of public data")
	}
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	table, err := os.ReadFile(filepath.Join(data, "etc", "known.tsv"))
	check(err)
	lines := strings.Split(strings.TrimSpace(string(table)), "\n")
	var all []instance
	for _, line := range lines[1:] {
		cells := strings.Fields(line)
		text, err := os.ReadFile(filepath.Join(data, "etc", cells[0]))
		check(err)
		in := instance{name: cells[0], known: map[string]float64{}}
		in.Problem, err = etc.Read(strings.NewReader(string(text)))
		check(err)
		for i, column := range strings.Fields(lines[0])[1:] {
			in.known[column], err = strconv.ParseFloat(cells[i+1], 64)
			check(err)
		}
		all = append(all, in)
	}
	return all
}

func TestPublishedMakespans(t *testing.T) {
	checked := 0
	for _, in := range instances(t) {
		for name, heuristic := range heuristics {
			want, published := in.known[name]
			if !published {
				continue
			}
			checked++
			if got := in.Makespan(mapping.Assignment(heuristic(in.Problem))); math.Abs(got-want) > 0.01 {
				t.Errorf("%s on %s: %.3f, want %.3f", name, in.name, got, want)
			}
		}
	}
	if checked != 72 {
		t.Errorf("checked %d makespans, want 72", checked)
	}
}

func TestLowerBoundIsNearTheLinearProgram(t *testing.T) {
	for _, in := range instances(t) {
		if got, want := in.LowerBound(), in.known["lp_bound"]; got > want+0.01 || got < want*0.9999 {
			t.Errorf("%s: %.3f, want just under %.3f", in.name, got, want)
		}
	}
}
