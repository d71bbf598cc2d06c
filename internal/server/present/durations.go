package present

import (
	"math"
	"time"

	"sheaf/client"
	"sheaf/internal/clientx"
)

const (
	durationBins = 30
	// Bins are logarithmic if the longest task took so many times the median, which equal steps would crowd into the first few.
	wideSpread = 10
)

// Durations sums up how long some tasks took, which it takes sorted.
func Durations(taken []time.Duration) clientx.Durations {
	n := len(taken)
	if n == 0 {
		return clientx.Durations{Bins: []int64{}}
	}
	d := clientx.Durations{Count: int64(n), Min: Seconds(taken[0]), Median: Seconds(taken[(n-1)/2]), P90: Seconds(taken[(9*n-1)/10]), Max: Seconds(taken[n-1])}
	if d.Min == d.Max {
		d.Bins = []int64{d.Count}
		return d
	}
	scale := func(s client.Seconds) float64 { return float64(s) }
	if d.Logarithmic = d.Min > 0 && d.Max > wideSpread*d.Median; d.Logarithmic {
		scale = func(s client.Seconds) float64 { return math.Log(float64(s)) }
	}
	d.Bins = make([]int64, durationBins)
	low, width := scale(d.Min), (scale(d.Max)-scale(d.Min))/durationBins
	for _, t := range taken {
		d.Bins[min(int((scale(Seconds(t))-low)/width), durationBins-1)]++
	}
	return d
}
