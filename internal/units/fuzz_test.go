package units

import (
	"fmt"
	"testing"
	"time"

	"sheaf/internal/fuzztest"
)

func FuzzBytes(f *testing.F) {
	for _, seed := range []string{"512M", "4GiB", "1.5 kb", "0", "1024PiB", "1,000B", "12"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := fuzztest.Parse(t, text, Bytes)
		if !ok {
			return
		}
		if again, err := Bytes(fmt.Sprint(n, "B")); n < 0 || n > 1<<60 || err != nil || again != n {
			t.Fatalf("%q is %d, which is read as %d, %v", text, n, again, err)
		}
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"90s", "1h30m", "2d", "1.5d12h", "1:30:00", "0.25", "1e400", "-1s", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, ok := fuzztest.Parse(t, text, Duration)
		if ok && (d < 0 || d+d < 0) {
			t.Fatalf("%q is %d, which is negative or cannot be doubled", text, d)
		}
		const exact = 1 << 53
		if want, err := time.ParseDuration(text); err == nil && want >= 0 && want < exact && (!ok || d != want) {
			t.Fatalf("%q is %v, and Go reads %v", text, d, want)
		}
	})
}
