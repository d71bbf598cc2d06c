package units

import (
	"testing"
	"time"
)

func TestBytes(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "12B": 12, "512M": 512 << 20, "4g": 4 << 30, "1.5 K": 1536, "4GiB": 4 << 30, "4GB": 4e9} {
		if got, err := Bytes(text); got != want || err != nil {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "512", "-1G", "1,5G", "G", "4 cows", "2EiB"} {
		if got, err := Bytes(text); err == nil {
			t.Errorf("%q gave %d", text, got)
		}
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90": 90 * time.Second, "0.1": 100 * time.Millisecond, "1h30m": 90 * time.Minute,
		"1:30:00": 90 * time.Minute, "1.5d": 36 * time.Hour, "2d1h": 49 * time.Hour,
	} {
		if got, err := Duration(text); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "-1s", "NaN", "Inf", "1e30", "99999999d", "1:30", "d", "1d-1h", "soon"} {
		if got, err := Duration(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
