package chart

import (
	"cmp"
	"fmt"

	"sheaf/client"
	"sheaf/internal/console"
	"sheaf/internal/jobgraph"
)

// The sizes of a graph, in pixels.
const (
	boxWidth, boxHeight = 184, 48
	columnGap, rowGap   = 48, 16
	margin              = 4
)

// Graph is a workflow from left to right: each job is a column after the last that it waits for.
type Graph struct {
	Width, Height int
	Boxes         []Box
	Edges         []Edge
	// Whole is not set if jobs that are further away are left out.
	Whole bool
}

// Box is a job.
type Box struct {
	X, Y, Width, Height        int
	Label, Title, Detail, Link string
	State                      client.State
	Current                    bool
}

// Edge is a dependency, whose Kind is the flag that asks for it.
type Edge struct{ Kind, Path, Title string }

// LayOut marks one job as the current one.
func LayOut(nodes jobgraph.Graph, current int64, whole bool) *Graph {
	g := &Graph{Whole: whole}
	boxes, columns, filled := map[int64]Box{}, map[int64]int{}, map[int]int{}
	for _, n := range nodes {
		column := 0
		for _, d := range n.After {
			if at, shown := columns[d.Job]; shown {
				column = max(column, at+1)
			}
		}
		b := Box{
			X: margin + column*(boxWidth+columnGap), Y: margin + filled[column]*(boxHeight+rowGap), Width: boxWidth, Height: boxHeight,
			Label: fmt.Sprint(n.ID, " ", Shorten(console.Inert(n.Name), 16-len(fmt.Sprint(n.ID)))), Title: jobgraph.Label(n.ID, n.Name), Detail: cmp.Or(string(n.State), "forgotten"), State: n.State, Current: n.ID == current,
		}
		if n.State != "" {
			b.Link, b.Detail = fmt.Sprint("jobs/", n.ID), console.Truncate(b.Detail+", "+console.Count(n.Tasks, "task"), 24)
		}
		for _, d := range n.After {
			if from, shown := boxes[d.Job]; shown {
				g.Edges = append(g.Edges, Edge{jobgraph.Flag(d.For), curve(from, b), fmt.Sprintf("%d is %s", n.ID, jobgraph.Waits([]client.Dependency{d}))})
			}
		}
		boxes[n.ID], columns[n.ID], filled[column] = b, column, filled[column]+1
		g.Boxes, g.Width, g.Height = append(g.Boxes, b), max(g.Width, b.X+boxWidth+margin), max(g.Height, b.Y+boxHeight+rowGap)
	}
	return g
}

// Shorten cuts the middle out of a long name, since those of a series differ at their ends.
func Shorten(name string, most int) string {
	runes := []rune(name)
	if len(runes) <= most || most < 2 {
		return name
	}
	return string(runes[:(most-1)/2]) + "…" + string(runes[len(runes)-most/2:])
}

// curve passes the columns between its ends in the gap under a row, so that it runs behind no box.
func curve(from, to Box) string {
	x, y := from.X+boxWidth, from.Y+boxHeight/2
	path := fmt.Sprintf("M%d %d", x, y)
	bend := func(toY int) {
		path += fmt.Sprintf("C%d %d %[1]d %[3]d %d %[3]d", x+columnGap/2, y, toY, x+columnGap)
		x, y = x+columnGap, toY
	}
	if to.X > x+columnGap {
		bend(from.Y + boxHeight + rowGap/2)
		x = to.X - columnGap
		path += fmt.Sprint("H", x)
	}
	bend(to.Y + boxHeight/2)
	return path
}
