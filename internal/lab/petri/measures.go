package petri

import (
	"math"
	"slices"
)

// Flow is the traffic through the whole model, a class or a resource.
type Flow struct {
	// MeanTokens is the mean number of tasks, waiting or running.
	MeanTokens float64 `json:"mean_tokens"`
	Throughput float64 `json:"throughput"`
	// ResponseTime is MeanTokens / Throughput, or nil if no task finishes.
	ResponseTime *float64 `json:"response_time"`
}

// Measures are the figures for the whole model.
type Measures struct {
	Flow
	// Rejection is the share of arrivals that find no room, or nil if a simulation saw none arrive.
	Rejection *float64 `json:"rejection"`
	// BalanceLevel is 1 / the variance of the resources' MeanTokens, and EfficiencyLevel
	// that over ResponseTime. Both are nil at zero variance.
	BalanceLevel    *float64 `json:"balance_level"`
	EfficiencyLevel *float64 `json:"efficiency_level"`
}

// Class is the figures for one priority class, over all resources.
type Class struct {
	Name    string  `json:"name"`
	Arrival float64 `json:"arrival"`
	Measures
}

// Resource is the figures for one resource, over all classes.
type Resource struct {
	Service float64 `json:"service"`
	Flow
	// Utilisation is the share of the time that it is busy.
	Utilisation float64 `json:"utilisation"`
}

// resolution is the spread of mean queue lengths, relative to their mean, that is put
// down to the solvers' rounding.
const resolution = 1e-9

// ratio is nil where the quotient is no number, which JSON could not carry.
func ratio(a, b float64) *float64 {
	q := a / b
	if math.IsNaN(q) || math.IsInf(q, 0) {
		return nil
	}
	return &q
}

func newFlow(tokens, throughput float64) Flow {
	return Flow{MeanTokens: tokens, Throughput: throughput, ResponseTime: ratio(tokens, throughput)}
}

// flows has each resource's traffic in some classes. Resources that the net cannot tell
// apart have the same true means, so they share one estimate: otherwise a simulation's
// noise would pass for imbalance.
func (m *Model) flows(t *tally, classes []class) []Flow {
	type kind struct{ service, match float64 }
	type pool struct{ time, tokens, served float64 }
	kindOf := func(j int) kind {
		if m.params.Policy == System {
			return kind{service: m.params.Service[j]}
		}
		return kind{m.params.Service[j], m.params.Match[j]}
	}
	pools := map[kind]pool{}
	for j := range m.params.Service {
		p := pools[kindOf(j)]
		p.time += t.time
		for _, c := range classes {
			p.tokens += t.tokens[c.queue[j]]
			p.served += t.firings[c.serve[j]]
		}
		pools[kindOf(j)] = p
	}
	flows := make([]Flow, len(m.params.Service))
	for j := range flows {
		p := pools[kindOf(j)]
		flows[j] = newFlow(p.tokens/p.time, p.served/p.time)
	}
	return flows
}

// measure sums up some classes.
func (m *Model) measure(t *tally, classes []class) Measures {
	var tokens, throughput, arrived, rejected, variance float64
	flows := m.flows(t, classes)
	for _, f := range flows {
		tokens, throughput = tokens+f.MeanTokens, throughput+f.Throughput
	}
	for _, c := range classes {
		arrived, rejected = arrived+t.firings[c.arrive], rejected+t.firings[c.reject]
	}
	result := Measures{Flow: newFlow(tokens, throughput), Rejection: ratio(rejected, arrived)}

	count := float64(len(flows))
	mean := tokens / count
	for _, f := range flows {
		variance += (f.MeanTokens - mean) * (f.MeanTokens - mean) / count
	}
	if math.Sqrt(variance) > resolution*mean {
		result.BalanceLevel = ratio(1, variance)
		if result.ResponseTime != nil {
			result.EfficiencyLevel = ratio(1/variance, *result.ResponseTime)
		}
	}
	return result
}

// margins has the half-width of each measure's 95% confidence interval. It takes them
// from the jackknife over batches, since most measures are ratios and not means.
func (m *Model) margins(tallies []*tally) Measures {
	partial := make([]Measures, len(tallies))
	for omitted := range tallies {
		rest := m.net.newTally()
		for i, t := range tallies {
			if i != omitted {
				rest.add(t)
			}
		}
		partial[omitted] = m.measure(rest, m.classes)
	}
	margin := func(field func(Measures) *float64) *float64 {
		var values []float64
		for _, p := range partial {
			if field(p) == nil {
				return nil
			}
			values = append(values, *field(p))
		}
		n := float64(len(values))
		return new(studentT * math.Sqrt(covariation(values, 0)*(n-1)/n))
	}
	return Measures{
		Flow: Flow{
			MeanTokens:   *margin(func(p Measures) *float64 { return &p.MeanTokens }),
			Throughput:   *margin(func(p Measures) *float64 { return &p.Throughput }),
			ResponseTime: margin(func(p Measures) *float64 { return p.ResponseTime }),
		},
		Rejection:       margin(func(p Measures) *float64 { return p.Rejection }),
		BalanceLevel:    margin(func(p Measures) *float64 { return p.BalanceLevel }),
		EfficiencyLevel: margin(func(p Measures) *float64 { return p.EfficiencyLevel }),
	}
}

// settled reports whether the batches look independent, as the margins assume. Queues
// that are still filling make each batch resemble the one before. Independent batches
// reach a correlation of 0.5 about once in a thousand runs. A drift too slow to show in
// the whole run is ruled out by wanting each batch to outlast the slowest transition.
func (m *Model) settled(tallies []*tally) bool {
	means := make([]float64, len(tallies))
	slowest := min(slices.Min(m.params.Arrival), slices.Min(m.params.Service))
	for i, t := range tallies {
		if t.time*slowest < 1 {
			return false
		}
		means[i] = m.measure(t, m.classes).MeanTokens
	}
	return covariation(means, 1) <= 0.5*covariation(means, 0)
}

// covariation sums the products of deviations from the mean that lie lag apart.
func covariation(values []float64, lag int) float64 {
	mean, sum := total(values)/float64(len(values)), 0.0
	for i := lag; i < len(values); i++ {
		sum += (values[i] - mean) * (values[i-lag] - mean)
	}
	return sum
}
