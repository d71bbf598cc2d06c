package owner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestHours(t *testing.T) {
	for _, c := range []struct{ text, in, out string }{
		{"Mon-Fri 8:00-18:00", "Mon 08:00,Fri 17:59", "Mon 07:59,Fri 18:00,Sat 12:00"},
		{" sat,SUN 9:30-12 ", "Sat 09:30,Sun 11:59", "Sat 09:29,Mon 10:00"},
		{"22-6", "Sun 22:00,Mon 05:59", "Mon 06:00,Mon 21:59"},
		{"Sat 22-6", "Sat 23:00,Sun 05:00", "Sat 05:00,Sun 23:00"},
		{"Fri-Mon 0-24", "Fri 00:00,Sun 12:00,Mon 23:59", "Tue 00:00,Thu 23:59"},
	} {
		hours, err := ParseHours(c.text)
		if err != nil {
			t.Fatal(err)
		}
		for moments, want := range map[string]bool{c.in: true, c.out: false} {
			for moment := range strings.SplitSeq(moments, ",") {
				// The first of January 2023 was a Sunday.
				at, err := time.Parse("2006 15:04", "2023"+moment[3:])
				if err != nil || hours.contain(at.AddDate(0, 0, slices.Index(weekdays, strings.ToLower(moment[:3])))) != want {
					t.Errorf("%q at %s: want %v (%v)", c.text, moment, want, err)
				}
			}
		}
	}
	for _, text := range []string{"", "Mon", "8", "8-8", "24-3", "8-24:01", "8:60-10", "Monday 8-9", "Mon- 8-9", "Mon,,Tue 8-9", "8am-5pm"} {
		if _, err := ParseHours(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestForeignLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reading cpuReading
		var failure error
		meter := &foreignLoad{idle: time.Minute, read: func(context.Context) (cpuReading, error) { return reading, failure }}
		for _, c := range []struct {
			what      string
			after     time.Duration
			busy, own float64
			want      bool
		}{
			{"the time since boot", 0, 100, 0, false},
			{"our own load", time.Second, 100, 95, false},
			{"just under the share", time.Second, 100, 21, false},
			{"a fall in our own sum", time.Second, 50, -40, false},
			{"a foreign load", time.Second, 100, 19, true},
			{"a short lull", 59 * time.Second, 0, 0, true},
			{"the idle time", time.Second, 0, 0, false},
		} {
			time.Sleep(c.after)
			reading = cpuReading{reading.total + 100, reading.busy + c.busy, reading.own + c.own}
			if why, err := meter.sense(t.Context()); err != nil || (why != "") != c.want {
				t.Errorf("after %s: got %q, %v", c.what, why, err)
			}
		}
		failure = errors.New("unreadable")
		if _, err := meter.sense(t.Context()); !errors.Is(err, failure) {
			t.Errorf("got %v, want %v", err, failure)
		}
	})
}

// A sensor that answers at once the first time, and from then on after a delay.
func TestSlowSensorDoesNotFlap(t *testing.T) {
	const unknown = "unknown, because it does not answer"
	for delay, want := range map[time.Duration][]string{
		1500 * time.Millisecond: {""},
		5 * time.Second:         {"", unknown},
		time.Hour:               {"", unknown},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var next time.Duration
			sensor := Sensor{"it", func(ctx context.Context) (string, error) {
				select {
				case <-time.After(next):
				case <-ctx.Done():
				}
				next = delay
				return "", nil
			}}
			var wg sync.WaitGroup
			var reports []string
			Watch(ctx, &wg, []Sensor{sensor}, func(why string) { reports = append(reports, why) })
			wg.Wait()
			if got := slices.Compact(reports); !slices.Equal(got, want) {
				t.Errorf("with a delay of %s: got %q, want %q", delay, got, want)
			}
		})
	}
}

func TestPauseEndsByItself(t *testing.T) {
	t.Setenv("SHEAF_PAUSE_DIR", t.TempDir())
	for _, span := range []time.Duration{time.Hour, -time.Hour} {
		if err := Pause(time.Now().Add(span)); err != nil {
			t.Fatal(err)
		}
		if why, err := Paused().Sense(t.Context()); err != nil || (why != "") != (span > 0) {
			t.Errorf("paused for %s: got %q, %v", span, why, err)
		}
	}
}
