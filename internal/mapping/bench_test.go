package mapping_test

import (
	"maps"
	"slices"
	"testing"

	"sheaf/internal/mapping"
)

func BenchmarkHeuristics(b *testing.B) {
	for _, shape := range []struct {
		name string
		*mapping.Problem
	}{
		{"unrelated-512x16", unrelated(1, 512, 16)},
		{"few-sizes-1000x64", related(1, 1000, 64, 5)},
		{"many-sizes-1000x64", related(1, 1000, 64, 1e6)},
		{"many-sizes-50x2000", related(1, 50, 2000, 1e6)},
	} {
		for _, name := range slices.Sorted(maps.Keys(heuristics)) {
			b.Run(shape.name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					heuristics[name](shape.Problem)
				}
			})
		}
	}
}

// BenchmarkSearches reports how far each search ends above the best known makespans, on
// average. That figure is the same on any machine.
func BenchmarkSearches(b *testing.B) {
	const steps = 100_000_000
	all := instances(b)
	for _, name := range slices.Sorted(maps.Keys(searches)) {
		b.Run(name, func(b *testing.B) {
			gap := 0.0
			for b.Loop() {
				gap = 0
				for _, in := range all {
					search := searches[name](in.Problem, 1)
					search.Advance(steps)
					gap += in.Makespan(search.Best())/in.known["best_known"] - 1
				}
			}
			b.ReportMetric(100*gap/float64(len(all)), "%gap")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(all))/steps, "ns/step")
		})
	}
}
