package forecast

import (
	"math"
	"testing"
)

// verdict scores probabilities against what happened.
type verdict struct {
	n, loss float64
	tenths  [10]tally
}

func (v *verdict) add(p float64, happened bool) {
	tenth := &v.tenths[min(int(p*10), 9)]
	if tenth.expected += p; happened {
		tenth.seen++
	} else {
		p = 1 - p
	}
	v.n, v.loss = v.n+1, v.loss-math.Log(max(p, 1e-6))
}

// miscalibration is the mean distance between what was said and how often it came true.
func (v *verdict) miscalibration() (sum float64) {
	for _, tenth := range v.tenths {
		sum += math.Abs(tenth.seen-tenth.expected) / v.n
	}
	return sum
}

// constantRates is the rival: a constant hazard for each machine, and under it one for the pool.
func constantRates(h History) (pool float64, own []float64) {
	var all tally
	totals := make([]tally, len(h.Machines))
	for i, m := range h.Machines {
		for _, s := range m.Up {
			if totals[i].expected += s.To - s.From; s.To < h.Now {
				totals[i].seen++
			}
		}
		all = tally{all.seen + totals[i].seen, all.expected + totals[i].expected}
	}
	pool = all.seen / all.expected
	for _, total := range totals {
		own = append(own, (total.seen+1)/(total.expected+1/pool))
	}
	return pool, own
}

func TestStayIsCalibratedAndBeatsConstantRates(t *testing.T) {
	// The most log loss allowed, as a share of that of a constant rate for each machine.
	allowed := map[string]float64{"churn": 1.01, "office": 0.5, "owners": 0.65, "mixed": 0.75, "rented": 1.02, "skype": 0.97, "spot": 0.95}
	eachPool(t, func(t *testing.T, name string, h History) {
		var ours, pooled, separate verdict
		replay(h, func(known History, f *Forecast) {
			pool, own := constantRates(known)
			for i, m := range h.Machines {
				for _, from := range []float64{known.Now, known.Now + 2*hour} {
					if s, up := m.spanAt(from); up {
						for _, length := range []float64{600, hour, 4 * hour, 8 * hour} {
							ours.add(f.Stay(i, s.From, from, from+length), s.To >= from+length)
							pooled.add(math.Exp(-pool*length), s.To >= from+length)
							separate.add(math.Exp(-own[i]*length), s.To >= from+length)
						}
					}
				}
			}
		})
		t.Logf("log loss %.4f, against %.4f for a rate for each machine and %.4f for one rate; calibration within %.3f",
			ours.loss/ours.n, separate.loss/ours.n, pooled.loss/ours.n, ours.miscalibration())
		if !(ours.loss <= allowed[name]*separate.loss && ours.miscalibration() < 0.06) {
			t.Error("that is too poor")
		}
	})
}

func TestPoolBeatsThePresentAndItsBandHolds(t *testing.T) {
	eachPool(t, func(t *testing.T, _ string, h History) {
		var n, inside, ours, unchanged float64
		replay(h, func(known History, f *Forecast) {
			_, _, present := f.Pool(known.Now)
			for _, ahead := range []float64{900, hour, 3 * hour, 8 * hour, 20 * hour} {
				actual := 0.0
				for _, m := range h.Machines {
					if _, up := m.spanAt(known.Now + ahead); up {
						actual += float64(m.Slots) * m.Speed
					}
				}
				_, _, power := f.Pool(known.Now + ahead)
				if n++; power.Low-1e-6 <= actual && actual <= power.High+1e-6 {
					inside++
				}
				ours, unchanged = ours+square(actual-power.Mean), unchanged+square(actual-present.Mean)
			}
		})
		t.Logf("error %.2f, against %.2f for no change; the band holds %.0f%%", math.Sqrt(ours/n), math.Sqrt(unchanged/n), 100*inside/n)
		if !(ours < unchanged && inside/n > 0.72 && inside/n < 0.95) {
			t.Error("that is too poor")
		}
	})
}
