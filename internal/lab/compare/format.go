package compare

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
	// Shorter times are written in seconds, as papers write them.
	clockFrom = 10 * minute
)

// Number writes an estimate as in "1.04 ±0.01". One without spread has no "±", and is
// written in full if it has at most four decimals.
func (e Estimate) Number() string { return e.withUnit("") }

// Duration writes an estimate of seconds as in "18.25s", "12m04s ±3s" or "2d03h10m ±25m".
// One without spread is as exact as by Number, if it is under a day.
func (e Estimate) Duration() string { return e.duration(clockFrom) }

// duration writes seconds alone for a mean below from.
func (e Estimate) duration(from float64) string {
	spread := e.spread()
	switch {
	case e.Mean < from:
		return e.withUnit("s")
	case spread == 0 && e.Mean < day && isShort(e.Mean):
		return clock(e.Mean, true)
	}
	seconds := e.Mean < day && spread < 3*minute
	grain := 1.0
	if !seconds {
		grain = minute
	}
	mean := clock(math.Round(e.Mean/grain)*grain, seconds)
	switch {
	case spread == 0:
		return mean
	case spread < 1:
		return mean + " ±" + strconv.FormatFloat(spread, 'g', 1, 64) + "s"
	case spread < grain:
		return mean + " ±" + clock(math.Round(spread), true)
	}
	return mean + " ±" + clock(math.Round(spread/grain)*grain, seconds)
}

// spread is the half-width of the interval, or 0 if it is unknown or mere rounding error.
func (e Estimate) spread() float64 {
	if e.CI == nil || *e.CI <= 1e-9*math.Abs(e.Mean) {
		return 0
	}
	return *e.CI
}

func (e Estimate) withUnit(unit string) string {
	spread, size := e.spread(), math.Abs(e.Mean)
	if size >= 1e12 || size > 0 && size < 1e-4 {
		if spread == 0 {
			return fmt.Sprintf("%.3g%s", e.Mean, unit)
		}
		return fmt.Sprintf("%.3g%s ±%.1g%s", e.Mean, unit, spread, unit)
	}
	switch {
	case spread > 0:
		places := max(decimals(size, 3), decimals(spread, 1))
		return fmt.Sprintf("%.*f%s ±%.*f%s", places, e.Mean, unit, places, spread, unit)
	case isShort(e.Mean):
		return short(e.Mean) + unit
	}
	return fmt.Sprintf("%.*f%s", decimals(size, 4), e.Mean, unit)
}

// Significant rounds to so many significant digits, and drops zeros that end a fraction. Only
// a number below 1e-4, or from a million up, gets an exponent.
func Significant(x float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // it was just written
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}

// decimals says how many it takes to show that many significant digits of x.
func decimals(x float64, digits int) int {
	if x == 0 {
		return 0
	}
	return max(0, digits-1-int(math.Floor(math.Log10(x)+1e-9)))
}

// isShort says whether x has at most four decimals, but for rounding error.
func isShort(x float64) bool { return math.Abs(x*1e4-math.Round(x*1e4)) < 1e-4 }

func short(x float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 4, 64), "0"), ".")
}

// clock writes a time from its largest unit down to its minutes or seconds.
func clock(t float64, seconds bool) string {
	t = math.Round(t*1e4) / 1e4
	var text strings.Builder
	write := func(n float64, unit string) {
		if text.Len() > 0 && n < 10 {
			text.WriteByte('0')
		}
		text.WriteString(short(n) + unit)
	}
	for i, unit := range []float64{day, hour, minute} {
		if t >= unit || text.Len() > 0 {
			write(math.Floor(t/unit), "dhm"[i:i+1])
			t = math.Mod(t, unit)
		}
	}
	if seconds {
		write(t, "s")
	}
	return text.String()
}
