package cli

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
		if first, end, ok := parseTime(text, now); ok {
			got = first.In(zone).Format("01-02 15:04") + " to " + end.In(zone).Format("01-02 15:04")
		}
		if got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
}

func TestCSVTextIsNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"a-b": "a-b", "=1+1": "'=1+1", "@x": "'@x", "a; @x": "a;' @x", "-1": "'-1", "+1": "'+1", "\t=1": `\t=1`, "a;=1": "a;'=1", "": "",
	} {
		if got := csvText(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
