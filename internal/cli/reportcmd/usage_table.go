package reportcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/console"
	"sheaf/internal/display"
)

// usageColumn is a column of figures. Some show a part of the reserved time.
type usageColumn struct {
	title string
	part  bool
	cell  func(*client.Usage) string
}

var usageColumns = []usageColumn{
	{"ATTEMPTS", false, func(u *client.Usage) string { return kit.UnlessZero(u.Attempts) }},
	{"RESERVED", false, func(u *client.Usage) string { return hours(u.CPUReserved) }},
	{"USED", false, func(u *client.Usage) string {
		if u.CPUMeasured == 0 {
			return hours(u.CPUUsed)
		}
		return fmt.Sprintf("%s (%.0f%%)", hours(max(u.CPUUsed, 1e-6)), 100*u.CPUUsed/u.CPUMeasured)
	}},
	{"FAILED", true, func(u *client.Usage) string { return hours(u.Spent.Failed) }},
	{"CANCELLED", true, func(u *client.Usage) string { return hours(u.Spent.Cancelled) }},
	{"COPIES", true, func(u *client.Usage) string { return hours(u.Spent.LostCopy) }},
	{"EVICTED", true, func(u *client.Usage) string { return hours(u.Spent.Evicted) }},
	{"LOST", true, func(u *client.Usage) string { return hours(u.Spent.LostWorker) }},
	{"RUNNING", true, func(u *client.Usage) string { return hours(u.Spent.Running) }},
	{"GPU", false, func(u *client.Usage) string { return hours(u.GPUReserved) }},
}

var jobColumns = []usageColumn{
	{"PEAK", false, func(u *client.Usage) string { return peak(u.PeakMemory) }},
	{"NAME", false, func(u *client.Usage) string { return console.Inert(u.Name) }},
}

func peak(bytes int64) string {
	return cmp.Or(new(kit.Size(bytes)).String(), "-")
}

// groupOf is what a row has for one of its groupings.
func groupOf(u *client.Usage, by client.Grouping) string {
	switch by {
	case client.ByUser:
		return u.User
	case client.ByQueue:
		return u.Queue
	case client.ByWorker:
		return u.Worker
	case client.ByJob:
		return strconv.FormatInt(u.Job, 10)
	}
	return u.Period
}

func (a *app) printUsage(by []client.Grouping, rows []client.Usage) {
	var total client.Usage
	for _, row := range rows {
		total.Add(row)
	}
	columns, terminal := slices.Clone(usageColumns), a.Columns(console.Stdout) > 0
	if slices.Contains(by, client.ByJob) {
		columns = append(columns, jobColumns...)
	}
	if terminal { // where width is short; a script gets the same columns every time
		columns = slices.DeleteFunc(columns, func(c usageColumn) bool { return c.cell(&total) == "-" })
	}
	var header, parts []string
	for _, grouping := range by {
		header = append(header, strings.ToUpper(string(grouping)))
	}
	for _, column := range columns {
		if header = append(header, column.title); column.part {
			parts = append(parts, column.title)
		}
	}
	table := a.Table(header...)
	add := func(style console.Style, cells []string, u *client.Usage) {
		for _, column := range columns {
			cells = append(cells, column.cell(u))
		}
		for i, cell := range cells {
			cells[i] = a.Out.Paint(style, cell)
		}
		table.Row(cells...)
	}
	for i := range rows {
		var cells []string
		for _, grouping := range by {
			cells = append(cells, console.Inert(groupOf(&rows[i], grouping)))
		}
		add(console.Plain, cells, &rows[i])
	}
	add(console.Bold, append([]string{"total"}, make([]string, len(by)-1)...), &total)
	table.End()
	if terminal && len(parts) > 0 {
		a.Say("%s", a.Err.Paint(console.Dim, "RESERVED is CPU time, and includes "+strings.Join(parts, ", ")+"."))
	}
}

func attemptRow(t *client.Attempt) []string {
	used, most := "-", "-"
	if t.CPUUsed != nil && t.PeakMemory != nil {
		used, most = hours(*t.CPUUsed), peak(*t.PeakMemory)
	}
	return []string{
		fmt.Sprintf("%d.%d", t.Job, t.Task), console.Inert(t.User), console.Inert(t.Worker), t.Started.Local().Format(time.DateTime),
		console.Duration(t.Duration.Duration()), strconv.Itoa(t.CPUs), used, most, describeAttempt(t),
	}
}

func describeAttempt(t *client.Attempt) string {
	notes := []string{strings.ReplaceAll(string(t.Outcome), "_", " ")}
	switch {
	case t.Member:
		return "a further worker of the task"
	case t.Fate == client.FateRunning, t.Fate == client.FateLostCopy, t.Fate == client.FateLostWorker:
		notes[0] = strings.ReplaceAll(string(t.Fate), "_", " ")
	case t.Outcome == client.OutcomeFailed && t.ExitCode != nil && *t.ExitCode != 0:
		notes[0] = fmt.Sprint("exit code ", *t.ExitCode)
	case t.Outcome == client.OutcomeSucceeded && t.Succeeded < t.Tasks:
		notes[0] = fmt.Sprint(t.Tasks-t.Succeeded, " failed")
	}
	if t.Tasks > 1 {
		notes = append(notes, fmt.Sprint("batch of ", t.Tasks))
	} else if t.Kept > 0 {
		notes = append(notes, console.Duration(t.Kept.Duration())+" saved")
	}
	if t.Copy && t.Fate != client.FateLostCopy {
		notes = append(notes, "a copy")
	} else if t.Number > 1 {
		notes = append(notes, fmt.Sprint("attempt ", t.Number))
	}
	return strings.Join(notes, "; ")
}

func hours(s client.Seconds) string { return cmp.Or(display.Hours(s), "-") }
