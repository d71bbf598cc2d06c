package owner

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Hours is a span of local time on some days of the week.
type Hours struct {
	text       string
	days       [7]bool
	start, end int // minutes from midnight; an end before the start is on the next day
}

var (
	hoursForm = regexp.MustCompile(`^(?:([a-z,-]+)\s+)?(\d\d?)(?::(\d\d))?-(\d\d?)(?::(\d\d))?$`)
	weekdays  = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
)

// ParseHours reads hours such as "Mon-Fri 8:00-18:00", "Sat,Sun 9-12" or "22-6".
func ParseHours(text string) (Hours, error) {
	h, bad := Hours{text: text}, fmt.Errorf("%q is not a span of hours: write one such as \"Mon-Fri 8:00-18:00\"", text)
	match := hoursForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return h, bad
	}
	var n [4]int
	for i := range n {
		n[i], _ = strconv.Atoi(match[2+i])
	}
	h.start, h.end = n[0]*60+n[1], n[2]*60+n[3]
	if max(n[1], n[3]) > 59 || h.start >= 24*60 || h.end > 24*60 || h.start == h.end {
		return h, bad
	}
	if match[1] == "" {
		match[1] = "sun-sat"
	}
	for span := range strings.SplitSeq(match[1], ",") {
		from, to, several := strings.Cut(span, "-")
		if !several {
			to = from
		}
		first, last := slices.Index(weekdays, from), slices.Index(weekdays, to)
		if first < 0 || last < 0 {
			return h, bad
		}
		for i := range (last-first+7)%7 + 1 {
			h.days[(first+i)%7] = true
		}
	}
	return h, nil
}

func (h Hours) contain(t time.Time) bool {
	minute, day := t.Hour()*60+t.Minute(), int(t.Weekday())
	if h.start < h.end {
		return h.days[day] && h.start <= minute && minute < h.end
	}
	return h.days[day] && minute >= h.start || h.days[(day+6)%7] && minute < h.end
}

// Sensor counts the machine as in use during the hours.
func (h Hours) Sensor() Sensor {
	return Sensor{"the clock", func(context.Context) (string, error) {
		if h.contain(time.Now()) {
			return "working hours, " + h.text, nil
		}
		return "", nil
	}}
}
