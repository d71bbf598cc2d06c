package sim

import (
	"context"
	"slices"
	"strconv"

	"sheaf/internal/lab/model"
	"sheaf/internal/mapping"
)

// Map runs a matrix of run times under a policy, without copies, and returns the machine of
// each task. A machine's benchmark is the inverse of its mean time.
func Map(ctx context.Context, p *mapping.Problem, o Options) ([]int, error) {
	// Times are scaled so that any matrix fits the clock, by a power of two so that ties hold.
	const longest = 1 << 26
	total, scale := 0.0, 1.0
	for task := range p.Tasks {
		total += slices.Max(p.Times[task*p.Machines:][:p.Machines])
	}
	for total > 0 && total*scale < longest/2 {
		scale *= 2
	}
	for total*scale > longest {
		scale /= 2
	}
	job, sums := model.Job{CPUs: 1}, make([]float64, p.Machines)
	for row := range slices.Chunk(slices.Clone(p.Times), p.Machines) {
		for m := range row {
			row[m] *= scale
			sums[m] += row[m]
		}
		job.Times, job.Work = append(job.Times, row), append(job.Work, slices.Min(row))
	}
	world, slowest := &model.World{Jobs: []model.Job{job}}, slices.Max(sums)
	for m, sum := range sums {
		world.Machines = append(world.Machines, model.Machine{Name: strconv.Itoa(m), Slots: 1, Speed: 1, Benchmark: (slowest + 1) / (sum + 1)})
	}
	o.Replicate = "off"
	r, err := simulate(ctx, world, o)
	if err != nil {
		return nil, err
	}
	machines := make([]int, p.Tasks)
	for i, task := range r.jobs[0].tasks {
		machines[i] = task.machine.index
	}
	return machines, nil
}
