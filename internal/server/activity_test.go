package server

import (
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
)

func TestActivityFollowsTheGrid(t *testing.T) {
	f := newFixture(t)
	w := f.scriptedWorker(2)
	f.submitRange("1-10", nil)
	w.finish(1, func(int64) string { return "" })
	f.until("a sample of the job, and of its success", func() bool {
		activity, err := clientx.Of(f.client).Activity(t.Context(), time.Minute)
		check(t, err)
		n, finished := len(activity.Points), 0.0
		for _, p := range activity.Points[:n-1] {
			finished += p.Finished
		}
		p := activity.Points[max(n-2, 0)]
		return finished > 0 && p.Slots == 2 && p.SlotsUsed == 2 && p.Waiting == 7
	})
}

func TestAvailabilityBeginsWithTheFirstConnection(t *testing.T) {
	f := newFixture(t)
	f.enrol("absent")
	f.holdingWorkerOf("w1")
	for worker, want := range map[string]bool{"w1": true, "": true, "absent": false} {
		week, err := clientx.Of(f.client).Availability(t.Context(), worker, time.Local)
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
	_, err := clientx.Of(f.client).Availability(t.Context(), "nobody", time.UTC)
	wantRefusal(t, err, client.CodeNotFound, `there is no worker "nobody"`)
}
