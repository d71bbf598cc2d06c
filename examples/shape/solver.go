package main

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/spatial/r2"
)

// tolerance is the relative residual at which the solver stops. The error of
// the integral goes as its square, which leaves enough digits for differences.
const tolerance = 1e-6

var (
	errFolded   = errors.New("the mesh folds over itself")
	errUnsolved = errors.New("the Poisson solver did not converge")
)

// integral solves -laplace(u) = 1, with u = 0 on the outline, by linear finite
// elements, and returns the integral of u.
func integral(m mesh) (float64, error) {
	if m.folded() {
		return 0, errFolded
	}
	stiffness, load := assemble(m)
	u, err := solve(stiffness, load)
	if err != nil {
		return 0, err
	}
	// A node's load is the integral of its basis function.
	return dot(load, u), nil
}

// assemble returns the equations for u at the interior nodes.
func assemble(m mesh) (stiffness matrix, load []float64) {
	stiffness, load = make(matrix, m.interior), make([]float64, m.interior)
	for _, t := range m.triangles {
		area := m.areaOf(t)
		var opposite [3]r2.Vec // the edge that faces each node
		for i := range t {
			opposite[i] = r2.Sub(m.nodes[t[(i+2)%3]], m.nodes[t[(i+1)%3]])
		}
		for i, a := range t {
			if a >= m.interior {
				continue
			}
			load[a] += area / 3
			for j, b := range t {
				if b < m.interior {
					stiffness[a].add(b, r2.Dot(opposite[i], opposite[j])/(4*area))
				}
			}
		}
	}
	return stiffness, load
}

// A matrix is sparse, and stored by rows.
type matrix []row

// A row has room for a node and its neighbours, of which a mesh gives it at
// most six.
type row struct {
	values  [7]float64
	columns [7]int32
	used    int32
}

func (r *row) add(column int, value float64) {
	i := slices.Index(r.columns[:r.used], int32(column))
	if i < 0 {
		i = int(r.used)
		r.columns[i] = int32(column)
		r.used++
	}
	r.values[i] += value
}

func (r *row) times(x []float64) float64 {
	sum := 0.0
	for i := range r.columns {
		sum += r.values[i] * x[r.columns[i]]
	}
	return sum
}

// solve finds x in ax = b by conjugate gradients. The matrix must be symmetric
// and positive definite.
func solve(a matrix, b []float64) ([]float64, error) {
	x, product := make([]float64, len(b)), make([]float64, len(b))
	residual, direction := slices.Clone(b), slices.Clone(b)
	norm := dot(b, b)
	goal := tolerance * tolerance * norm
	// Without rounding, len(b) steps would be enough.
	for range 10 * len(b) {
		for i := range a {
			product[i] = a[i].times(direction)
		}
		step, previous := norm/dot(direction, product), norm
		for i := range x {
			x[i] += step * direction[i]
			residual[i] -= step * product[i]
		}
		if norm = dot(residual, residual); norm <= goal {
			return x, nil
		}
		keep := norm / previous
		for i := range direction {
			direction[i] = residual[i] + keep*direction[i]
		}
	}
	return nil, errUnsolved
}

func dot(a, b []float64) float64 {
	sum := 0.0
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
