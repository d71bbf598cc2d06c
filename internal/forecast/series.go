package forecast

// This file has the parts from which auto is made. Each takes a series y and returns forecasts
// of it, of which the one at t depends only on y[:t].

// recall forecasts each value by the mean of those a whole number of cycles earlier. Past
// memory cycles, older values fade geometrically. The fallback gives the first cycle, and the
// length of the result, which may run past y.
func recall(y []float64, cycle, memory int, fallback []float64) []float64 {
	out := make([]float64, len(fallback))
	copy(out[:min(cycle, len(out))], fallback)
	for first, seen := cycle, 1; first < len(out); first, seen = first+cycle, seen+1 {
		gain := 1 / float64(min(seen, memory))
		for t := first; t < min(first+cycle, len(out)); t++ {
			if out[t] = out[t-cycle]; t-cycle < len(y) {
				out[t] += gain * (y[t-cycle] - out[t])
			}
		}
	}
	return out
}

// rhythms are the rival accounts of what is usual, named by rhythmNames.
type rhythms [4][]float64

var rhythmNames = [len(rhythms{})]string{"mean", "yesterday", "daily", "weekly"}

// findRhythms forecasts y, which is not empty, and some steps beyond it.
func findRhythms(y []float64, perDay, beyond int) rhythms {
	mean := make([]float64, len(y)+beyond)
	sum := 0.0
	for t, value := range y[:min(len(y), len(mean)-1)] {
		sum += value
		mean[t+1] = sum / float64(t+1)
	}
	for t := len(y) + 1; t < len(mean); t++ {
		mean[t] = mean[t-1]
	}
	daily := recall(y, perDay, 7, mean)
	return rhythms{mean, recall(y, perDay, 1, mean), daily, recall(y, 7*perDay, 3, daily)}
}

// blend is auto: the mean of rivals' forecasts, weighted by the inverse fourth power of their
// mean square errors so far. That all but picks a clear winner, and averages near equals. Errors
// fade over about a week. The weights change every so many steps, and the last are returned.
// Errors before the step settled do not count.
func blend(y []float64, rivals [][]float64, perDay, every, settled int) (out, weights []float64) {
	out, weights = make([]float64, len(rivals[0])), make([]float64, len(rivals))
	squares := make([]float64, len(rivals))
	keep := 1 - float64(every)/float64(7*perDay)
	// Nothing precedes y[0], so its errors say nothing.
	for from, to := 1, 0; from < len(out); from = to {
		if to = min(from+every, len(y)); from >= len(y) {
			to = len(out)
		}
		weigh(weights, squares)
		for i, rival := range rivals {
			weight, sum, part := weights[i], 0.0, out[from:to]
			for t, value := range rival[from:to] {
				part[t] += weight * value
				if from >= settled && from < len(y) {
					sum += square(y[from+t] - value)
				}
			}
			squares[i] = keep*squares[i] + sum
		}
	}
	weigh(weights, squares)
	return out, weights
}

func weigh(weights, squares []float64) {
	least, sum := squares[0], 0.0
	for _, s := range squares {
		least = min(least, s)
	}
	for i, s := range squares {
		if weights[i] = 1; s > least {
			weights[i] = square(square(least / s))
		}
		sum += weights[i]
	}
	for i := range weights {
		weights[i] /= sum
	}
}

func square(x float64) float64 { return x * x }
