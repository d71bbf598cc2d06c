package compare

import (
	"slices"
	"testing"
)

// cells is what a table of the rows shows under a title.
func cells(title string, rows ...Row) (texts []string) {
	columns := Columns(rows...)
	column := columns[slices.IndexFunc(columns, func(c Column) bool { return c.Title == title })]
	for _, row := range rows {
		texts = append(texts, column.Value(row))
	}
	return texts
}

func TestColumnHasOneUnit(t *testing.T) {
	short, long := Row{Makespan: Estimate{Mean: 90}, Waste: Estimate{Mean: 90}}, Row{Makespan: Estimate{Mean: 700}, Waste: Estimate{Mean: 500}}
	for title, want := range map[string][]string{"makespan": {"1m30s", "11m40s", "-"}, "waste": {"90s", "500s", "-"}} {
		if got := cells(title, short, long, Row{Error: "failed"}); !slices.Equal(got, want) {
			t.Errorf("the %s is %q, want %q", title, got, want)
		}
	}
}

func TestColumnsSpareDigits(t *testing.T) {
	for _, c := range []struct {
		title    string
		mean, ci float64
		want     string
	}{
		{"vs best", 1.0412, 0.012, "1.04 ±0.01"},
		{"vs best", 1.000012, 0.00002, "1.000"},
		{"utilisation", 0.8591, 0.009, "85.9% ±0.9%"},
		{"utilisation", 0.999712, 0.000003, "99.97%"},
		{"balance", 0.09112, 0.06304, "0.091 ±0.06"},
		{"balance", 123456.789, 0, "123000"},
		{"balance", 98765432.1, 43210987.6, "9.9e+07 ±4e+07"},
		{"efficiency", 0.00123456, 0, "0.00123"},
		{"efficiency", 7.54e-6, 5.2e-6, "7.5e-06 ±5e-06"},
	} {
		e := Estimate{c.mean, &c.ci}
		if got := cells(c.title, Row{Relative: e, Utilisation: e, BalanceLevel: &e, EfficiencyLevel: &e})[0]; got != c.want {
			t.Errorf("a %s of %v ±%v is %q, want %q", c.title, c.mean, c.ci, got, c.want)
		}
	}
}
