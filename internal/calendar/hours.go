package calendar

// WeekHours is how many hours a week has on the clock.
const WeekHours = 7 * 24

// Hour tells which hour of the week a moment is in, counted from Monday's midnight, and when that
// hour or its offset ends. Times are Unix seconds, and not before the first week of 1970 is over.
func (z Zone) Hour(at int64) (ofWeek int, until int64) {
	const hour, firstHour = 60 * 60, 3 * 24 // 1970 began on a Thursday
	offset, until := z.first, int64(1<<62)
	for _, c := range z.changes {
		if c.at > at {
			until = c.at
			break
		}
		offset = c.offset
	}
	hours := (at + offset) / hour
	return int((hours + firstHour) % WeekHours), min(until, (hours+1)*hour-offset)
}
