package report

import (
	"fmt"
	"math"
	"strings"

	"sheaf/internal/lab/sim"
)

// usageSteps bounds the points of a plot.
const usageSteps = 300

// usage holds the plots of slots and of waiting tasks. Their paths are outlines of areas in
// a square of side 1000, whose top stands for MostSlots or MostWaiting.
type usage struct {
	Slots, Busy, Waiting   string
	MostSlots, MostWaiting string
	Note                   string
}

// level holds from its moment until the next.
type level struct{ at, value float64 }

func newUsage(result *sim.Result, a axis) usage {
	points, end := result.Trace.Usage, result.Makespan
	var u usage
	averaged := len(points) > usageSteps && end > 0
	if averaged {
		u.Note = fmt.Sprintf("Slots and waiting tasks are averaged over steps of %s.", duration(end/usageSteps))
	}
	series := func(figure func(sim.Usage) int) (levels []level, most int) {
		for _, p := range points {
			levels, most = append(levels, level{min(max(p.At, 0), end), float64(figure(p))}), max(most, figure(p))
		}
		if averaged {
			levels = average(levels, end)
		}
		return levels, max(most, 1)
	}
	slots, mostSlots := series(func(p sim.Usage) int { return p.Slots })
	busy, mostBusy := series(func(p sim.Usage) int { return p.Busy })
	waiting, mostWaiting := series(func(p sim.Usage) int { return p.Waiting })
	mostSlots = max(mostSlots, mostBusy)
	u.Slots, u.Busy, u.Waiting = outline(slots, mostSlots, end, a), outline(busy, mostSlots, end, a), outline(waiting, mostWaiting, end, a)
	u.MostSlots, u.MostWaiting = count(mostSlots), count(mostWaiting)
	return u
}

// average weighs levels by time over each of usageSteps equal steps.
func average(levels []level, end float64) []level {
	means := make([]level, usageSteps)
	for i := range means {
		means[i].at = end * float64(i) / usageSteps
	}
	for i, l := range levels {
		from, to := l.at/end*usageSteps, float64(usageSteps)
		if i+1 < len(levels) {
			to = levels[i+1].at / end * usageSteps
		}
		for step := int(from); float64(step) < to; step++ {
			means[step].value += l.value * (min(to, float64(step+1)) - max(from, float64(step)))
		}
	}
	return means
}

func outline(levels []level, top int, end float64, a axis) string {
	x := func(t float64) int { return int(math.Round(10 * float64(a.at(t)))) }
	var path strings.Builder
	path.WriteString("M0 1000")
	pen := 1000
	for _, l := range levels {
		if y := 1000 - int(math.Round(1000*l.value/float64(top))); y != pen {
			fmt.Fprintf(&path, "H%dV%d", x(l.at), y)
			pen = y
		}
	}
	fmt.Fprintf(&path, "H%dV1000", x(end))
	return path.String()
}
