package present

import (
	"math"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/calendar"
	"sheaf/internal/core"
	"sheaf/internal/forecast"
)

// Forecast predicts the pool of the next day.
func Forecast(history forecast.History) client.Forecast {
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

// availabilityReach is how far back availability looks, which is as far as workers' records go.
const availabilityReach = 5 * 7 * 24 * time.Hour

// HoursOfWeek is the share of the workers' time, since each record began, in which they were available.
func HoursOfWeek(records []core.Attendance, zone calendar.Zone, now time.Time) []*float64 {
	from, end := now.Add(-availabilityReach).Unix(), now.UnixMicro()
	bounds, hours := []int64{from * 1e6}, []int{}
	for at := from; at*1e6 < end; {
		var hour int
		hour, at = zone.Hour(at)
		bounds, hours = append(bounds, min(at*1e6, end)), append(hours, hour)
	}
	var known, there [calendar.WeekHours]float64
	spread := func(sums *[calendar.WeekHours]float64, from, until int64) {
		i, _ := slices.BinarySearch(bounds, from+1)
		for i = max(i-1, 0); i < len(hours) && bounds[i] < until; i++ {
			sums[hours[i]] += float64(min(until, bounds[i+1]) - max(from, bounds[i]))
		}
	}
	for _, record := range records {
		spread(&known, min(record.Known, end), end)
		for spell := range slices.Chunk(record.Changes, 2) {
			if len(spell) == 2 {
				spread(&there, spell[0], spell[1])
			} else {
				spread(&there, min(spell[0], end), end)
			}
		}
	}
	shares := make([]*float64, calendar.WeekHours)
	for hour := range shares {
		if known[hour] > 0 {
			shares[hour] = new(math.Round(there[hour]/known[hour]*1e4) / 1e4)
		}
	}
	return shares
}
