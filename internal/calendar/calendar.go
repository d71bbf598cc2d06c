// Package calendar divides time into the days, weeks and months of a time zone.
//
// A zone is held as its offsets from UTC, because a program cannot in general learn the
// name of its own, and a server may not know the name.
package calendar

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * 60 * 60
	// years is how far back a zone's changes are followed. It exceeds what accounting keeps.
	years = 5
	// maxChanges is far more than any zone has in that time.
	maxChanges = 100
)

// Zone is a time zone's recent past. The zero value is UTC.
type Zone struct {
	first   int64 // the offset before any change, in seconds east
	changes []change
}

type change struct{ at, offset int64 }

// ZoneOf describes a location for the years up to now.
func ZoneOf(location *time.Location, now time.Time) Zone {
	t := now.AddDate(-years, 0, 0).In(location)
	_, offset := t.Zone()
	z := Zone{first: int64(offset)}
	for len(z.changes) < maxChanges {
		_, end := t.ZoneBounds()
		if end.IsZero() || end.After(now.Add(day*time.Second)) {
			break
		}
		if !end.After(t) { // as Go answers on the last day of a leap year
			end = t.Add(day * time.Second)
		}
		before := offset
		if _, offset = end.Zone(); offset != before {
			z.changes = append(z.changes, change{end.Unix(), int64(offset)})
		}
		t = end
	}
	return z
}

// String gives the first offset and then each change, as in "7200,1774746000:10800".
func (z Zone) String() string {
	text := strconv.AppendInt(nil, z.first, 10)
	for _, c := range z.changes {
		text = fmt.Appendf(text, ",%d:%d", c.at, c.offset)
	}
	return string(text)
}

var errZone = errors.New("write a name that the server knows, such as Europe/Helsinki, or the seconds east of UTC, such as 7200")

// ParseZone reads what [Zone.String] writes, or a name such as Europe/Helsinki. The empty text is UTC.
func ParseZone(text string, now time.Time) (z Zone, err error) {
	parts := strings.Split(text, ",")
	if z.first, err = strconv.ParseInt(parts[0], 10, 17); err != nil || len(parts) > maxChanges+1 {
		location, err := time.LoadLocation(text)
		if err != nil {
			return Zone{}, errZone
		}
		return ZoneOf(location, now), nil
	}
	var last int64
	for _, part := range parts[1:] {
		atText, offsetText, _ := strings.Cut(part, ":")
		at, atErr := strconv.ParseInt(atText, 10, 40)
		offset, offsetErr := strconv.ParseInt(offsetText, 10, 17)
		if atErr != nil || offsetErr != nil || at <= last {
			return Zone{}, errZone
		}
		z.changes, last = append(z.changes, change{at, offset}), at
	}
	return z, nil
}

// Unit is a length of period.
type Unit string

// The units. Weeks are those of ISO 8601, and begin on Monday.
const (
	Day   Unit = "day"
	Week  Unit = "week"
	Month Unit = "month"
)

// Stretch is time that lies in one period, and has one offset. Its bounds are Unix seconds.
type Stretch struct {
	// Period is 2026-12-26, 2026-W52 or 2026-12, so that names sort by time.
	Period      string
	From, Until int64
}

// Stretch finds the longest one around a moment.
func (z Zone) Stretch(unit Unit, at int64) Stretch {
	s, offset := Stretch{From: -1 << 62, Until: 1 << 62}, z.first
	for _, c := range z.changes {
		if c.at > at {
			s.Until = c.at
			break
		}
		s.From, offset = c.at, c.offset
	}
	first := time.Unix(at+offset, 0).UTC().Truncate(day * time.Second)
	var next time.Time
	switch unit {
	case Day:
		s.Period, next = first.Format(time.DateOnly), first.AddDate(0, 0, 1)
	case Week:
		year, week := first.ISOWeek()
		first = first.AddDate(0, 0, -(int(first.Weekday())+6)%7)
		s.Period, next = fmt.Sprintf("%d-W%02d", year, week), first.AddDate(0, 0, 7)
	case Month:
		first = first.AddDate(0, 0, 1-first.Day())
		s.Period, next = first.Format("2006-01"), first.AddDate(0, 1, 0)
	}
	s.From, s.Until = max(s.From, first.Unix()-offset), min(s.Until, next.Unix()-offset)
	return s
}
