package server

import (
	"time"

	"sheaf/client"
	"sheaf/internal/forecast"
)

func (c *call) showForecast() error {
	var history forecast.History
	if err := c.read(func() error { history = c.core.History(); return nil }); err != nil {
		return err
	}
	return c.reply(presentForecast(history))
}

func presentForecast(history forecast.History) client.Forecast {
	// Half hours, because some time zones begin their hours there.
	const step, reach = 30 * time.Minute, 24 * time.Hour
	f := forecast.Predict(history)
	basis := f.Basis()
	out := client.Forecast{History: client.Seconds(basis.History), Forecasters: basis.Weights}
	if basis.Scored {
		out.HourError, out.DayError = &basis.HourError, &basis.DayError
	}
	now := time.UnixMicro(int64(history.Now * 1e6)).UTC()
	for at := now; at.Sub(now) <= reach; at = at.Truncate(step).Add(step) {
		workers, slots, _ := f.Pool(history.Now + at.Sub(now).Seconds())
		out.Points = append(out.Points, client.ForecastPoint{At: at, Workers: client.Band(workers), Slots: client.Band(slots)})
	}
	return out
}
