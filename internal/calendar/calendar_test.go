package calendar

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"
)

// Santiago and Havana change their clocks at midnight, and Lord Howe by half an hour.
func TestPeriodsAgreeWithTheZone(t *testing.T) {
	now := time.Date(2026, 12, 26, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"UTC", "Europe/Helsinki", "America/Santiago", "America/Havana", "Asia/Kathmandu", "Australia/Lord_Howe"} {
		location, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		named, namedErr := ParseZone(name, now)
		zone, err := ParseZone(ZoneOf(location, now).String(), now)
		if err != nil || namedErr != nil || zone.String() != named.String() {
			t.Fatalf("%s is %v (%v) by its offsets, and %v (%v) by name", name, zone, err, named, namedErr)
		}
		for unit, period := range map[Unit]func(time.Time) string{
			Day:   func(t time.Time) string { return t.Format(time.DateOnly) },
			Week:  func(t time.Time) string { year, week := t.ISOWeek(); return fmt.Sprintf("%d-W%02d", year, week) },
			Month: func(t time.Time) string { return t.Format("2006-01") },
		} {
			for at := now.AddDate(-3, 0, 0).Unix(); at < now.Unix(); {
				s := zone.Stretch(unit, at)
				first, last := period(time.Unix(s.From, 0).In(location)), period(time.Unix(s.Until-1, 0).In(location))
				if s.From > at || s.Until <= at || first != s.Period || last != s.Period {
					t.Fatalf("in %s, the %s around %d is %+v, which runs from %s to %s", name, unit, at, s, first, last)
				}
				at = s.Until
			}
		}
	}
}

func TestBadZones(t *testing.T) {
	for _, text := range []string{"Mars/Olympus", "../x", "999999", "0,5", "0,9:0,8:0", "0,x:1"} {
		if _, err := ParseZone(text, time.Now()); err == nil {
			t.Errorf("%q is taken for a zone", text)
		}
	}
}
