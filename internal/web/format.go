package web

import (
	"cmp"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/console"
	"sheaf/internal/display"
	"sheaf/internal/jobgraph"
	"sheaf/internal/web/chart"
)

// formats are the functions of templates. All return plain text, which the templates escape.
var formats = template.FuncMap{
	"comma":   func(n any) string { return humanize.Comma(toInt(n)) },
	"count":   func(n any, noun string) string { return console.Count(toInt(n), noun) },
	"bytes":   func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
	"span":    span,
	"hours":   hours,
	"when":    when,
	"share":   share,
	"line":    func(text any) string { return console.Inert(fmt.Sprint(text)) },
	"text":    func(text any) string { return logText(fmt.Sprint(text)) },
	"command": console.Command[client.Text],
	"short":   func(name string) string { return chart.Shorten(name, 13) },
	"title":   title,
	"state":   func(job client.Job) client.State { return jobgraph.State(&job) },
	"mark":    func(state any) string { return cmp.Or(marks[fmt.Sprint(state)], "·") },
	"timing":  func(job client.Job) string { return cmp.Or(display.Timing(&job), "–") },
	"bar":     progressBar,
	"parts":   quotedParts,
	"action":  func(path, label string) action { return action{Path: path, Label: label} },
}

// marks tell states apart without colour.
var marks = map[string]string{
	"waiting": "○", "held": "‖", "suspended": "‖", "running": "▸", "succeeded": "✓", "failed": "✕", "stranded": "✕", "cancelled": "–",
	"ready": "●", "owner": "◐", "draining": "▾", "quarantined": "!", "lost": "✕", "pending": "?", "revoked": "–",
}

func toInt(n any) int64 {
	switch n := n.(type) {
	case int:
		return int64(n)
	case float64:
		return int64(n + 0.5)
	}
	return n.(int64)
}

func span(s client.Seconds) string { return console.Duration(s.Duration()) }

func hours(s client.Seconds) string { return cmp.Or(display.Hours(s), "–") }

func when(t time.Time) string {
	switch t, now := t.Local(), time.Now(); {
	case t.IsZero():
		return "–"
	case t.Format(time.DateOnly) == now.Format(time.DateOnly):
		return t.Format(time.TimeOnly)
	case t.Year() == now.Year():
		return t.Format("2 Jan 15:04")
	default:
		return t.Format("2 Jan 2006 15:04")
	}
}

// share is a part of a whole, from 0 to 100.
func share(part, whole any) float64 {
	number := func(n any) float64 {
		switch n := n.(type) {
		case client.Seconds:
			return float64(n)
		case float64:
			return n
		}
		return float64(toInt(n))
	}
	if number(whole) <= 0 {
		return 0
	}
	return float64(toInt(1000*min(number(part)/number(whole), 1))) / 10
}

func title(job client.Job) string {
	if job.Name != "" {
		return console.Inert(job.Name)
	}
	return console.Truncate(console.Command(job.Command), 120)
}

// action is a button.
type action struct {
	Path, Label string
	// Confirm, if set, is asked first. Fields go with it.
	Confirm string
	Fields  map[string]string
}

// segment is a part of a bar, in percent.
type segment struct {
	Kind, Label string
	X, Width    float64
}

type amount struct {
	kind, label string
	size        float64
}

// stack gives any part that is not empty enough width to be seen.
func stack(whole float64, amounts ...amount) (bar []segment) {
	x := 0.0
	for _, a := range amounts {
		if a.size > 0 {
			width := max(share(a.size, whole), 0.8)
			bar, x = append(bar, segment{a.kind, a.label, min(x, 100-width), width}), x+width
		}
	}
	return bar
}

func progressBar(t client.Counts) []segment {
	part := func(state client.State, n int64) amount {
		return amount{string(state), humanize.Comma(n) + " " + string(state), float64(n)}
	}
	return stack(float64(t.Total), part(client.Succeeded, t.Succeeded), part(client.Failed, t.Failed), part(client.Cancelled, t.Cancelled), part(client.Running, t.Running))
}

// quotedParts splits one of Sheaf's sentences at its backquotes, so that every second part can be set as code.
func quotedParts(sentence string) (parts []part) {
	for i, text := range strings.Split(console.Inert(sentence), "`") {
		parts = append(parts, part{text, i%2 == 1})
	}
	return parts
}

type part struct {
	Text string
	Code bool
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// logText shows output about as a terminal would leave it: without its colours, with only the last
// version of a line that was redrawn, and with other controls and stray bytes written as escapes.
func logText(log string) string {
	lines := strings.Split(colours.ReplaceAllString(log, ""), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		cells := strings.Split(line[strings.LastIndexByte(line, '\r')+1:], "\t")
		for j, cell := range cells {
			cells[j] = console.Inert(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}
