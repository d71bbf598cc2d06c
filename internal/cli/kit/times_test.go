package kit

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParseTime(t *testing.T) {
	zone, err := time.LoadLocation("America/Santiago")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 12, 1, 22, 30, 0, 0, zone)
	for text, want := range map[string]string{
		"today":                "12-01 00:00 to 12-02 00:00",
		"yesterday":            "11-30 00:00 to 12-01 00:00",
		"2026-11":              "11-01 00:00 to 12-01 00:00",
		"2026-09-06":           "09-06 01:00 to 09-07 00:00", // its midnight is skipped
		"2026-11-24 18:00":     "11-24 18:00 to 11-24 18:00",
		"2026-11-24T18:00:00Z": "11-24 15:00 to 11-24 15:00",
		"7d":                   "11-24 22:30 to 11-24 22:30",
		"2026":                 "", "18:00:00": "", "2026-02-30": "", "-1d": "",
	} {
		got := ""
		if first, end, ok := ParseTime(text, now); ok {
			got = first.In(zone).Format("01-02 15:04") + " to " + end.In(zone).Format("01-02 15:04")
		}
		if got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
}

func TestParseDeadline(t *testing.T) {
	now := time.Date(2026, 12, 1, 22, 30, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"23:00": "12-01 23:00", "18:00": "12-02 18:00", "4h": "12-02 02:30", "2026-12-05": "12-06 00:00",
		"2026-12-05 09:00": "12-05 09:00", "2026-12-05T09:00:00+01:00": "12-05 08:00",
		"4": "", "18:00:00": "", "0s": "", "": "",
	} {
		got := ""
		if at, err := parseDeadline(text, now); err == nil {
			got = at.UTC().Format("01-02 15:04")
		}
		if got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
}
