package report

import (
	"fmt"
	"strings"

	"sheaf/internal/lab/sim"
)

// The bounds on the number of steps into which a merged chart divides its axis.
const (
	mostSteps   = 900
	fewestSteps = 30
)

// merged is a Gantt chart whose bars are too many to draw one by one. Its paths are strokes
// of width 1 on a grid of steps by lanes.
type merged struct {
	Steps, Lanes int
	Layers       []layer
}

type layer struct{ Class, Path string }

// cover is the share of one step of one lane that each activity takes.
type cover [len(activities)]float32

// merge uses the finest grid whose paths fit a budget of bytes.
func merge(pieces []piece, lanes int, a axis, budget int) *merged {
	for steps := mostSteps; ; {
		grid := rasterise(pieces, lanes, steps, a)
		m, size := &merged{Steps: steps, Lanes: lanes}, 0
		for activity, look := range activities {
			if path := strokes(grid, sim.Activity(activity)); path != "" {
				m.Layers = append(m.Layers, layer{look.Class, path})
				size += len(path)
			}
		}
		if size <= budget || steps == fewestSteps {
			return m
		}
		steps = max(min(steps*3/4, steps*budget/size), fewestSteps)
	}
}

// rasterise returns, by lane and step, the activities to paint as a set of bits.
func rasterise(pieces []piece, lanes, steps int, a axis) [][]uint8 {
	covers := make([]cover, lanes*steps)
	for _, p := range pieces {
		from, to := p.From/a.end*float64(steps), p.To/a.end*float64(steps)
		for step := int(from); step < steps && float64(step) < to; step++ {
			share := float32(min(to, float64(step+1)) - max(from, float64(step)))
			for lane := p.lanes.lo; lane < p.lanes.hi; lane++ {
				covers[lane*steps+step][p.Activity] += share
			}
		}
	}
	grid := make([][]uint8, lanes)
	for lane := range grid {
		grid[lane] = make([]uint8, steps)
		for step := range steps {
			grid[lane][step] = covers[lane*steps+step].paint()
		}
	}
	return grid
}

// paint picks what takes most of a step, unless it is mostly idle. An owner is painted over
// that, since tasks may stay while one is there.
func (c cover) paint() (bits uint8) {
	var total float32
	most := sim.Ran
	for activity, share := range c[:sim.Owned] {
		if total += share; share >= c[most] {
			most = sim.Activity(activity)
		}
	}
	if total >= 0.5 {
		bits |= 1 << most
	}
	if c[sim.Owned] >= 0.5 {
		bits |= 1 << sim.Owned
	}
	return bits
}

func strokes(grid [][]uint8, activity sim.Activity) string {
	var path strings.Builder
	for lane, steps := range grid {
		pen := -1
		for step := 0; step < len(steps); step++ {
			from := step
			for step < len(steps) && steps[step]&(1<<activity) != 0 {
				step++
			}
			switch {
			case step == from:
				continue
			case pen < 0:
				fmt.Fprintf(&path, "M%d %d.5h%d", from, lane, step-from)
			default:
				fmt.Fprintf(&path, "m%d 0h%d", from-pen, step-from)
			}
			pen = step
		}
	}
	return path.String()
}
