//go:build linux

package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

type row struct {
	tool
	version string
}

// cell has a value for each round.
type cell struct {
	values []float64
	failed bool
}

// results has its cells by the names of their tool and case.
type results struct {
	rows  []row
	cases []benchCase
	cells map[[2]string]cell
}

func (r results) add(tool, benchCase string, value float64, err error) {
	c := r.cells[[2]string{tool, benchCase}]
	r.cells[[2]string{tool, benchCase}] = cell{append(c.values, value), c.failed || err != nil}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// value is a cell's median, if it has one.
func (r results) value(row row, c benchCase) (float64, bool) {
	cell := r.cells[[2]string{row.name, c.name}]
	if cell.failed || len(cell.values) == 0 {
		return 0, false
	}
	return median(cell.values), !math.IsInf(median(cell.values), 0)
}

// figure has one decimal below 100, and none from there.
func figure(value float64) string {
	if value < 99.95 {
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return humanize.Comma(int64(math.Round(value)))
}

func (r results) text(row row, c benchCase) string {
	value, ok := r.value(row, c)
	switch cell := r.cells[[2]string{row.name, c.name}]; {
	case ok:
		return figure(value)
	case cell.failed:
		return "failed"
	case len(cell.values) == 0:
		return "n/a"
	}
	return fmt.Sprintf("not done in %.0f s", c.patience.Seconds())
}

// table is Markdown. A cell of several rounds also has their range.
func (r results) table() string {
	var out strings.Builder
	out.WriteString("| Tool |")
	for _, c := range r.cases {
		fmt.Fprintf(&out, " %s |", c.title)
	}
	fmt.Fprintf(&out, "\n|---|%s\n", strings.Repeat("--:|", len(r.cases)))
	for _, row := range r.rows {
		fmt.Fprintf(&out, "| %s |", strings.TrimSpace(row.title+" "+row.version))
		for _, c := range r.cases {
			fmt.Fprintf(&out, " %s", r.text(row, c))
			values := r.cells[[2]string{row.name, c.name}].values
			if _, ok := r.value(row, c); ok && len(values) > 1 && !math.IsInf(slices.Max(values), 0) {
				fmt.Fprintf(&out, " (%s–%s)", figure(slices.Min(values)), figure(slices.Max(values)))
			}
			out.WriteString(" |")
		}
		out.WriteString("\n")
	}
	return out.String()
}

//go:embed chart.svg.tmpl
var chartTemplate string

// draw writes a panel of bars for each case, three to a line. Bars start at zero, and are linear.
func (r results) draw(file string) error {
	const columns, panelWidth, longestBar, lineHeight, margin = 3, 290, 130, 21, 56
	type bar struct {
		Tool, Text string
		Y          int
		Length     float64
		Ours       bool
	}
	type panel struct {
		Title, Better string
		X, Y          int
		Bars          []bar
	}
	panelHeight := len(r.rows)*lineHeight + margin
	chart := struct {
		Width, Height int
		Panels        []panel
	}{Width: min(len(r.cases), columns) * panelWidth, Height: (len(r.cases) + columns - 1) / columns * panelHeight}
	for i, c := range r.cases {
		p := panel{Title: c.title, Better: c.better, X: i % columns * panelWidth, Y: i / columns * panelHeight}
		largest := math.SmallestNonzeroFloat64
		for _, row := range r.rows {
			if value, ok := r.value(row, c); ok {
				largest = max(largest, value)
			}
		}
		for j, row := range r.rows {
			b := bar{Tool: row.title, Text: r.text(row, c), Y: j * lineHeight, Ours: row.name == "sheaf"}
			if value, ok := r.value(row, c); ok {
				b.Length = max(math.Round(longestBar*value/largest), 1)
			}
			p.Bars = append(p.Bars, b)
		}
		chart.Panels = append(chart.Panels, p)
	}
	var svg bytes.Buffer
	if err := template.Must(template.New("").Parse(chartTemplate)).Execute(&svg, chart); err != nil {
		return err
	}
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
