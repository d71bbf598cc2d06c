package etc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
	"sheaf/internal/mapping"
)

func parse(text string) (*mapping.Problem, error) { return Read(strings.NewReader(text)) }

func FuzzMatrix(f *testing.F) {
	for _, seed := range []string{"2 3\n1 2 3\n4.5 5e3 0\n", "\ufeff2 1 0\r1\r\r2", "3 2\n1 2 3\n4 5 6", "1024 1024\n1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, ok := fuzztest.Parse(t, text, parse)
		if !ok {
			return
		}
		again, err := parse(fmt.Sprintln(p.Tasks, p.Machines) + strings.Trim(fmt.Sprint(p.Times), "[]"))
		if err != nil || len(p.Times) != p.Tasks*p.Machines || !slices.Equal(again.Times, p.Times) || !(slices.Min(p.Times) >= 0 && slices.Max(p.Times) <= maxTime) {
			t.Fatalf("%+v is not read back: %v", p, err)
		}
	})
}
