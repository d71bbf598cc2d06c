package main

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/spatial/r2"
)

func near(t *testing.T, what string, got, want, relative float64) {
	t.Helper()
	if !(math.Abs(got/want-1) <= relative) {
		t.Errorf("%s is %v, want %v to within a share of %v", what, got, want, relative)
	}
}

func samePoint(a, b r2.Vec) bool { return r2.Norm(r2.Sub(a, b)) < 1e-12 }

// disk is the exact circle of area 1.
func disk(t float64) r2.Vec {
	sin, cos := math.Sincos(2 * math.Pi * t / sides)
	return r2.Scale(1/math.SqrtPi, r2.Vec{X: cos, Y: sin})
}

// lumpy is a design with no symmetry.
func lumpy() design {
	direction := make([]float64, 18)
	for i := range direction {
		direction[i] = math.Sin(float64(i * i))
	}
	return design{Outline: square(len(direction)), Rings: 8}.moved(direction, 0.05)
}

func TestSplineHasTheKnownWeights(t *testing.T) {
	p := []r2.Vec{{X: 0, Y: 1}, {X: 2, Y: 5}, {X: 3, Y: -1}, {X: 7, Y: 2}}
	bezier, uniform := []float64{0, 0, 0, 0, 1, 1, 1, 1}, []float64{-3, -2, -1, 0, 1, 2, 3, 4}
	for _, c := range []struct {
		knots   []float64
		t       float64
		weights [4]float64
	}{
		{bezier, 0, [4]float64{1, 0, 0, 0}},
		{bezier, 0.5, [4]float64{1. / 8, 3. / 8, 3. / 8, 1. / 8}},
		{bezier, 1, [4]float64{0, 0, 0, 1}},
		{uniform, 0, [4]float64{1. / 6, 4. / 6, 1. / 6, 0}},
		{uniform, 0.5, [4]float64{1. / 48, 23. / 48, 23. / 48, 1. / 48}},
	} {
		var want r2.Vec
		for i, w := range c.weights {
			want = r2.Add(want, r2.Scale(w, p[i]))
		}
		if got := (spline{p, c.knots}).at(c.t); !samePoint(got, want) {
			t.Errorf("with knots %v, the point at %v is %v, want %v", c.knots, c.t, got, want)
		}
	}
}

func TestSquareIsExact(t *testing.T) {
	for n := minPoints; n <= 41; n++ {
		c := square(n).curve()
		for i := range 64 {
			side, along := i/16, float64(i%16)/16
			want := r2.Rotate(r2.Vec{X: along - 0.5, Y: -0.5}, float64(side)*math.Pi/2, r2.Vec{})
			if got := c.at(float64(i) / 16); !samePoint(got, want) {
				t.Fatalf("with %d points, sample %d is %v, want %v", n, i, got, want)
			}
		}
	}
}

func TestSplinesMeet(t *testing.T) {
	c := lumpy().Outline.curve()
	if !samePoint(c[0].at(2), c[1].at(2)) || !samePoint(c[1].at(4), c[0].at(0)) {
		t.Error("the outline has a gap")
	}
}

func TestMeshFillsItsOutline(t *testing.T) {
	for _, rings := range []int{1, 2, 7, 50} {
		near(t, "the square's area", newMesh(square(38).curve().at, rings).area(), 1, 1e-12)

		m := newMesh(lumpy().Outline.curve().at, rings)
		if len(m.triangles) != trianglesIn(rings) || ringsFor(len(m.triangles)) != rings {
			t.Errorf("%d rings have %d triangles", rings, len(m.triangles))
		}
		edges := map[[2]int]int{}
		for _, triangle := range m.triangles {
			if m.areaOf(triangle) <= 0 {
				t.Fatalf("with %d rings, triangle %v is clockwise", rings, triangle)
			}
			for i := range triangle {
				edges[[2]int{triangle[i], triangle[(i+1)%3]}]++
			}
		}
		enclosed := 0.0
		for e, count := range edges {
			onOutline := min(e[0], e[1]) >= m.interior
			if shared := edges[[2]int{e[1], e[0]}] > 0; count != 1 || shared == onOutline {
				t.Fatalf("with %d rings, edge %v borders a hole or an overlap", rings, e)
			}
			if onOutline {
				enclosed += r2.Cross(m.nodes[e[0]], m.nodes[e[1]]) / 2
			}
		}
		near(t, "the area", m.area(), enclosed, 1e-12)
	}
}

func TestSolverConvergesAtSecondOrder(t *testing.T) {
	for _, c := range []struct {
		name string
		at   func(float64) r2.Vec
		want float64
	}{
		{"square", square(minPoints).curve().at, squareIntegral},
		{"disk", disk, diskIntegral},
	} {
		t.Run(c.name, func(t *testing.T) {
			var shortfalls []float64
			for _, rings := range []int{6, 12, 24} {
				got, err := integral(newMesh(c.at, rings))
				if err != nil {
					t.Fatal(err)
				}
				shortfalls = append(shortfalls, c.want-got)
			}
			near(t, "the gain from 6 to 12 rings", shortfalls[0]/shortfalls[1], 4, 0.1)
			near(t, "the gain from 12 to 24 rings", shortfalls[1]/shortfalls[2], 4, 0.1)
		})
	}
}

func TestScoreIgnoresScale(t *testing.T) {
	d := lumpy()
	small, err1 := evaluate(d)
	large, err2 := evaluate(design{Outline: d.Outline.scaled(3), Rings: d.Rings})
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	near(t, "the integral", large.Integral, small.Integral, 1e-10)
	near(t, "the area", large.Area, 9*small.Area, 1e-10)
}

func TestFoldedOutlineLosesTheLineSearch(t *testing.T) {
	good, folded := lumpy(), lumpy()
	folded.Outline[1], folded.Outline[3] = folded.Outline[4], folded.Outline[0]
	if _, err := evaluate(folded); !errors.Is(err, errFolded) {
		t.Fatalf("got %v, want %v", err, errFolded)
	}
	best, err := sequential.best(t.Context(), []design{folded, good}, []float64{2, 1})
	if err != nil || best.step != 1 {
		t.Errorf("chose the step %v with error %v, want 1", best.step, err)
	}
}
