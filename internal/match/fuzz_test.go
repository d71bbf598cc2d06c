package match

import (
	"strings"
	"testing"

	"sheaf/internal/fuzztest"
	"sheaf/internal/wire"
)

var conditionWords = strings.Split(`name| load |free_disk|labels|labels.a|$env|$env["lo"+"ad"]|GiB| && | == | matches | in |..|"a"|1e9|int(|len(|let x = |; x| ? |[|]|.`, "|")

func FuzzCondition(f *testing.F) {
	for _, seed := range []string{
		`os == "linux" && memory >= 8*GiB`, `int(labels.rack) in 1..4 || name matches "^n"`, `load < 1`, `$env["lo" + "ad"] < 1`,
		`let a = name + name; let b = a + a; let c = b + b; c == ""`,
	} {
		f.Add(seed)
	}
	machine := &wire.Machine{OS: "linux", Labels: map[string]string{"a": "1", "rack": "2"}}
	idle, busy := FactsOf("n1", machine, wire.Vitals{}), FactsOf("n1", machine, wire.Vitals{FreeMemory: 1 << 40, FreeDisk: 1 << 40, Load: 99, Latency: 1e10})
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Parse(t, fuzztest.Words(text, conditionWords), func(text string) (bool, error) {
			conditions, err := Compile([]string{text})
			if err != nil {
				return false, err
			}
			if c := conditions[0]; c.Holds(idle) != c.Holds(busy) && !c.Varies {
				t.Fatalf("%q reads a figure that changes, and would not be evaluated again", text)
			}
			return true, nil
		})
	})
}
