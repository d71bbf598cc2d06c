package server

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/client"
	"sheaf/internal/core"
	"sheaf/internal/wire"
)

func (f *fixture) timeline(job int64, spans int) *client.Timeline {
	f.Helper()
	timeline, err := f.client.Timeline(f.Context(), job, spans)
	check(f, err)
	return timeline
}

// fatesOf lists each span's task, number and fate, in that order.
func fatesOf(timeline *client.Timeline) string {
	var spans []string
	for _, s := range timeline.Spans {
		spans = append(spans, fmt.Sprintf("%d#%d %s", s.Task, s.Number, s.Fate))
	}
	slices.Sort(spans)
	return strings.Join(spans, ", ")
}

func TestTimelineFollowsAttempts(t *testing.T) {
	f := newFixture(t)
	w := f.scriptedWorker(1)
	job := f.submitRange("10-30:10", nil)
	w.report(wire.Report{Results: []wire.Result{{
		Attempt: w.next().Attempt, Outcome: wire.Succeeded, Duration: time.Hour, Age: 5 * time.Hour, Inputs: &wire.Transfer{Wait: time.Minute},
	}}})
	w.report(wire.Report{Results: []wire.Result{{Attempt: w.next().Attempt, Outcome: wire.Evicted, Duration: time.Hour, Age: 3 * time.Hour}}})
	w.next()
	timeline := f.timeline(job, 10)
	if got := fatesOf(timeline); got != "10#1 useful, 20#1 evicted, 20#2 running" || timeline.Earlier {
		t.Fatalf("the spans are %s, and earlier is %v", got, timeline.Earlier)
	}
	first := timeline.Spans[0]
	if ago := time.Since(first.Began).Round(time.Hour); ago != 6*time.Hour || first.Transfer != 60 || first.Duration != 3600 || first.Worker != "w1" || first.Tasks != 1 {
		t.Errorf("the first is %+v", first)
	}
	if d := timeline.Durations; d.Count != 1 || d.Median != 3600 {
		t.Errorf("the durations are %+v", d)
	}
	if short := f.timeline(job, 2); fatesOf(short) != "20#1 evicted, 20#2 running" || !short.Earlier {
		t.Errorf("the last two are %+v", short)
	}

	f.restart()
	again := f.timeline(job, 10)
	if fatesOf(again) != fatesOf(timeline) || again.Spans[0] != first || again.Spans[2].Began.Sub(timeline.Spans[2].Began).Abs() > time.Millisecond {
		t.Errorf("after a restart the spans are %+v, and were %+v", again.Spans, timeline.Spans)
	}
}

func TestTimelineLeavesOutPrefetchedTasks(t *testing.T) {
	f := newFixture(t)
	w := f.scriptedWorker(1)
	job := f.submitRange("1-1000", nil)
	const done = 20
	for range done {
		w.report(wire.Report{Results: []wire.Result{{Attempt: w.next().Attempt, Outcome: wire.Succeeded, Duration: time.Millisecond}}})
	}
	w.next()
	w.next() // which the one slot has no room for
	f.until("the results", func() bool { return f.timeline(job, 0).Durations.Count == done })
	spans := f.timeline(job, 1000).Spans
	if len(spans) != done+1 || spans[done].Fate != client.FateRunning {
		t.Errorf("the spans are %+v", spans)
	}
}

func TestDurationsAreOfTheJobsOwnTasks(t *testing.T) {
	f := newFixture(t)
	f.fakeWorker("w1", 8, 0)
	const tasks = 3 * maxSampled
	first := f.submitRange(fmt.Sprint("1-", tasks), func(s *client.JobSpec) { s.Hold = true })
	_, err := f.client.Cancel(t.Context(), first, "1-7")
	check(t, err)
	_, err = f.client.Release(t.Context(), first, "")
	check(t, err)
	_, err = f.client.Wait(t.Context(), first)
	check(t, err)
	if timeline := f.timeline(first, 1500); len(timeline.Spans) != 1500 || !timeline.Earlier || timeline.Durations.Count < tasks/4-3 || timeline.Durations.Count > tasks/4 {
		t.Errorf("it has %d spans and the durations %+v", len(timeline.Spans), timeline.Durations)
	}
	second := f.submitRange(fmt.Sprint("1-", tasks), func(s *client.JobSpec) { s.Resume = first })
	_, err = f.client.Wait(t.Context(), second)
	check(t, err)
	f.checkpoint()
	f.restart()
	if d := f.timeline(second, 0).Durations; d.Count != 7 {
		t.Errorf("the job that resumed has the durations %+v", d)
	}
}

func TestSampleIsEvenAndKeepsItsTasks(t *testing.T) {
	half, whole := sampleTasks(roaring.Flip(roaring.New(), 0, 1<<19)), sampleTasks(roaring.Flip(roaring.New(), 0, 1<<20))
	if len(half) != maxSampled || len(whole) != maxSampled {
		t.Fatalf("the samples have %d and %d tasks", len(half), len(whole))
	}
	var byPlace [8]int
	for i, task := range whole {
		if byPlace[task%8]++; int(task)/(1<<20/maxSampled) != i || task < 1<<19 && !slices.Contains(half, task) {
			t.Fatalf("pick %d is task %d", i, task)
		}
	}
	if slices.Min(byPlace[:]) < maxSampled/10 {
		t.Errorf("a source of 8 values would be sampled %v times", byPlace)
	}
}

func TestDurationsAreBinned(t *testing.T) {
	var even []time.Duration
	for i := range 300 {
		even = append(even, time.Duration(100+i)*time.Second)
	}
	d := describeDurations(even)
	if d.Min != 100 || d.Median != 249 || d.P90 != 369 || d.Max != 399 || d.Logarithmic || !slices.Equal(d.Bins, slices.Repeat([]int64{10}, durationBins)) {
		t.Errorf("even ones give %+v", d)
	}
	d = describeDurations([]time.Duration{time.Second, time.Second, 11 * time.Second, 1000 * time.Second})
	if !d.Logarithmic || d.Bins[0] != 2 || d.Bins[10] != 1 || d.Bins[29] != 1 {
		t.Errorf("spread ones give %+v", d)
	}
	if d = describeDurations([]time.Duration{0, 0, time.Second}); d.Logarithmic || d.Bins[0] != 2 || math.IsNaN(float64(d.Max)) {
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
