package core

import (
	"time"

	"sheaf/internal/forecast"
)

const (
	// forecastEvery is how long a forecast is used.
	forecastEvery = 15 * time.Minute
	// There is no forecast until workers have been away leastAbsences times, each for shortestAbsence.
	// A restart or an upgrade says nothing about what is to come.
	leastAbsences   = 5
	shortestAbsence = time.Minute
)

// absences counts the times that workers have been away, up to leastAbsences.
func (c *Core) absences() (n int) {
	for _, w := range c.workers {
		for i := 1; i < len(w.Presence) && n < leastAbsences; i += 2 {
			back := c.now.Wall
			if i+1 < len(w.Presence) {
				back = w.Presence[i+1]
			}
			if back-w.Presence[i] >= shortestAbsence.Microseconds() {
				n++
			}
		}
	}
	return n
}

// lookAhead asks for a new forecast when one is due.
func (c *Core) lookAhead() {
	if c.config.NoForecast || c.now.Mono < c.sightDue {
		return
	}
	if c.sightDue = c.now.Mono + forecastEvery; c.absences() < leastAbsences {
		c.sight = nil
		return
	}
	history := c.History()
	var sight *forecast.Forecast
	c.effects.Questions = append(c.effects.Questions, &Question{
		think:    func() bool { sight = forecast.Predict(history); return false },
		conclude: func() { c.sight, c.sightSpan, c.stirred = sight, history.Now-history.Start(), true },
	})
}

// stayOf is a worker's chance of staying, as policies are told it. It keeps to the present
// moment, so it may be used away from the core.
func (c *Core) stayOf(w *worker) func(from, to float64) float64 {
	if c.sight == nil {
		return nil
	} else if w.Machine.Ephemeral { // it has no past to go by, and is given only what it has time for
		return func(_, _ float64) float64 { return 1 }
	}
	sight, index, now, span := c.sight, w.index, wallSeconds(c.now.Wall), c.sightSpan
	since := now
	if n := len(w.Presence); n%2 == 1 {
		since = min(wallSeconds(w.Presence[n-1]), now)
	}
	// A short history says nothing about a much longer stay.
	return func(from, to float64) float64 { return sight.Stay(index, since, now+from, now+min(to, from+span/2)) }
}

// forecastWorkers scales a number of present workers by the forecast for the next period.
func (c *Core) forecastWorkers(present int) float64 {
	if c.sight == nil {
		return float64(present)
	}
	now, _, _ := c.sight.Pool(wallSeconds(c.now.Wall))
	if now.Mean < 0.5 {
		return float64(present)
	}
	return float64(present) * c.sight.NextPeriod() / now.Mean
}
