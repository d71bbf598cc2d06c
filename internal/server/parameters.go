package server

import (
	"cmp"
	"math"
	"time"

	"sheaf/client"
	"sheaf/internal/calendar"
	"sheaf/internal/refusal"
)

// between reads a query parameter that is a whole number from least to most.
func (c *call) between(name string, absent, least, most int64) (int64, error) {
	n, err := c.number(name, absent)
	switch {
	case err != nil:
		return 0, err
	case n < least:
		return 0, refusal.New(client.CodeInvalid, "%s is %d, and must be at least %d", name, n, least)
	case n > most:
		return 0, refusal.New(client.CodeInvalid, "%s is %d, and must be at most %d", name, n, most)
	}
	return n, nil
}

// noLimit is more than any answer has.
const noLimit = math.MaxInt

// limit reads a query parameter that bounds an answer, unless it is absent or 0.
func (c *call) limit(name string) (int, error) {
	n, err := c.between(name, 0, 0, noLimit)
	return int(cmp.Or(n, noLimit)), err
}

// zone reads the query's time zone, which is UTC if it names none.
func (c *call) zone() (calendar.Zone, error) {
	text := c.r.URL.Query().Get("zone")
	zone, err := calendar.ParseZone(text, time.Now())
	if err != nil {
		return zone, refusal.New(client.CodeInvalid, "zone is %q: %v", text, err)
	}
	return zone, nil
}
