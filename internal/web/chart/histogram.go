package chart

import (
	"fmt"
	"math"
	"slices"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/console"
)

// Histogram is how tasks' durations are spread. Its bars are in percent both ways.
type Histogram struct {
	Bars []Bar
	// From, Middle and To label its axis.
	From, Middle, To string
	Logarithmic      bool
}

// Bins is nil if there is no spread to show.
func Bins(d clientx.Durations) *Histogram {
	if d.Count < 2 || len(d.Bins) < 2 {
		return nil
	}
	edge := func(i float64) string {
		part := i / float64(len(d.Bins))
		at := d.Min + (d.Max-d.Min)*client.Seconds(part)
		if d.Logarithmic {
			at = d.Min * client.Seconds(math.Pow(float64(d.Max/d.Min), part))
		}
		return console.Duration(at.Duration())
	}
	n, most := float64(len(d.Bins)), float64(slices.Max(d.Bins))
	h := &Histogram{From: edge(0), Middle: edge(n / 2), To: edge(n), Logarithmic: d.Logarithmic}
	for i, count := range d.Bins {
		if at := float64(i); count > 0 {
			height := max(round(100*float64(count)/most), 2)
			h.Bars = append(h.Bars, Bar{
				Title: fmt.Sprintf("%s to %s: %s", edge(at), edge(at+1), console.Count(count, "task")),
				X:     round(100 * at / n), Width: round(90 / n), Y: round(100 - height), Height: height,
			})
		}
	}
	return h
}
