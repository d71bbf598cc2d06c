package jobcmd

import (
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/cli/kit/kittest"
)

func TestTimeLeftHasARangeOnlyIfItShows(t *testing.T) {
	left := func(low, mean, high client.Seconds) string {
		return describeETA(&client.Job{ETALow: &low, ETA: &mean, ETAHigh: &high}, time.Now())
	}
	kittest.Same(t, left(3.2, 3.5, 3.9), "4s left")
	kittest.Same(t, left(2.2, 3.5, 5.9), "4s left (3s to 6s)")
}
