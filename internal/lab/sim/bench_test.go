package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"sheaf/internal/lab/model"
)

// BenchmarkMillionTasks simulates a million tasks of uneven, known sizes on 1,000 uneven workers.
func BenchmarkMillionTasks(b *testing.B) {
	for _, policy := range []string{"auto", "fcfs"} {
		b.Run(policy, func(b *testing.B) {
			r := rand.New(rand.NewPCG(1, 2))
			world := &model.World{Jobs: []model.Job{{CPUs: 1, Work: make([]float64, 1_000_000)}}}
			for i := range world.Jobs[0].Work {
				world.Jobs[0].Work[i] = 60 * math.Exp(r.NormFloat64())
			}
			world.Jobs[0].Sizes = world.Jobs[0].Work
			for i := range 1000 {
				world.Machines = append(world.Machines, model.Machine{Name: fmt.Sprint("w", i), Slots: 1, Speed: 0.5 + 1.5*r.Float64()})
			}
			for b.Loop() {
				if result, err := Run(b.Context(), world, Options{Policy: policy}); err != nil || result.Makespan > 1.1*result.LowerBound {
					b.Fatal(result, err)
				}
			}
		})
	}
}

// BenchmarkSwarm spreads 4 GB among 100 workers.
func BenchmarkSwarm(b *testing.B) {
	job := bag(slices.Repeat([]float64{1}, 100)...)
	job.Input.Bytes = 4e9
	world := worldOf(pool(job.Work...), job)
	world.Network = model.Network{Server: 1e8, Link: 1e8}
	for b.Loop() {
		if result, err := Run(b.Context(), world, Options{Policy: "fcfs"}); err != nil || result.FromServer > 2*job.Input.Bytes {
			b.Fatal(result, err)
		}
	}
}
