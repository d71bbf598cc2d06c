package kit

import (
	"errors"
	"slices"
	"strings"
	"time"

	"sheaf/internal/units"
)

// Deadline is a flag for a moment: a date with its time, the next time that the clock shows, or a duration from now.
type Deadline time.Time

// Set implements [pflag.Value].
func (d *Deadline) Set(text string) error {
	at, err := parseDeadline(text, time.Now())
	*d = Deadline(at)
	return err
}

func parseDeadline(text string, now time.Time) (time.Time, error) {
	if clock, err := time.Parse("15:04", text); err == nil {
		at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
		if !at.After(now) {
			at = at.AddDate(0, 0, 1)
		}
		return at, nil
	}
	if _, end, ok := parseDate(text, now.Location()); ok {
		return end, nil
	}
	if d, ok := parseSpan(text); ok && d > 0 {
		return now.Add(d), nil
	}
	return time.Time{}, errors.New("write a time such as 18:00, a date such as '2030-01-31 09:00', or a duration from now such as 4h")
}

func (d *Deadline) String() string {
	if time.Time(*d).IsZero() {
		return ""
	}
	return time.Time(*d).Format(time.RFC3339)
}

// Type implements [pflag.Value].
func (*Deadline) Type() string { return "TIME" }

// ParseTime gives the bounds of a day or a month, or else one moment twice. The empty text gives zeros.
func ParseTime(text string, now time.Time) (first, end time.Time, ok bool) {
	if ago := slices.Index([]string{"today", "yesterday"}, text); ago >= 0 {
		text = time.Date(now.Year(), now.Month(), now.Day()-ago, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	if first, end, ok = parseDate(text, now.Location()); ok {
		return first, end, true
	}
	if ago, ok := parseSpan(text); ok {
		return now.Add(-ago), now.Add(-ago), true
	}
	return first, end, text == ""
}

// parseDate reads a month, a day or a moment, and returns where it begins and ends.
func parseDate(text string, zone *time.Location) (first, end time.Time, ok bool) {
	if t, err := time.Parse(time.DateOnly, text); err == nil {
		return dayStart(t, zone), dayStart(t.AddDate(0, 0, 1), zone), true
	}
	if t, err := time.Parse("2006-01", text); err == nil {
		return dayStart(t, zone), dayStart(t.AddDate(0, 1, 0), zone), true
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return t, t, true
		}
	}
	return first, end, false
}

// parseSpan reads a duration that has a unit. A bare number is more likely a year than seconds,
// and 18:00:00 a time of day than a duration.
func parseSpan(text string) (time.Duration, bool) {
	d, err := units.Duration(text)
	return d, err == nil && strings.ContainsAny(text, "dhms")
}

// dayStart is the first moment of a date, also where the clocks skip its midnight.
func dayStart(date time.Time, zone *time.Location) time.Time {
	t := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if t.Day() != date.Day() {
		_, t = t.ZoneBounds()
	}
	return t
}
