package server

import (
	"math"
	"slices"
	"time"

	"sheaf/client"
	"sheaf/internal/calendar"
	"sheaf/internal/core"
)

// availabilityReach is how far back availability looks, which is as far as workers' records go.
const availabilityReach = 5 * 7 * 24 * time.Hour

func (c *call) showAvailability() error {
	zone, err := c.zone()
	if err != nil {
		return err
	}
	name := c.r.URL.Query().Get("worker")
	var records []core.Attendance
	err = c.read(func() error {
		records = c.core.Attendance(name)
		if _, joined := c.registry.Members[name]; name != "" && !joined && records == nil {
			return refuse(client.CodeNotFound, "there is no worker %q; `sheaf worker list` lists them", name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.reply(client.Availability{Worker: name, Hours: byHourOfWeek(records, zone, time.Now())})
}

// byHourOfWeek is the share of the workers' time, since each record began, in which they were available.
func byHourOfWeek(records []core.Attendance, zone calendar.Zone, now time.Time) []*float64 {
	from, end := now.Add(-availabilityReach).Unix(), now.UnixMicro()
	bounds, hours := []int64{from * 1e6}, []int{}
	for at := from; at*1e6 < end; {
		var hour int
		hour, at = zone.Hour(at)
		bounds, hours = append(bounds, min(at*1e6, end)), append(hours, hour)
	}
	var known, present [calendar.WeekHours]float64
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
				spread(&present, spell[0], spell[1])
			} else {
				spread(&present, min(spell[0], end), end)
			}
		}
	}
	shares := make([]*float64, calendar.WeekHours)
	for hour := range shares {
		if known[hour] > 0 {
			shares[hour] = new(math.Round(present[hour]/known[hour]*1e4) / 1e4)
		}
	}
	return shares
}
