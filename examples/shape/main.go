// Shape finds the outline of area 1 that maximises the integral of u, where
// -laplace(u) = 1 inside it and u = 0 on it. It starts from the unit square,
// should end at the disk, and draws its way there as an SVG.
//
//	go run ./examples/shape
//	go run ./examples/shape -sequential
//
// Each iteration is two farms: a gradient, with one call for each control
// point, and a line search, with one call for each step length. A call is sent
// only the control points, and builds its own mesh. The farms run on the grid
// when you are logged in, and otherwise on this computer's cores. The results
// are the same to the last bit on processors of one kind.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"

	"sheaf/skeleton"
)

// The known values of the integral at area 1.
const (
	squareIntegral = 0.035144
	diskIntegral   = 1 / (8 * math.Pi)
)

// farmed and sequential run the same two functions.
var (
	farmed = optimiser{
		slopes: skeleton.Farm(skeleton.Define("slope", slope)),
		scores: skeleton.Farm(skeleton.Define("try", try)),
	}
	sequential = optimiser{slopes: loop(slope), scores: loop(try)}
)

// loop applies f to one input after another.
func loop[In, Out any](f func(context.Context, In) (Out, error)) func(context.Context, []In) ([]Out, error) {
	return func(ctx context.Context, inputs []In) ([]Out, error) {
		outputs := make([]Out, len(inputs))
		for i, in := range inputs {
			err := ctx.Err()
			if err == nil {
				outputs[i], err = f(ctx, in)
			}
			if err != nil {
				return nil, err
			}
		}
		return outputs, nil
	}
}

type options struct {
	points, triangles, iterations int
	svg                           string
	sequential                    bool
}

var defaults = options{points: 38, triangles: 10_000, iterations: 20, svg: "shape.svg"}

func main() {
	// Workers run this program too, and go no further than here.
	skeleton.Serve()

	o := parseFlags()
	program := func(ctx context.Context) error { return run(ctx, o, os.Stdout) }
	var err error
	if o.sequential {
		err = program(context.Background())
	} else {
		err = skeleton.Run(context.Background(), program)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "shape:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	o := defaults
	flag.IntVar(&o.points, "points", o.points, "control points of the outline")
	flag.IntVar(&o.triangles, "triangles", o.triangles, "triangles in the mesh, rounded to four times a square number")
	flag.IntVar(&o.iterations, "iterations", o.iterations, "most iterations to do")
	flag.StringVar(&o.svg, "svg", o.svg, "`file` to draw the outlines in")
	flag.BoolVar(&o.sequential, "sequential", o.sequential, "compute in a plain loop, with no skeleton")
	flag.Parse()
	return o
}

func (o options) check() error {
	switch {
	case o.points < minPoints:
		return fmt.Errorf("-points is %d, and must be at least %d", o.points, minPoints)
	case o.triangles < 2*o.points:
		return fmt.Errorf("-triangles is %d, and must be at least %d", o.triangles, 2*o.points)
	case o.iterations < 0:
		return fmt.Errorf("-iterations is %d, and cannot be negative", o.iterations)
	}
	return nil
}

func run(ctx context.Context, o options, out io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	how := farmed
	if o.sequential {
		how = sequential
	}
	// The drawing is still worth having if the progress cannot be printed.
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }

	start := design{Outline: square(o.points), Rings: ringsFor(o.triangles)}
	say("%d control points, %d triangles", o.points, trianglesIn(start.Rings))
	history, err := how.optimise(ctx, start, o.iterations, func(i int, it iterate) {
		say("iteration %2d  integral %.8f  step %.5f", i, it.integral, it.step)
	})
	if err != nil {
		return err
	}
	first, last := history[0].integral, history[len(history)-1].integral
	say("first outline  %.6f  square %.6f  %+.3f%%", first, squareIntegral, 100*(first/squareIntegral-1))
	say("last outline   %.6f  disk   %.6f  %+.3f%%", last, diskIntegral, 100*(last/diskIntegral-1))

	if err := os.WriteFile(o.svg, []byte(draw(history)), 0o644); err != nil {
		return err
	}
	say("drew %s", o.svg)
	return nil
}
