package forecast

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// sums are all that a regression of y on x needs of its points. Keeping them as points arrive
// makes a refit before every period cost nothing.
type sums struct{ n, x, y, xx, xy, yy float64 }

func (s *sums) add(x, y float64) { s.merge(sums{1, x, y, x * x, x * y, y * y}) }

func (s *sums) merge(o sums) {
	*s = sums{s.n + o.n, s.x + o.x, s.y + o.y, s.xx + o.xx, s.xy + o.xy, s.yy + o.yy}
}

// rounding is the share of a sum of squares below which a difference of such sums is noise.
const rounding = 1e-11

// line is the least-squares fit of y = a + b x. It takes three points, and an x that varies.
func (s *sums) line() (a, b float64, ok bool) {
	spread := s.xx - s.x*s.x/s.n
	if s.n < 3 || spread <= rounding*s.xx {
		return 0, 0, false
	}
	b = (s.xy - s.x*s.y/s.n) / spread
	return (s.y - b*s.x) / s.n, b, true
}

// Regression is Blume's: the share available in a period of the day is A + B times that of the
// day before.
type Regression struct {
	// Begins is the period's time of day.
	Begins float64 `json:"begins"`
	Points int     `json:"points"`
	A      float64 `json:"a"`
	B      float64 `json:"b"`
	// A stationary series, which has |B| < 1, tends to Limit.
	Stationary bool     `json:"stationary"`
	Limit      *float64 `json:"limit,omitempty"`
	// A perfect fit has no tests, and only the pool's own series has one for a unit root.
	RandomWalk *RandomWalk `json:"random_walk,omitempty"`
	UnitRoot   *UnitRoot   `json:"unit_root,omitempty"`
}

// RandomWalk has Student's t, and its two-sided probability, for A = 0 and for B = 1.
type RandomWalk struct {
	TA float64 `json:"t_a"`
	PA float64 `json:"p_a"`
	TB float64 `json:"t_b"`
	PB float64 `json:"p_b"`
	// Rejected means that either probability is under 5%.
	Rejected bool `json:"rejected"`
}

// UnitRoot is Dickey and Fuller's test, with a constant and no lags. Its statistic is the t for
// B = 1, which in a real random walk runs lower than Student's.
type UnitRoot struct {
	Statistic float64 `json:"statistic"`
	// Critical is the value at 5%. Below it, a unit root is rejected.
	Critical float64 `json:"critical"`
	Rejected bool    `json:"rejected"`
}

// regression reports on the fit, if there is one. The points may be a single series.
func (s *sums) regression(series bool) (r Regression, ok bool) {
	if r.A, r.B, ok = s.line(); !ok {
		return r, false
	}
	if r.Points, r.Stationary = int(s.n), math.Abs(r.B) < 1; r.Stationary {
		r.Limit = new(r.A / (1 - r.B))
	}
	residual := s.yy - r.A*s.y - r.B*s.xy
	if residual <= rounding*s.yy {
		return r, true
	}
	varianceB := residual / (s.n - 2) / (s.xx - s.x*s.x/s.n)
	w := &RandomWalk{TA: r.A / math.Sqrt(varianceB*s.xx/s.n), TB: (r.B - 1) / math.Sqrt(varianceB)}
	student := distuv.StudentsT{Sigma: 1, Nu: s.n - 2}
	w.PA, w.PB = 2*student.CDF(-math.Abs(w.TA)), 2*student.CDF(-math.Abs(w.TB))
	w.Rejected = min(w.PA, w.PB) < 0.05
	if r.RandomWalk = w; series {
		// The response surface of J. G. MacKinnon, "Critical values for cointegration tests" (2010).
		critical := -2.86154 - 2.8903/s.n - 4.234/square(s.n) - 40.040/(s.n*square(s.n))
		r.UnitRoot = &UnitRoot{Statistic: w.TB, Critical: critical, Rejected: w.TB < critical}
	}
	return r, true
}
