package forecast

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Limits that keep an evaluation to seconds.
const (
	minPeriod  = 60.0
	maxPeriods = 500_000
	maxCells   = 200_000_000 // machines times periods
)

// Evaluation is how well each forecaster foresaw the available share of a pool, period by period.
type Evaluation struct {
	Workers int `json:"workers"`
	// Periods is how many were scored. Empty ones, in which nobody was available, have no
	// percentage error, and count only toward RMSE.
	Periods int `json:"periods"`
	Empty   int `json:"empty_periods"`
	// MAPE is the mean absolute error, in percent of the actual share. RMSE is in percent of the pool.
	MAPE map[string]float64 `json:"mape"`
	RMSE map[string]float64 `json:"rmse"`
	// Weights are the forecasters' shares in auto at the end.
	Weights map[string]float64 `json:"auto_weights"`
	// These are fitted on the whole history, for each period of the day that allows it.
	Blume        []Regression `json:"blume"`
	BlumeWorkers []Regression `json:"blume_workers"`
}

// Evaluate forecasts each whole period after the warm-up from all that came before it. Periods
// begin at midnight, and the first is the one that begins nearest to the history's start.
func Evaluate(h History, period, warmup float64) (*Evaluation, error) {
	if perDay := day / period; !(period >= minPeriod) || perDay != math.Trunc(perDay) {
		return nil, fmt.Errorf("the period is %s, and must divide a day and be at least a minute, such as 30m, 6h or 24h", written(period))
	}
	start := math.Round(h.Start()/period) * period
	n, skipped := math.Floor((h.Now-start)/period), max(math.Ceil(warmup/period), 1)
	switch {
	case h.Start() == h.Now:
		return nil, errors.New("no worker is ever available")
	case n < 2:
		return nil, fmt.Errorf("the history lasts %s, and needs two whole periods of %s: shorten the period", written(h.Now-h.Start()), written(period))
	case skipped >= n:
		return nil, fmt.Errorf("a warm-up of %s leaves no period to score: make it at most %s", written(warmup), written((n-1)*period))
	case n > maxPeriods || n*float64(len(h.Machines)) > maxCells:
		return nil, fmt.Errorf("the history has %.0f periods, and the limit for so many workers is %d: lengthen the period, and check that times are in seconds",
			n, min(maxPeriods, maxCells/len(h.Machines)))
	}
	p := cut(h, start, period, int(n))
	e := &Evaluation{Workers: len(h.Machines), Periods: int(n - skipped), MAPE: map[string]float64{}, RMSE: map[string]float64{}}
	for _, f := range p.forecastAll(e) {
		e.score(f.name, p.workers[int(skipped):], f.values[int(skipped):])
	}
	return e, nil
}

func written(seconds float64) string {
	if hours := seconds / hour; hours == math.Trunc(hours) || hours > 1000 {
		return fmt.Sprintf("%.0fh", hours)
	}
	return time.Duration(seconds * float64(time.Second)).String()
}

// forecaster is a forecast for every period.
type forecaster struct {
	name   string
	values []float64
}

// forecastAll runs every forecaster, auto last, and notes their final state in the evaluation.
func (p *periods) forecastAll(e *Evaluation) (all []forecaster) {
	rhythms := findRhythms(p.workers, p.perDay, 0)
	for i, rhythm := range rhythms {
		all = append(all, forecaster{rhythmNames[i], rhythm}, forecaster{rhythmNames[i] + "-corrected", p.corrected(rhythm)})
	}
	last := recall(p.workers, 1, 1, rhythms[0])
	yesterday := recall(p.workers, p.perDay, 1, last)
	blume, blumeFits := p.blume(yesterday)
	blumeWorkers, workerFits := p.blumeWorkers(yesterday)
	e.Blume, e.BlumeWorkers = p.regressions(blumeFits, true), p.regressions(workerFits, false)
	all = append(all,
		forecaster{"last", last}, forecaster{"last-week", recall(p.workers, 7*p.perDay, 1, yesterday)},
		forecaster{"seasonal-ratio", p.seasonalRatio(last)},
		forecaster{"blume", blume}, forecaster{"blume-workers", blumeWorkers}, forecaster{"vasicek", p.vasicek(yesterday)})
	rivals := make([][]float64, len(all))
	for i, f := range all {
		rivals[i] = f.values
	}
	// Until a day has gone round, most rivals only repeat their fallbacks or the first period.
	auto, weights := blend(p.workers, rivals, p.perDay, 1, p.perDay+2)
	e.Weights = map[string]float64{}
	for i, f := range all {
		e.Weights[f.name] = weights[i]
	}
	return append(all, forecaster{"auto", auto})
}

// regressions reports on fits in order of the time of day. Those of the pool's series are in
// workers, and become shares.
func (p *periods) regressions(fits []sums, series bool) []Regression {
	out, first := []Regression{}, int(math.Round(math.Mod(p.start, day)/p.length))
	for i := range fits {
		fit := fits[(i-first+len(fits))%len(fits)]
		if n := float64(len(p.machines)); series {
			fit = sums{fit.n, fit.x / n, fit.y / n, fit.xx / (n * n), fit.xy / (n * n), fit.yy / (n * n)}
		}
		if r, ok := fit.regression(series); ok {
			r.Begins = float64(i) * p.length
			out = append(out, r)
		}
	}
	return out
}

func (e *Evaluation) score(name string, actual, forecast []float64) {
	var relative, squares float64
	e.Empty = 0
	for t, y := range actual {
		if squares += square(forecast[t] - y); y > 0 {
			relative += math.Abs(forecast[t]-y) / y
		} else {
			e.Empty++
		}
	}
	if e.RMSE[name] = 100 * math.Sqrt(squares/float64(e.Periods)) / float64(e.Workers); e.Empty < e.Periods {
		e.MAPE[name] = 100 * relative / float64(e.Periods-e.Empty)
	}
}
