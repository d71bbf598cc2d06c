//go:build linux

package skeleton

import (
	"context"
	"testing"
)

var (
	nothing  = Define("nothing", func(context.Context, int) (int, error) { return 0, nil })
	sameBack = Define("same-back", func(_ context.Context, p Pair[[]float64]) (Pair[[]float64], error) { return p, nil })
)

// farmSize is several windows, so that a farm's start and end count for little.
const farmSize = 100_000

func benchmarkFarm[T any](b *testing.B, f Func[T, T], options ...RunOption) {
	run(b, func(ctx context.Context) {
		inputs := make([]T, farmSize)
		_, err := f(ctx, inputs[0])
		must(b, err)
		for b.Loop() {
			_, err := Farm(f)(ctx, inputs)
			must(b, err)
		}
		b.ReportMetric(float64(b.N*farmSize)/b.Elapsed().Seconds(), "calls/s")
	}, options...)
}

// BenchmarkFarm makes empty calls through a real server and worker.
func BenchmarkFarm(b *testing.B) {
	startGrid(b).StartWorker("bench", 2)
	b.Run("int", func(b *testing.B) { benchmarkFarm(b, nothing) })
	b.Run("struct", func(b *testing.B) { benchmarkFarm(b, sameBack) })
}

func BenchmarkLocalFarm(b *testing.B) {
	b.Run("int", func(b *testing.B) { benchmarkFarm(b, nothing, Local(2)) })
	b.Run("struct", func(b *testing.B) { benchmarkFarm(b, sameBack, Local(2)) })
}

// BenchmarkLoneCall is the latency of a call through a real server and worker.
func BenchmarkLoneCall(b *testing.B) {
	startGrid(b).StartWorker("bench", 2)
	run(b, func(ctx context.Context) {
		_, err := nothing(ctx, 0)
		must(b, err)
		for b.Loop() {
			_, err := nothing(ctx, 0)
			must(b, err)
		}
	})
}
