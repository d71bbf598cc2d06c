package main

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/spatial/r2"
)

// Sizes in the drawing, in pixels.
const (
	canvas = 600 // the side of the square that holds the outlines
	unit   = 460 // the side of the unit square
	legend = 260 // the width of the legend, to the right
)

// draw returns an SVG of the first, the last and some middle outlines, each
// with its control points.
func draw(history []iterate) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="15">
<title>From the unit square towards the disk</title>
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="70">Integral of u at area 1</text>
`, canvas+legend, canvas, canvas)

	colours := []string{"#777777", "#e69f00", "#009e73", "#0050a0"}
	for row, i := range shown(len(history) - 1) {
		colour, width := colours[row], 1.0
		if i == len(history)-1 {
			colour, width = colours[len(colours)-1], 2.5
		}
		fmt.Fprintf(&svg, "<g fill=%q>\n", colour)
		fmt.Fprintf(&svg, `<polygon fill="none" stroke="%s" stroke-width="%g" points="%s"/>`+"\n", colour, width, trace(history[i].Outline))
		for _, p := range history[i].Outline {
			x, y := pixel(p)
			fmt.Fprintf(&svg, `<circle cx="%.1f" cy="%.1f" r="%g"/>`+"\n", x, y, width+1.5)
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d">iteration %d: %.6f</text>`+"\n</g>\n", canvas, 100+24*row, i, history[i].integral)
	}
	svg.WriteString("</svg>\n")
	return svg.String()
}

// shown picks the iterations to draw. The early ones change the shape most.
func shown(last int) []int {
	return slices.Compact([]int{0, min(1, last), min(2, last), last})
}

// trace returns points along the outline, close enough to look smooth.
func trace(o outline) string {
	const perSide = 64
	c := o.curve()
	points := make([]string, sides*perSide)
	for i := range points {
		x, y := pixel(c.at(float64(i) / perSide))
		points[i] = fmt.Sprintf("%.1f,%.1f", x, y)
	}
	return strings.Join(points, " ")
}

func pixel(p r2.Vec) (x, y float64) { return canvas/2 + unit*p.X, canvas/2 - unit*p.Y }
