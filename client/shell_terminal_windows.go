package client

import "time"

// watch signals that the size may have changed. Windows has no signal for that.
func (t *terminal) watch() (resized <-chan time.Time, stop func()) {
	if t == nil {
		return nil, func() {}
	}
	ticker := time.NewTicker(time.Second / 2)
	return ticker.C, ticker.Stop
}
