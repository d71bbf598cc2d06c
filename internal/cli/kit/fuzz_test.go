package kit

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"sheaf/internal/fuzztest"
)

// FuzzValues gives a text to each kind of flag. What is taken must have a form in JSON, and be taken as it is then shown.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"4GiB", "1h30m", "7", "1/3", "solver=2", "18:00", "2030-01-31 09:00", "2030-01", "yesterday"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 29, 12, 0, 0, 0, time.FixedZone("", 7200))
	f.Fuzz(func(t *testing.T, text string) {
		deadline := new(Deadline)
		for _, flag := range []pflag.Value{new(Size), new(Duration), new(Positive), new(GPUs), new(Counts), deadline} {
			if fuzztest.Refused(t, text, flag.Set(text)) {
				continue
			}
			again := reflect.New(reflect.TypeOf(flag).Elem()).Interface().(pflag.Value)
			if _, err := json.Marshal([]any{flag, time.Time(*deadline)}); err != nil || flag.String() != "" && again.Set(flag.String()) != nil {
				t.Fatalf("as a %T, %q is %q: %v", flag, text, flag, err)
			}
		}
		if first, end, ok := ParseTime(text, now); ok && (end.Before(first) || end.Sub(first) > 31*24*time.Hour) {
			t.Fatalf("%q lasts from %v to %v", text, first, end)
		}
	})
}
