package core

import (
	"slices"
	"time"

	"sheaf/internal/forecast"
)

// forecastEvery is how long a forecast is used.
const forecastEvery = 15 * time.Minute

// lookAhead asks for a new forecast when one is due. A grid that no worker has ever left needs none.
func (c *Core) lookAhead() {
	if c.config.NoForecast || c.now.Mono < c.sightDue {
		return
	}
	c.sightDue = c.now.Mono + forecastEvery
	if !slices.ContainsFunc(c.workers, func(w *worker) bool { return len(w.Presence) > 1 }) {
		return
	}
	history := c.History()
	var sight *forecast.Forecast
	c.effects.Questions = append(c.effects.Questions, &Question{
		think:    func() bool { sight = forecast.Predict(history); return false },
		conclude: func() { c.sight, c.stirred = sight, true },
	})
}

// stayOf is a worker's chance of staying, as policies are told it. It keeps to the present
// moment, so it may be used away from the core.
func (c *Core) stayOf(w *worker) func(from, to float64) float64 {
	if c.sight == nil {
		return nil
	}
	sight, index, now := c.sight, w.index, wallSeconds(c.now.Wall)
	since := now
	if n := len(w.Presence); n%2 == 1 {
		since = min(wallSeconds(w.Presence[n-1]), now)
	}
	return func(from, to float64) float64 { return sight.Stay(index, since, now+from, now+to) }
}

// forecastWorkers scales a number of present workers by the forecast for the next period.
func (c *Core) forecastWorkers(present int) float64 {
	if c.sight == nil {
		return float64(present)
	}
	all := 0
	for _, w := range c.workers {
		all += len(w.Presence) % 2
	}
	return c.sight.NextPeriod() * float64(present) / float64(max(all, 1))
}
