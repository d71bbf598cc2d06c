package calendar

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"sheaf/internal/fuzztest"
)

func FuzzZone(f *testing.F) {
	f.Add("7200,1774746000:10800,1792890000:7200", uint32(1774745999))
	f.Add("-65536,1:65535", uint32(1<<31))
	f.Fuzz(func(t *testing.T, text string, moment uint32) {
		z, ok := fuzztest.Parse(t, text, func(text string) (Zone, error) {
			parts := strings.Split(text, ",")
			if _, err := strconv.ParseInt(parts[0], 10, 17); err != nil || len(parts) > maxChanges+1 {
				return Zone{}, errZone // it would be taken for the name of a file
			}
			return ParseZone(text, time.Time{})
		})
		if !ok {
			return
		}
		if again, err := ParseZone(z.String(), time.Time{}); err != nil || !reflect.DeepEqual(again, z) {
			t.Fatalf("%s is read as %s, %v", z, again, err)
		}
		at := int64(moment) + 7*day
		for _, unit := range []Unit{Day, Week, Month} {
			s := z.Stretch(unit, at)
			if at < s.From || at >= s.Until || z.Stretch(unit, s.From) != s || z.Stretch(unit, s.Until).From != s.Until {
				t.Fatalf("the %s around %d is %+v", unit, at, s)
			}
		}
		if hour, until := z.Hour(at); hour < 0 || hour >= WeekHours || until <= at || until > at+3600 {
			t.Fatalf("%d is in hour %d, until %d", at, hour, until)
		}
	})
}
