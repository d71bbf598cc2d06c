//go:build linux

package main

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestReportShowsWhatWasNotMeasured(t *testing.T) {
	r := results{
		rows:  []row{{tool{name: "a", title: "A & B"}, "1.2"}, {tool{name: "c", title: "C"}, ""}},
		cases: []benchCase{{name: "x", title: "X"}, {name: "y", title: "Y", patience: time.Minute}, {name: "z", title: "Z"}},
		cells: map[[2]string]cell{},
	}
	for _, value := range []float64{1500, 99.96, 2000.4} {
		r.add("a", "x", value, nil)
	}
	r.add("c", "x", 750, nil)
	r.add("a", "y", math.Inf(1), nil)
	r.add("a", "z", 0, errors.New("it broke"))
	r.add("a", "z", 3, nil)
	r.add("c", "z", 3.14, nil)
	want := "| Tool | X | Y | Z |\n|---|--:|--:|--:|\n" +
		"| A & B 1.2 | 1,500 (100–2,000) | not done in 60 s | failed |\n" +
		"| C | 750 | n/a | 3.1 |\n"
	if got := r.table(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	file := filepath.Join(t.TempDir(), "chart.svg")
	if err := r.draw(file); err != nil {
		t.Fatal(err)
	}
	svg, _ := os.ReadFile(file)
	for _, part := range []string{"A &amp; B", `width="130"`, `width="65"`, ">failed<"} {
		if !strings.Contains(string(svg), part) {
			t.Errorf("the chart lacks %s:\n%s", part, svg)
		}
	}
}
