package client

import (
	"context"
	"time"

	"sheaf/internal/rest"
)

// Forecast is how much of the grid is expected to be available in the coming day.
type Forecast struct {
	// History is how far back the record of workers that it rests on goes.
	History Seconds `json:"history"`
	// Forecasters are the methods in use, with weights that sum to 1. There are none while the
	// forecast is just the present: until a worker has left, and there is half an hour of history.
	Forecasters map[string]float64 `json:"forecasters"`
	// HourError and DayError are the root mean square errors, in workers, of such forecasts that
	// far ahead in the past. They are nil until there are forecasters and two days of history.
	HourError *float64 `json:"hour_error,omitempty"`
	DayError  *float64 `json:"day_error,omitempty"`
	// Points are the present, and then every half hour on the clock for a day.
	Points []ForecastPoint `json:"points"`
}

// ForecastPoint is the workers, and their slots, expected to be connected and free of their
// owners at a moment.
type ForecastPoint struct {
	At      time.Time `json:"at"`
	Workers Band      `json:"workers"`
	Slots   Band      `json:"slots"`
}

// Band is a forecast quantity. About 80% of outcomes lie from Low to High.
type Band struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Forecast predicts the grid's workers from when they have been available.
func (c *Client) Forecast(ctx context.Context) (*Forecast, error) {
	return rest.Call[Forecast](ctx, c.api, get("/v1/forecast", nil))
}
