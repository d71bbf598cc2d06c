package compare

import (
	"encoding/json"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"sheaf/internal/lab/sim"
)

// Estimate is a figure's mean over the seeds.
type Estimate struct {
	Mean float64 `json:"mean"`
	// CI is the half-width of the 95% interval by Student's t. It is nil for one seed.
	CI *float64 `json:"ci95"`
}

// Row is what came of one entry. Its figures are those of sim.Result.
type Row struct {
	Case   string `json:"case,omitempty"`
	Policy string `json:"policy"`
	Seeds  int    `json:"seeds"`

	Jobs                Estimate `json:"jobs"`
	Tasks               Estimate `json:"tasks"`
	Workers             Estimate `json:"workers"`
	Makespan            Estimate `json:"makespan"`
	LowerBound          Estimate `json:"lower_bound"`
	TPCC                Estimate `json:"tpcc"`
	Work                Estimate `json:"work"`
	Waste               Estimate `json:"waste"`
	Utilisation         Estimate `json:"utilisation"`
	Copies              Estimate `json:"copies"`
	Evictions           Estimate `json:"evictions"`
	FromServer          Estimate `json:"bytes_from_server"`
	FromPeers           Estimate `json:"bytes_from_peers"`
	MeanWait            Estimate `json:"mean_wait"`
	MaxWait             Estimate `json:"max_wait"`
	ResponseTime        Estimate `json:"response_time"`
	MeanBoundedSlowdown Estimate `json:"mean_bounded_slowdown"`
	// These are nil if any seed has none.
	BalanceLevel    *Estimate `json:"balance_level"`
	EfficiencyLevel *Estimate `json:"efficiency_level"`
	PredictionError *Estimate `json:"prediction_error"`
	PredictionHeld  *Estimate `json:"prediction_held"`

	Order      string   `json:"order"`
	Users      []User   `json:"users,omitempty"`
	AllWaiting Estimate `json:"all_waiting"`

	// Relative is the makespan over that of the row with the least mean makespan among its
	// Rivals, paired by seed.
	Relative Estimate `json:"relative_makespan"`
	// Error names the earliest seed that failed, and why. Such a row has no figures.
	Error string `json:"error,omitempty"`
	// First is the result of the first seed, or nil if the row failed.
	First *sim.Result `json:"-"`
}

// MarshalJSON leaves out the figures of a failed row, lest a makespan of 0 pass for the best.
func (r Row) MarshalJSON() ([]byte, error) {
	if r.Error == "" {
		type plain Row
		return json.Marshal(plain(r))
	}
	return json.Marshal(struct {
		Case   string `json:"case,omitempty"`
		Policy string `json:"policy"`
		Seeds  int    `json:"seeds"`
		Error  string `json:"error"`
	}{r.Case, r.Policy, r.Seeds, r.Error})
}

// Rivals groups the indices of rows that are measured against each other: those of each
// case, or all of them if each case has just one.
func Rivals(rows []Row) [][]int {
	var groups [][]int
	byCase := map[string]int{}
	for i, row := range rows {
		g, seen := byCase[row.Case]
		if !seen {
			g, byCase[row.Case] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[g] = append(groups[g], i)
	}
	if len(rows) > 1 && len(groups) == len(rows) {
		return [][]int{slices.Concat(groups...)}
	}
	return groups
}

func summarise(results []*sim.Result) Row {
	of := func(figure func(*sim.Result) float64) Estimate {
		samples := make([]float64, len(results))
		for i, r := range results {
			samples[i] = figure(r)
		}
		return estimate(samples)
	}
	optional := func(figure func(*sim.Result) *float64) *Estimate {
		if slices.ContainsFunc(results, func(r *sim.Result) bool { return figure(r) == nil }) {
			return nil
		}
		return new(of(func(r *sim.Result) float64 { return *figure(r) }))
	}
	return Row{
		Order: results[0].Order, Users: summariseUsers(results),
		Jobs:                of(func(r *sim.Result) float64 { return float64(r.Jobs) }),
		Tasks:               of(func(r *sim.Result) float64 { return float64(r.Tasks) }),
		Workers:             of(func(r *sim.Result) float64 { return float64(r.Workers) }),
		Makespan:            of(func(r *sim.Result) float64 { return r.Makespan }),
		LowerBound:          of(func(r *sim.Result) float64 { return r.LowerBound }),
		TPCC:                of(func(r *sim.Result) float64 { return r.TPCC }),
		Work:                of(func(r *sim.Result) float64 { return r.Work }),
		Waste:               of(func(r *sim.Result) float64 { return r.Waste }),
		Utilisation:         of(func(r *sim.Result) float64 { return r.Utilisation }),
		Copies:              of(func(r *sim.Result) float64 { return float64(r.Copies) }),
		Evictions:           of(func(r *sim.Result) float64 { return float64(r.Evictions) }),
		FromServer:          of(func(r *sim.Result) float64 { return r.FromServer }),
		FromPeers:           of(func(r *sim.Result) float64 { return r.FromPeers }),
		MeanWait:            of(func(r *sim.Result) float64 { return r.MeanWait }),
		MaxWait:             of(func(r *sim.Result) float64 { return r.MaxWait }),
		ResponseTime:        of(func(r *sim.Result) float64 { return r.ResponseTime }),
		MeanBoundedSlowdown: of(func(r *sim.Result) float64 { return r.MeanBoundedSlowdown }),
		BalanceLevel:        optional(func(r *sim.Result) *float64 { return r.BalanceLevel }),
		EfficiencyLevel:     optional(func(r *sim.Result) *float64 { return r.EfficiencyLevel }),
		PredictionError:     optional(func(r *sim.Result) *float64 { return r.PredictionError }),
		PredictionHeld:      optional(func(r *sim.Result) *float64 { return r.PredictionHeld }),
		AllWaiting:          of(func(r *sim.Result) float64 { return r.AllWaiting }),
		First:               results[0],
	}
}

// relate sets Relative in those of some rivals that did not fail. Of equals, the first is
// the best.
func relate(rows []Row, runs []series, rivals []int) {
	rivals = slices.DeleteFunc(rivals, func(i int) bool { return rows[i].Error != "" })
	if len(rivals) == 0 {
		return
	}
	best := rivals[0]
	for _, i := range rivals {
		if rows[i].Makespan.Mean < rows[best].Makespan.Mean {
			best = i
		}
	}
	const instant = 1e-9 // keeps the ratio finite when a workload takes no time
	for _, i := range rivals {
		ratios := make([]float64, len(runs[i].results))
		for seed, r := range runs[i].results {
			ratios[seed] = max(r.Makespan, instant) / max(runs[best].results[seed].Makespan, instant)
		}
		rows[i].Relative = estimate(ratios)
	}
}

func estimate(samples []float64) Estimate {
	if len(samples) == 1 {
		return Estimate{Mean: samples[0]}
	}
	// Summing would add rounding errors to a figure that does not depend on the seed.
	if slices.Min(samples) == slices.Max(samples) {
		return Estimate{Mean: samples[0], CI: new(0.0)}
	}
	n := float64(len(samples))
	mean, deviation := stat.MeanStdDev(samples, nil)
	t := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975)
	return Estimate{Mean: mean, CI: new(t * deviation / math.Sqrt(n))}
}
