package petri

import (
	"context"
	"errors"
	"fmt"
)

// Limits on a solution.
const (
	// MaxStates is the size of the largest Markov chain that is solved exactly.
	MaxStates = 300_000

	DefaultEvents = 4_000_000
	MinEvents     = 10_000
	MaxEvents     = 1_000_000_000
)

// Options say how to simulate, if it comes to that.
type Options struct {
	// Simulate skips the exact solution.
	Simulate bool
	Seed     uint64
	// Events is how many arrivals and completions to measure, from MinEvents to MaxEvents.
	Events int
}

// Result is a model's steady state. Times are in the unit that the rates are per.
type Result struct {
	Policy string `json:"policy"`
	// Method is "exact" with the number of States, or "simulation" with Simulation.
	Method     string      `json:"method"`
	States     int         `json:"states,omitempty"`
	Simulation *Simulation `json:"simulation,omitempty"`
	Measures
	Classes   []Class    `json:"classes"`
	Resources []Resource `json:"resources"`
}

// Simulation says how a Result was estimated, and how well.
type Simulation struct {
	// Reason says why there is no exact solution.
	Reason string `json:"reason"`
	Seed   uint64 `json:"seed"`
	Events int    `json:"events"`
	WarmUp int    `json:"warm_up"`
	// Margin has the half-widths of the 95% confidence intervals.
	Margin Measures `json:"margin"`
	// Settled is false if the run was too short for the figures and margins to be trusted.
	Settled bool `json:"settled"`
}

// Solve finds the steady state. The same model and options give the same result. It
// fails only if the context ends.
func (m *Model) Solve(ctx context.Context, o Options) (*Result, error) {
	if o.Simulate {
		return m.estimate(ctx, o, "it was asked for")
	}
	if m.states() > MaxStates {
		return m.estimate(ctx, o, fmt.Sprintf("the Markov chain has more than %d states", MaxStates))
	}
	c, err := m.net.explore(ctx)
	if err != nil {
		return nil, err
	}
	probability, err := c.steadyState(ctx)
	if errors.Is(err, errNoConvergence) {
		return m.estimate(ctx, o, "the Markov chain converges too slowly")
	} else if err != nil {
		return nil, err
	}
	result := m.result(m.net.expect(c, probability))
	result.Method, result.States = "exact", len(probability)
	return result, nil
}

func (m *Model) estimate(ctx context.Context, o Options, reason string) (*Result, error) {
	perBatch := (o.Events + batches - 1) / batches
	tallies, err := m.net.simulate(ctx, o.Seed, perBatch)
	if err != nil {
		return nil, err
	}
	whole := m.net.newTally()
	for _, t := range tallies {
		whole.add(t)
	}
	result := m.result(whole)
	result.Method = "simulation"
	result.Simulation = &Simulation{
		Reason: reason, Seed: o.Seed, Events: perBatch * batches, WarmUp: perBatch * warmUpBatches,
		Margin: m.margins(tallies), Settled: m.settled(tallies),
	}
	return result, nil
}

func (m *Model) result(t *tally) *Result {
	r := &Result{Policy: m.params.Policy, Measures: m.measure(t, m.classes)}
	for i, c := range m.classes {
		r.Classes = append(r.Classes, Class{Name: c.name, Arrival: m.params.Arrival[i], Measures: m.measure(t, m.classes[i:i+1])})
	}
	for j, f := range m.flows(t, m.classes) {
		service := m.params.Service[j]
		r.Resources = append(r.Resources, Resource{Service: service, Flow: f, Utilisation: min(1, f.Throughput/service)})
	}
	return r
}
