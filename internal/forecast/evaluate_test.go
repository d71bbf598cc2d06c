package forecast

import (
	"math"
	"slices"
	"testing"
)

func near(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if !(math.Abs(got-want) <= within) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestKnownAnswers(t *testing.T) {
	e, err := Evaluate(recorded(t, "skype"), Period, 7*day)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]float64{"last": 9.04, "yesterday": 3.90, "blume": 4.92} {
		near(t, name, e.MAPE[name], want, 0.01)
	}
	// The known 2.20 bounds ours, which divides sums and leaves out the first period.
	near(t, "seasonal-ratio", e.MAPE["seasonal-ratio"], 0, 2.20)
	near(t, "auto", e.MAPE["auto"], 0, 2.5)
}

func TestTheFutureChangesNoForecast(t *testing.T) {
	const same, n = 40, 80
	h, other := made(mixed, 20), made(mixed, 20).until(same*Period)
	other.Machines = append(other.Machines, Machine{Up: []Span{{same*Period + 1, h.Now}}})
	changed := cut(other, 0, Period, n).forecastAll(&Evaluation{})
	for i, f := range cut(h, 0, Period, n).forecastAll(&Evaluation{}) {
		if !slices.Equal(f.values[:same+1], changed[i].values[:same+1]) {
			t.Errorf("%s looks ahead", f.name)
		}
	}
}

func TestRegressionWorkedByHand(t *testing.T) {
	var s sums
	for i, y := range []float64{2, 4, 5, 4, 5} {
		s.add(float64(i+1), y)
	}
	r, _ := s.regression(true)
	near(t, "a", r.A, 2.2, 1e-9)
	near(t, "b", r.B, 0.6, 1e-9)
	near(t, "the limit", *r.Limit, 5.5, 1e-9)
	near(t, "t for a", r.RandomWalk.TA, 2.2/math.Sqrt(0.88), 1e-9)
	near(t, "t for b", r.UnitRoot.Statistic, -math.Sqrt2, 1e-9)
	near(t, "p for b", r.RandomWalk.PB, 0.2522, 1e-3)
}

func TestWithoutDeparturesThePresentLasts(t *testing.T) {
	const now = 1e9
	for _, h := range []History{{}, {now, []Machine{{}}}, {now, []Machine{{2, 1, []Span{{now, now}}}}}, {now, []Machine{{2, 1, []Span{{0, now}}}}}} {
		f := Predict(h)
		_, present, _ := f.Pool(h.Now)
		_, later, _ := f.Pool(math.Inf(1))
		if later.Mean != present.Mean || !(later.Low <= later.Mean && later.Mean <= later.High) {
			t.Errorf("%v: %v becomes %v", h, present, later)
		}
		near(t, "the next period", f.NextPeriod(), present.Mean/2, 1e-9)
		near(t, "stay", f.Stay(0, 0, h.Now, h.Now+day), 1, 0)
	}
}
