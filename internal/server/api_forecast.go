package server

import (
	"sheaf/internal/forecast"
	"sheaf/internal/server/present"
)

func (c *call) showForecast() error {
	var history forecast.History
	if err := c.read(func() error { history = c.core.History(); return nil }); err != nil {
		return err
	}
	return c.reply(present.Forecast(history))
}
