package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
)

// Column is one figure in a table of rows.
type Column struct {
	Title, Help string
	// Main marks the few that fit a terminal beside the case and the policy.
	Main bool
	// Relative marks one that means nothing for a row alone.
	Relative bool
	// Value is "-" for a row that failed or lacks the figure.
	Value func(Row) string
}

// Columns lists the figures that tables show, in order. Titles are in lower case, but for
// abbreviations. Given a table's rows, each column writes their times alike, and there are
// columns for transfers if any row has some.
func Columns(rows ...Row) []Column {
	columns := []Column{
		{"makespan", "When the last task ended.",
			true, false, times(rows, func(r Row) Estimate { return r.Makespan })},
		{"vs best", "The makespan over that of the best row of its case, seed by seed. " +
			"If each case has one row, the best of all rows counts.",
			true, true, func(r Row) string { return r.Relative.coarse(3, "") }},
		{"lower bound", "No schedule could end sooner. It may be out of any schedule's reach.",
			false, false, times(rows, func(r Row) Estimate { return r.LowerBound })},
		{"utilisation", "The share of the slots' time that tasks held them.",
			true, false, func(r Row) string { return percent(r.Utilisation) }},
		{"waste", "The work done beyond what the tasks needed, by copies and lost attempts, as time on a slot of speed 1.",
			true, false, times(rows, func(r Row) Estimate { return r.Waste })},
		{"copies", "The copies of running tasks that were started.",
			false, false, func(r Row) string { return r.Copies.Number() }},
		{"evictions", "The attempts that ended because their machine left or its owner came.",
			false, false, func(r Row) string { return r.Evictions.Number() }},
		{"mean wait", "From when a task could run until it first started.",
			true, false, times(rows, func(r Row) Estimate { return r.MeanWait })},
		{"max wait", "The longest wait of any task.",
			false, false, times(rows, func(r Row) Estimate { return r.MaxWait })},
		{"response", "From when a task could run until it ended, on average.",
			false, false, times(rows, func(r Row) Estimate { return r.ResponseTime })},
		{"slowdown", "The mean bounded slowdown: a task's response time over its run time or 10 s, whichever is longer, and at least 1.",
			false, false, func(r Row) string { return r.MeanBoundedSlowdown.Number() }},
		{"TPCC", "Total processor cycle consumption: the work that the pool could have done until the makespan, in seconds on a slot of speed 1.",
			false, false, func(r Row) string { return r.TPCC.Number() }},
		{"balance", "1 over the variance of the workers' mean queue lengths. Higher is more even, and there is none if they are all equal.",
			false, false, func(r Row) string { return level(r.BalanceLevel) }},
		{"efficiency", "The balance over the response time. Higher is better.",
			false, false, func(r Row) string { return level(r.EfficiencyLevel) }},
	}
	if slices.ContainsFunc(rows, func(r Row) bool { return r.FromServer.Mean+r.FromPeers.Mean > 0 }) {
		columns = slices.Insert(columns, 2,
			Column{"from server", "The bytes of inputs that workers fetched from the server, on average.",
				true, false, func(r Row) string { return bytes(r.FromServer) }},
			Column{"from peers", "The bytes of inputs that workers fetched from each other, on average.",
				true, false, func(r Row) string { return bytes(r.FromPeers) }})
	}
	for i, c := range columns {
		columns[i].Value = func(r Row) string {
			if r.Error != "" {
				return absent
			}
			return c.Value(r)
		}
	}
	return columns
}

const absent = "-"

// bytes uses decimal units, as scenarios mostly do.
func bytes(e Estimate) string {
	value, prefix := humanize.ComputeSI(math.Round(e.Mean))
	return Significant(value, 3) + " " + prefix + "B"
}

// level writes few digits, since levels are inverse variances and differ by orders of magnitude.
func level(e *Estimate) string {
	switch {
	case e == nil:
		return absent
	case e.spread() == 0:
		return Significant(e.Mean, 3)
	}
	return Significant(e.Mean, 2) + " ±" + Significant(e.spread(), 1)
}

func percent(share Estimate) string {
	return Estimate{Mean: 100 * share.Mean, CI: new(100 * share.spread())}.coarse(2, "%")
}

// coarse stops at so many decimals if the spread is too small to show in them.
func (e Estimate) coarse(places int, unit string) string {
	if spread := e.spread(); spread > 0 && decimals(spread, 1) > places {
		return fmt.Sprintf("%.*f%s", places, e.Mean, unit)
	}
	return e.withUnit(unit)
}

// times writes a column of times, with minutes throughout if any row needs them.
func times(rows []Row, figure func(Row) Estimate) func(Row) string {
	from := float64(clockFrom)
	if slices.ContainsFunc(rows, func(r Row) bool { return figure(r).Mean >= clockFrom }) {
		from = minute
	}
	return func(r Row) string { return figure(r).duration(from) }
}
