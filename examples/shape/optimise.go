package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r2"
)

const (
	nudge     = 1e-4 // how far a finite difference moves a control point
	firstStep = 0.05 // the first line search centres on this length
	trials    = 8    // step lengths in a line search, each half of the one before
	minGain   = 1e-6 // a smaller relative gain ends the optimisation
)

// A design is all that a worker needs to build a mesh and solve on it.
type design struct {
	Outline outline
	Rings   int
}

// moved returns the design with each control point moved away from the origin
// by step times its entry in direction. Moving a point along the outline would
// hardly change the shape, so each has only this one freedom.
func (d design) moved(direction []float64, step float64) design {
	d.Outline = slices.Clone(d.Outline)
	for i, p := range d.Outline {
		d.Outline[i] = r2.Add(p, r2.Scale(step*direction[i], r2.Unit(p)))
	}
	return d
}

// A score is the zero value for an outline that cannot be meshed.
type score struct {
	Integral float64 // of u, once the outline is scaled to area 1
	Area     float64 // before that scaling
}

// evaluate scores a design. The integral of u grows as the square of the area,
// so dividing by that takes the place of a constraint.
func evaluate(d design) (score, error) {
	m := newMesh(d.Outline.curve().at, d.Rings)
	value, err := integral(m)
	if err != nil {
		return score{}, err
	}
	area := m.area()
	return score{Integral: value / (area * area), Area: area}, nil
}

// try is one call of a line search, in which too long a step is no failure.
func try(_ context.Context, d design) (score, error) {
	s, err := evaluate(d)
	if errors.Is(err, errFolded) {
		return score{}, nil
	}
	return s, err
}

// A probe asks how the score changes with one control point.
type probe struct {
	Design design
	Point  int
}

// slope is one call of a gradient: a central difference.
func slope(_ context.Context, p probe) (float64, error) {
	direction := make([]float64, len(p.Design.Outline))
	direction[p.Point] = 1
	out, errOut := evaluate(p.Design.moved(direction, nudge))
	in, errIn := evaluate(p.Design.moved(direction, -nudge))
	if err := cmp.Or(errOut, errIn); err != nil {
		return 0, fmt.Errorf("moving control point %d: %w", p.Point, err)
	}
	return (out.Integral - in.Integral) / (2 * nudge), nil
}

// An optimiser applies slope and try to whole lists, and does not know where
// they run. Every solve happens inside one of the two.
type optimiser struct {
	slopes func(context.Context, []probe) ([]float64, error)
	scores func(context.Context, []design) ([]score, error)
}

// An iterate is an outline of area 1 on the way to the optimum.
type iterate struct {
	design
	integral float64
	step     float64 // the furthest that a control point moved to get here
}

// optimise climbs from start by nonlinear conjugate gradients, until it has
// done that many iterations or gains next to nothing. It returns the start and
// every iterate, and reports each as it is found.
func (o optimiser) optimise(ctx context.Context, start design, iterations int, report func(int, iterate)) ([]iterate, error) {
	current, err := o.best(ctx, []design{start}, []float64{0})
	if err != nil {
		return nil, fmt.Errorf("first outline: %w", err)
	}
	report(0, current)
	history := []iterate{current}
	var way heading
	for i := 1; i <= iterations; i++ {
		gradient, err := o.gradient(ctx, current.design)
		if err != nil {
			return nil, fmt.Errorf("gradient %d: %w", i, err)
		}
		way = way.turned(gradient)
		next, err := o.search(ctx, current, way.direction)
		if err != nil {
			return nil, fmt.Errorf("line search %d: %w", i, err)
		}
		if next.integral < current.integral*(1+minGain) {
			break
		}
		current = next
		report(i, current)
		history = append(history, current)
	}
	return history, nil
}

func (o optimiser) gradient(ctx context.Context, d design) ([]float64, error) {
	probes := make([]probe, len(d.Outline))
	for i := range probes {
		probes[i] = probe{Design: d, Point: i}
	}
	return o.slopes(ctx, probes)
}

// search tries all its step lengths at once, around the length of the last
// step. Refining one guess after another would leave all workers but one idle.
func (o optimiser) search(ctx context.Context, from iterate, direction []float64) (iterate, error) {
	longest := floats.Norm(direction, math.Inf(1))
	if longest == 0 {
		return from, nil
	}
	designs, steps := make([]design, trials), make([]float64, trials)
	for i := range designs {
		steps[i] = math.Ldexp(cmp.Or(from.step, firstStep), trials/2-1-i)
		designs[i] = from.moved(direction, steps[i]/longest)
	}
	return o.best(ctx, designs, steps)
}

// best scores the designs that those steps led to, and scales the winner to area 1.
func (o optimiser) best(ctx context.Context, designs []design, steps []float64) (iterate, error) {
	scores, err := o.scores(ctx, designs)
	if err != nil {
		return iterate{}, err
	}
	winner := 0
	for i, s := range scores {
		if s.Integral > scores[winner].Integral {
			winner = i
		}
	}
	d, s := designs[winner], scores[winner]
	if s == (score{}) {
		return iterate{}, errFolded
	}
	d.Outline = d.Outline.scaled(1 / math.Sqrt(s.Area))
	return iterate{design: d, integral: s.Integral, step: steps[winner]}, nil
}

// A heading is a direction of search and the gradient that it came from.
type heading struct{ gradient, direction []float64 }

// turned returns the next heading by the rule of Polak and Ribière, or the
// plain gradient where that rule would not lead uphill.
func (h heading) turned(gradient []float64) heading {
	if h.gradient != nil {
		keep := (dot(gradient, gradient) - dot(gradient, h.gradient)) / dot(h.gradient, h.gradient)
		direction := make([]float64, len(gradient))
		for i := range direction {
			direction[i] = gradient[i] + keep*h.direction[i]
		}
		if keep > 0 && dot(direction, gradient) > 0 {
			return heading{gradient, direction}
		}
	}
	return heading{gradient, gradient}
}
