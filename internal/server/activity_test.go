package server

import (
	"math"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/calendar"
	"sheaf/internal/core"
)

func TestActivityIsCoarserFurtherBack(t *testing.T) {
	var a activity
	const samples = 3 * 24 * 3600
	begin := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	load := func(i int) core.Load {
		return core.Load{Slots: 8, Used: 8 * (i % 2), Waiting: int64(i), Successes: int64(1000 + 3*i)}
	}
	for i := range samples {
		a.add(begin.Add(time.Duration(i)*time.Second), load(i))
	}
	if kept := len(a.marks[0]) + len(a.marks[1]) + len(a.marks[2]); kept > 5000 {
		t.Errorf("%d marks are kept", kept)
	}
	now := begin.Add(samples * time.Second)
	for span, step := range map[time.Duration]float64{2 * time.Minute: 1, 10 * time.Minute: 3, time.Hour: 15, maxActivity: 360} {
		got := a.last(span, now, load(samples))
		n := len(got.Points)
		if float64(got.Step) != step || n > maxPoints || float64(n) < span.Seconds()/step {
			t.Fatalf("%s has %d points of %v s", span, n, got.Step)
		}
		for _, p := range got.Points[:n-1] {
			at := p.At.Sub(begin).Seconds()
			if math.Mod(at, step) != 0 || p.Slots != 8 || p.Finished != 3 || p.Waiting != at-(step-1)/2 || math.Abs(p.SlotsUsed-4) > 4/step+0.001 {
				t.Fatalf("%s has the point %+v", span, p)
			}
		}
		if present := got.Points[n-1]; present != (client.ActivityPoint{At: now, Slots: 8, Waiting: samples, Finished: 3}) {
			t.Errorf("the present of %s is %+v", span, present)
		}
	}
}

func TestActivityFollowsTheGrid(t *testing.T) {
	f := newFixture(t)
	w := f.scriptedWorker(2)
	f.submitRange("1-10", nil)
	w.finish(1, func(int64) string { return "" })
	f.until("a sample of the job, and of its success", func() bool {
		activity, err := f.client.Activity(t.Context(), time.Minute)
		check(t, err)
		n, finished := len(activity.Points), 0.0
		for _, p := range activity.Points[:n-1] {
			finished += p.Finished
		}
		p := activity.Points[max(n-2, 0)]
		return finished > 0 && p.Slots == 2 && p.SlotsUsed == 2 && p.Waiting == 7
	})
}

func TestAvailabilityGoesByTheClock(t *testing.T) {
	monday := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	at := func(hours float64) int64 { return monday.Add(time.Duration(hours * float64(time.Hour))).UnixMicro() }
	nights := core.Attendance{Known: at(1), Changes: []int64{at(1), at(2.25), at(24)}}
	always := core.Attendance{Known: at(-9000), Changes: []int64{at(-9000)}}
	const unknown = -1
	for name, c := range map[string]struct {
		records []core.Attendance
		zone    string
		now     float64
		want    map[int]float64
	}{
		"a day":           {[]core.Attendance{nights}, "", 25.5, map[int]float64{0: unknown, 1: 1, 2: 0.25, 3: 0, 24: 1, 25: 1, 26: unknown}},
		"two weeks":       {[]core.Attendance{nights}, "", 336, map[int]float64{0: 1, 2: 0.625, 3: 0.5, 167: 1}},
		"long ago":        {[]core.Attendance{nights}, "", 168 * 6, map[int]float64{2: 1, 3: 1}},
		"India":           {[]core.Attendance{nights}, "19800", 20, map[int]float64{5: unknown, 6: 1, 7: 0.75, 8: 0}},
		"a clock changes": {[]core.Attendance{nights}, "0,1772416800:3600", 20, map[int]float64{1: 1, 2: unknown, 3: 0.25}},
		"two workers":     {[]core.Attendance{nights, always}, "", 20, map[int]float64{0: 1, 3: 0.8333, 100: 1}},
		"none":            {nil, "", 20, map[int]float64{0: unknown}},
	} {
		zone, err := calendar.ParseZone(c.zone, monday)
		check(t, err)
		hours := byHourOfWeek(c.records, zone, time.UnixMicro(at(c.now)))
		for hour, want := range c.want {
			got := float64(unknown)
			if hours[hour] != nil {
				got = *hours[hour]
			}
			if got != want {
				t.Errorf("%s: hour %d has %v, want %v", name, hour, got, want)
			}
		}
	}
}

func TestAvailabilityBeginsWithTheFirstConnection(t *testing.T) {
	f := newFixture(t)
	f.enrol("absent")
	f.holdingWorkerOf("w1")
	for worker, want := range map[string]bool{"w1": true, "": true, "absent": false} {
		week, err := f.client.Availability(t.Context(), worker, time.Local)
		check(t, err)
		known := false
		for _, share := range week.Hours {
			if known = known || share != nil; share != nil && *share != 1 {
				t.Errorf("%q has an hour of %v", worker, *share)
			}
		}
		if known != want || len(week.Hours) != 168 || week.Worker != worker {
			t.Errorf("%q has %+v", worker, week)
		}
	}
	_, err := f.client.Availability(t.Context(), "nobody", time.UTC)
	wantRefusal(t, err, client.CodeNotFound, `there is no worker "nobody"`)
}
