package spec

import (
	"testing"

	"sheaf/policy"
)

func TestParseHint(t *testing.T) {
	tasks := func(n int64) Sources { return Sources{{Range: &Range{First: 1, Last: n, Step: 1}}} }
	if hint, err := ParseHint("", tasks(3)); hint != nil || err != nil {
		t.Errorf("no text gave %v, %v", hint, err)
	}
	if hint, err := ParseHint("{}", tasks(MaxDescribed)); err != nil || !hint.Varies() {
		t.Errorf("a placeholder gave %v, %v", hint, err)
	}
	if _, err := ParseHint("{}", tasks(MaxDescribed+1)); err == nil {
		t.Error("a job that is too large may have a hint for each task")
	}
	if hint, err := ParseHint("90s", tasks(MaxDescribed+1)); err != nil || hint.Varies() {
		t.Errorf("one hint for all gave %v, %v", hint, err)
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]float64{"0": 0, "2.5": 2.5, "1e18": 1e18, "90s": 90, "1:00:00": 3600} {
		if got, _, err := ParseSize(" " + text + "\r"); got != want || err != nil {
			t.Errorf("%q gave %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "NaN", "Inf", "1e19", "large"} {
		if got, _, err := ParseSize(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestParsePower(t *testing.T) {
	for text, want := range map[string]struct {
		power float64
		level policy.Level
	}{"": {0, policy.Medium}, "low": {0, policy.Low}, "High": {0, policy.High}, "2.5": {2.5, policy.Medium}} {
		if power, level, err := ParsePower(text); power != want.power || level != want.level || err != nil {
			t.Errorf("%q gave %v, %v, %v; want %v", text, power, level, err, want)
		}
	}
	for _, text := range []string{"-1", "NaN", "Inf", "highest"} {
		if _, _, err := ParsePower(text); err == nil {
			t.Errorf("%q is taken for a power", text)
		}
	}
}
