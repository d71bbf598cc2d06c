package main

import (
	"slices"

	"gonum.org/v1/gonum/spatial/r2"
)

const (
	degree = 3
	sides  = 4

	// minPoints gives each side of the square one cubic piece.
	minPoints = sides * degree
)

// An outline is the control points of a closed curve, anticlockwise around the
// origin. The curve is two cubic B-splines that share their end points. Each
// has uniform knots but for a triple one in its middle, so the outline can have
// four corners, and can be an exact square.
type outline []r2.Vec

// corner returns the index of the control point at which a side begins.
func (o outline) corner(side int) int { return side * len(o) / sides }

// square returns the unit square, with n control points.
func square(n int) outline {
	corners := [sides]r2.Vec{{X: -0.5, Y: -0.5}, {X: 0.5, Y: -0.5}, {X: 0.5, Y: 0.5}, {X: -0.5, Y: 0.5}}
	o := make(outline, n)
	for side, from := range corners {
		first := o.corner(side)
		knots := o.curve()[side/2].knots[first-o.corner(side/2*2):]
		for i := range o.corner(side+1) - first {
			// A point at the mean of its three inner knots makes the curve's
			// speed constant, and so the mesh even.
			t := (knots[i+1]+knots[i+2]+knots[i+3])/degree - float64(side)
			o[first+i] = between(from, corners[(side+1)%sides], t)
		}
	}
	return o
}

// scaled returns the outline enlarged about the origin.
func (o outline) scaled(factor float64) outline {
	result := make(outline, len(o))
	for i, p := range o {
		result[i] = r2.Scale(factor, p)
	}
	return result
}

// A curve is an outline's two splines. Its parameter runs from 0 to 4, and is
// a whole number at each corner.
type curve [2]spline

func (o outline) curve() curve {
	closed := append(slices.Clone(o), o[0])
	var c curve
	for half := range c {
		first := 2 * half
		knots := []float64{float64(first)}
		for side := first; side < first+2; side++ {
			knots = append(knots, float64(side), float64(side))
			pieces := o.corner(side+1) - o.corner(side) - (degree - 1)
			for i := range pieces {
				knots = append(knots, float64(side)+float64(i)/float64(pieces))
			}
		}
		knots = append(knots, slices.Repeat([]float64{float64(first + 2)}, degree+1)...)
		c[half] = spline{closed[o.corner(first) : o.corner(first+2)+1], knots}
	}
	return c
}

func (c curve) at(t float64) r2.Vec {
	if t < sides/2 {
		return c[0].at(t)
	}
	return c[1].at(t)
}

// A spline is a cubic B-spline, with four more knots than points.
type spline struct {
	points []r2.Vec
	knots  []float64
}

// at evaluates the spline by de Boor's algorithm.
func (s spline) at(t float64) r2.Vec {
	first := 0 // of the four points that shape the curve at t
	for first+degree+1 < len(s.points) && s.knots[first+degree+1] <= t {
		first++
	}
	p, knots := [degree + 1]r2.Vec(s.points[first:]), s.knots[first:]
	for level := 1; level <= degree; level++ {
		for i := degree; i >= level; i-- {
			low, high := knots[i], knots[i+degree+1-level]
			p[i] = between(p[i-1], p[i], (t-low)/(high-low))
		}
	}
	return p[degree]
}

func between(a, b r2.Vec, t float64) r2.Vec {
	return r2.Add(a, r2.Scale(t, r2.Sub(b, a)))
}
