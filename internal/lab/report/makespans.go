package report

import "sheaf/internal/lab/compare"

// makespans is a chart of rows that are measured against each other.
type makespans struct {
	// Case is empty if the rows have none, or differ in it.
	Case string
	Axis axis
	Bars []makespan
}

type makespan struct {
	Name, Value, Title     string
	Failed, Spread         bool
	Mean, Low, High, Bound percent
}

func newMakespans(rows []compare.Row, rivals []int) makespans {
	chart := makespans{Case: rows[rivals[0]].Case}
	end := 0.0
	for _, i := range rivals {
		row := rows[i]
		end = max(end, row.Makespan.Mean+halfWidth(row.Makespan), row.LowerBound.Mean)
		if row.Case != chart.Case {
			chart.Case = ""
		}
	}
	a := newAxis(end)
	chart.Axis = a
	for _, i := range rivals {
		row := rows[i]
		mean, half := row.Makespan.Mean, halfWidth(row.Makespan)
		b := makespan{
			Name: row.Policy, Value: row.Makespan.Duration(), Failed: row.Error != "", Spread: half > 0,
			Mean: a.at(mean), Low: a.at(mean - half), High: a.at(mean + half), Bound: a.at(row.LowerBound.Mean),
		}
		if chart.Case == "" {
			b.Name = name(row)
		}
		b.Title = "makespan " + b.Value + ", lower bound " + row.LowerBound.Duration()
		chart.Bars = append(chart.Bars, b)
	}
	return chart
}

func halfWidth(e compare.Estimate) float64 {
	if e.CI == nil {
		return 0
	}
	return *e.CI
}
