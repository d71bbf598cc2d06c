package reportcmd

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sheaf/client"
	"sheaf/internal/console"
)

// csvField is a column of CSV, named as in JSON. A value that is a string is taken for users' text.
type csvField[T any] struct {
	name  string
	value func(*T) any
}

// csvWriter prints the header with the first row, or else at the end, so that a request which is
// refused prints nothing.
type csvWriter[T any] struct {
	out    *csv.Writer
	fields []csvField[T]
	cells  []string
}

func newCSV[T any](a *app, fields []csvField[T]) *csvWriter[T] {
	return &csvWriter[T]{out: csv.NewWriter(a.Writer(console.Stdout)), fields: fields}
}

func (w *csvWriter[T]) begin() {
	if w.cells == nil {
		for _, field := range w.fields {
			w.cells = append(w.cells, field.name)
		}
		_ = w.out.Write(w.cells) // end reports it
	}
}

func (w *csvWriter[T]) write(row *T) {
	w.begin()
	for i, field := range w.fields {
		w.cells[i] = csvCell(field.value(row))
	}
	_ = w.out.Write(w.cells) // end reports it
}

func (w *csvWriter[T]) end() error {
	w.begin()
	w.out.Flush()
	return w.out.Error()
}

func csvCell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return csvText(v)
	case client.Seconds:
		return csvCell(float64(v))
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case time.Time:
		if v.IsZero() {
			return ""
		}
		return v.Local().Format("2006-01-02T15:04:05.000Z07:00")
	}
	return fmt.Sprint(value)
}

// csvText puts an apostrophe before whatever a spreadsheet would take for a formula. Where the
// separator is a semicolon, a cell may begin after one of those too.
func csvText(text string) string {
	parts := strings.Split(console.Inert(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func orNil[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

func usageFields(by []client.Grouping) (fields []csvField[client.Usage]) {
	type field = csvField[client.Usage]
	for _, grouping := range by {
		fields = append(fields, field{string(grouping), func(u *client.Usage) any { return groupOf(u, grouping) }})
		if grouping != client.ByJob {
			continue
		}
		if fields = append(fields, field{"name", func(u *client.Usage) any { return u.Name }}); !slices.Contains(by, client.ByUser) {
			fields = append(fields, field{"user", func(u *client.Usage) any { return u.User }})
		}
	}
	return append(fields, []field{
		{"attempts", func(u *client.Usage) any { return u.Attempts }},
		{"succeeded", func(u *client.Usage) any { return u.Succeeded }},
		{"duration", func(u *client.Usage) any { return u.Duration }},
		{"cpu_reserved", func(u *client.Usage) any { return u.CPUReserved }},
		{"spent_useful", func(u *client.Usage) any { return u.Spent.Useful }},
		{"spent_failed", func(u *client.Usage) any { return u.Spent.Failed }},
		{"spent_cancelled", func(u *client.Usage) any { return u.Spent.Cancelled }},
		{"spent_lost_copy", func(u *client.Usage) any { return u.Spent.LostCopy }},
		{"spent_evicted", func(u *client.Usage) any { return u.Spent.Evicted }},
		{"spent_lost_worker", func(u *client.Usage) any { return u.Spent.LostWorker }},
		{"spent_running", func(u *client.Usage) any { return u.Spent.Running }},
		{"cpu_used", func(u *client.Usage) any { return u.CPUUsed }},
		{"cpu_measured", func(u *client.Usage) any { return u.CPUMeasured }},
		{"gpu_reserved", func(u *client.Usage) any { return u.GPUReserved }},
		{"memory_reserved", func(u *client.Usage) any { return u.MemoryReserved }},
		{"peak_memory", func(u *client.Usage) any { return u.PeakMemory }},
	}...)
}

var attemptFields = []csvField[client.Attempt]{
	{"job", func(t *client.Attempt) any { return t.Job }},
	{"name", func(t *client.Attempt) any { return t.Name }},
	{"task", func(t *client.Attempt) any { return t.Task }},
	{"number", func(t *client.Attempt) any { return t.Number }},
	{"tasks", func(t *client.Attempt) any { return t.Tasks }},
	{"succeeded", func(t *client.Attempt) any { return t.Succeeded }},
	{"user", func(t *client.Attempt) any { return t.User }},
	{"queue", func(t *client.Attempt) any { return t.Queue }},
	{"worker", func(t *client.Attempt) any { return t.Worker }},
	{"copy", func(t *client.Attempt) any { return t.Copy }},
	{"member", func(t *client.Attempt) any { return t.Member }},
	{"submitted", func(t *client.Attempt) any { return t.Submitted }},
	{"started", func(t *client.Attempt) any { return t.Started }},
	{"ended", func(t *client.Attempt) any { return t.Ended }},
	{"duration", func(t *client.Attempt) any { return t.Duration }},
	{"outcome", func(t *client.Attempt) any { return t.Outcome }},
	{"exit_code", func(t *client.Attempt) any { return orNil(t.ExitCode) }},
	{"fate", func(t *client.Attempt) any { return t.Fate }},
	{"kept", func(t *client.Attempt) any { return t.Kept }},
	{"cpus", func(t *client.Attempt) any { return t.CPUs }},
	{"gpus", func(t *client.Attempt) any { return t.GPUs }},
	{"memory", func(t *client.Attempt) any { return t.Memory }},
	{"cpu_used", func(t *client.Attempt) any { return orNil(t.CPUUsed) }},
	{"peak_memory", func(t *client.Attempt) any { return orNil(t.PeakMemory) }},
}
