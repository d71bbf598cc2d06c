package activity

import (
	"math"
	"testing"
	"time"

	"sheaf/internal/clientx"
	"sheaf/internal/core"
)

func TestActivityIsCoarserFurtherBack(t *testing.T) {
	var a Log
	const samples = 3 * 24 * 3600
	begin := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	load := func(i int) core.Load {
		return core.Load{Slots: 8, Used: 8 * (i % 2), Waiting: int64(i), Successes: int64(1000 + 3*i)}
	}
	for i := range samples {
		a.Add(begin.Add(time.Duration(i)*time.Second), load(i))
	}
	if kept := len(a.marks[0]) + len(a.marks[1]) + len(a.marks[2]); kept > 5000 {
		t.Errorf("%d marks are kept", kept)
	}
	now := begin.Add(samples * time.Second)
	for span, step := range map[time.Duration]float64{2 * time.Minute: 1, 10 * time.Minute: 3, time.Hour: 15, Reach: 360} {
		got := a.Last(span, now, load(samples))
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
		if present := got.Points[n-1]; present != (clientx.ActivityPoint{At: now, Slots: 8, Waiting: samples, Finished: 3}) {
			t.Errorf("the present of %s is %+v", span, present)
		}
	}
}
