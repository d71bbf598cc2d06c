package policy

import "math"

// lengths is what a job's tasks are believed to take. A task's ratio is its run time over the
// time that its size and its worker's speed suggest. Ratios are taken to be lognormal, but for
// rare tasks that are far longer, and rare attempts that are stuck on a sick machine.
type lengths struct {
	// centre and width are the mean and deviation of the logarithms.
	centre, width float64
	// sick is the prior chance of a stuck attempt, and long weighs the far longer tasks.
	sick, long float64
}

const (
	// Before there are samples, width is taken to be these, with the weight of half a sample.
	sizedWidth, unsizedWidth = 0.3, 0.6
	leastWidth               = 0.02
	blindWidth               = 0.8
	sickPrior                = 0.04
	longPrior                = 0.0005
)

func survives(z float64) float64 { return math.Erfc(z/math.Sqrt2) / 2 }

// exceeded is the inverse of survives.
func exceeded(chance float64) float64 { return math.Sqrt2 * math.Erfcinv(2*chance) }

// progress is the ratio that an attempt has reached.
func (a *Attempt) progress(size float64) float64 {
	return (max(a.Elapsed.Seconds(), 1e-6)*a.Speed + a.Resumed) / size
}

// measure fits the lengths to the finished tasks, and to the running ones, which take at least
// as long as they have. Without those, the first tasks to end would pass for typical.
func measure(t *Tail) lengths {
	races := float64(t.Won + t.Lost)
	l := lengths{width: blindWidth, sick: sickPrior * 2 * float64(t.Won+1) / (races + 2), long: longPrior + sickPrior*float64(t.Lost)/(races+4)}
	var ended, running []float64
	for _, s := range t.Samples {
		ended = append(ended, math.Log(max(s.Duration.Seconds(), 1e-6)*s.Speed/s.Size))
	}
	stride, furthest := len(t.Tasks)/64+1, math.Inf(-1)
	for i := 0; i < len(t.Tasks); i += stride {
		running = append(running, math.Log(t.Tasks[i].Attempts[0].progress(t.Tasks[i].Size)))
		furthest = max(furthest, running[len(running)-1])
	}
	if len(ended) == 0 {
		if l.centre, l.sick, l.long = furthest+blindWidth, 0, 0; t.Job.Sized && furthest < 0 {
			l.centre, l.width = 0, sizedWidth
		}
		return l
	}
	prior := unsizedWidth
	if t.Job.Sized {
		prior = sizedWidth
	}
	// The samples stand for all the successes, and the running tasks weigh accordingly.
	weight := float64(stride*len(ended)) / float64(max(t.Succeeded, len(ended)))
	l.refit(ended, nil, 0, prior)
	for range 6 {
		l.refit(ended, running, weight, prior)
	}
	return l
}

// refit is one step of expectation and maximisation.
func (l *lengths) refit(ended, running []float64, weight, prior float64) {
	var count, sum, squares float64
	for _, x := range ended {
		count, sum, squares = count+1, sum+x, squares+x*x
	}
	for _, x := range running {
		z := min((x-l.centre)/l.width, 6)
		beyond := survives(z)
		share, mills := weight*beyond/(beyond+l.sick), math.Exp(-z*z/2)/math.Sqrt(2*math.Pi)/beyond
		mean := l.centre + l.width*mills
		count, sum, squares = count+share, sum+share*mean, squares+share*(mean*mean+l.width*l.width*(1+z*mills-mills*mills))
	}
	l.centre = sum / count
	l.width = max(math.Sqrt((max(squares-sum*l.centre, 0)+prior*prior/2)/(count+0.5)), leastWidth)
}

// beyond is the chance that a task's ratio is above a value, as an ordinary task and as a far longer one.
func (l *lengths) beyond(ratio float64) (ordinary, long float64) {
	x := math.Log(ratio) - l.centre
	return survives(x / l.width), l.long * math.Exp(-max(x, 0))
}

// quantile is the ratio of a task that is known to be above a value, which such a task exceeds
// with the given chance.
func (l *lengths) quantile(above, chance float64) float64 {
	if ordinary, long := l.beyond(above); ordinary > max(long, 1e-12) {
		return max(math.Exp(l.centre+l.width*exceeded(ordinary*chance)), above)
	}
	return above / math.Sqrt(chance)
}

// suspicion is the chance that an attempt which has reached a ratio is stuck, beyond the chance
// that one of median length has.
func (l *lengths) suspicion(ratio float64) float64 {
	if l.sick <= l.long || ratio <= 0 {
		return 0
	}
	ordinary, long := l.beyond(ratio)
	return max(l.sick/(l.sick+ordinary+long)-2*l.sick, 0)
}

// late is the ratio from which a lone attempt is more likely stuck than not, if time will bring that.
func (l *lengths) late() float64 {
	if l.sick == 0 {
		return math.Inf(1)
	}
	return math.Exp(l.centre + max(l.width*exceeded(l.sick), math.Log(l.long/l.sick)))
}
