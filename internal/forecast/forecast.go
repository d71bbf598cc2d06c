package forecast

import (
	"math"
	"slices"
)

// Forecast is what a history says of the future. It never changes, so it is safe to share.
type Forecast struct {
	now, start            float64
	workers, slots, power *outlook
	survival              survival
}

// Band is a forecast quantity. About 80% of outcomes lie from Low to High.
type Band struct{ Mean, Low, High float64 }

// Predict makes a forecast from the last five weeks of a history, in time linear in its size.
// It keeps no reference to the history.
func Predict(h History) *Forecast {
	start := max(h.Start(), h.Now-remembered)
	f := &Forecast{now: h.Now, start: start, survival: fitSurvival(h, start)}
	f.workers, f.slots, f.power = fitOutlooks(h, start, f.survival.rate > 0)
	return f
}

// Pool is the forecast for a moment. It is the present at the history's Now, and fades into the
// pool's usual rhythm. Power is the sum of slots times speed.
func (f *Forecast) Pool(at float64) (workers, slots, power Band) {
	ahead := ticks(at - f.now)
	return f.workers.at(ahead), f.slots.at(ahead), f.power.at(ahead)
}

// Stay is the probability that a machine, available without a break since one time and still at
// from, stays so until to. The machine is an index in the history, and any other is a newcomer.
func (f *Forecast) Stay(machine int, since, from, to float64) float64 {
	return f.survival.stay(machine, since, from, to)
}

// NextPeriod is the mean number of workers forecast for the quarter of a day that follows the
// present one.
func (f *Forecast) NextPeriod() float64 {
	const n = Period / tick
	begins, sum := (math.Floor(f.now/Period)+1)*Period, 0.0
	for i := range int(n) {
		sum += f.workers.at(ticks(begins-f.now) + float64(i) + 0.5).Mean
	}
	return sum / n
}

// Basis is what the forecast of the number of workers rests on.
type Basis struct {
	// History is the length of what was used.
	History float64
	// Weights are the shares of the rival rhythms in auto's blend, by name. There are none while
	// the forecast is just the present.
	Weights map[string]float64
	// HourError and DayError are the root mean square errors that far ahead, on the history.
	// They are known if Scored.
	HourError, DayError float64
	Scored              bool
}

// Basis explains the forecast.
func (f *Forecast) Basis() Basis {
	b := Basis{History: f.now - f.start, Weights: map[string]float64{}}
	for i, weight := range f.workers.weights {
		b.Weights[rhythmNames[i]] = weight
	}
	if b.Scored = len(b.Weights) > 0 && b.History >= 2*day; b.Scored {
		b.HourError, b.DayError = f.workers.misses[slices.Index(lags[:], hour/tick)], f.workers.misses[len(lags)-1]
	}
	return b
}

// ticks converts seconds, and keeps the result where it is safe to index by.
func ticks(seconds float64) float64 {
	const most = 1 << 30
	switch t := seconds * (1 / tick); {
	case t > most:
		return most
	case t > 0:
		return t
	}
	return 0
}
