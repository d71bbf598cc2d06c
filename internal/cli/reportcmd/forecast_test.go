package reportcmd

import (
	"math"
	"strings"
	"testing"
	"time"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/cli/kit/kittest"
)

func TestEqualForecastsGetEqualBars(t *testing.T) {
	now := time.Date(2026, 3, 2, 9, 10, 0, 0, time.Local)
	point := func(minutes time.Duration, low, mean, high float64) client.ForecastPoint {
		return client.ForecastPoint{
			At: now.Add(minutes * time.Minute), Workers: client.Band{Mean: 1, Low: 1, High: 1}, Slots: client.Band{Mean: mean, Low: low, High: high},
		}
	}
	points := []client.ForecastPoint{point(0, 4, 4, 4), point(20, 9, 9, 9), point(50, 3.6, 3.7, 4.3), point(110, 1.2, 2.4, 3.1)}
	kittest.Same(t, kittest.Printed(t, func(k *kit.App) { (&app{k}).printOutlook(points) }), `TIME       WORKERS  SLOTS
now        1        4        ████████████████████████████████████████
Mon 10:00  1        4        ████████████████████████████████████████
Mon 11:00  1        2 (1-3)  ██████████▒▒▒▒▒▒▒▒▒▒░░░░░░░░░░

Slots: █ likely at least, ▒ expected, ░ possible. Ranges are 80% sure.
`)
}

func TestForecastOfALargeOldGridFits(t *testing.T) {
	f := &client.Forecast{
		History: 20 * 24 * 3600, HourError: new(12.34), DayError: new(45.67),
		Forecasters: map[string]float64{"mean": 0.004, "yesterday": 0.2, "daily": 0.3, "weekly": 0.496},
	}
	for i := range 49 {
		n := 900 + 500*math.Cos(float64(i)*math.Pi/24)
		f.Points = append(f.Points, client.ForecastPoint{
			At:      time.Date(2026, 3, 2, 0, 30*i, 0, 0, time.Local),
			Workers: client.Band{Mean: n, Low: 0.8 * n, High: 1.1 * n}, Slots: client.Band{Mean: 8 * n, Low: 6.4 * n, High: 8.8 * n},
		})
	}
	chart := kittest.Printed(t, func(k *kit.App) { (&app{k}).printOutlook(f.Points) })
	t.Log("\n" + chart)
	kittest.Fits(t, chart, 80)
	if rows := strings.Count(chart, ":00 "); rows != 24 {
		t.Errorf("%d hours are shown, want 24", rows)
	}
	kittest.Same(t, forecastBasis(f), `History:     20d00h
Forecaster:  auto, blending weekly 50%, daily 30%, yesterday 20%
Past error:  12.3 workers an hour ahead, 45.7 a day ahead (root mean square)
`)
	for days, phrase := range map[client.Seconds]string{1: "a daily rhythm takes 2 days", 3: "a weekly rhythm takes 2 weeks"} {
		f.History, f.DayError = days*24*3600, nil
		if text := forecastBasis(f); !strings.Contains(text, phrase) || !strings.Contains(text, "not known yet") {
			t.Errorf("after %v days:\n%s", days, text)
		}
	}
}
