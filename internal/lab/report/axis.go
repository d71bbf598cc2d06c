package report

import (
	"math"
	"strconv"

	"sheaf/internal/lab/compare"
)

// percent is a place or a length across a chart. Charts are laid out in it, and not scaled,
// so that text and patterns keep their size on any screen.
type percent float64

func (p percent) String() string { return trimmed(float64(p), 2) + "%" }

// axis is a time axis from 0.
type axis struct {
	end   float64
	Ticks []tick
}

type tick struct {
	X     percent
	Label string
}

// maxSteps is as many as leave room for their labels on a phone.
const maxSteps = 5

func newAxis(end float64) axis {
	if end <= 0 {
		end = 1
	}
	a := axis{end: end, Ticks: []tick{{0, "0"}}}
	step, unit, name := timeStep(end / (maxSteps + 0.5))
	for i := 1.0; i*step <= end*(1+1e-9); i++ {
		a.Ticks = append(a.Ticks, tick{a.at(i * step), strconv.FormatFloat(i*step/unit, 'g', 6, 64) + " " + name})
	}
	return a
}

func (a axis) at(t float64) percent { return percent(100 * min(max(t/a.end, 0), 1)) }

// timeStep finds the shortest round step of at least some seconds, and the unit to write it in.
func timeStep(least float64) (step, unit float64, name string) {
	if least <= 10 {
		return roundUp(least), 1, "s"
	}
	for _, u := range []struct {
		name    string
		seconds float64
		steps   []float64
	}{
		{"s", 1, []float64{15, 20, 30}},
		{"min", 60, []float64{1, 2, 5, 10, 15, 20, 30}},
		{"h", 3600, []float64{1, 2, 3, 4, 6, 12}},
	} {
		for _, n := range u.steps {
			if n*u.seconds >= least {
				return n * u.seconds, u.seconds, u.name
			}
		}
	}
	const day = 86400
	return roundUp(max(least/day, 1)) * day, day, "d"
}

// roundUp raises x to 1, 2 or 5 times a power of ten.
func roundUp(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, n := range []float64{1, 2, 5} {
		if n*power >= x {
			return n * power
		}
	}
	return 10 * power
}

func trimmed(x float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(x*scale)/scale, 'f', -1, 64)
}

func duration(seconds float64) string { return compare.Estimate{Mean: seconds}.Duration() }
