package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/wire"
)

func (f *fixture) timeline(job int64, spans int) *clientx.Timeline {
	f.Helper()
	timeline, err := clientx.Of(f.client).Timeline(f.Context(), job, spans)
	check(f, err)
	return timeline
}

// fatesOf lists each span's task, number and fate, in that order.
func fatesOf(timeline *clientx.Timeline) string {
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
	if ago := time.Since(first.Started).Round(time.Hour); ago != 6*time.Hour || first.TransferWait != 60 || first.Duration != 3600 || first.Worker != "w1" || first.Tasks != 1 {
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
	if fatesOf(again) != fatesOf(timeline) || again.Spans[0] != first || again.Spans[2].Started.Sub(timeline.Spans[2].Started).Abs() > time.Millisecond {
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
	const tasks = 3 * 2048 // the size of a sample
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
