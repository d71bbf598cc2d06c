package report

import (
	"fmt"
	"html"
	"strconv"

	"github.com/clipperhouse/displaywidth"
	"github.com/dustin/go-humanize"

	"sheaf/internal/lab/sim"
)

// look is how an activity is shown. Class names its style and its pattern.
type look struct{ Class, Name, Help string }

var activities = [...]look{
	sim.Ran:      {"ran", "ran", "an attempt whose result was accepted"},
	sim.CopyWon:  {"won", "copy won", "the same, begun as a copy"},
	sim.Beaten:   {"beaten", "beaten", "an attempt that lost its race, or gave way"},
	sim.Evicted:  {"evicted", "evicted", "its machine left, or the owner came"},
	sim.Fetching: {"fetching", "fetching", "an attempt waiting for its inputs"},
	sim.Away:     {"away", "away", "the machine was not there"},
	sim.Owned:    {"owner", "owner", "the machine's owner was using it"},
}

// Lengths are in pixels.
const (
	ganttHeight = 384 // unless that would make the lanes taller than tallestLane
	tallestLane = 22
	textHeight  = 14
)

// gantt has either Bars or Merged.
type gantt struct {
	Height int
	Bands  []band
	Bars   []bar
	Merged *merged
	// Thin says that the lanes have no room for outlines.
	Thin bool
	// Cut is where the trace stops, if it does so early.
	Cut   percent
	Key   []look
	Notes []string
}

// band is the ground of one machine's lanes. Its Label is empty where there is no room.
type band struct {
	Y, Height, Middle int
	Label, Title      string
}

type bar struct {
	Class, Title, Label string
	X, Width, Centre    percent
	Y, Height, Middle   int
}

// newGantt draws a run's trace in about a budget of bytes.
func newGantt(result *sim.Result, a axis, budget int) gantt {
	trace := result.Trace
	groups := choose(trace)
	lanes := groups[len(groups)-1].lanes.hi
	laneHeight := min(ganttHeight/lanes, tallestLane)
	g := gantt{Height: lanes * laneHeight, Thin: laneHeight < 6, Bands: bands(groups, laneHeight), Notes: samplingNotes(trace, groups)}

	pieces := place(trace.Bars, groups, result.Makespan)
	var fits bool
	if g.Bars, fits = drawBars(pieces, result, a, laneHeight, budget); !fits {
		g.Merged = merge(pieces, lanes, a, budget)
		g.Notes = append(g.Notes, fmt.Sprintf("The bars are too many to draw one by one, so they are merged: "+
			"each step of %s shows only what mostly filled it.", duration(a.end/float64(g.Merged.Steps))))
	}
	if trace.Cut > 0 && len(trace.Bars) > 0 {
		stop := trace.Bars[len(trace.Bars)-1].To
		g.Cut = a.at(stop)
		g.Notes = append(g.Notes, fmt.Sprintf("The trace is cut at the dashed line: the %s bars that ended after %s are missing. "+
			"The plots below it are complete.", count(trace.Cut), duration(stop)))
	}
	var seen [len(activities)]bool
	for _, p := range pieces {
		if !seen[p.Activity] {
			seen[p.Activity] = true
			g.Key = append(g.Key, activities[p.Activity])
		}
	}
	return g
}

func bands(groups []group, laneHeight int) []band {
	bands := make([]band, len(groups))
	room := 0
	for i, g := range groups {
		b := band{Y: g.lanes.lo * laneHeight, Height: (g.lanes.hi - g.lanes.lo) * laneHeight}
		b.Middle = b.Y + b.Height/2
		b.Title = shorten(g.Name, 60) + ", " + plural(g.Slots, "slot")
		if b.Middle >= room {
			b.Label, room = shorten(g.Name, 11), b.Middle+textHeight
		}
		bands[i] = b
	}
	return bands
}

func samplingNotes(trace *sim.Trace, groups []group) []string {
	var notes []string
	if len(groups) < len(trace.Machines) {
		note := fmt.Sprintf("A sample of %d of the %s machines is shown, spread evenly", len(groups), count(len(trace.Machines)))
		if trace.Cut == 0 {
			note += ", with the one that finished last"
		}
		notes = append(notes, note+".")
	}
	slots := 0
	for _, g := range groups {
		slots += g.Slots
	}
	if lanes := groups[len(groups)-1].lanes.hi; lanes < slots {
		notes = append(notes, fmt.Sprintf("The lanes are a sample of %d of the %s slots of the machines shown.", lanes, count(slots)))
	}
	return notes
}

// drawBars gives up once the bars would take more than a budget of bytes.
func drawBars(pieces []piece, result *sim.Result, a axis, laneHeight, budget int) (bars []bar, fits bool) {
	const markup, labelMarkup = 95, 55 // bytes
	const thinnest, digitWidth = 0.1, 2.8
	for _, p := range pieces {
		b := bar{
			Class: activities[p.Activity].Class, Title: describe(p.Bar, result.Trace.Machines[p.Machine].Name),
			X: a.at(p.From), Width: max(a.at(p.To)-a.at(p.From), thinnest),
			Y: p.lanes.lo * laneHeight, Height: (p.lanes.hi - p.lanes.lo) * laneHeight,
		}
		b.Centre, b.Middle = b.X+b.Width/2, b.Y+b.Height/2
		label := taskLabel(p.Bar, result)
		if p.Activity < sim.Fetching && b.Height >= textHeight && b.Width >= digitWidth*percent(len(label)+1) {
			b.Label = label
			budget -= labelMarkup
		}
		if budget -= markup + len(html.EscapeString(b.Title)); budget < 0 {
			return nil, false
		}
		bars = append(bars, b)
	}
	return bars, true
}

// taskLabel is the least that tells a task from the run's others.
func taskLabel(b sim.Bar, result *sim.Result) string {
	switch result.Jobs {
	case 1:
		return strconv.Itoa(b.Task)
	case result.Tasks:
		return strconv.Itoa(b.Job)
	}
	return fmt.Sprintf("%d.%d", b.Job, b.Task)
}

func describe(b sim.Bar, machine string) string {
	text := fmt.Sprintf("%s, %s to %s: %s", shorten(machine, 24), duration(b.From), duration(b.To), activities[b.Activity].Name)
	if coversMachine(b.Activity) {
		return text
	}
	text += fmt.Sprintf(", job %d task %d", b.Job, b.Task)
	if b.CPUs > 1 {
		text += ", " + plural(b.CPUs, "CPU")
	}
	return text
}

// shorten keeps the end of a name, since that is where machines of a kind differ.
func shorten(name string, width int) string {
	if displaywidth.String(name) <= width {
		return name
	}
	runes := []rune(name)
	tail := runes[max(len(runes)-width, 0):]
	for displaywidth.String(string(tail)) >= width {
		tail = tail[1:]
	}
	return "…" + string(tail)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}
