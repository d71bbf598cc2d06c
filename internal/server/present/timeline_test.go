package present

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"sheaf/internal/core"
	"sheaf/internal/wire"
)

func TestDurationsAreBinned(t *testing.T) {
	var even []time.Duration
	for i := range 300 {
		even = append(even, time.Duration(100+i)*time.Second)
	}
	d := Durations(even)
	if d.Min != 100 || d.Median != 249 || d.P90 != 369 || d.Max != 399 || d.Logarithmic || !slices.Equal(d.Bins, slices.Repeat([]int64{10}, durationBins)) {
		t.Errorf("even ones give %+v", d)
	}
	d = Durations([]time.Duration{time.Second, time.Second, 11 * time.Second, 1000 * time.Second})
	if !d.Logarithmic || d.Bins[0] != 2 || d.Bins[10] != 1 || d.Bins[29] != 1 {
		t.Errorf("spread ones give %+v", d)
	}
	if d = Durations([]time.Duration{0, 0, time.Second}); d.Logarithmic || d.Bins[0] != 2 || math.IsNaN(float64(d.Max)) {
		t.Errorf("some of no time give %+v", d)
	}
}

func span(id wire.AttemptID, fromMilli, untilMilli int64, outcome wire.Outcome) core.Span {
	return core.Span{Attempt: id, Usage: core.Usage{Until: 1000 * untilMilli, Duration: time.Duration(untilMilli-fromMilli) * time.Millisecond, Outcome: outcome}}
}

func TestLateResultsAreMovedIntoTheirSlots(t *testing.T) {
	const ok = wire.Succeeded
	for name, c := range map[string]struct {
		width int
		spans []core.Span
		ends  []int64
	}{
		"one slot":         {1, []core.Span{span(1, 125, 135, ok), span(2, 130, 140, ok), span(3, 132, 200, 0)}, []int64{122, 132, 200}},
		"room for both":    {2, []core.Span{span(1, 0, 50, ok), span(2, 10, 60, ok), span(3, 55, 70, ok)}, []int64{50, 60, 70}},
		"one too many":     {2, []core.Span{span(1, 0, 50, ok), span(2, 10, 60, ok), span(3, 45, 70, ok)}, []int64{45, 60, 70}},
		"it had more then": {1, []core.Span{span(1, 0, 9000, ok), span(2, 10, 9010, ok)}, []int64{9000, 9010}},
	} {
		var spans []*core.Span
		for i := range c.spans {
			spans = append(spans, &c.spans[i])
		}
		fitSpans(spans, c.width)
		for i, s := range c.spans {
			if s.Until != 1000*c.ends[i] {
				t.Errorf("%s: attempt %d ends at %d µs, want %d ms", name, s.Attempt, s.Until, c.ends[i])
			}
		}
	}
}

func TestSpansAreChosen(t *testing.T) {
	running := []core.Span{span(7, 30, 99, 0), span(5, 10, 99, 0), span(6, 20, 99, 0)}
	ended := []core.Span{span(4, 0, 9, wire.Succeeded), span(5, 0, 8, wire.Lost), span(4, 0, 7, wire.Lost), span(1, 0, 6, wire.Failed)}
	for most, want := range map[int]string{9: "5 6 7 4 1 false", 4: "5 6 7 4 true", 3: "5 6 7 true", 2: "5 4 true", 0: "true"} {
		spans, others := chooseSpans(running, ended, most)
		got := ""
		for _, s := range spans {
			got += fmt.Sprint(s.Attempt, " ")
		}
		if got += fmt.Sprint(others); got != want {
			t.Errorf("the first %d are %s, want %s", most, got, want)
		}
	}
}
