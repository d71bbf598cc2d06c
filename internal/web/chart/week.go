package chart

import (
	"fmt"
	"time"

	"sheaf/internal/clientx"
)

// Week is availability by the hour, a row for each day.
type Week struct{ Days []Day }

// Day is a row of a week.
type Day struct {
	Name  string
	Hours []Hour
}

// Hour is a cell, which is filled as high as its Percent, so that no shade has to be told from another.
type Hour struct {
	Title   string
	Known   bool
	X       float64
	Percent float64
	Top     float64
}

// Hours is nil if nothing is known.
func Hours(a *clientx.Availability) *Week {
	w, known := &Week{}, false
	for i, share := range a.Hours {
		day, hour := time.Weekday((i/24+1)%7).String(), i%24
		if hour == 0 {
			w.Days = append(w.Days, Day{Name: day[:3]})
		}
		cell := Hour{Title: fmt.Sprintf("%s %02d:00: not yet seen", day, hour), X: round(100 * float64(hour) / 24)}
		if share != nil {
			known, cell.Known, cell.Percent, cell.Top = true, true, round(100**share), round(100-100**share)
			cell.Title = fmt.Sprintf("%s %02d:00: %.0f%%", day, hour, cell.Percent)
		}
		row := &w.Days[len(w.Days)-1]
		row.Hours = append(row.Hours, cell)
	}
	if !known {
		return nil
	}
	return w
}
