//go:build linux

package main

import (
	"testing"

	"sheaf/client"
)

func TestForecastOfANewGridIsThePresent(t *testing.T) {
	g := startGrid(t)
	equal(t, "the chart of no history", g.ok("forecast"), "")
	g.startWorker("w", 2)
	points := report[client.Forecast](g, "forecast")[0].Points
	equal(t, "the slots now", points[0].Slots, client.Band{Mean: 2, Low: 2, High: 2})
	equal(t, "the slots tomorrow", points[len(points)-1].Slots.Mean, 2)
	contains(t, "the chart", g.ok("forecast"), "now", "█", "Forecaster:  the present")
}
