package main

import (
	"math"

	"gonum.org/v1/gonum/spatial/r2"
)

// A mesh is a set of triangles that fills an outline.
type mesh struct {
	nodes     []r2.Vec
	interior  int      // nodes before this index are inside, the rest on the outline
	triangles [][3]int // indices of nodes, anticlockwise
}

// ringsFor returns the number of rings whose mesh has about that many triangles.
func ringsFor(triangles int) int {
	return int(math.Round(math.Sqrt(float64(triangles) / sides)))
}

func trianglesIn(rings int) int { return sides * rings * rings }

// newMesh fills a closed curve, whose parameter runs from 0 to 4, with rings of
// triangles. Ring k is a shrunken copy of the curve with k edges to a side.
//
// Which nodes are joined depends only on the number of rings. Moving a control
// point therefore moves the mesh smoothly, as finite differences require.
func newMesh(at func(t float64) r2.Vec, rings int) mesh {
	m := mesh{
		nodes:     make([]r2.Vec, 1, ringStart(rings+1)),
		interior:  ringStart(rings),
		triangles: make([][3]int, 0, trianglesIn(rings)),
	}
	for k := 1; k <= rings; k++ {
		for i := range sides * k {
			m.nodes = append(m.nodes, r2.Scale(float64(k)/float64(rings), at(float64(i)/float64(k))))
			inner := i - i/k // the inner ring has one edge fewer to a side
			m.triangles = append(m.triangles, [3]int{node(k, i), node(k, i+1), node(k-1, inner)})
			if i%k < k-1 {
				m.triangles = append(m.triangles, [3]int{node(k, i+1), node(k-1, inner+1), node(k-1, inner)})
			}
		}
	}
	return m
}

// ringStart returns the number of nodes inside a ring, the centre included.
func ringStart(ring int) int { return 1 + sides*ring*(ring-1)/2 }

// node returns the index of a ring's i-th node. Ring 0 is the centre.
func node(ring, i int) int {
	if ring == 0 {
		return 0
	}
	return ringStart(ring) + i%(sides*ring)
}

// areaOf is negative for a triangle that has been turned over.
func (m mesh) areaOf(t [3]int) float64 {
	a, b, c := m.nodes[t[0]], m.nodes[t[1]], m.nodes[t[2]]
	return r2.Cross(r2.Sub(b, a), r2.Sub(c, a)) / 2
}

func (m mesh) area() float64 {
	sum := 0.0
	for _, t := range m.triangles {
		sum += m.areaOf(t)
	}
	return sum
}

// folded reports whether triangles overlap, as they do when the curve doubles
// back as seen from the origin.
func (m mesh) folded() bool {
	for _, t := range m.triangles {
		if m.areaOf(t) <= 0 {
			return true
		}
	}
	return false
}
