package present

import (
	"time"

	"sheaf/client"
)

// Instant takes Unix microseconds, of which 0 is no time.
func Instant(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// Seconds rounds a duration down to a microsecond.
func Seconds(d time.Duration) client.Seconds {
	return client.Seconds(float64(d.Microseconds()) / 1e6)
}

// UnixTime is Instant for seconds.
func UnixTime(seconds int64) time.Time { return Instant(seconds * 1e6) }
