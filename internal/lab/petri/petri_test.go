package petri

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"
)

var policies = []string{System, Application, Reflective}

func build(t *testing.T, p Params) *Model {
	t.Helper()
	m, err := New(p)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func solve(t *testing.T, p Params, o Options) *Result {
	t.Helper()
	r, err := build(t, p).Solve(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := json.Marshal(r); err != nil {
		t.Fatalf("%+v: %v", p, err)
	}
	return r
}

func within(t *testing.T, what string, got, want, margin float64) {
	t.Helper()
	if math.IsNaN(got) || math.Abs(got-want) > margin {
		t.Errorf("%s is %.14g, want %.14g ± %.2g", what, got, want, margin)
	}
}

func equal(t *testing.T, what string, got, want float64) {
	t.Helper()
	within(t, what, got, want, 1e-10*want+negligible)
}

// mm1k is the closed form for one queue.
func mm1k(load float64, room int) (tokens, full float64) {
	if load > 1 { // the free places behave as a queue with the inverse load
		free, _ := mm1k(1/load, room)
		return float64(room) - free, (1 - 1/load) / (1 - math.Pow(load, -float64(room+1)))
	}
	var sum float64
	for n := range room + 1 {
		full = math.Pow(load, float64(n))
		sum, tokens = sum+full, tokens+float64(n)*full
	}
	return tokens / sum, full / sum
}

func TestKnownAnswer(t *testing.T) {
	for _, policy := range policies {
		r := solve(t, Params{Arrival: []float64{4}, Service: []float64{5}, Room: 10, Policy: policy, BA: 1}, Options{})
		within(t, "mean tokens", r.MeanTokens, 2.966314, 1e-6)
		within(t, "throughput", r.Throughput, 3.906029, 1e-6)
		within(t, "response time", *r.ResponseTime, 0.759420, 1e-6)
		within(t, "rejection", *r.Rejection, 0.023493, 1e-6)
	}
}

func TestOneQueueAtAnyLoad(t *testing.T) {
	for _, load := range []float64{1e-6, 0.5, 1, 1.001, 3, 1e6} {
		for _, room := range []int{1, 7, 5000} {
			r := solve(t, Params{Arrival: []float64{load}, Service: []float64{1}, Room: room, Policy: System}, Options{})
			tokens, full := mm1k(load, room)
			equal(t, "mean tokens", r.MeanTokens, tokens)
			equal(t, "rejection", *r.Rejection, full)
		}
	}
}

// With room for one, every policy is Erlang's loss system. This one is solved by iteration.
func TestErlangLoss(t *testing.T) {
	const resources, load = 12, 9.0
	loss := 1.0
	for n := 1.0; n <= resources; n++ {
		loss = load * loss / (n + load*loss)
	}
	for _, policy := range policies {
		p := Params{Arrival: []float64{load}, Service: slices.Repeat([]float64{1}, resources), Room: 1, Policy: policy, BA: 0.5}
		for j := range resources {
			p.Match = append(p.Match, float64(j/2))
		}
		equal(t, policy, *solve(t, p, Options{}).Rejection, loss)
	}
}

func TestPreemptivePriority(t *testing.T) {
	// The room is so large that the formulas for unbounded queues hold.
	r := solve(t, Params{Arrival: []float64{1, 2}, Service: []float64{6}, Room: 60, Policy: System}, Options{})
	equal(t, "high response time", *r.Classes[0].ResponseTime, 1.0/(6-1))
	equal(t, "low response time", *r.Classes[1].ResponseTime, 1.0/6/((1-1.0/6)*(1-3.0/6)))
	equal(t, "utilisation", r.Resources[0].Utilisation, 0.5)
}

func TestStarvedClassHasNoResponseTime(t *testing.T) {
	r := solve(t, Params{Arrival: []float64{1e6, 1}, Service: []float64{1}, Room: 50, Policy: System}, Options{})
	if low := r.Classes[1]; low.ResponseTime != nil || low.Throughput != 0 {
		t.Errorf("the low class has %+v", low)
	}
}

func TestBestMatchSeesEveryArrival(t *testing.T) {
	r := solve(t, Params{Arrival: []float64{4}, Service: []float64{5, 3}, Match: []float64{-1, 2}, Room: 6, Policy: Application}, Options{})
	tokens, _ := mm1k(4.0/3, 6)
	equal(t, "mean tokens", r.Resources[1].MeanTokens, tokens)
	half := (tokens - r.Resources[0].MeanTokens) / 2
	equal(t, "balance level", *r.BalanceLevel, 1/(half*half))
	equal(t, "efficiency level", *r.EfficiencyLevel, *r.BalanceLevel*r.Throughput/r.MeanTokens)
}

func TestDispatch(t *testing.T) {
	for _, c := range []struct {
		policy    string
		ba        float64
		high, low []int32
		want      []string
	}{
		{System, 0, []int32{0, 1, 0}, []int32{2, 0, 1}, []string{"system_high_1", "system_high_2"}},
		{System, 0, []int32{2, 1, 2}, []int32{0, 2, 0}, []string{"system_high_1"}},
		{System, 0, []int32{2, 2, 2}, []int32{0, 0, 0}, []string{"reject_high"}},
		{Application, 0, []int32{1, 0, 0}, []int32{2, 0, 0}, []string{"application_high_0"}},
		{Application, 0, []int32{2, 1, 0}, []int32{0, 0, 0}, []string{"application_high_1", "application_high_2"}},
		{Reflective, 1, []int32{1, 0, 0}, []int32{0, 0, 0}, []string{"application_high_0"}},
		{Reflective, 1, []int32{1, 0, 0}, []int32{0, 1, 0}, []string{"system_high_2"}},
		{Reflective, 1.1, []int32{1, 0, 0}, []int32{0, 1, 0}, []string{"application_high_0"}},
	} {
		n := &build(t, Params{Arrival: []float64{1, 1}, Service: []float64{2, 1, 1}, Room: 2, Policy: c.policy, BA: c.ba}).net
		at := make(marking, len(n.places))
		copy(at, slices.Concat(c.high, c.low))
		if counter := slices.Index(n.places, "tasks"); counter >= 0 {
			for _, tokens := range at[:counter] {
				at[counter] += tokens
			}
		}
		n.transitions[n.timed[0]].fire(at, 1)
		set, _ := n.conflict(at, nil)
		var got []string
		for _, id := range set {
			got = append(got, n.transitions[id].name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if got := threshold(0.07, 100); got != 7 {
		t.Errorf("7 tasks on 100 resources reach a BA of 0.07, but the threshold is %d", got)
	}
}

func TestSolversAgree(t *testing.T) {
	for _, policy := range policies {
		for _, arrival := range [][]float64{{4, 1}, {0.01, 0.001}, {200, 3}} {
			m := build(t, Params{Arrival: arrival, Service: []float64{5, 3, 0.1}, Room: 2, Policy: policy, BA: 1})
			c, err := m.net.explore(t.Context())
			if err != nil || float64(len(c.markings)) != m.states() {
				t.Fatalf("%s: not %g states: %v", policy, m.states(), err)
			}
			direct, err1 := c.eliminate(t.Context(), c.bandwidth())
			iterated, err2 := c.iterate(t.Context(), maxSweepWork)
			if err := errors.Join(err1, err2); err != nil {
				t.Fatal(err)
			}
			for state := range direct {
				equal(t, policy, iterated[state], direct[state])
			}
			if _, err := c.iterate(t.Context(), 1); !errors.Is(err, errNoConvergence) {
				t.Errorf("with no budget: %v", err)
			}
		}
	}
}

func TestSimulationAgreesWithExactSolution(t *testing.T) {
	for _, policy := range policies {
		p := Params{Arrival: []float64{4, 3}, Service: []float64{5, 3, 1}, Room: 2, Policy: policy, BA: 1}
		o := Options{Simulate: true, Seed: 1, Events: 200_000}
		want, got := solve(t, p, Options{}), solve(t, p, o)
		margin := got.Simulation.Margin
		within(t, "mean tokens", got.MeanTokens, want.MeanTokens, 2*margin.MeanTokens)
		within(t, "throughput", got.Throughput, want.Throughput, 2*margin.Throughput)
		within(t, "response time", *got.ResponseTime, *want.ResponseTime, 2**margin.ResponseTime)
		within(t, "rejection", *got.Rejection, *want.Rejection, 2**margin.Rejection)
		within(t, "balance level", *got.BalanceLevel, *want.BalanceLevel, 2**margin.BalanceLevel)
		if !got.Simulation.Settled || !reflect.DeepEqual(got, solve(t, p, o)) {
			t.Errorf("%s is unsettled, or differs for one seed", policy)
		}
	}
}

func TestMarginsCoverTheTruth(t *testing.T) {
	p := Params{Arrival: []float64{4}, Service: []float64{5}, Room: 10, Policy: System}
	want, _ := mm1k(0.8, 10)
	covered := 0
	for seed := range uint64(200) {
		r := solve(t, p, Options{Simulate: true, Seed: seed, Events: 20_000})
		if math.Abs(r.MeanTokens-want) <= r.Simulation.Margin.MeanTokens {
			covered++
		}
	}
	t.Logf("%d of 200 intervals hold the true mean", covered)
	within(t, "coverage", float64(covered), 190, 8)
}

func TestFillingQueuesAreNotSettled(t *testing.T) {
	r := solve(t, Params{Arrival: []float64{2}, Service: []float64{1}, Room: MaxRoom, Policy: System}, Options{Events: MinEvents})
	if r.Simulation == nil || r.Simulation.Settled {
		t.Errorf("got %+v", r.Simulation)
	}
}

func TestUnseenClassIsNotSettled(t *testing.T) {
	r := solve(t, Params{Arrival: []float64{1, 1e-5}, Service: []float64{2}, Room: 2, Policy: System}, Options{Simulate: true, Events: MinEvents})
	if r.Simulation.Settled || r.Classes[1].Rejection != nil {
		t.Errorf("got %+v and %+v", r.Simulation, r.Classes[1])
	}
}

func TestEqualResourcesHaveNoBalanceLevel(t *testing.T) {
	for _, policy := range policies {
		for _, simulate := range []bool{false, true} {
			p := Params{Arrival: []float64{0.7, 0.1}, Service: []float64{0.3, 0.3, 0.3}, Room: 2, Policy: policy, BA: 1}
			r := solve(t, p, Options{Simulate: simulate, Events: MinEvents})
			if r.BalanceLevel != nil || r.EfficiencyLevel != nil || r.Classes[1].BalanceLevel != nil {
				t.Errorf("%s, %s: %+v", policy, r.Method, r.Measures)
			}
		}
	}
	// These differ in a matching value that so low a BA never consults: only rounding parts them.
	r := solve(t, Params{Arrival: []float64{0.7}, Service: []float64{0.3, 0.3}, Match: []float64{1, 2}, Room: 9, Policy: Reflective, BA: 0.1}, Options{})
	if r.BalanceLevel != nil {
		t.Errorf("rounding gives a balance level of %g", *r.BalanceLevel)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m := build(t, Params{Arrival: []float64{4}, Service: []float64{5}, Room: 10, Policy: System})
	for _, simulate := range []bool{false, true} {
		if _, err := m.Solve(ctx, Options{Simulate: simulate, Events: MaxEvents}); !errors.Is(err, context.Canceled) {
			t.Errorf("simulate %v: %v", simulate, err)
		}
	}
}
