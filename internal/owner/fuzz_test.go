package owner

import (
	"testing"
	"time"

	"sheaf/internal/fuzztest"
)

// FuzzHours counts the minutes of a week that some hours contain.
func FuzzHours(f *testing.F) {
	for _, seed := range []string{"Mon-Fri 8:00-18:00", "sat,Sun 9-12", "22-6", "fri-mon 23:59-24"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		h, ok := fuzztest.Parse(t, text, ParseHours)
		if !ok {
			return
		}
		const day = 24 * 60
		got, want := 0, 0
		for minute := range 7 * day {
			if h.contain(time.Unix(int64(minute)*60, 0).UTC()) {
				got++
			}
			if minute%day == 0 && h.days[minute/day] {
				want += (h.end-h.start+day-1)%day + 1
			}
		}
		if got != want || got == 0 {
			t.Fatalf("%q has %d minutes a week, and should have %d", text, got, want)
		}
	})
}
