package present

import (
	"testing"
	"time"

	"sheaf/internal/calendar"
	"sheaf/internal/core"
)

func TestAvailabilityGoesByTheClock(t *testing.T) {
	monday := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	at := func(hours float64) int64 { return monday.Add(time.Duration(hours * float64(time.Hour))).UnixMicro() }
	nights := core.Attendance{Known: at(1), Changes: []int64{at(1), at(2.25), at(24)}}
	always := core.Attendance{Known: at(-9000), Changes: []int64{at(-9000)}}
	const unknown = -1
	for name, c := range map[string]struct {
		records []core.Attendance
		zone    string
		now     float64
		want    map[int]float64
	}{
		"a day":           {[]core.Attendance{nights}, "", 25.5, map[int]float64{0: unknown, 1: 1, 2: 0.25, 3: 0, 24: 1, 25: 1, 26: unknown}},
		"two weeks":       {[]core.Attendance{nights}, "", 336, map[int]float64{0: 1, 2: 0.625, 3: 0.5, 167: 1}},
		"long ago":        {[]core.Attendance{nights}, "", 168 * 6, map[int]float64{2: 1, 3: 1}},
		"India":           {[]core.Attendance{nights}, "19800", 20, map[int]float64{5: unknown, 6: 1, 7: 0.75, 8: 0}},
		"a clock changes": {[]core.Attendance{nights}, "0,1772416800:3600", 20, map[int]float64{1: 1, 2: unknown, 3: 0.25}},
		"two workers":     {[]core.Attendance{nights, always}, "", 20, map[int]float64{0: 1, 3: 0.8333, 100: 1}},
		"none":            {nil, "", 20, map[int]float64{0: unknown}},
	} {
		zone, err := calendar.ParseZone(c.zone, monday)
		if err != nil {
			t.Fatal(err)
		}
		hours := HoursOfWeek(c.records, zone, time.UnixMicro(at(c.now)))
		for hour, want := range c.want {
			got := float64(unknown)
			if hours[hour] != nil {
				got = *hours[hour]
			}
			if got != want {
				t.Errorf("%s: hour %d has %v, want %v", name, hour, got, want)
			}
		}
	}
}
