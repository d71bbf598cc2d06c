package match

import (
	"strings"
	"testing"
	"time"

	"sheaf/internal/wire"
	"sheaf/policy"
)

func TestConditions(t *testing.T) {
	facts := FactsOf("w1", &wire.Machine{
		OS: "linux", Capacity: policy.Resources{CPUs: 4, Memory: 8 << 30}, Labels: map[string]string{"room": "b2", "floor": "3"},
	}, wire.Vitals{FreeMemory: 1 << 30, Latency: 5 * time.Millisecond})
	for text, want := range map[string]struct{ holds, varies bool }{
		`os == "linux" && labels.room == "b2"`:      {true, false},
		`memory >= 8*GiB && cpus > 3`:               {true, false},
		`int(labels.floor) > 2`:                     {true, false},
		`labels.absent == "x"`:                      {false, false},
		`int(labels.absent) < 2`:                    {false, false},
		`cpus in 1..100000000 && 1..cpus*GiB == []`: {false, false},
		`latency < 0.01`:                            {true, true},
		`free_memory > 2*GiB`:                       {false, true},
	} {
		if c, err := Compile([]string{text}); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if c[0].Holds(facts) != want.holds || c[0].Varies != want.varies {
			t.Errorf("%s: want %+v", text, want)
		}
	}
}

func TestWrongConditionsAreRefused(t *testing.T) {
	for _, text := range []string{"", "cpus", "colour == 1", `os = "linux"`, `cpus > "4"`, "now() != nil", strings.Repeat("!", maxLength) + "true"} {
		if _, err := Compile([]string{text}); err == nil {
			t.Errorf("%.40q was accepted", text)
		}
	}
}
