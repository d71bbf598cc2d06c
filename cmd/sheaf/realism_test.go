//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sheaf/internal/lab/sim"
)

const (
	// taskStartup is the seconds that a scenario allows for starting a shell and sleep.
	taskStartup = 0.005
	// worstError is the percentage by which a simulated makespan may miss the real one.
	worstError = 10
)

// trial describes a job and a pool, once for real processes and for the simulator.
type trial struct {
	name, policy string
	slots        int
	// slowness has a whole factor on its tasks' lengths for each worker.
	slowness []int
	// lengths are in milliseconds.
	lengths []int
	// sized says whether the scheduler is told the lengths.
	sized bool
}

// BenchmarkSimulatorAgainstReal predicts each makespan from the trial's description alone, and
// then measures it. Tasks sleep, so that the machine's load hardly matters.
func BenchmarkSimulatorAgainstReal(b *testing.B) {
	var uneven []int
	for i := range 48 {
		uneven = append(uneven, 50+i*37%48*6)
	}
	for _, trial := range []trial{
		{name: "uniform", policy: "fcfs", slots: 2, slowness: []int{1, 1, 1}, lengths: slices.Repeat([]int{200}, 150)},
		{name: "planned", policy: "max-min", slots: 1, slowness: []int{1, 2, 3}, lengths: uneven, sized: true},
		{name: "straggler", policy: "replica", slots: 1, slowness: []int{1, 1, 30}, lengths: slices.Repeat([]int{500}, 19)},
	} {
		b.Run(trial.name, func(b *testing.B) {
			var simulated, measured float64
			for b.Loop() {
				g := makeGrid(b)
				simulated, measured = simulated+trial.simulate(g), measured+trial.measure(g)
			}
			miss := 100 * (simulated/measured - 1)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(measured/float64(b.N), "real-s")
			b.ReportMetric(simulated/float64(b.N), "simulated-s")
			b.ReportMetric(miss, "error-%")
			if math.Abs(miss) > worstError {
				b.Errorf("the simulator gives %.2f s for a real %.2f s, which is off by %.1f%%", simulated, measured, miss)
			}
		})
	}
}

func (t trial) eachLength(separator string) string {
	var words []string
	for _, length := range t.lengths {
		words = append(words, strconv.Itoa(length)+"ms")
	}
	return strings.Join(words, separator)
}

// simulate gives every worker one benchmark, since the real ones share a machine: the scheduler
// has to learn their speeds.
func (t trial) simulate(g *grid) float64 {
	sizes := "unknown"
	if t.sized {
		sizes = "exact"
	}
	scenario := fmt.Sprintf("policy: %s\nlatency: 1ms\njobs: [{length: [%s], sizes: %s, startup: %v}]\npool:\n", t.policy, t.eachLength(", "), sizes, taskStartup)
	for _, slowness := range t.slowness {
		scenario += fmt.Sprintf("  - {slots: %d, speed: %v, benchmark: 1}\n", t.slots, 1/float64(slowness))
	}
	g.write("trial.yaml", scenario)
	return report[sim.Result](g, "lab", "simulate", "trial.yaml")[0].Makespan
}

func (t trial) measure(g *grid) float64 {
	g.startServer()
	for i, slowness := range t.slowness {
		g.startWorker(fmt.Sprint("w", i), t.slots, "--env", fmt.Sprint("SLOWNESS=", slowness))
	}
	g.write("lengths", t.eachLength("\n"))
	flags := []string{"--each", "lengths", "--policy", t.policy}
	if t.sized {
		flags = append(flags, "--size", "{}")
	}
	if t.policy == "replica" {
		flags = append(flags, "--replicate", "on")
	}
	job := g.submit(append(sh(`exec sleep $((${0%ms} * SLOWNESS))e-3`, flags...), "{}")...)
	g.ok("wait", job)
	status := g.status(job)
	return status.Ended.Sub(status.Submitted).Seconds()
}
