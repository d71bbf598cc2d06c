// Package chart lays out the dashboard's charts, which its templates then draw.
//
// Positions across a chart are in percent, so that it fits any width while its text keeps its size.
package chart

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/clientx"
)

// Tick is a label on an axis, at some percent from the left or the top.
type Tick struct {
	At    float64
	Label string
}

// Plot is some series over time. Their paths are in a square of 100.
type Plot struct {
	// Summary says in words what it shows.
	Summary string
	Series  []Series
	X, Y    []Tick
}

// Series is a line or an area, whose Kind chooses its style.
type Series struct{ Kind, Path string }

type point struct {
	at    time.Time
	value float64
}

// frame maps times and values to a plot.
type frame struct {
	from, to time.Time
	top      float64
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

func (f frame) x(t time.Time) float64 {
	return round(100 * min(max(t.Sub(f.from).Seconds()/f.to.Sub(f.from).Seconds(), 0), 1))
}

func (f frame) y(value float64) float64 { return round(100 - 100*value/f.top) }

func (f frame) trace(path *strings.Builder, points []point, backwards bool) {
	for i := range points {
		p, verb := points[i], 'L'
		if backwards {
			p = points[len(points)-1-i]
		}
		if path.Len() == 0 {
			verb = 'M'
		}
		fmt.Fprintf(path, "%c%g %g", verb, f.x(p.at), f.y(p.value))
	}
}

func (f frame) line(kind string, points []point) Series {
	var path strings.Builder
	f.trace(&path, points, false)
	return Series{kind, path.String()}
}

// area lies between two lines, or between one and zero.
func (f frame) area(kind string, upper, lower []point) Series {
	if n := len(upper); lower == nil && n > 0 {
		lower = []point{{upper[0].at, 0}, {upper[n-1].at, 0}}
	}
	var path strings.Builder
	f.trace(&path, upper, false)
	f.trace(&path, lower, true)
	return Series{kind, path.String()}
}

// newPlot makes room for values up to some size, under a round top.
func newPlot(summary string, from, to time.Time, most float64) (*Plot, frame) {
	half := math.Pow(10, math.Floor(math.Log10(max(most/2, 1))))
	for _, factor := range []float64{1, 2, 3, 4, 5, 6, 8, 10} {
		if 2*half*factor >= most {
			half *= factor
			break
		}
	}
	f := frame{from, to, 2 * half}
	p := &Plot{Summary: summary, X: f.clockTicks()}
	for _, value := range []float64{0, half, 2 * half} {
		p.Y = append(p.Y, Tick{f.y(value), strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")})
	}
	return p, f
}

var tickSteps = []time.Duration{
	10 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// clockTicks are few enough for a phone, and at round times of the local clock.
func (f frame) clockTicks() (ticks []Tick) {
	const day, most = 24 * time.Hour, 5
	whole := f.to.Sub(f.from)
	step, layout := (whole/most/day+1)*day, "2 Jan"
	for _, s := range tickSteps {
		if s*most >= whole {
			step, layout = s, "15:04"
			break
		}
	}
	if step < time.Second {
		layout = ":05.00"
	} else if step < time.Minute {
		layout = time.TimeOnly
	}
	_, seconds := f.from.Local().Zone()
	east := time.Duration(seconds) * time.Second
	for t := f.from.Add(east).Truncate(step).Add(-east); !t.After(f.to); t = t.Add(step) {
		if x := f.x(t); x > 4 && x < 96 { // where its label has room
			ticks = append(ticks, Tick{x, t.Local().Format(layout)})
		}
	}
	return ticks
}

// Activity plots the slots that are in use of those that there are, and the tasks that wait. Both are
// nil if there has been neither.
func Activity(a *clientx.Activity, last time.Duration) (slots, backlog *Plot) {
	var offered, used, waiting []point
	var mostSlots, mostWaiting float64
	for _, p := range a.Points {
		offered, used, waiting = append(offered, point{p.At, p.Slots}), append(used, point{p.At, p.SlotsUsed}), append(waiting, point{p.At, p.Waiting})
		mostSlots, mostWaiting = max(mostSlots, p.Slots, p.SlotsUsed), max(mostWaiting, p.Waiting)
	}
	if mostSlots+mostWaiting == 0 {
		return nil, nil
	}
	now := a.Points[len(a.Points)-1]
	// A grid that has just started is not squeezed into a corner.
	from := now.At.Add(-min(last, max(now.At.Sub(a.Points[0].At), time.Minute)))
	slots, f := newPlot(fmt.Sprintf("Slots over time: %.0f of %.0f are in use now", now.SlotsUsed, now.Slots), from, now.At, mostSlots)
	slots.Series = []Series{f.area("area", used, nil), f.line("line", used), f.line("limit", offered)}
	backlog, f = newPlot(fmt.Sprintf("Waiting tasks over time: %.0f now, and at most %.0f", now.Waiting, mostWaiting), from, now.At, mostWaiting)
	backlog.Series = []Series{f.area("area second", waiting, nil), f.line("line second", waiting)}
	return slots, backlog
}

// Forecast plots the slots that are expected, with their band. It is nil if none is.
func Forecast(forecast *client.Forecast) *Plot {
	var low, mean, high []point
	least, most := math.Inf(1), 0.0
	for _, p := range forecast.Points {
		low, mean, high = append(low, point{p.At, p.Slots.Low}), append(mean, point{p.At, p.Slots.Mean}), append(high, point{p.At, p.Slots.High})
		least, most = min(least, p.Slots.Low), max(most, p.Slots.High)
	}
	if most == 0 || len(mean) < 2 {
		return nil
	}
	p, f := newPlot(fmt.Sprintf("From %.0f to %.0f slots are expected in the coming day", least, most), mean[0].at, mean[len(mean)-1].at, most)
	p.Series = []Series{f.area("area", high, low), f.line("line", mean)}
	return p
}
