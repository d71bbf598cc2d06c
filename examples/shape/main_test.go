package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func climb(t *testing.T, how optimiser, points, triangles, iterations int) []iterate {
	t.Helper()
	start := design{Outline: square(points), Rings: ringsFor(triangles)}
	history, err := how.optimise(t.Context(), start, iterations, func(int, iterate) {})
	if err != nil {
		t.Fatal(err)
	}
	return history
}

func checkKnownAnswers(t *testing.T, history []iterate) {
	t.Helper()
	near(t, "the first integral", history[0].integral, squareIntegral, 0.01)
	near(t, "the last integral", history[len(history)-1].integral, diskIntegral, 0.01)
	for i, it := range history {
		near(t, "an iterate's area", newMesh(it.Outline.curve().at, it.Rings).area(), 1, 1e-12)
		if i > 0 && it.integral <= history[i-1].integral {
			t.Errorf("iteration %d gains nothing", i)
		}
	}
}

func TestKnownAnswers(t *testing.T) {
	checkKnownAnswers(t, climb(t, sequential, 14, 576, 4))
}

func TestFarmedEqualsSequential(t *testing.T) {
	got, want := climb(t, farmed, 14, 100, 3), climb(t, sequential, 14, 100, 3)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the farm gives\n%v\nand the loop\n%v", got, want)
	}
}

func TestThesisSize(t *testing.T) {
	if os.Getenv("SHEAF_LONG") != "1" {
		t.Skip("it is slow, and SHEAF_LONG is not 1")
	}
	history := climb(t, farmed, defaults.points, defaults.triangles, defaults.iterations)
	checkKnownAnswers(t, history)
	if !reflect.DeepEqual(history, climb(t, sequential, defaults.points, defaults.triangles, defaults.iterations)) {
		t.Error("the farm and the loop differ")
	}
}

func TestRunReportsAndDraws(t *testing.T) {
	for iterations, outlines := range map[int]int{0: 1, 1: 2, 4: 4} {
		o := options{points: 14, triangles: 100, iterations: iterations, svg: filepath.Join(t.TempDir(), "a.svg"), sequential: true}
		var out strings.Builder
		if err := run(t.Context(), o, &out); err != nil {
			t.Fatal(err)
		}
		if text := out.String(); strings.Count(text, "iteration ") != iterations+1 ||
			!strings.Contains(text, "square 0.035144") || !strings.Contains(text, "disk   0.039789") {
			t.Errorf("%d iterations print\n%s", iterations, text)
		}
		text, err := os.ReadFile(o.svg)
		if err != nil {
			t.Fatal(err)
		}
		var svg struct {
			Outlines []struct{} `xml:"g>polygon"`
			Points   []struct{} `xml:"g>circle"`
		}
		if err := xml.Unmarshal(text, &svg); err != nil {
			t.Fatal(err)
		}
		if len(svg.Outlines) != outlines || len(svg.Points) != outlines*o.points {
			t.Errorf("%d iterations draw %d outlines and %d points", iterations, len(svg.Outlines), len(svg.Points))
		}
	}
}

func TestBadSizesAreRefused(t *testing.T) {
	for flag, o := range map[string]options{
		"-points":     {points: 11, triangles: 100},
		"-triangles":  {points: 12, triangles: 0},
		"-iterations": {points: 12, triangles: 100, iterations: -1},
	} {
		if err := run(t.Context(), o, io.Discard); err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("a bad %s gives the error %v", flag, err)
		}
	}
}
