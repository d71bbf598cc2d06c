// Package display words the figures that both the commands and the dashboard show.
package display

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"sheaf/client"
	"sheaf/internal/console"
)

// Timing is how long a job took, has left, or has run so far. It is empty if the job has not started.
func Timing(job *client.Job) string {
	switch {
	case job.Started.IsZero():
		return ""
	case job.State.Ended():
		return console.Duration(job.Ended.Sub(job.Started))
	case job.ETA != nil:
		return Estimate(job.ETA.Duration()) + " left"
	}
	return console.Duration(time.Since(job.Started)) + " so far"
}

// Estimate is a time that is only predicted, and so has no parts of a second.
func Estimate(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%ds", (d+time.Second-1)/time.Second)
	}
	return console.Duration(d)
}

// Hours is for CPU time, which is not counted in days. It is empty for none.
func Hours(s client.Seconds) string {
	switch {
	case s == 0:
		return ""
	case s < 10*3600:
		return console.Duration(s.Duration())
	}
	return humanize.Comma(int64(s/3600+0.5)) + "h"
}
