package bus

import (
	"testing"
	"time"
)

func TestLagFollowsTheOldestWaitingMessage(t *testing.T) {
	var m lagMeter
	for second, step := range []struct {
		handled, waiting int64
		lag              time.Duration
	}{
		{5, 0, 0},
		{5, 100, 1}, // they came at some time since the last reading
		{50, 200, 2},
		{104, 200, 3},
		{105, 200, 3}, // all that were there at second 1 have been handled
		{305, 10, 1},
		{315, 0, 0},
	} {
		if got := m.read(time.Unix(int64(second), 0), step.handled, step.waiting); got != step.lag*time.Second {
			t.Errorf("at second %d the lag is %v, want %d s", second, got, step.lag)
		}
	}
}
